"""Reading event files back, to learn which rows they hold."""

import collections
import io
import struct
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._metrics.row import Row

PREFIX = "events.out.tfevents."
# A record is the length of its event, a checksum, the event, and another checksum.
_HEAD = struct.Struct("<QI")
_FOOT_BYTES = 4
_READ_BYTES = 8 << 20
# It has only a field with a number that events do not use, 15, and in that 1,024 zeros.
_EMPTY_EVENT = b"\x7a\x80\x08" + bytes(1024)

Sizes = dict[str, int]
"""How many bytes of each file have been accounted for."""


def names_in(folder: Folder) -> list[str]:
    """The event files, in the order in which TensorBoard reads them."""
    return [name for name in folder.list().files if "tfevents" in name]


def whole_records(folder: Folder, name: str, start: int) -> Iterator[list[bytes]]:
    """The file's records from byte `start` on, a few megabytes at a time, and without a torn last one."""
    wanted = _READ_BYTES
    while True:
        data = folder.read(name, start, start + wanted)
        records = _split(data)
        if records:
            yield records
            start += sum(map(len, records))
        if len(data) < wanted:
            return
        wanted = _READ_BYTES if records else 4 * wanted


def _split(data: bytes) -> list[bytes]:
    records = []
    start = 0
    while start + _HEAD.size <= len(data):
        end = start + _HEAD.size + _HEAD.unpack_from(data, start)[0] + _FOOT_BYTES
        if end > len(data):
            break
        records.append(data[start:end])
        start = end
    return records


def _events(folder: Folder, name: str, start: int) -> Iterator[tuple[bytes, Any]]:
    """Each record with its event, up to the first that is damaged, where TensorBoard stops too."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    for records in whole_records(folder, name, start):
        for record in records:
            try:
                yield record, Event.FromString(record[_HEAD.size : -_FOOT_BYTES])
            except DecodeError:
                return


def holds(folder: Folder, sizes: Sizes) -> bool:
    """Whether the files are still as long as that. A user may remove them, and a power cut shorten them."""
    found = ((folder.stat(name), size) for name, size in sizes.items() if size)
    return all(stat is not None and stat.size >= size for stat, size in found)


def remove_rows(
    folder: Folder, rows: Collection[tuple[int, float]], on_point: Callable[[str, int], None]
) -> list[str]:
    """Take out the events of the rows with these steps and times, and return the files that had some.

    They are the last rows in the files, in order. `on_point` is told each tag and step. What the user wrote
    stays. So does a file that is left empty, since a running TensorBoard would wait for it for ever.
    """
    times = {time for _, time in rows}
    first = next(iter(rows), None)
    changed = []
    for name in reversed(names_in(folder) if rows else []):
        kept = []
        removed = set()
        for record, event in _events(folder, name, 0):
            is_start = event.HasField("session_log") and event.wall_time in times
            if not is_start and (event.step, event.wall_time) not in rows:
                kept.append(record)
                continue
            removed.add((event.step, event.wall_time))
            for value in event.summary.value:
                on_point(value.tag, event.step)
        if removed:
            _replace(folder, name, b"".join(kept))
            changed.append(name)
        if first in removed:
            break
    return changed


def _replace(folder: Folder, name: str, content: bytes) -> None:
    """An object keeps its size, by empty events. TensorBoard stops for good if S3 refuses it a range."""
    from tensorboard.summary.writer.record_writer import RecordWriter

    stat = None if folder.local else folder.stat(name)
    if stat is not None:
        buffer = io.BytesIO()
        RecordWriter(buffer).write(_EMPTY_EVENT)
        filler = buffer.getvalue() * (stat.size // len(_EMPTY_EVENT) + 1)
        content = (content + filler)[: stat.size]
    folder.write(name, content)


class _Found(NamedTuple):
    step: int
    time: float
    file: str
    end: int


class Surplus:
    """The events that were written after the last mark. Their rows are given again, and must be passed over.

    They cannot be cut off instead: a TensorBoard that is running has read them, and would show them twice.
    """

    def __init__(self, folder: Folder, sizes: Sizes) -> None:
        first = min(sizes, default=None)
        names = [name for name in names_in(folder) if first is not None and name >= first]
        self.sizes = {name: sizes.get(name, 0) for name in names}
        """Where each file's events begin that no row has matched yet."""
        self._found: collections.deque[_Found] = collections.deque()
        for name, end in self.sizes.items():
            for record, event in _events(folder, name, end):
                end += len(record)  # noqa: PLW2901
                if event.HasField("summary"):
                    self._found.append(_Found(event.step, event.wall_time, name, end))

    def has(self, row: Row) -> bool:
        """Rows must be asked about in order. Events that are in between are the user's own."""
        while self._found:
            found = self._found.popleft()
            if (found.step, found.time) == (row.step, row.time):
                self.sizes[found.file] = found.end
                return True
        return False
