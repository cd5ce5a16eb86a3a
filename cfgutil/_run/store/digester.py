"""Working out a run's digests from its rows."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Self

from cfgutil._metrics.block import Block
from cfgutil._run.store.columns import Column, Columns
from cfgutil._run.store.digest import Digests, Tally, merged
from cfgutil._run.store.history.outline import Outline
from cfgutil._run.store.row_format import Record
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.scan import FEWEST_LINES, OnProgress, Scan

if TYPE_CHECKING:
    from cfgutil._run.store.history.verdict import History

# A stretch that has abandoned points is read a second time, so it should be short.
_STRETCH_BYTES = 2 << 20


class _Stretch(NamedTuple):
    start: int
    end: int
    rows: range
    tally: Tally
    """Of all its points, abandoned or not."""


class Digester:
    """It reads on as the run grows, and tallies the rows in stretches."""

    def __init__(self, rows: Rows) -> None:
        self._attempts = _attempts(rows)
        self._scan = Scan(Outline() if rows.is_restarted else None)
        self._stretches: list[_Stretch] = []
        self._thinned: dict[tuple[int, ...], Digests] = {}

    def follows(self, rows: Rows) -> bool:
        """Whether `rows` is what this has read, and maybe more of the same attempt."""
        return _attempts(rows) == self._attempts and self._scan.position <= rows.size

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._scan = self._scan.copy()
        twin._stretches = self._stretches.copy()
        if self._stretches:
            last = self._stretches[-1]
            twin._stretches[-1] = last._replace(tally=last.tally.copy())
        return twin

    def digests(self, rows: Rows, on_progress: OnProgress = None) -> Digests:
        self._catch_up(rows, on_progress)
        history = self._scan.history()
        parts = [self._digests_of(stretch, rows, history) for stretch in self._stretches]
        found = functools.reduce(merged, parts, Digests())
        names = itertools.chain.from_iterable(stretch.tally.digests for stretch in self._stretches)
        return {name: found[name] for name in names if name in found}

    def _catch_up(self, rows: Rows, on_progress: OnProgress) -> None:
        for batch in self._scan.batches(rows, on_progress):
            last = self._stretches[-1] if self._stretches else None
            if last is None or batch.start - last.start >= _STRETCH_BYTES:
                last = _Stretch(batch.start, batch.end, batch.rows, Tally())
                self._stretches.append(last)
            self._stretches[-1] = last._replace(end=batch.end, rows=range(last.rows.start, batch.rows.stop))
            last.tally.add(batch.columns)

    def _digests_of(self, stretch: _Stretch, rows: Rows, history: History | None) -> Digests:
        signature = history.signature(stretch.rows) if history else []
        if history is None or not signature:
            return stretch.tally.digests
        key = (stretch.start, stretch.end, *signature)
        if key not in self._thinned:
            tally = Tally()
            scan = Scan(position=stretch.start, row=stretch.rows.start)
            for batch in scan.batches(rows, end=stretch.end):
                tally.add(_thinned(batch.columns, history))
            self._thinned[key] = tally.digests
        return self._thinned[key]


class RunningTally:
    """The digests of the rows that an attempt writes, so that it need not read them again at its close."""

    def __init__(self) -> None:
        self._tally = Tally()
        self._columns = Columns()
        self._waiting: list[Record] = []

    def add(self, rows: list[Record] | Block) -> None:
        if isinstance(rows, Block):
            self._catch_up()
            self._tally.add(self._columns.of(rows))
            return
        self._waiting += rows
        if len(self._waiting) >= FEWEST_LINES:
            self._catch_up()

    def digests(self) -> Digests:
        self._catch_up()
        return self._tally.digests

    def _catch_up(self) -> None:
        self._tally.add(self._columns.of(self._waiting))
        self._waiting = []


def _attempts(rows: Rows) -> list[tuple[str | None, int]]:
    return [(span.id, span.start) for span in rows.spans]


def _thinned(columns: list[Column], history: History) -> Iterator[Column]:
    for column in columns:
        counts = history.counts(column.name, column.rows).tolist()
        rows, steps, values = (list(itertools.compress(part, counts)) for part in column[1:4])
        if values:
            yield Column(column.name, rows, steps, values, column.kind)
