"""run_info.json: how a run stands, and which of its rows belong to which attempt."""

import datetime
import json
import traceback
from typing import Any, NamedTuple, Self

from cfgutil._folders import Folder
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import cut, printable

FILE = "run_info.json"
FORMAT = 2
"""The newest. A run is written in format 1 until it has rows in objects, an addition or a PNG by Pillow."""

Info = dict[str, Any]

_LONGEST_TEXT = 100_000


class Ending(NamedTuple):
    """How an attempt ended. `error` is the class of an exception, or the name of a signal."""

    status: str = "finished"
    error: str | None = None
    message: str | None = None
    traceback: str | None = None

    @classmethod
    def of(cls, error: BaseException | None) -> Self:
        if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
            return cls()
        try:
            message = str(error)
        except Exception:  # The user's own `__str__` must not keep the run from closing.
            message = ""
        lines = "".join(traceback.format_exception(error)).rstrip()
        masked = SECRETS.masked(message)
        if masked != message:  # It may be a secret that is too short to be looked for in other text.
            lines = lines.replace(f": {message}", f": {masked}")
        return cls("failed", type(error).__name__, masked, SECRETS.masked_inside(lines))

    def shortened(self) -> Self:
        """The end of a traceback says the most."""
        return self._replace(
            message=self.message and cut(self.message, _LONGEST_TEXT),
            traceback=self.traceback and self.traceback[-_LONGEST_TEXT:],
        )


class Span(NamedTuple):
    """The bytes of a run's rows that one attempt wrote."""

    id: str | None
    start: int
    end: int
    hides: bool
    """Whether its first step of a metric replaces earlier points. An addition replaces none."""


def spans(info: Info, size: int) -> list[Span]:
    """In order, and without gaps. After a power cut the rows may end before an attempt did."""
    starts: list[tuple[Any, int, bool]] = []
    start = 0
    for attempt in (*info["earlier_attempts"], info):
        starts.append((attempt.get("id"), start, True))
        starts += [(each.get("id"), each["metrics_start"], False) for each in attempt.get("additions", ())]
        start = attempt.get("metrics_end", size)
    found: list[Span] = []
    end = size
    for attempt_id, start, hides in reversed(starts):
        found.append(Span(attempt_id, max(0, min(start, end)), end, hides))
        end = found[-1].start
    return found[::-1]


def read(folder: Folder) -> Info:
    path = printable(f"{folder}/{FILE}")
    try:
        info = json.loads(folder.read(FILE))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    refuse_newer_format(info, FORMAT, path)
    match info:
        case {"format": 1 | 2, "status": str()} if _has_its_parts(info):
            return dict(info)
    raise ValueError(f"{path} is damaged: it is not the record of a run")


def refuse_newer_format(content: object, known: int, path: str) -> None:
    match content:
        case {"format": int(newer)} if newer > known:
            raise ValueError(
                f"{path} is in format {newer}, and this cfgutil knows formats up to {known}; upgrade cfgutil"
            )


def _has_its_parts(info: Info) -> bool:
    earlier = info.setdefault("earlier_attempts", [])
    return _all_have("metrics_end", earlier) and all(
        _all_have("metrics_start", attempt.get("additions", [])) for attempt in (*earlier, info)
    )


def _all_have(offset: str, entries: Any) -> bool:
    return isinstance(entries, list) and all(
        isinstance(entry, dict) and type(entry.get(offset)) is int for entry in entries
    )


def text_of(info: Info) -> str:
    return json.dumps(info, indent=2, default=str) + "\n"


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
