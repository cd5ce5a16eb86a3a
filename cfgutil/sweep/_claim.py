"""Locking a trial, so that only one of the processes that share a sweep's folder runs it."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from cfgutil._run.store import lock

#: Holds, for each trial, its lock and the folders of its earlier attempts.
_ATTEMPTS = ".attempts"

_held: set[BinaryIO] = set()


@contextlib.contextmanager
def claim(folder: Path, patience_secs: float) -> Iterator[None]:
    """Lock the trial in `folder`.

    The run's own lock is not enough. It moves when the folder is set aside, and it is released before the
    outcome is written.
    """
    history = _history(folder)
    history.mkdir(parents=True, exist_ok=True)
    with _acquire(history, time.monotonic() + patience_secs) as file:
        _held.add(file)
        try:
            yield
        finally:
            _held.discard(file)


def set_aside(folder: Path) -> None:
    """Move an earlier attempt away, checkpoints and all, so that none of it is lost or reused."""
    if folder.exists():
        lock.acquire(folder).close()  # A run that was started by hand may be writing there.
        places = (_history(folder) / str(number) for number in itertools.count(1))
        folder.rename(next(place for place in places if not place.exists()))


def count_attempts(folder: Path) -> int:
    """Return how many attempts at the trial have begun."""
    earlier = len(list(_history(folder).glob("[0-9]*")))
    return earlier + 1 if folder.exists() else earlier


def _history(folder: Path) -> Path:
    return folder.parent / _ATTEMPTS / folder.name


def _acquire(history: Path, deadline: float) -> BinaryIO:
    while True:
        try:
            return lock.acquire(history)  # Each try waits a little.
        except RuntimeError:
            if time.monotonic() > deadline:
                raise RuntimeError("this trial is already running, in another call of the sweep") from None


def _release_in_child() -> None:
    """A data loader that a trial has forked may outlive it, and must not keep the next attempt out."""
    while _held:
        _held.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_in_child)
