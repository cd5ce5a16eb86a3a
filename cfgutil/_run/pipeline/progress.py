"""A run's console: the latest value of each metric, the speed and the time left."""

import math
from collections.abc import Sequence

from cfgutil._console.metrics import log_metrics_to_console
from cfgutil._metrics.row import Media, Row, Value
from cfgutil.trackers._base import Backend


class Progress(Backend):
    """It is fed like any tracker, so a terminal or pipe that blocks does not hold up the files."""

    name = "console"

    def __init__(self, every_secs: float, total_steps: int | None, hide: tuple[str, ...]) -> None:
        self._every_secs = every_secs
        self._total_steps = int(total_steps) if total_steps and math.isfinite(total_steps) else None
        self._hide = hide
        self._latest: dict[str, Value] = {}
        self._shown: Row | None = None
        self._newest: Row | None = None

    def write(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self._latest.update(row.values)
            self._newest = row
            # The clock may be set back, and the console must not fall silent then.
            if self._shown is None or abs(row.time - self._shown.time) >= self._every_secs:
                self._show(row)

    def finish(self) -> None:
        if self._newest is not None and self._newest is not self._shown:
            self._show(self._newest)

    def _show(self, row: Row) -> None:
        metrics = {name: value for name, value in self._latest.items() if not isinstance(value, Media)}
        log_metrics_to_console(" | ".join(self._prefix(row)), metrics, hide=self._hide)
        self._shown = row

    def _prefix(self, row: Row) -> list[str]:
        parts = [f"step {row.step}/{self._total_steps}" if self._total_steps else f"step {row.step}"]
        if self._shown is None or row.step <= self._shown.step or row.time <= self._shown.time:
            return parts
        speed = (row.step - self._shown.step) / (row.time - self._shown.time)
        parts.append(f"{speed:,.0f} steps/s" if speed >= 100 else f"{speed:.3g} steps/s")
        if self._total_steps:
            steps_left = max(0, self._total_steps - row.step)
            parts.append(f"{_duration(steps_left / speed)} left")
        return parts


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
