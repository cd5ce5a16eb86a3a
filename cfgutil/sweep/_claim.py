"""Claiming a trial, so that only one of the processes that share a sweep's folder runs it."""

from pathlib import Path

from cfgutil._folders import open_folder
from cfgutil._run.store import claim as claims
from cfgutil._run.store import moves

#: Holds, for each trial, its lock and the folders of its earlier attempts.
_ATTEMPTS = ".attempts"


def claim(folder: Path, patience_secs: float) -> claims.Claim:
    """Claim the trial in `folder`.

    The run's own claim is not enough. It moves when the folder is set aside, and it is released before the
    outcome is written.
    """
    try:
        return claims.acquire(open_folder(_history(folder)), patience_secs)
    except claims.Busy:
        raise RuntimeError("this trial is already running, in another call of the sweep") from None


def set_aside(folder: Path) -> None:
    """Move an earlier attempt away, checkpoints and all, so that none of it is lost or reused."""
    moves.set_aside(open_folder(folder), open_folder(_history(folder)))


def count_attempts(folder: Path) -> int:
    """Return how many attempts at the trial have begun."""
    earlier = len(list(_history(folder).glob("[0-9]*")))
    return earlier + 1 if folder.exists() else earlier


def _history(folder: Path) -> Path:
    return folder.parent / _ATTEMPTS / folder.name
