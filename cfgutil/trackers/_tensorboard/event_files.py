"""Reading event files back, to learn which rows they hold."""

import collections
import struct
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._metrics.row import Row

PREFIX = "events.out.tfevents."
# A record is the length of its event, a checksum, the event, and another checksum.
_HEAD = struct.Struct("<QI")
_FOOT_BYTES = 4
_READ_BYTES = 8 << 20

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


def remove_rows(folder: Folder, name: str, times: Collection[float]) -> None:
    """Take the events of the rows with these times out of a file. What the user wrote into it stays."""
    kept = []
    has_rows = has_more = False
    for record, event in _events(folder, name, 0):
        if event.wall_time in times:
            has_rows = True
        else:
            kept.append(record)
            has_more = has_more or not _is_preamble(event)
    if has_rows and has_more:
        folder.write(name, b"".join(kept))
    elif has_rows:
        folder.remove(name)


def _is_preamble(event: Any) -> bool:
    is_config = [value.metadata.plugin_data.plugin_name for value in event.summary.value] == ["hparams"]
    return is_config or event.HasField("file_version")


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
