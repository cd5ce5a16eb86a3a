"""Keeping a tracker to the points that count, as `read_run` gives them, though that changes at a restart."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from cfgutil._metrics.row import Row
from cfgutil._run.store import row_format
from cfgutil._run.store.columns.reading import Reading
from cfgutil._run.store.rows import Rows
from cfgutil.trackers._base import Backend

if TYPE_CHECKING:
    from cfgutil._run.store.history.verdict import History

# An attempt's first rows decide nearly all, so the history is worked out again only as they grow by so much.
_GROWTH = 1.5

Signatures = list[list[int]]
"""For each span, what tells its abandoned points from others."""


class Mirror:
    """It stands between a feed and its tracker. Where the history changes, the feed goes back and repeats."""

    def __init__(
        self, rows: Rows, tracker: Backend, held: Signatures | None, pulse: Callable[[], None]
    ) -> None:
        """`held` is of the history that the tracker was given. `pulse` is called during long reads."""
        self.held = held
        self._rows = rows
        self._tracker = tracker
        self._pulse = pulse
        self._reading = Reading(rows)
        self._starts: list[tuple[int, int]] = []
        """Where each stretch of the rows starts, and the number of its first row."""
        self._history: History | None = None
        self._size = self._row = 0
        self._span: int | None = None

    def revise(self, position: int, *, is_last: bool) -> int | None:
        """Have the tracker take back what is outdated. If it did, return the position to go on from."""
        if not self._is_due(is_last):
            return None
        self._size = self._rows.size
        self._reading = Reading(self._rows, self._reading.known)
        cover = self._reading.cover(lambda _: self._pulse())
        self._starts = [(0, 0), *((stretch.start, rows.start) for stretch, rows in cover.rows_of.items())]
        self._history = history = self._reading.history
        self._reading.forget()
        self._row, self._span = self._row_at(position), None
        now = [history.signature(rows) for rows in history.ranges]
        outdated = self._first_outdated(history, now)
        if outdated is None:
            return None
        if outdated < self._row:
            self._row, position = outdated, self._position_of(outdated)
        above = max(history.highest_steps(self._row).values(), default=-1) + 1
        self._tracker.take_back(position, above)
        self.held = now
        return position

    def counted(self, position: int, rows: list[Row]) -> list[Row]:
        """The next rows for the tracker, which begin at `position`, without their abandoned points."""
        numbers = range(self._row, self._row + len(rows))
        self._row = numbers.stop
        if self._history is None:
            return rows
        self._enter_span(self._history, position, numbers.start)
        for name, abandoned in self._history.abandoned_in(numbers).items():
            for number in abandoned.tolist():
                rows[number - numbers.start].values.pop(name, None)
        return [row for row in rows if row.values]

    def _is_due(self, is_last: bool) -> bool:
        start, size = self._rows.spans[-1].start, self._rows.size
        if start == 0 or size == self._size:
            return False
        return is_last or size - start >= _GROWTH * (self._size - start)

    def _first_outdated(self, history: History, now: Signatures) -> int | None:
        """The first row that the tracker may hold otherwise than it should."""
        pairs = itertools.zip_longest(self.held or [], now, fillvalue=list[int]())
        firsts = [each[0] for pair in pairs if pair[0] != pair[1] for each in pair if each]
        if self.held is None:  # It was given the later attempts by an older rule.
            firsts.append(history.ranges[0].stop)
        return min(firsts, default=None)

    def _enter_span(self, history: History, position: int, row: int) -> None:
        spans = self._rows.spans
        number = bisect.bisect_right(spans, position, key=lambda span: span.end)
        if number != self._span:
            self._span = number
            is_addition = not spans[number].hides
            end = row if is_addition else history.ranges[number].start
            self._tracker.enter_attempt(history.highest_steps(end), is_addition=is_addition)

    def _row_at(self, position: int) -> int:
        start, row = max(each for each in self._starts if each[0] <= position)
        return row + len(row_format.parse_lines(self._rows.between(start, position))[0])

    def _position_of(self, wanted: int) -> int:
        position, row = max(each for each in self._starts if each[1] <= wanted)
        for chunk in self._rows.chunks(position, self._rows.size):
            for line in chunk.splitlines(keepends=True):
                if row == wanted:
                    return position
                row += len(row_format.parse_lines(line)[0])
                position += len(line)
        return position
