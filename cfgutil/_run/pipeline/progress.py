"""A run's console: the latest value of each metric, the speed and the time left."""

import math
from collections.abc import Collection, Sequence

from cfgutil._console.formatting import format_metric
from cfgutil._console.metrics import log_texts
from cfgutil._metrics.row import Media, Row, Value
from cfgutil._support.text import printable
from cfgutil.trackers._base import Backend


class Progress(Backend):
    """It is fed like any tracker, so a terminal or pipe that blocks does not hold up the files."""

    name = "console"

    def __init__(
        self, every_secs: float, total_steps: int | None, hide: tuple[str, ...], rates: Collection[str] = ()
    ) -> None:
        self._every_secs = every_secs
        self._total_steps = int(total_steps) if total_steps and math.isfinite(total_steps) else None
        self._hide = hide
        self._rates = rates
        self._latest: dict[str, Value] = {}
        self._steps: dict[str, int] = {}
        """The step of each of the latest values."""
        self._shown: Row | None = None
        self._newest: Row | None = None

    def write(self, rows: Sequence[Row]) -> None:
        for row in filter(self._is_news, rows):
            self._latest.update(row.values)
            self._steps.update(dict.fromkeys(row.values, row.step))
            self._newest = row
            if self._is_due(row):
                self._show(row)

    def finish(self) -> None:
        if self._newest is not None and self._newest is not self._shown:
            self._show(self._newest)

    def _is_news(self, row: Row) -> bool:
        """The rates have a row of their own at the close, which is no reason to show its step again."""
        is_shown = self._shown is not None and self._shown is self._newest and self._shown.step == row.step
        has_shown_rates = any(name in self._latest for name in self._rates)
        return not (is_shown and has_shown_rates and all(name in self._rates for name in row.values))

    def _is_due(self, row: Row) -> bool:
        if self._shown is None:
            return True
        # The clock may be set back, and the console must not fall silent then.
        is_set_back = row.time < self._shown.time - self._every_secs
        return is_set_back or max(0, row.ready - self._shown.ready) >= self._every_secs

    def _show(self, row: Row) -> None:
        texts = {
            name: format_metric(value)
            for name, value in self._latest.items()
            if not isinstance(value, Media) and not name.startswith(self._hide)
        }
        rates = [printable(f"{name}={texts.pop(name)}") for name in self._rates if name in texts]
        for name in texts:
            if self._steps[name] != row.step:
                texts[name] += f" (step {self._steps[name]})"
        log_texts(self._head(row, rates), texts)
        self._shown = row

    def _head(self, row: Row, rates: list[str]) -> str:
        step = f"step {row.step}/{self._total_steps}" if self._total_steps else f"step {row.step}"
        if self._shown is None or row.step <= self._shown.step or row.ready <= self._shown.ready:
            return " | ".join([step, *rates])
        speed = (row.step - self._shown.step) / (row.ready - self._shown.ready)
        parts = [step, f"{speed:,.0f} steps/s" if speed >= 100 else f"{speed:.3g} steps/s", *rates]
        if self._total_steps:
            steps_left = max(0, self._total_steps - row.step)
            parts.append(f"{_duration(steps_left / speed)} left")
        return " | ".join(parts)


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
