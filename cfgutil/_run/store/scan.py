"""Reading a run's rows from first to last, as columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, Self

from cfgutil._run.store import row_format
from cfgutil._run.store.columns import Column, Columns
from cfgutil._run.store.history.outline import Outline
from cfgutil._run.store.row_format import Record
from cfgutil._run.store.rows import Rows

if TYPE_CHECKING:
    from cfgutil._run.store.history.verdict import History

FEWEST_LINES = 32
"""Rows are turned into columns this many at a time or more, so that wide ones cost no more for each value."""

OnProgress = Callable[[int], object] | None


class Batch(NamedTuple):
    """Some rows of one span, with the bytes and the row numbers that they take."""

    start: int
    end: int
    rows: range
    records: list[Record]
    columns: list[Column]


class Scan:
    """It goes on where it stopped, if the run has grown. With an outline it can tell the run's history."""

    def __init__(self, outline: Outline | None = None, position: int = 0, row: int = 0) -> None:
        self.position = position
        self._outline = outline
        self._columns = Columns()
        self._columns.rows = row

    def batches(
        self, rows: Rows, on_progress: OnProgress = None, *, end: int | None = None, only: str | None = None
    ) -> Iterator[Batch]:
        """With `only`, other metrics may be left out."""
        only = None if self._outline else only
        damaged = self._columns.damaged = 0
        for number, span in enumerate(rows.spans):
            if span.end < self.position:
                continue
            if self._outline:
                self._outline.enter(number, span, self._columns.rows)
            start = max(self.position, span.start)
            stop = span.end if end is None else min(span.end, end)
            for chunk in rows.chunks(start, stop, 1 if only else FEWEST_LINES):
                records, damaged_lines = row_format.parse_lines(chunk, only)
                damaged += damaged_lines
                self.position = start + row_format.whole_length(chunk)
                yield self._batch(start, records)
                start += len(chunk)
                if on_progress:
                    on_progress(start)
        rows.warn_of_damage(damaged + self._columns.damaged)

    def history(self) -> History | None:
        """Which of the points so far count. None if all do, as the run was never restarted."""
        if self._outline is None:
            return None
        from cfgutil._run.store.history.verdict import History

        return History(self._outline, self._columns.rows)

    def copy(self) -> Self:
        outline = self._outline and self._outline.copy()
        return type(self)(outline, self.position, self._columns.rows)

    def _batch(self, start: int, records: list[Record]) -> Batch:
        first = self._columns.rows
        columns = list(self._columns.of(records))
        if self._outline:
            for column in columns:
                self._outline.add(column)
        return Batch(start, self.position, range(first, self._columns.rows), records, columns)
