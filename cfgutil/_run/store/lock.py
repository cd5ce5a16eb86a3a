"""A lock on a local file. The operating system frees it however its holder ends."""

import tempfile
from pathlib import Path
from typing import BinaryIO

from cfgutil._support.patience import polling

# A reader takes the lock for a moment, to see whether there is a writer.
_PATIENCE_SECS = 1.0


def acquire(path: Path) -> BinaryIO | None:
    """Lock `path` until the file that is returned is closed, here and in every forked child.

    Raises `BlockingIOError` if it is held. Returns None where locks do not work.
    """
    file = open(path, "ab", buffering=0)  # noqa: SIM115
    try:
        tries = (_try_lock(file, exclusive=True) for _ in polling(_PATIENCE_SECS))
        is_ours = next((answer for answer in tries if answer is not False), False)
        if is_ours is False:
            raise BlockingIOError
        # Some file systems grant every lock that is asked for.
        if is_ours and is_held(path):
            return file
    except BaseException:
        file.close()
        raise
    file.close()
    return None


def temporary(owner: str) -> Path:
    """For an owner that cannot lock a file in its folder. Others on its machine can see this one."""
    return Path(tempfile.gettempdir(), f"cfgutil-{owner}.lock")


def is_held(path: Path) -> bool | None:
    """None if there is no telling: the file is absent, or locks do not work there."""
    try:
        with open(path, "rb", buffering=0) as file:
            is_free = _try_lock(file, exclusive=False)
    except OSError:
        return None
    return None if is_free is None else not is_free


def _try_lock(file: BinaryIO, *, exclusive: bool) -> bool | None:
    try:
        import fcntl

        # Unlike a POSIX record lock, `flock` also holds between two runs of one process.
        fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (OSError, ImportError):
        return None
    return True
