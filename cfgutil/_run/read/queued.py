"""The trials that a sweep has sent to SLURM, and that have yet to begin."""

import functools
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._run.store import run_info
from cfgutil._support import slurm

FOLDER = ".slurm"
_LIST = "trials.json"
# A table that is watched looks every second, and a busy controller should not be asked as often.
_ASKING_SECS = 2


class Waiting(NamedTuple):
    """A trial as plain data, without its secrets."""

    overrides: dict[str, Any]
    config: dict[str, Any]


def write_list(submission: Path, listed: Mapping[str, Waiting | None]) -> None:
    """A search lists the numbers of its draws, which have no point yet."""
    (submission / _LIST).write_text(json.dumps(listed, default=str, skipkeys=True), encoding="utf-8")


def listed_in(submission: Path) -> dict[str, Any]:
    """A list that is damaged, or another user's, is as good as none."""
    try:
        listed = json.loads((submission / _LIST).read_bytes())
        return listed if isinstance(listed, dict) else dict.fromkeys(listed)
    except (OSError, ValueError, TypeError):
        return {}


def waiting_in(root: Folder) -> dict[str, Waiting]:
    """By name. Where SLURM cannot be asked, every trial that was submitted and has not begun counts."""
    submissions = (root / FOLDER).list().folders if root.local else []
    if root.local is None or not submissions:
        return {}
    top = (root.local / FOLDER).resolve()
    begun = {name for name in root.list().folders if (root / name).has(run_info.FILE)}
    found = [
        (top / number, name, Waiting(*entry))
        for number in submissions
        for name, entry in listed_in(top / number).items()
        if name not in begun and isinstance(entry, list) and list(map(type, entry)) == [dict, dict]
    ]
    live = _live_submissions(top, time.monotonic() // _ASKING_SECS) if found else None
    return {name: trial for submission, name, trial in found if live is None or submission in live}


@functools.lru_cache(maxsize=64)
def _live_submissions(top: Path, period: float) -> set[Path] | None:
    try:
        return {job.folder for job in slurm.live_jobs(top, seconds=0)}
    except slurm.NoAnswer:
        return None
