"""Appending rows to metrics.jsonl, and their media to media/."""

import os
from pathlib import Path
from typing import Any, BinaryIO

from cfgutil._metrics.row import Row
from cfgutil._run.store import row_format
from cfgutil._support.atomic import write_atomically

FILE = "metrics.jsonl"


class MetricsFile:
    """What could not be written is kept and tried again, so a disk that gets room back loses nothing."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._file = open(directory / FILE, "a+b", buffering=0)  # noqa: SIM115
        self._unwritten_lines = bytearray()
        self._unwritten_media: dict[str, bytes] = {}
        self.last_step = _repair_end(self._file)
        self.size_at_start = self._file.seek(0, os.SEEK_END)

    def add(self, row: Row) -> None:
        line, media = row_format.encode(row)
        self._unwritten_lines += line.encode()
        self._unwritten_media.update(media)

    def write(self) -> None:
        """Hand the rows to the operating system. Media go first, so that no line points at nothing."""
        for path in list(self._unwritten_media):
            (self._directory / row_format.MEDIA).mkdir(exist_ok=True)
            write_atomically(self._directory / path, self._unwritten_media[path])
            del self._unwritten_media[path]
        while self._unwritten_lines:
            written = self._file.write(self._unwritten_lines)
            del self._unwritten_lines[:written]

    def sync(self) -> None:
        os.fsync(self._file.fileno())
        for folder in (self._directory / row_format.MEDIA, self._directory):
            _sync_names(folder)

    def close(self) -> None:
        self._file.close()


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


def _repair_end(file: BinaryIO) -> int | None:
    """Cut off a half-written last line, which would spoil the next one too. Return the last row's step."""
    size = file.seek(0, os.SEEK_END)
    window = 1 << 16
    while True:
        file.seek(max(0, size - window))
        *whole, unended = file.read(min(size, window)).split(b"\n")
        last_row = _last_row([*whole, unended])
        if last_row is not None or window >= size:
            break
        window *= 8
    if row_format.are_rows([row_format.parse(unended)]):
        file.write(b"\n")
    elif unended:
        file.truncate(size - len(unended))
    return None if last_row is None else int(last_row["_step"])


def _last_row(lines: list[bytes]) -> Any:
    for line in reversed(lines):
        record = row_format.parse(line)
        if row_format.are_rows([record]):
            return record
    return None
