"""Trouble with a disk, for the tests and the soak of sweeps. It strikes at a chosen operation on a file."""

import contextlib
import errno
import functools
import os
import sys
import time

from cfgutil._run.store.metrics_file import MetricsFile

_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir", "os.scandir", "os.symlink")
_active = []


class Trouble:
    """From its `moment`-th operation below `root`, and for `seconds`, the disk is `full` or `away`."""

    def __init__(self, root, kind, moment, seconds):
        self.root, self.kind, self.seconds = str(root), kind, seconds
        self.left = moment
        self.end = None

    def strike(self, path, takes_room):
        if not str(path).startswith(self.root):
            return
        self.left -= 1
        if self.left < 0 and self.end is None:
            self.end = time.monotonic() + self.seconds
        if self.end is not None and time.monotonic() < self.end and (takes_room or self.kind == "away"):
            number = errno.ENOSPC if self.kind == "full" else errno.EIO
            raise OSError(number, os.strerror(number), str(path))


@contextlib.contextmanager
def striking(trouble):
    _install()
    write = MetricsFile.write

    def strike_and_write(file):
        if file.has_unwritten:
            trouble.strike(file.folder, takes_room=True)
        write(file)

    MetricsFile.write = strike_and_write
    _active.append(trouble)
    try:
        yield trouble
    finally:
        _active.remove(trouble)
        MetricsFile.write = write


def _audit(event, arguments):
    if _active and event in _EVENTS:
        is_new_file = event == "open" and arguments[2] & os.O_CREAT
        _active[-1].strike(arguments[0], takes_room=is_new_file or event in ("os.mkdir", "os.symlink"))


@functools.cache
def _install():
    """A hook cannot be taken out again."""
    sys.addaudithook(_audit)
