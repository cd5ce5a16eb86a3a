"""A run's rows in memory, by column: a million rows cost eight bytes a float and no object for each."""

import bisect
import functools
import itertools
import operator
import re
from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cfgutil._run.store import row_format
from cfgutil._run.store.columns import Column, Columns
from cfgutil._run.store.digest import FEWEST_LINES, OnProgress
from cfgutil._run.store.rows import Rows


class Curve(NamedTuple):
    """One metric's points, by step. An image or a tensor is there as a `MediaFile`."""

    steps: Sequence[int]
    times: Sequence[float]
    values: Sequence[Any]


class _Block(NamedTuple):
    """Some of a metric's values, and their row numbers. Metrics logged together share one `rows` object."""

    rows: Sequence[int]
    values: Sequence[Any]


_Move = Callable[[Sequence[Any]], Sequence[Any]]
"""It sorts or thins a column of a metric's points, in the same way as their other columns."""


class _Order(NamedTuple):
    """A curve's steps and times, and the moves that put a metric's values beside them."""

    steps: Sequence[int]
    times: Sequence[float]
    moves: list[_Move]


class MetricTable:
    def __init__(self, rows: Rows, on_progress: OnProgress = None, only: str | None = None) -> None:
        """With `only`, the table has just that metric."""
        self._only = only
        self._steps = array("q")
        self._times = array("d")
        self._columns = Columns()
        self._blocks: dict[str, list[_Block]] = {}
        # The number of each attempt's first row, and whether that attempt replaces earlier points.
        self._attempts: list[tuple[int, bool]] = []
        self._last_order: tuple[list[int], _Order] | None = None
        damaged = position = 0
        for span in rows.spans:
            self._attempts.append((len(self._steps), span.hides))
            for chunk in rows.chunks(span.start, span.end, FEWEST_LINES if only is None else 1):
                damaged += self._add(chunk)
                position += len(chunk)
                if on_progress:
                    on_progress(position)
        rows.warn_of_damage(damaged + self._columns.damaged)

    @property
    def tags(self) -> list[str]:
        return list(self._blocks)

    def __contains__(self, tag: object) -> bool:
        return tag in self._blocks

    def last_logged(self, tag: str) -> Any:
        """If the trainer went back to a checkpoint, this value is not the one at the highest step."""
        rows = _joined([block.rows for block in self._blocks[tag]])
        values = self.curve(tag).values
        for move in self._order(rows).moves:
            rows = move(rows)
        return values[rows.index(max(rows))]

    def curve(self, tag: str) -> Curve:
        blocks = self._blocks[tag]
        # Metrics that were always logged together come in the same order, which is worked out once.
        key = [id(block.rows) for block in blocks]
        last = self._last_order
        if last is None or last[0] != key:
            rows = _joined([block.rows for block in blocks])
            last = (key, self._order(rows))
            self._last_order = last
        steps, times, moves = last[1]
        values = _joined([block.values for block in blocks])
        for move in moves:
            values = move(values)
        return Curve(steps, times, values)

    def _order(self, rows: Sequence[int]) -> _Order:
        """The order of a metric that is in these rows."""
        by_row = _sorter(rows)
        rows = by_row(rows)
        steps: Sequence[int] = self._steps
        times: Sequence[float] = self._times
        if len(rows) < len(steps):
            steps, times = _picked(rows, steps), _picked(rows, times)
        moves = [by_row]
        if len(self._attempts) > 1:
            thin = functools.partial(_sliced, self._surviving(rows, steps))
            steps, times = thin(steps), thin(times)
            moves.append(thin)
        by_step = _sorter(steps)
        return _Order(by_step(steps), by_step(times), [*moves, by_step])

    def _surviving(self, rows: Sequence[int], steps: Sequence[int]) -> list[slice]:
        """The spans of a metric's points that no restart has replaced.

        A restart that logs the metric first at step N replaces all earlier points from step N on.
        """
        kept: list[slice] = []
        cutoff = 2**63
        end = len(rows)
        for first_row, hides in reversed(self._attempts):
            start = bisect.bisect_left(rows, first_row)
            # One byte for each point, so that a regular expression finds the spans with no Python loop.
            is_kept = bytes(map(cutoff.__gt__, steps[start:end]))
            spans = [found.span() for found in re.finditer(b"\x01+", is_kept)]
            kept = [slice(start + first, start + last) for first, last in spans] + kept
            if hides and start < end:
                cutoff = min(cutoff, steps[start])
            end = start
        return kept

    def _add(self, chunk: bytes) -> int:
        """Return how many lines are damaged."""
        records, damaged = row_format.parse_lines(chunk, self._only)
        self._steps.extend(map(operator.itemgetter("_step"), records))
        self._times.extend(map(operator.itemgetter("_time"), records))
        for column in self._columns.of(records):
            if self._only in (None, column.name):
                self._blocks.setdefault(column.name, []).append(_Block(column.rows, _packed(column)))
        return damaged


def _packed(column: Column) -> Sequence[Any]:
    try:
        return array("d" if column.kind is float else "q", column.values) if column.kind else column.values
    except OverflowError:
        return column.values


def _joined(parts: list[Sequence[Any]]) -> Sequence[Any]:
    typecodes = {_typecode(part) for part in parts}
    typecode = typecodes.pop() if len(typecodes) == 1 else None
    joined: Any = array(typecode) if typecode else []
    for part in parts:
        joined.extend(part)
    return joined  # type: ignore[no-any-return]


def _is_sorted(numbers: Sequence[int]) -> bool:
    return all(map(operator.le, numbers, itertools.islice(numbers, 1, None)))


def _sorter(keys: Sequence[int]) -> _Move:
    if _is_sorted(keys):
        return lambda column: column
    return functools.partial(_picked, sorted(range(len(keys)), key=keys.__getitem__))


def _sliced(spans: list[slice], column: Sequence[Any]) -> Sequence[Any]:
    return _joined([column[span] for span in spans])


def _picked(indices: Sequence[int], column: Sequence[Any]) -> Sequence[Any]:
    items = map(column.__getitem__, indices)
    typecode = _typecode(column)
    return array(typecode, items) if typecode else list(items)


def _typecode(column: Sequence[Any]) -> str | None:
    return getattr(column, "typecode", None)
