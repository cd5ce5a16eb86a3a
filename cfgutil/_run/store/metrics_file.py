"""Appending an attempt's rows to a local metrics.jsonl, and their media to media/."""

import contextlib
import errno
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from cfgutil._folders import Folder, open_folder
from cfgutil._run.store import pieces, row_format
from cfgutil._run.store.crew import present_crew
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import RunInfo

_COPY_BYTES = 1 << 20

Append = Callable[[int, bytes, dict[str, bytes]], None]
"""It is given the position of some lines, the lines, and their media by name."""


class MetricsFile:
    """What could not be written is kept and tried again, so a disk that gets room back loses nothing."""

    def __init__(self, directory: Path, start: int) -> None:
        """The file's present end is the position `start` of the run's rows."""
        self.folder = open_folder(directory)
        self._directory = directory
        self._file = open(directory / pieces.FILE, "a+b", buffering=0)  # noqa: SIM115
        self._origin = start - self._file.seek(0, os.SEEK_END)
        self._identity = os.fstat(self._file.fileno())
        self._is_reopened = present_crew() is not None
        if self._is_reopened:
            self._file.close()
        self._seeking = threading.Lock()
        self._unwritten_lines = bytearray()
        self._unwritten_media: dict[str, bytes] = {}
        self._synced: int | None = None
        self.start = self._position = start
        self.end = start
        """Where the whole lines end that have been written."""

    @property
    def has_unwritten(self) -> bool:
        return bool(self._unwritten_lines)

    def add(self, lines: bytes, media: dict[str, bytes]) -> None:
        self._unwritten_lines += lines
        self._unwritten_media.update(media)

    def write(self) -> None:
        """Hand the rows to the operating system. Media go first, so that no line points at nothing."""
        for name in list(self._unwritten_media):
            self.folder.write(name, self._unwritten_media[name])
            del self._unwritten_media[name]
        while self._position < self.end + len(self._unwritten_lines):
            with self._seeking, self._opened() as file:
                self._position += file.write(self._unwritten_lines[self._position - self.end :])
        self._note_written()

    def hand_over(self, append: Append) -> None:
        """Have another write what this file could not."""
        append(self.end, *self.unwritten())
        self._note_written()

    def unwritten(self) -> tuple[bytes, dict[str, bytes]]:
        return bytes(self._unwritten_lines), self._unwritten_media

    def read(self, start: int, end: int) -> bytes:
        """Any thread may call this. It reads the file that we opened, whatever has become of its name."""
        with self._seeking, self._opened() as file:
            file.seek(start - self._origin)
            return file.read(max(0, end - start))

    def is_in_place(self) -> bool:
        """Whether the file still has its name."""
        try:
            return os.path.samestat(self._identity, os.stat(self._directory / pieces.FILE))
        except (FileNotFoundError, NotADirectoryError):
            return False

    def copy_to(self, directory: Path) -> None:
        """Keep this attempt's rows elsewhere, with those media that were not yet written."""
        with contextlib.closing(MetricsFile(directory, 0)) as copy:
            for lines in self._all_lines():
                copy.add(lines, {})
                copy.write()
            copy.add(b"", self._unwritten_media)
            copy.write()

    def sync(self) -> None:
        if self._synced != self._position:
            with self._opened() as file:
                os.fsync(file.fileno())
            for folder in (self._directory / row_format.MEDIA, self._directory):
                _sync_names(folder)
            self._synced = self._position

    def close(self) -> None:
        self._is_reopened = False
        self._file.close()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        """The runs of a crew are too many to keep a file open each."""
        path = self._directory / pieces.FILE
        if not self._is_reopened:
            if self._file.closed:
                raise OSError(f"{path} has been closed")
            yield self._file
            return
        with open(os.open(path, os.O_RDWR | os.O_APPEND | getattr(os, "O_BINARY", 0)), "a+b", 0) as file:
            if not os.path.samestat(self._identity, os.fstat(file.fileno())):
                raise FileNotFoundError(errno.ENOENT, "the file was replaced", str(path))
            yield file

    def _all_lines(self) -> Iterator[bytes]:
        # What a file held that was not kept open has gone wherever its folder has.
        with contextlib.suppress(FileNotFoundError):
            for start in range(self.start, self.end, _COPY_BYTES):
                yield self.read(start, min(start + _COPY_BYTES, self.end))
        yield bytes(self._unwritten_lines)

    def _note_written(self) -> None:
        self.end += len(self._unwritten_lines)
        self._unwritten_lines.clear()


class LiveRows(Rows):
    """The rows of the earlier attempts, and then those of this one as they are written."""

    def __init__(self, folder: Folder, info: RunInfo, file: MetricsFile, sent: Callable[[], int]) -> None:
        super().__init__(folder, info, folder.stat(pieces.FILE))
        self._own = file
        self._sent = sent

    @property
    def sent(self) -> int:
        return self._sent()

    @property
    def size(self) -> int:
        return self._own.end

    def between(self, start: int, end: int) -> bytes:
        own = self._own
        earlier = super().between(start, min(end, own.start)) if start < own.start else b""
        if end <= own.start:
            return earlier
        return earlier + own.read(max(start, own.start), min(end, own.end))

    def _media_content(self, name: str) -> bytes:
        try:
            return self._own.folder.read(name)
        except FileNotFoundError:  # It is of an earlier attempt, or has gone up to the bucket.
            return super()._media_content(name)


def _sync_names(folder: Path) -> None:
    """A new file is durable only once its folder is. Some file systems cannot do that, and need not."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        pass
