"""A run's rows in memory, by column: a million rows cost eight bytes a float and no object for each."""

import functools
import itertools
import operator
from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cfgutil._run.store.columns import Column
from cfgutil._run.store.history.outline import Outline
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.scan import Batch, OnProgress, Scan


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
        self._steps = array("q")
        self._times = array("d")
        self._blocks: dict[str, list[_Block]] = {}
        self._last_order: tuple[list[int], _Order] | None = None
        scan = Scan(Outline() if rows.is_restarted else None)
        for batch in scan.batches(rows, on_progress, only=only):
            self._add(batch, only)
        history = scan.history()
        self._abandoned = history.abandoned if history else {}
        for name in self._abandoned.keys() & self._blocks.keys():
            if len(self._abandoned[name]) == sum(len(block.rows) for block in self._blocks[name]):
                del self._blocks[name]

    @property
    def tags(self) -> list[str]:
        return list(self._blocks)

    def __contains__(self, tag: object) -> bool:
        return tag in self._blocks

    def last_logged(self, tag: str) -> Any:
        """If the trainer went back to a checkpoint, this value is not the one at the highest step."""
        rows = _joined([block.rows for block in self._blocks[tag]])
        values = self.curve(tag).values
        for move in self._order(rows, self._abandoned.get(tag)).moves:
            rows = move(rows)
        return values[rows.index(max(rows))]

    def curve(self, tag: str) -> Curve:
        blocks = self._blocks[tag]
        # Metrics that were always logged together come in the same order, which is worked out once.
        abandoned = self._abandoned.get(tag)
        key = [id(abandoned), *(id(block.rows) for block in blocks)]
        last = self._last_order
        if last is None or last[0] != key:
            rows = _joined([block.rows for block in blocks])
            last = (key, self._order(rows, abandoned))
            self._last_order = last
        steps, times, moves = last[1]
        values = _joined([block.values for block in blocks])
        for move in moves:
            values = move(values)
        return Curve(steps, times, values)

    def _order(self, rows: Sequence[int], abandoned: Any) -> _Order:
        """The order of a metric that is in these rows, without its points in the `abandoned` ones."""
        by_row = _sorter(rows)
        rows = by_row(rows)
        steps: Sequence[int] = self._steps
        times: Sequence[float] = self._times
        if len(rows) < len(steps):
            steps, times = _picked(rows, steps), _picked(rows, times)
        moves = [by_row]
        if abandoned is not None:
            thin = functools.partial(_sliced, _surviving(rows, abandoned))
            steps, times = thin(steps), thin(times)
            moves.append(thin)
        by_step = _sorter(steps)
        return _Order(by_step(steps), by_step(times), [*moves, by_step])

    def _add(self, batch: Batch, only: str | None) -> None:
        self._steps.extend(map(operator.itemgetter("_step"), batch.records))
        self._times.extend(map(operator.itemgetter("_time"), batch.records))
        for column in batch.columns:
            if only in (None, column.name):
                self._blocks.setdefault(column.name, []).append(_Block(column.rows, _packed(column)))


def _surviving(rows: Sequence[int], abandoned: Any) -> list[slice]:
    """The stretches of `rows` between the abandoned ones."""
    import numpy as np

    is_kept = np.isin(rows, abandoned, invert=True)
    edges = np.flatnonzero(np.diff(is_kept, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))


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
