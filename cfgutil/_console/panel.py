"""The live panel: a progress bar, and as many metrics as fit, at the foot of a terminal."""

import re
import sys
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from rich.cells import cell_len
from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.text import Text

from cfgutil._console.callers import start_thread
from cfgutil._console.footer import Footer
from cfgutil._support.text import cut

_REDRAW_SECS = 0.25
_FEWEST_COLUMNS, _FEWEST_LINES = 40, 8
_MOST_ROWS = 6
_NARROWEST_BAR, _WIDEST_BAR = 10, 40
# A value has room for 1.234e-05 from the start, or the columns would twitch as its digits come and go.
_NARROWEST_VALUE, _LONGEST_VALUE = 9, 44
_GAP = 4


class Metric(NamedTuple):
    """All of it is printable text."""

    name: str
    value: str
    curve: str
    note: str


class View(NamedTuple):
    title: str
    share_done: float | None
    facts: Sequence[str]
    """The step, the speed and so on. The last ones are left out if they do not fit."""
    metrics: Sequence[Metric]
    metric_count: int
    """How many there are, of which `metrics` are the first."""


class Panel:
    """Its own thread asks for a view and draws it, so it also follows a resize during a long step."""

    def __init__(self, footer: Footer, console: Console, look: Callable[[], View | None]) -> None:
        self._footer = footer
        self._console = console
        self._look = look
        self._rows = 1
        self._closing = threading.Event()
        self._thread = start_thread("cfgutil-panel", self._serve)

    @classmethod
    def open(cls, look: Callable[[], View | None]) -> Self | None:
        """None if stdout is not a terminal that can show one."""
        console = Console(file=sys.stdout)
        footer = Footer.claim() if console.is_interactive else None
        return None if footer is None else cls(footer, console, look)

    @property
    def is_visible(self) -> bool:
        size = self._footer.size()
        return size is not None and size.columns >= _FEWEST_COLUMNS and size.lines >= _FEWEST_LINES

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        drawn = None
        try:
            while not self._closing.wait(_REDRAW_SECS):
                view, size = self._look(), self._footer.size()
                if view is None or size is None or not self.is_visible:
                    self._footer.hide()
                    drawn = None
                elif drawn != (view, size):
                    # The last column stays empty, since terminals differ in when they wrap.
                    self._footer.show(self._lines(view, size.columns - 1, size.lines), size)
                    drawn = (view, size)
        finally:
            self._footer.release()

    def _lines(self, view: View, width: int, height: int) -> list[str]:
        most_rows = min(_MOST_ROWS, height // 4)
        # It takes as few rows as it can, but never fewer than before, or the log above it would jump.
        self._rows = min(self._rows, most_rows)
        table, count = _table(view.metrics, self._rows, width)
        while count < len(view.metrics) and self._rows < most_rows:
            self._rows += 1
            table, count = _table(view.metrics, self._rows, width)
        lines = [self._head(view, width), *table]
        if count < view.metric_count:
            lines.append(Text(f"and {view.metric_count - count:,} more", "dim"))
        return [self._rendered(line, width) for line in lines]

    def _head(self, view: View, width: int) -> Text:
        head = Text.assemble((cut(view.title, width // 4), "bold"), " ")
        room = width - head.cell_len - (0 if view.share_done is None else _NARROWEST_BAR)
        facts = ""
        for fact in view.facts:
            if facts and cell_len(facts + fact) + 2 > room:
                break
            facts += f"  {fact}"
        if view.share_done is not None:
            # In steps of ten, or it would twitch whenever a number gains a digit.
            length = min(
                _WIDEST_BAR, max(_NARROWEST_BAR, (width - head.cell_len - cell_len(facts)) // 10 * 10)
            )
            bar = ProgressBar(total=1, completed=view.share_done, width=length)
            segments = self._console.render(bar, self._console.options.update_width(length))
            drawn = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            drawn.truncate(length, pad=True)
            head += drawn
        return head.append(facts)

    def _rendered(self, line: Text, width: int) -> str:
        line.rstrip()
        line.truncate(width)
        with self._console.capture() as capture:
            self._console.print(line, end="", soft_wrap=True)
        return capture.get()


def _table(metrics: Sequence[Metric], rows: int, width: int) -> tuple[list[Text], int]:
    """The lines of as many columns as fit, and how many metrics they hold."""
    lines = [Text() for _ in range(rows)]
    used = count = 0
    for start in range(0, len(metrics), rows):
        column = _column(metrics[start : start + rows], width)
        column_width = max(cell.cell_len for cell in column)
        if used and used + column_width > width:
            break
        for line, cell in zip(lines, column, strict=False):
            line.pad_right(used - line.cell_len)
            line.append_text(cell)
        used += column_width + _GAP
        count += len(column)
    return lines, count


def _column(metrics: Sequence[Metric], width: int) -> list[Text]:
    values = [cut(metric.value, min(_LONGEST_VALUE, width // 2)) for metric in metrics]
    value_width = max(_NARROWEST_VALUE, *map(cell_len, values))
    tails = [
        Text.assemble((f"  {m.curve}", "cyan"), (f"  {m.note}" if m.note else "", "dim")) for m in metrics
    ]
    room = width - value_width - 2 - max(tail.cell_len for tail in tails)
    names = [_abbreviated(metric.name, max(room, width // 3)) for metric in metrics]
    name_width = max(map(cell_len, names))
    return [
        Text.assemble(
            name, " " * (name_width + 2 + value_width - cell_len(name + value)), (value, "bold"), tail
        )
        for name, value, tail in zip(names, values, tails, strict=True)
    ]


def _abbreviated(name: str, length: int) -> str:
    """Words shrink to their first letter, from the left. Numbers stay, as does the last part."""
    *folders, last = name.split("/")
    for place, folder in enumerate(folders):
        if len("/".join([*folders, last])) > length:
            folders[place] = re.sub(r"([^\W\d])[^\W\d]+", r"\1", folder)
    return cut("/".join([*folders, last]), length)
