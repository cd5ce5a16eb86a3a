"""The file that holds a study: Optuna's journal, safe against writers that are killed, slow or paused."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend, JournalFileSymlinkLock

from cfgutil._support.patience import patiently
from cfgutil._support.text import printable
from cfgutil.sweep._search.space import DamagedStudy

# A writer holds the lock for one append. If it is killed just then, the next one waits this long.
_GRACE_SECS = 5
_BLOCK_BYTES = 1 << 16


@functools.lru_cache(maxsize=4)
def open_journal(path: Path, call: str) -> JournalStorage:
    """A process reads the whole journal once for each `call` of a sweep, and after that only what is new."""
    backend = _Backend(path)
    try:
        return JournalStorage(backend)
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError):
        raise backend.damage() from None  # Optuna takes any JSON for one of its entries.


class _Backend(BaseJournalBackend):
    """The same file and lock as those of Optuna's own back end, so that its tools can work beside a sweep."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # The path is absolute. With a relative one, Optuna never breaks the lock of a killed writer.
        self._lock = JournalFileSymlinkLock(str(path), grace_period=_GRACE_SECS)
        self._starts = [0]
        self._line_number = 0
        if not path.exists():
            patiently(path.touch, f"{printable(str(path))} cannot be written")

    def damage(self) -> DamagedStudy:
        return DamagedStudy(
            f"line {self._line_number} of {printable(str(self._path))} is damaged. Mend the line, or pass"
            " rerun=True to set the search aside and begin again"
        )

    def read_logs(self, log_number_from: int) -> Iterator[dict[str, Any]]:
        del self._starts[log_number_from + 1 :]
        data = patiently(self._unread, f"{printable(str(self._path))} cannot be read")
        *lines, _unfinished = data.split(b"\n")
        for line in lines:
            self._line_number = len(self._starts)
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                raise self.damage() from None
            self._starts.append(self._starts[-1] + len(line) + 1)
            yield entry

    def _unread(self) -> bytes:
        with open(self._path, "rb") as file:
            file.seek(self._starts[-1])
            return file.read()

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        lines = "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in logs).encode()
        patiently(lambda: self._append(lines), f"{printable(str(self._path))} cannot be written")
        # The lock is not held for this, since a slow disk would make others take its holder for dead.
        with contextlib.suppress(OSError), open(self._path, "ab") as file:
            os.fsync(file.fileno())

    def _append(self, lines: bytes) -> None:
        self._lock.acquire()
        try:
            with open(self._path, "a+b") as file:
                _drop_torn_line(file)
                file.write(lines)
        finally:
            with contextlib.suppress(RuntimeError):  # This process was paused, and another broke the lock.
                self._lock.release()


def _drop_torn_line(file: BinaryIO) -> None:
    """Readers pass over one, but an append after it would ruin the journal."""
    size = end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BLOCK_BYTES))
        newline = file.read(end - start).rfind(b"\n")
        end = start + newline + 1
        if newline >= 0:
            break
    if end < size:
        file.truncate(end)
