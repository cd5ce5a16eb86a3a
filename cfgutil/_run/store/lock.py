"""A lock on a local file. The operating system frees it however its holder ends."""

import time
from pathlib import Path
from typing import BinaryIO

# A reader takes the lock for a moment, to see whether there is a writer.
_PATIENCE_SECS = 1.0


def acquire(path: Path) -> BinaryIO | None:
    """Lock `path` until the file that is returned is closed, here and in every forked child.

    Raises `BlockingIOError` if it is held. Returns None where locks do not work.
    """
    file = open(path, "ab", buffering=0)  # noqa: SIM115
    deadline = time.monotonic() + _PATIENCE_SECS
    try:
        while (is_ours := _try_lock(file, exclusive=True)) is False:
            if time.monotonic() > deadline:
                raise BlockingIOError
            time.sleep(0.02)
        # Some file systems grant every lock that is asked for.
        if is_ours and is_held(path):
            return file
    except BaseException:
        file.close()
        raise
    file.close()
    return None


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
