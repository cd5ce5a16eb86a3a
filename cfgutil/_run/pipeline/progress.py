"""A run's console: the latest value of each metric, the speed and the time left, as lines or in a panel."""

import collections
import math
import threading
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from cfgutil._console import routing
from cfgutil._console.formatting import format_metric
from cfgutil._console.handlers import is_in_trial
from cfgutil._console.logs import inform
from cfgutil._console.metrics import as_lines
from cfgutil._console.sparkline import Sparkline
from cfgutil._metrics.row import Media, Row, Value
from cfgutil._support.text import printable
from cfgutil.trackers._base import Backend

if TYPE_CHECKING:
    from cfgutil._console.panel import Panel, View

HIDDEN_BY_DEFAULT = ("optim/",)

# No panel has room for more, so no further metrics need a curve.
_MOST_FEATURED = 48
_CURVE_WIDTH = 8
# The panel's speed is that since the oldest of this many rows, which are at least this far apart.
_MARKS, _MARK_SECS = 20, 0.5


class Progress(Backend):
    """It is fed like any tracker, so a terminal or pipe that blocks does not hold up the files.

    If it `is_alone`, the run stores its metrics nowhere else, and only what the user asked to hide is hidden.
    """

    name = "console"

    def __init__(
        self,
        every_secs: float,
        total_steps: int | None,
        hide: tuple[str, ...],
        rates: Collection[str] = (),
        *,
        is_alone: bool = False,
    ) -> None:
        self._every_secs = every_secs
        self._total_steps = int(total_steps) if total_steps and math.isfinite(total_steps) else None
        self._hide = () if is_alone and hide == HIDDEN_BY_DEFAULT else hide
        self._shows_media = is_alone
        self._rates = rates
        self._latest: dict[str, Value] = {}
        self._steps: dict[str, int] = {}
        """The step of each of the latest values."""
        self._shown: Row | None = None
        self._newest: Row | None = None
        self._panel: Panel | None = None
        self._withheld = ""
        """The last lines, if the panel kept them from the terminal."""
        # The panel's thread reads what the feed's thread writes.
        self._lock = threading.Lock()
        self._title = ""
        self._curves: dict[str, Sparkline] = {}
        """Those of the metrics that the panel shows first, in that order."""
        self._marks: collections.deque[Row] = collections.deque(maxlen=_MARKS)

    def open_panel(self, title: str | None) -> None:
        """Do so if the lines would go to a terminal, and nothing speaks for keeping them."""
        is_wanted = self._every_secs > 0 and not is_in_trial()
        if is_wanted and routing.informs_a_terminal():
            from cfgutil._console.panel import Panel

            self._title = printable(str(title or "train"))
            self._panel = Panel.open(self._view)

    def write(self, rows: Sequence[Row]) -> None:
        for row in filter(self._is_news, rows):
            with self._lock:
                known = len(self._latest)
                self._latest.update(row.values)
                self._steps.update(dict.fromkeys(row.values, row.step))
                self._newest = row
                if self._panel:
                    self._follow(row, has_new_names=len(self._latest) > known)
            if self._is_due(row):
                self._show(row)

    def finish(self) -> None:
        if self._newest is not None and self._newest is not self._shown:
            self._show(self._newest)
        if self._panel:
            self._panel.close()
            self._panel = None
        if self._withheld:
            routing.inform_only(self._withheld, terminal=True)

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
        step = f"step {row.step}/{self._total_steps}" if self._total_steps else f"step {row.step}"
        speed, left = self._pace(self._shown, row)
        rates = [f"{name}={text}" for name, text in self._rate_texts().items()]
        texts = {name: f"{self._text(name)} {self._note(name, row)}".rstrip() for name in self._names()}
        head = " | ".join([step, *speed, *rates, *left])
        if self._panel and self._panel.is_visible:
            routing.inform_only(as_lines(head, texts), terminal=False)
            # Only the last lines stay on the screen, so the loss must come after hundreds of norms.
            minor = _minor(texts)
            self._withheld = as_lines(head, {name: texts[name] for name in minor} | texts)
        else:
            inform(as_lines(head, texts))
            self._withheld = ""
        self._shown = row

    def _names(self) -> list[str]:
        """The metrics to show, without the rates."""
        return [
            name
            for name, value in self._latest.items()
            if not (name.startswith(self._hide) or name in self._rates)
            and (self._shows_media or not isinstance(value, Media))
        ]

    def _text(self, name: str) -> str:
        return format_metric(self._latest[name])

    def _note(self, name: str, row: Row, style: str = "") -> str:
        return "" if self._steps[name] == row.step else f"(step {self._steps[name]:{style}})"

    def _rate_texts(self) -> dict[str, str]:
        shown = (name for name in self._rates if name in self._latest and not name.startswith(self._hide))
        return {printable(name): printable(self._text(name)) for name in shown}

    def _pace(self, start: Row | None, row: Row) -> tuple[list[str], list[str]]:
        """The speed since `start`, and the time left. Each is a list that is empty if it is not known."""
        if start is None or row.step <= start.step or row.ready <= start.ready:
            return [], []
        speed = (row.step - start.step) / (row.ready - start.ready)
        left = (
            [f"{_duration(max(0, self._total_steps - row.step) / speed)} left"] if self._total_steps else []
        )
        return [f"{speed:,.0f} steps/s" if speed >= 100 else f"{speed:.3g} steps/s"], left

    def _follow(self, row: Row, *, has_new_names: bool) -> None:
        if has_new_names:
            featured = _in_order_of_interest(self._names())[:_MOST_FEATURED]
            self._curves = {name: self._curves.get(name) or Sparkline() for name in featured}
        for name, curve in self._curves.items():
            if isinstance(value := row.values.get(name), int | float):
                curve.append(value)
        if not self._marks or abs(row.ready - self._marks[-1].ready) >= _MARK_SECS:
            self._marks.append(row._replace(values={}))

    def _view(self) -> "View | None":
        from cfgutil._console.panel import Metric, View

        with self._lock:
            row, total = self._newest, self._total_steps
            if row is None:
                return None
            step = f"{row.step:,}/{total:,}" if total else f"step {row.step:,}"
            speed, left = self._pace(self._marks[0], row)
            rates = [f"{name} {text}" for name, text in self._rate_texts().items()]
            metrics: list[Metric] = [
                Metric(
                    printable(name),
                    printable(self._text(name)),
                    curve.text(_CURVE_WIDTH).ljust(_CURVE_WIDTH),
                    self._note(name, row, ","),
                )
                for name, curve in self._curves.items()
            ]
            share = max(0, row.step / total) if total else None
            return View(self._title, share, [step, *speed, *left, *rates], metrics, len(self._names()))


def _in_order_of_interest(names: list[str]) -> list[str]:
    minor = set(_minor(names))
    first_seen = {family: number for number, family in enumerate(dict.fromkeys(map(_family, names)))}

    def rank(name: str) -> tuple[bool, int, int]:
        return name in minor, name.count("/") if name in minor else 0, first_seen[_family(name)]

    return sorted(names, key=rank)


def _minor(names: Collection[str]) -> list[str]:
    """A family of hundreds, such as a norm for each parameter, must not crowd out the loss."""
    sizes = collections.Counter(map(_family, names))
    return [name for name in names if sizes[_family(name)] > _MOST_FEATURED // 4 or _family(name) == "system"]


def _family(name: str) -> str:
    return name.partition("/")[0]


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
