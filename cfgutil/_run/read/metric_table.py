"""metrics.jsonl in memory, by column: a million rows cost eight bytes a float and no object for each."""

import bisect
import itertools
import operator
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._console.logs import logger
from cfgutil._run.store import row_format

_CHUNK_BYTES = 1 << 17


class Curve(NamedTuple):
    """One metric's points, by step. An image or a tensor is there as a `MediaFile`."""

    steps: Sequence[int]
    times: Sequence[float]
    values: Sequence[Any]


class _Block(NamedTuple):
    """Some of a metric's values, and their row numbers. Metrics logged together share one `rows` object."""

    rows: Sequence[int]
    values: Sequence[Any]


class MetricTable:
    def __init__(
        self, path: Path, size: int, attempt_ends: Sequence[int], on_progress: Callable[[int], object] | None
    ) -> None:
        """Read the first `size` bytes of `path`. `attempt_ends` is where each earlier attempt stopped."""
        self._path = path
        self._steps = array("q")
        self._times = array("d")
        self._blocks: dict[str, list[_Block]] = {}
        self._first_rows_of_restarts: list[int] = []
        self._last_order: tuple[list[int], Curve] | None = None
        self._damaged = 0
        position = 0
        ends = [min(end, size) for end in attempt_ends]
        for end in [*ends, size]:
            for chunk in _chunks(path, position, end):
                self._add(chunk)
                position += len(chunk)
                if on_progress:
                    on_progress(position)
            self._first_rows_of_restarts.append(len(self._steps))
        self._first_rows_of_restarts.pop()
        if self._damaged:
            logger.warning("Skipped %d damaged lines or values in %s", self._damaged, path)

    @property
    def tags(self) -> list[str]:
        return list(self._blocks)

    def curve(self, tag: str) -> Curve:
        blocks = self._blocks[tag]
        # Metrics that were always logged together come in the same order, which is worked out once.
        key = [id(block.rows) for block in blocks]
        last = self._last_order
        if last is None or last[0] != key:
            rows = _joined([block.rows for block in blocks])
            last = (key, self._order(rows))
            self._last_order = last
        steps, times, positions = last[1]
        values = _joined([block.values for block in blocks])
        if not isinstance(positions, range):
            values = _picked(values, positions)
        return Curve(steps, times, values)

    def _order(self, rows: Sequence[int]) -> Curve:
        """The curve of a metric that is in these rows, with each value's index in place of the value."""
        rows, positions = _sorted_by_first(rows, range(len(rows)))
        if len(rows) == len(self._steps):
            curve = Curve(self._steps, self._times, positions)
        else:
            curve = Curve(_picked(self._steps, rows), _picked(self._times, rows), positions)
        if self._first_rows_of_restarts:
            kept = self._surviving(rows, curve.steps)
            columns = [_joined([column[span] for span in kept]) for column in curve]
            curve = Curve(*columns)
        return Curve(*_sorted_by_first(*curve))

    def _surviving(self, rows: Sequence[int], steps: Sequence[int]) -> list[slice]:
        """The spans of a metric's points that no restart has replaced.

        A restart that logs the metric first at step N replaces all earlier points from step N on.
        """
        restarts = (bisect.bisect_left(rows, row) for row in self._first_rows_of_restarts)
        attempts = list(itertools.pairwise(sorted({0, *restarts, len(rows)})))
        kept: list[slice] = []
        cutoff = 2**63
        for start, end in reversed(attempts):
            # One byte for each point, so that a regular expression finds the spans with no Python loop.
            is_kept = bytes(map(cutoff.__gt__, steps[start:end]))
            spans = [found.span() for found in re.finditer(b"\x01+", is_kept)]
            kept = [slice(start + first, start + last) for first, last in spans] + kept
            cutoff = min(cutoff, steps[start])
        return kept

    def _add(self, chunk: bytes) -> None:
        records = self._parse(chunk)
        first = len(self._steps)
        self._steps.extend(map(operator.itemgetter("_step"), records))
        self._times.extend(map(operator.itemgetter("_time"), records))
        rows_by_keys: dict[tuple[str, ...], list[int]] = {}
        for number, keys in enumerate(map(tuple, records), first):
            rows_by_keys.setdefault(keys, []).append(number)
        for keys, numbers in rows_by_keys.items():
            rows = array("q", numbers)
            columns = zip(*(records[number - first].values() for number in numbers), strict=True)
            for key, column in zip(keys, columns, strict=True):
                if key in ("_step", "_time"):
                    continue
                block = self._block(rows, column)
                if block.rows:
                    self._blocks.setdefault(row_format.name_of(key), []).append(block)

    def _parse(self, chunk: bytes) -> list[dict[str, Any]]:
        # One call for the whole chunk is about twice as fast as one for each line.
        records = row_format.parse(b"[" + chunk.rstrip().replace(b"\n", b",") + b"]")
        if records is not None and len(records) == chunk.count(b"\n") and row_format.are_rows(records):
            return list(records)
        *whole, unended = chunk.split(b"\n")
        parsed = [row_format.parse(line) for line in whole if line.strip()]
        rows = [record for record in parsed if row_format.are_rows([record])]
        self._damaged += len(parsed) - len(rows)
        # A last line with no newline is still being written, or was cut short by a kill. It is not damage.
        last = row_format.parse(unended)
        if row_format.are_rows([last]):
            rows.append(last)
        return rows

    def _block(self, rows: Sequence[int], column: Sequence[Any]) -> _Block:
        types = set(map(type, column))
        if types == {float}:
            return _Block(rows, array("d", column))
        if types == {int} and min(column) >= -(2**63) and max(column) < 2**63:
            return _Block(rows, array("q", column))
        directory = self._path.parent
        values = [x if type(x) is float else row_format.decode(x, directory) for x in column]
        damaged = values.count(None)
        if damaged:
            self._damaged += damaged
            rows = array("q", (row for row, value in zip(rows, values, strict=True) if value is not None))
            values = [value for value in values if value is not None]
        if set(map(type, values)) == {float}:
            return _Block(rows, array("d", values))
        return _Block(rows, values)


def _chunks(path: Path, start: int, end: int) -> Iterator[bytes]:
    """Whole lines, from `start` up to the line that holds the byte before `end`."""
    if start >= end:
        return
    with open(path, "rb") as file:
        file.seek(start)
        while file.tell() < end:
            chunk = file.read(min(_CHUNK_BYTES, end - file.tell()))
            if not chunk:
                return
            yield chunk if chunk.endswith(b"\n") else chunk + file.readline()


def _joined(parts: list[Sequence[Any]]) -> Sequence[Any]:
    typecodes = {_typecode(part) for part in parts}
    typecode = typecodes.pop() if len(typecodes) == 1 else None
    joined: Any = array(typecode) if typecode else []
    for part in parts:
        joined.extend(part)
    return joined  # type: ignore[no-any-return]


def _is_sorted(numbers: Sequence[int]) -> bool:
    return all(map(operator.le, numbers, itertools.islice(numbers, 1, None)))


def _sorted_by_first(*columns: Sequence[Any]) -> tuple[Sequence[Any], ...]:
    if _is_sorted(columns[0]):
        return columns
    order = sorted(range(len(columns[0])), key=columns[0].__getitem__)
    return tuple(_picked(column, order) for column in columns)


def _picked(column: Sequence[Any], indices: Sequence[int]) -> Sequence[Any]:
    items = map(column.__getitem__, indices)
    typecode = _typecode(column)
    return array(typecode, items) if typecode else list(items)


def _typecode(column: Sequence[Any]) -> str | None:
    return "q" if isinstance(column, range) else getattr(column, "typecode", None)
