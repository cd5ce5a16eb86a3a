"""One writer for a directory. The operating system frees the lock however that writer ends."""

import os
import time
from pathlib import Path
from typing import BinaryIO

from cfgutil._console.logs import logger

_FILE = ".lock"
_PATIENCE_SECS = 1.0


def acquire(directory: Path) -> BinaryIO:
    """Lock `directory` until the file that is returned is closed, here and in every forked child."""
    file = open(directory / _FILE, "ab", buffering=0)  # noqa: SIM115
    # A reader takes the lock for a moment, to see whether there is a writer.
    deadline = time.monotonic() + _PATIENCE_SECS
    try:
        while not _try_lock(file, exclusive=True):
            if time.monotonic() > deadline:
                file.close()
                raise RuntimeError(
                    f"another run is still writing to {directory}; close it, or choose another directory"
                )
            time.sleep(0.02)
    except (OSError, ImportError) as error:
        logger.warning("%s cannot be locked (%s), so a second writer would not be noticed", directory, error)
    return file


def is_held(directory: Path) -> bool:
    """Whether a writer is alive. On a file system without locks that is unknown, and counts as yes."""
    if not os.path.isfile(directory / _FILE):
        return False
    try:
        with open(directory / _FILE, "rb", buffering=0) as file:
            return not _try_lock(file, exclusive=False)
    except (OSError, ImportError):
        return True


def _try_lock(file: BinaryIO, *, exclusive: bool) -> bool:
    import fcntl

    try:
        # Unlike a POSIX record lock, `flock` also holds between two runs of one process.
        fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
