"""Rates such as tokens a second: an amount for each step, times the steps a second."""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from cfgutil._metrics.flattening import flatten, is_mapping_class
from cfgutil._metrics.plain import Unloggable, as_float, to_plain
from cfgutil._metrics.row import Row
from cfgutil._support.text import encodable, shown

_EVERY_SECS = 1.0


class _Mark(NamedTuple):
    """A step, and when its values were ready."""

    step: int
    time: float


def checked_amounts(rates: Any) -> dict[str, float]:
    if rates is None:
        return {}
    if not is_mapping_class(type(rates)):
        raise ValueError(f'rates maps names to amounts, as in {{"tokens/s": 4096}}; got {shown(rates)}')
    return {encodable(name): _checked_amount(name, amount) for name, amount in flatten(rates).items()}


def _checked_amount(name: str, amount: Any) -> float:
    try:
        number = to_plain(amount)
    except Unloggable:
        number = math.nan
    if isinstance(number, str) or not 0 <= as_float(number) < math.inf:
        raise ValueError(f"rates[{name!r}] must be the amount in one step, from 0 up; got {shown(amount)}")
    return float(number)


class _Stopwatch:
    """The steps a second, over laps of about a second."""

    def __init__(self, start: _Mark) -> None:
        self.latest = self._start = self._previous_start = start

    def lap(self, mark: _Mark) -> float | None:
        """Move on to a later step. Return the speed if that ends a lap."""
        self.latest = mark
        if mark.time - self._start.time < _EVERY_SECS:
            return None
        self._previous_start = self._start
        self._start = mark
        return self._speed_since(self._previous_start)

    def last_lap(self) -> float | None:
        """The lap under way may be too short to mean much, so the one before it counts too."""
        return None if self.latest is self._start else self._speed_since(self._previous_start)

    def _speed_since(self, start: _Mark) -> float | None:
        seconds = self.latest.time - start.time
        return (self.latest.step - start.step) / seconds if seconds > 0 else None


class Rates:
    """It is shown every row, in order, and decides which of them tell how far training has come."""

    def __init__(self, amounts: Mapping[str, float]) -> None:
        self._amounts = amounts
        self._stopwatch: _Stopwatch | None = None
        self._first_names: set[str] | None = set()
        """The names that were logged at the first step. It is None once another step has come."""
        self._lower: _Mark | None = None
        """The last row, if its step was lower than the stopwatch's."""
        self._last_step = 0

    def due_at(self, row: Row) -> dict[str, float]:
        """The rates to log with this row, if it is time for them."""
        self._last_step = row.step
        mark = _Mark(row.step, row.ready)
        stopwatch = self._stopwatch
        has_clock_gone_back = stopwatch is not None and time.time() < stopwatch.latest.time
        if self._is_warming_up(row) or stopwatch is None or has_clock_gone_back:
            self._start_at(mark)
        elif mark.step < stopwatch.latest.step:
            self._note_lower(mark)
        else:
            self._lower = None
            # A row that was there before an earlier one says only that the host is ahead of the device.
            if mark.step > stopwatch.latest.step and mark.time >= stopwatch.latest.time:
                return self._at_speed(stopwatch.lap(mark))
        return {}

    def closing_row(self) -> Row | None:
        """The rates of the steps since they were last due."""
        rates = self._at_speed(self._stopwatch.last_lap()) if self._stopwatch else {}
        return Row(self._last_step, time.time(), dict(rates)) if rates else None

    def _is_warming_up(self, row: Row) -> bool:
        """Whether the row belongs to the first step, which compiles.

        If the next step has other names, what came first was no training step: an evaluation, say.
        """
        names = self._first_names
        if names is None:
            return False
        if self._stopwatch is None or row.step == self._stopwatch.latest.step:
            names.update(row.values)
            return True
        self._first_names = None
        return bool(row.values) and names.isdisjoint(row.values)

    def _note_lower(self, mark: _Mark) -> None:
        """One lower step is a late evaluation. Two that rise are training, back at a checkpoint."""
        if self._lower is not None and mark.step > self._lower.step:
            self._start_at(mark)
        else:
            self._lower = mark

    def _start_at(self, mark: _Mark) -> None:
        # While the device is still at work on an earlier row, this one's step has not ended either.
        behind = self._stopwatch.latest.time if self._stopwatch else mark.time
        self._stopwatch = _Stopwatch(_Mark(mark.step, min(max(mark.time, behind), time.time())))
        self._lower = None

    def _at_speed(self, speed: float | None) -> dict[str, float]:
        return {} if speed is None else {name: amount * speed for name, amount in self._amounts.items()}
