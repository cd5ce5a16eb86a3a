"""Which files hold which bytes of a run's rows.

On a disk that is metrics.jsonl. An object cannot be appended to, so in a bucket each stretch is an object in
metrics/, named by where it starts and ends and by the attempt that wrote it. A folder that was copied from
one to the other may have both.
"""

import re
from typing import NamedTuple

from cfgutil._folders import Folder
from cfgutil._run.store.row_format import MEDIA
from cfgutil._run.store.run_info import RunInfo
from cfgutil._support.atomic import DRAFT

FILE = "metrics.jsonl"
OBJECTS = "metrics"

_OBJECT = re.compile(r"(\d{15})-(\d{15})-([0-9a-f]{12})\.jsonl", re.ASCII)
_NO_END = 2**63


class Piece(NamedTuple):
    """The file `name` begins with the byte `origin` of the rows, and is used from `start` to `end`."""

    name: str
    origin: int
    start: int
    end: int
    size: int | None = None
    """An object's name tells its size."""


def object_name(start: int, end: int, attempt_id: str) -> str:
    return f"{OBJECTS}/{start:015}-{end:015}-{attempt_id}.jsonl"


def object_names(folder: Folder) -> list[str]:
    return [f"{OBJECTS}/{name}" for name in (folder / OBJECTS).list().files if _OBJECT.fullmatch(name)]


def media_names(folder: Folder) -> list[str]:
    return [f"{MEDIA}/{name}" for name in (folder / MEDIA).list().files if not DRAFT.fullmatch(name)]


def find(folder: Folder, info: RunInfo, file_size: int) -> list[Piece]:
    """The pieces in order, with none overlapping. There is a gap wherever an object has been lost."""
    pieces: list[Piece] = []
    position = 0
    # Of objects that start alike, the longest is the one that the others were merged into.
    for piece in sorted(_objects(folder, info), key=lambda piece: (piece.start, -piece.end)):
        if piece.end > position:
            pieces += _of_the_file(position, min(piece.start, file_size))
            pieces.append(piece._replace(start=max(position, piece.start)))
            position = piece.end
    return pieces + _of_the_file(position, file_size)


def _objects(folder: Folder, info: RunInfo) -> list[Piece]:
    """What a writer has sent after it was taken over lies beyond its span, and does not count."""
    if info.format == 1:
        return []
    ends = {span.id: span.end for span in info.spans(_NO_END)}
    objects = []
    for name in object_names(folder):
        start, end, attempt_id = name.removeprefix(f"{OBJECTS}/").removesuffix(".jsonl").split("-")
        piece = Piece(
            name, int(start), int(start), min(int(end), ends.get(attempt_id, 0)), int(end) - int(start)
        )
        if piece.start < piece.end:
            objects.append(piece)
    return objects


def _of_the_file(start: int, end: int) -> list[Piece]:
    return [Piece(FILE, 0, start, end)] if start < end else []
