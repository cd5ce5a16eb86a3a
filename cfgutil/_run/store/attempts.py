"""How run_info.json changes as an attempt begins and ends. The last attempt is its top level."""

from typing import Any

from cfgutil._run.store import run_info
from cfgutil._run.store.run_info import Ending, Info

_KEPT = (
    *("id", "status", "error", "message", "traceback", "started", "ended"),
    *("command", "git", "versions", "machine", "additions"),
)


def with_attempt(earlier: Info | None, entry: Info, start: int, kept_config: str | None) -> Info:
    """`entry` describes the new attempt, whose rows begin at the position `start`."""
    if earlier is None:
        return {"format": 1, **entry, "earlier_attempts": []}
    settled = _settled(earlier, start)
    last = {key: settled[key] for key in _KEPT if key in settled}
    if kept_config:
        last["config"] = kept_config
    # After a power cut the rows may end before an earlier attempt did.
    attempts = [_settled(attempt, start) for attempt in earlier["earlier_attempts"]]
    attempts = [
        each | {"metrics_end": min(each.get("metrics_end", start), start)} for each in (*attempts, last)
    ]
    names = {key: earlier.get(key) for key in ("name", "project") if entry.get(key) is None}
    return {"format": earlier["format"], **entry, **names, "earlier_attempts": attempts}


def with_addition(earlier: Info, entry: Info, start: int) -> Info:
    info = _settled(earlier, start)
    addition = {key: entry[key] for key in _KEPT if key in entry} | {"metrics_start": start}
    return info | {"format": 2, "additions": [*info.get("additions", ()), addition]}


def current(info: Info, is_addition: bool) -> Any:
    return info["additions"][-1] if is_addition else info


def ended(info: Info, ending: Ending, is_addition: bool) -> Info:
    outcome = {key: value for key, value in ending.shortened()._asdict().items() if value}
    entry = current(info, is_addition) | outcome | {"ended": run_info.now()}
    return info | {"additions": [*info["additions"][:-1], entry]} if is_addition else entry


def _settled(entry: Info, end: int) -> Info:
    """The entry as it stands now that its writer is known to be gone, and the rows to stop at `end`."""
    settled = dict(entry)
    if entry.get("status") == "running":
        settled["status"] = "interrupted"
    if "metrics_start" in entry:
        settled["metrics_start"] = min(entry["metrics_start"], end)
    if isinstance(entry.get("additions"), list) and "metrics_start" not in entry:
        settled["additions"] = [_settled(addition, end) for addition in entry["additions"]]
    return settled
