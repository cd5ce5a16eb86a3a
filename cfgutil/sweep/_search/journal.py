"""The file that holds a study: Optuna's journal, made safe against writers that are killed."""

import os
from pathlib import Path

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileSymlinkLock

# A writer holds the lock for one append. If it is killed just then, the next one waits this long.
_GRACE_SECS = 5
_BLOCK_BYTES = 1 << 16


def open_journal(path: Path) -> JournalStorage:
    """The path must be absolute, or Optuna never breaks the lock of a killed writer."""
    return JournalStorage(JournalFileBackend(str(path), _MendingLock(str(path))))


class _MendingLock(JournalFileSymlinkLock):
    """Drops a torn last line. Readers pass over one, but an append after it would ruin the journal."""

    def __init__(self, path: str) -> None:
        super().__init__(path, grace_period=_GRACE_SECS)
        self._path = path

    def acquire(self) -> bool:
        super().acquire()
        try:
            _drop_torn_line(self._path)
        except BaseException:
            self.release()
            raise
        return True


def _drop_torn_line(path: str) -> None:
    with open(path, "r+b") as file:
        size = end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - _BLOCK_BYTES))
            newline = file.read(end - start).rfind(b"\n")
            end = start + newline + 1
            if newline >= 0:
                break
        if end < size:
            file.truncate(end)
