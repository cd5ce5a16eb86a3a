"""Where each metric's points lie in a run's rows, without their values."""

import copy
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from cfgutil._run.store.columns import Column
from cfgutil._run.store.run_info import Span


class Places(NamedTuple):
    """The row numbers and the steps of some points. Metrics that were logged together share one object."""

    rows: Sequence[int]
    steps: Sequence[int]


class Sample(NamedTuple):
    row: int
    step: int
    value: Any


class Outline:
    """It is given a run's columns in order."""

    def __init__(self) -> None:
        self.spans: list[tuple[int, Span]] = []
        """Each span, with the number of its first row."""
        self._places: dict[str, list[Places]] = {}
        self._latest = Places((), ())
        self.ends: list[dict[str, tuple[Sample, Sample]]] = []
        """For each span, the first and the last point of each metric."""

    def enter(self, number: int, span: Span, first_row: int) -> None:
        """The next columns are of the span with this number. It may have been entered before."""
        if number == len(self.spans):
            self.spans.append((first_row, span))
            self.ends.append({})

    def add(self, column: Column) -> None:
        name, rows, steps, values, _ = column
        if self._latest.rows is not rows:
            self._latest = Places(rows, array("q", steps))
        self._places.setdefault(name, []).append(self._latest)
        first, last = Sample(rows[0], steps[0], values[0]), Sample(rows[-1], steps[-1], values[-1])
        known_first, known_last = self.ends[-1].get(name, (first, last))
        self.ends[-1][name] = (
            first if first.row < known_first.row else known_first,
            last if last.row > known_last.row else known_last,
        )

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.spans = self.spans.copy()
        twin._places = {name: places.copy() for name, places in self._places.items()}
        twin.ends = [ends.copy() for ends in self.ends]
        return twin

    def families(self) -> Iterator[tuple[list[str], list[Places]]]:
        """The metrics that were always logged together. A thousand of them then cost as much as one."""
        families: dict[tuple[int, ...], list[str]] = {}
        for name, places in self._places.items():
            families.setdefault(tuple(map(id, places)), []).append(name)
        return ((names, self._places[names[0]]) for names in families.values())
