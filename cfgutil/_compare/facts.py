"""The columns that say when and how a run was made, and what its user has said of it."""

import contextlib
import datetime
from collections.abc import Callable
from typing import Any

from cfgutil._code.version import Code
from cfgutil._compare.entries import Entry
from cfgutil._run.store.run_info import AttemptInfo

LABEL_SEPARATOR = ","
_COMMIT_DIGITS = 12


def _started(entry: Entry) -> str | None:
    """When its first attempt began, to the second, in UTC."""
    started = entry.run.info.attempts[0].started
    return started and f"{started[:19]}Z"


def _duration(entry: Entry) -> float | None:
    """The seconds that its attempts took, without the waits between them."""
    seconds = None
    for attempt in entry.run.info.attempts:
        with contextlib.suppress(ValueError):  # It has no date, as it has yet to begin.
            began = seconds_of(attempt.started)
            seconds = (seconds or 0) + max(0, (_end_of(attempt, entry) or began) - began)
    return seconds


def _end_of(attempt: AttemptInfo, entry: Entry) -> float | None:
    """An attempt that is live, or was killed, counts up to its last row."""
    if attempt.ended:
        return seconds_of(attempt.ended)
    rows = entry.run.rows
    own = [span for span in rows.spans if span.hides][-len(rows.info.attempts) :]
    _, last_row = rows.whole_lines(own[rows.info.attempts.index(attempt)].end)
    return last_row["_time"] if last_row else None


def seconds_of(date: str | None) -> float:
    return datetime.datetime.fromisoformat(date or "").timestamp()


def _code(entry: Entry) -> str | None:
    code = Code.read(entry.run.info.latest.code)
    return code.hash if code else None


def _commit(entry: Entry) -> str | None:
    commit = (entry.run.info.latest.git or {}).get("commit")
    return str(commit)[:_COMMIT_DIGITS] if commit else None


FACTS: dict[str, Callable[[Entry], Any]] = {
    "started": _started,
    "duration": _duration,
    "code": _code,
    "commit": _commit,
    "parent": lambda entry: entry.run.info.parent,
    "label": lambda entry: LABEL_SEPARATOR.join(entry.labels.names) or None,
    "note": lambda entry: entry.labels.note or None,
}
"""Each gives None for a run that lacks it."""
