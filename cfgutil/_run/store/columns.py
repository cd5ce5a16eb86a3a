"""Rows turned into columns, so that what follows has no loop in Python for each value."""

import itertools
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cfgutil._metrics.block import Block
from cfgutil._run.store import row_format
from cfgutil._run.store.row_format import Record


class Column(NamedTuple):
    """Some of a metric's values. Metrics that were logged together share their `rows` and `steps` objects."""

    name: str
    rows: Sequence[int]
    """The number of each value's row."""
    steps: Sequence[int]
    values: Sequence[Any]
    kind: type | None
    """`float` or `int`, if all the values are that."""


class Columns:
    """It numbers the rows that it is given, and counts the values that are damaged."""

    def __init__(self) -> None:
        self.rows = 0
        self.damaged = 0

    def of(self, records: list[Record] | Block) -> Iterator[Column]:
        """The metrics come in the order in which they were first logged. One may have several columns."""
        first = self.rows
        self.rows += len(records)
        if isinstance(records, Block):
            numbers = range(first, self.rows)
            for name, values in records.columns.items():
                yield Column(name, numbers, records.steps, values, _kind(values[:1]))
            return
        for keys, places in _by_keys(records).items():
            alike = records if len(places) == len(records) else map(records.__getitem__, places)
            flat = list(itertools.chain.from_iterable(map(dict.values, alike)))
            rows = array("q", map(first.__add__, places))
            steps = flat[keys.index("_step") :: len(keys)]
            for place, key in enumerate(keys):
                if key not in ("_step", "_time"):
                    column = self._decoded(row_format.name_of(key), rows, steps, flat[place :: len(keys)])
                    if column.values:
                        yield column

    def _decoded(self, name: str, rows: Sequence[int], steps: Sequence[int], stored: list[Any]) -> Column:
        kind = _kind(stored)
        if kind is not None:
            return Column(name, rows, steps, stored, kind)
        values = [value if type(value) is float else row_format.decode(value) for value in stored]
        is_whole = [value is not None for value in values]
        if not all(is_whole):
            self.damaged += is_whole.count(False)
            rows = array("q", itertools.compress(rows, is_whole))
            steps = list(itertools.compress(steps, is_whole))
            values = list(itertools.compress(values, is_whole))
        return Column(name, rows, steps, values, _kind(values))


def _by_keys(records: list[Record]) -> dict[tuple[str, ...], list[int]]:
    places: dict[tuple[str, ...], list[int]] = {}
    start = 0
    for keys, alike in itertools.groupby(map(tuple, records)):
        end = start + len(list(alike))
        places.setdefault(keys, []).extend(range(start, end))
        start = end
    return places


def _kind(values: list[Any]) -> type | None:
    kinds = set(map(type, values))
    return kinds.pop() if kinds in ({float}, {int}) else None
