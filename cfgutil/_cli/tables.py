"""Tables that fit the terminal. Every cell is shown as text, never as markup or terminal codes.

rich measures, folds and colours the cells. Its own `Table` would take longer than reading the runs.
"""

import functools
import itertools
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from cfgutil._support.text import encodable, printable

_GAP = 2
_WIDEST_CELL = 32


class Column(NamedTuple):
    title: str
    cells: Sequence[str]
    numeric: bool = False
    styles: Sequence[str] = ()
    min_width: int = 8
    """It gets narrower than this only when no other column can."""


class _Measured:
    """A column as it is shown, with its width."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.title_lines = [shown(column.title)]
        self.cells = list(map(shown, column.cells))
        self._widest_cell = max(map(cell_len, self.cells), default=0)

    @property
    def width(self) -> int:
        return max(self._widest_cell, *map(cell_len, self.title_lines))

    def break_title(self) -> None:
        """A title of two lines breaks after the dot or slash that is nearest its middle."""
        [title] = self.title_lines
        breaks = [found.end() for found in re.finditer(r"[./](?=.)", title)]
        if breaks and cell_len(title) > self._widest_cell:
            middle = min(breaks, key=lambda place: abs(2 * place - len(title)))
            self.title_lines = [title[:middle], title[middle:]]


def table(columns: Sequence[Column], *, header: bool = True) -> str:
    """One table. Text that does not fit goes on in the next line, so nothing is cut off."""
    return _Layout().text(list(map(_Measured, columns)), header)


def wide_table(keys: Sequence[Column], columns: Sequence[Column], first: Column | None = None) -> str:
    """The columns that fit beside `keys`, then the rest in further tables. The top one holds `first`."""
    layout = _Layout()
    repeated, rest = list(map(_Measured, keys)), list(map(_Measured, columns))
    # In a pipe the titles stay whole, for grep.
    if layout.console.is_terminal and len(layout.split(repeated, rest)) > 1:
        for each in (*repeated, *rest):
            each.break_title()
    is_too_wide = _room_for([*repeated, *rest]) - _GAP > layout.width
    if is_too_wide and len(keys) > 1 and _room_for(repeated) > layout.width // 2:
        # The keys are too many to repeat, so the rows get numbers. The last key stays beside those.
        numbers = Column("#", [str(row + 1) for row in range(len(keys[0].cells))], numeric=True)
        repeated, rest = [_Measured(numbers), repeated[-1]], [*repeated[:-1], *rest]
    place = next((number for number, each in enumerate(rest) if each.column is first), 0)
    while place >= len(layout.split(repeated, rest)[0]) > 0:
        rest.insert(place - 1, rest.pop(place))
        place -= 1
    return "\n".join(layout.text([*repeated, *part], header=True) for part in layout.split(repeated, rest))


def shown(text: str) -> str:
    return text if text.isascii() and text.isprintable() else encodable(printable(text), sys.stdout.encoding)


def _room_for(columns: Sequence[_Measured]) -> int:
    return sum(min(each.width, max(_WIDEST_CELL, each.column.min_width)) + _GAP for each in columns)


class _Layout:
    def __init__(self) -> None:
        self.console = Console(highlight=False)
        self.width = self.console.width
        self._painted = functools.cache(self._paint)

    def split(self, keys: Sequence[_Measured], columns: Sequence[_Measured]) -> list[list[_Measured]]:
        """The columns of each table."""
        for_keys = sum(each.width + _GAP for each in keys) - _GAP
        room = self.width - min(for_keys, self.width // 2)
        parts: list[list[_Measured]] = [[]]
        for column in columns:
            if parts[-1] and _room_for([*parts[-1], column]) > room:
                parts.append([])
            parts[-1].append(column)
        return parts

    def text(self, columns: Sequence[_Measured], header: bool) -> str:
        widths = self._widths(columns)
        lines = self._header(columns, widths) if header else []
        stacks = [self._cells(column, width) for column, width in zip(columns, widths, strict=True)]
        for row in zip(*stacks, strict=True):
            lines += _side_by_side(row, widths)
        return "".join(f"{line}\n" for line in lines)

    def _header(self, columns: Sequence[_Measured], widths: Sequence[int]) -> list[str]:
        titles = [
            [
                line
                for part in each.title_lines
                for line in self._lines(part, width, each.column.numeric, "bold")
            ]
            for each, width in zip(columns, widths, strict=True)
        ]
        # Titles stand on the line above the first row.
        return _side_by_side([lines[::-1] for lines in titles], widths)[::-1]

    def _cells(self, measured: _Measured, width: int) -> list[list[str]]:
        column = measured.column
        styles = column.styles or itertools.repeat("")
        cells = zip(measured.cells, styles, strict=False)
        return [self._lines(cell, width, column.numeric, style) for cell, style in cells]

    def _lines(self, text: str, width: int, to_the_right: bool, style: str) -> list[str]:
        """The lines of one cell, each as wide as its column."""
        parts = [text]
        if cell_len(text) > width:
            parts = [line.plain.rstrip() for line in Text(text).wrap(self.console, width, overflow="fold")]
        lines = []
        for part in parts:
            padding = " " * (width - cell_len(part))
            painted = self._painted(part, style) if style else part
            lines.append(padding + painted if to_the_right else painted + padding)
        return lines

    def _paint(self, text: str, style: str) -> str:
        if not self.console.is_terminal:
            return text
        # rich exits with status 1 if its own flush finds the pipe closed.
        sys.stdout.flush()
        with self.console.capture() as capture:
            self.console.print(Text(text, style), end="", soft_wrap=True)
        return capture.get()

    def _widths(self, columns: Sequence[_Measured]) -> list[int]:
        """Narrow the widest columns until all fit."""
        widths = [max(1, min(each.width, self.width)) for each in columns]
        excess = sum(widths) + _GAP * (len(widths) - 1) - self.width
        for _ in range(excess):
            widest = max(
                range(len(widths)), key=lambda i: (widths[i] > columns[i].column.min_width, widths[i])
            )
            widths[widest] = max(1, widths[widest] - 1)
        return widths


def _side_by_side(cells: Sequence[Sequence[str]], widths: Sequence[int]) -> list[str]:
    lines = []
    for parts in itertools.zip_longest(*cells):
        filled = (" " * width if part is None else part for part, width in zip(parts, widths, strict=True))
        lines.append((" " * _GAP).join(filled).rstrip())
    return lines
