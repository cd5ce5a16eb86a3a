"""Some whole lines of one attempt, packed by metric. See docs/reference/formats.md."""

from __future__ import annotations

import dataclasses
import itertools
import json
import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

from cfgutil._metrics.block import Block
from cfgutil._run.store import digest, row_format
from cfgutil._run.store.row_format import Record

FORMAT = 1
FULL_BYTES = 4 << 20
# A stretch of wide rows is longer, or its index would outweigh a metric's values.
_BYTES_FOR_A_NAME = 32 << 10
_MOST_BYTES = 32 << 20
_HEADER_BYTES = 128

Part = tuple[int, int, int]
"""Where some bytes start and end in a stretch's content, and their CRC-32."""


class Index(TypedDict):
    format: int
    rows: int
    damaged: int
    checksum: int
    """Of the lines."""
    parts: list[Part]
    metrics: dict[str, tuple[int, int, str]]
    """For each metric, the number of the part with its places, of that with its values, and their type."""


@dataclasses.dataclass(eq=False)
class Stretch:
    start: int
    end: int
    index: Index
    content: bytes | None = None
    """A .npy file of bytes. It is None if it has to be read, or made again."""
    name: str | None = None
    """The name under which the run's folder has it."""
    recalled: dict[int, bytes] = dataclasses.field(default_factory=dict)
    """The parts that each look at a run that grows needs again."""
    thinned: dict[tuple[int, ...], digest.Digests] = dataclasses.field(default_factory=dict)
    """Its digests without the abandoned points, by the signature of those."""

    @property
    def summary(self) -> int:
        """The number of the part that has each metric's digest, and its first and last point."""
        return len(self.index["parts"]) - 1


class _Points(NamedTuple):
    """Some of a metric's values, as the rows store them and as they are meant."""

    places: Sequence[list[Any]]
    """Their row numbers, steps and times."""
    stored: list[Any]
    values: list[Any]
    kinds: set[type]


class _Family:
    """The rows that have the same keys."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.numbers: list[int] = []
        self.columns: dict[str, list[Any]] = {key: [] for key in keys}
        self.kinds: dict[str, set[type]] = {key: set() for key in keys}
        # Records wait here, end to end, as it is faster to cut many into columns at once.
        self._waiting: list[Any] = []

    def add_records(self, records: list[Record]) -> None:
        self._waiting += itertools.chain.from_iterable(map(dict.values, records))

    def add_block(self, block: Block) -> None:
        self.settle()
        for key, values in zip(
            self.columns, (block.steps, block.times, *block.columns.values()), strict=True
        ):
            self.columns[key] += values
            self.kinds[key].add(type(values[0]))

    def settle(self) -> None:
        for place, key in enumerate(self.columns if self._waiting else ()):
            values = self._waiting[place :: len(self.columns)]
            self.columns[key] += values
            self.kinds[key].update(map(type, values))
        self._waiting = []


class Builder:
    """It is given rows in order. The same lines give the same stretch, however they are divided."""

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self._rows = self._damaged = self._checksum = self._widest = 0
        self._families: dict[tuple[str, ...], _Family] = {}

    @property
    def is_full(self) -> bool:
        wanted = max(FULL_BYTES, min(self._widest * _BYTES_FOR_A_NAME, _MOST_BYTES))
        return self.end - self.start >= wanted

    def add(self, rows: list[Record] | Block, lines: bytes, damaged: int = 0) -> None:
        self.end += len(lines)
        self._checksum = zlib.crc32(lines, self._checksum)
        self._damaged += damaged
        if isinstance(rows, Block):
            keys = ("_step", "_time", *map(row_format.key_of, rows.columns))
            self._family_for(keys, len(rows)).add_block(rows)
            return
        for keys, group in itertools.groupby(rows, tuple):
            alike = list(group)
            self._family_for(keys, len(alike)).add_records(alike)

    def packed(self) -> Stretch:
        parts: list[bytes] = []
        # Metrics that were logged together share their places.
        shared: dict[tuple[int, ...], tuple[int, _Places]] = {}
        metrics, summary = {}, {}
        for name, pieces in self._by_name().items():
            key = tuple(id(piece.places) for piece in pieces)
            if key not in shared:
                shared[key] = len(parts), _Places(pieces)
                parts.append(shared[key][1].packed())
            number, places = shared[key]
            stored = _joined([piece.stored for piece in pieces])
            values = _joined([piece.values for piece in pieces])
            kind, data = _encoded(stored, values, set().union(*(piece.kinds for piece in pieces)))
            metrics[name] = (number, len(parts), kind)
            parts.append(data)
            summary[name] = places.summary(stored, values, are_numbers=kind != "json")
        parts.append(json.dumps(summary).encode())
        bounds = itertools.pairwise(itertools.accumulate(map(len, parts), initial=_HEADER_BYTES))
        index = Index(
            format=FORMAT,
            rows=self._rows,
            damaged=self._damaged,
            checksum=self._checksum,
            parts=[(start, end, zlib.crc32(part)) for (start, end), part in zip(bounds, parts, strict=True)],
            metrics=metrics,
        )
        return Stretch(self.start, self.end, index, _as_npy(parts))

    def _family_for(self, keys: tuple[str, ...], count: int) -> _Family:
        """That of the next `count` rows."""
        if keys not in self._families:
            self._families[keys] = _Family(keys)
            self._widest = max(self._widest, len(keys))
        family = self._families[keys]
        family.numbers += range(self._rows, self._rows + count)
        self._rows += count
        return family

    def _by_name(self) -> dict[str, list[_Points]]:
        """The metrics come in the order in which they were first logged."""
        found: dict[str, list[_Points]] = {}
        for family in self._families.values():
            family.settle()
            columns = family.columns.copy()
            places = (family.numbers, columns.pop("_step"), columns.pop("_time"))
            for key, stored in columns.items():
                points = _decoded(places, stored, family.kinds[key])
                self._damaged += len(stored) - len(points.values)
                if points.values:
                    found.setdefault(row_format.name_of(key), []).append(points)
        return found


class _Places:
    """Where the points of some metrics lie. They are in the order of the families, and not of the rows."""

    def __init__(self, pieces: list[_Points]) -> None:
        rows, steps, times = map(_joined, zip(*(piece.places for piece in pieces), strict=True))
        self._rows, self._steps, self._times = rows, steps, times
        self._ends = rows.index(min(rows)), rows.index(max(rows))
        # Of points at the same step, the one that was logged later comes later.
        _, latest_row = max(zip(steps, rows, strict=True))
        self._latest = rows.index(latest_row)

    def packed(self) -> bytes:
        count = len(self._rows)
        return struct.pack(f"<{2 * count}q{count}d", *self._rows, *self._steps, *self._times)

    def summary(self, stored: list[Any], values: list[Any], *, are_numbers: bool) -> list[Any]:
        numbers = values if are_numbers and not math.isnan(sum(values)) else digest.numbers_among(values)
        own = digest.of(values[self._latest], numbers, int(self._steps[self._latest]), len(values))
        return [own, *((self._rows[end], self._steps[end], stored[end]) for end in self._ends)]


def _decoded(places: Any, stored: list[Any], kinds: set[type]) -> _Points:
    """Damaged values are left out."""
    if kinds <= {float, int, bool}:
        return _Points(places, stored, stored, kinds)
    values = [value if type(value) is float else row_format.decode(value) for value in stored]
    is_whole = [value is not None for value in values]
    if not all(is_whole):
        *places, stored, values = (
            list(itertools.compress(column, is_whole)) for column in (*places, stored, values)
        )
    return _Points(places, stored, values, set(map(type, values)))


def _encoded(stored: list[Any], values: list[Any], kinds: set[type]) -> tuple[str, bytes]:
    """Values of mixed types stay JSON, so that each comes back as it was logged."""
    if kinds == {float}:
        return "<f8", struct.pack(f"<{len(values)}d", *values)
    if kinds == {int} and -(2**63) <= min(values) <= max(values) < 2**63:
        return "<i8", struct.pack(f"<{len(values)}q", *values)
    if kinds == {bool}:
        return "|b1", bytes(values)
    return "json", json.dumps(stored).encode()


def _as_npy(parts: list[bytes]) -> bytes:
    """The header is written by hand, so that a run need not import NumPy."""
    about = {"descr": "|u1", "fortran_order": False, "shape": (sum(map(len, parts)),)}
    header = b"\x93NUMPY\x01\x00" + struct.pack("<H", _HEADER_BYTES - 10) + repr(about).encode()
    return b"".join([header.ljust(_HEADER_BYTES - 1), b"\n", *parts])


def _joined(parts: Sequence[list[Any]]) -> list[Any]:
    return parts[0] if len(parts) == 1 else list(itertools.chain.from_iterable(parts))
