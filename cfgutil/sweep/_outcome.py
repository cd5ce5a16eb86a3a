"""How a trial ended, and the file in its folder that says so."""

import contextlib
import json
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._support.atomic import write_atomically
from cfgutil.sweep import _return_value

FILE = "trial.json"
FORMAT = 1


class Outcome(NamedTuple):
    """A finished trial has no error."""

    value: Any = None
    error: str | None = None


def finished(value: Any) -> Outcome:
    """Store and reload the value at once, so that a resumed sweep returns just what the first call did."""
    try:
        return Outcome(_return_value.decode(_return_value.encode(value)))
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(
            f"what the trial returned cannot be stored: {error}. Return numbers, text or arrays, alone or in"
            " lists, tuples, dicts or dataclasses, and save anything else in run.directory"
        ) from None


def failed(error: BaseException) -> Outcome:
    return Outcome(error="".join(traceback.format_exception(error)).rstrip())


def write(folder: Path, outcome: Outcome) -> None:
    if outcome.error is None:
        record = {"status": "finished", "value": _return_value.encode(outcome.value)}
    else:
        record = {"status": "failed", "error": outcome.error}
    folder.mkdir(exist_ok=True)
    write_atomically(folder / FILE, json.dumps({"format": FORMAT, **record}, indent=2) + "\n")


def read_finished(folder: Path) -> Outcome | None:
    """The stored outcome of a finished trial. None if it has not finished, or if the file is damaged."""
    try:
        record = json.loads((folder / FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    match record:
        case {"format": int(newer)} if newer > FORMAT:
            raise ValueError(
                f"{folder / FILE} is in format {newer}, and this cfgutil knows formats up to {FORMAT};"
                " upgrade cfgutil"
            )
        case {"status": "finished", "value": value}:
            with contextlib.suppress(TypeError, ValueError):
                return Outcome(_return_value.decode(value))
    return None
