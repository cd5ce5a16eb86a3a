"""Tables that fit the terminal, and JSON. Every cell is shown as text, never as markup or terminal codes."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cfgutil._metrics.plain import json_number
from cfgutil._support.text import encodable, printable

ABSENT = "-"

_GAP = 2
_WIDEST_CELL = 32
_NEEDS_QUOTES = re.compile(r"""\A[\s"[{]|\s\Z|\A(null|true|false|nan|-?inf|[-+.\de]*)\Z""")
_STATUS_STYLES = {"finished": "green", "running": "cyan", "failed": "red", "interrupted": "yellow"}


class Column(NamedTuple):
    title: str
    cells: Sequence[str]
    numeric: bool = False
    styles: Sequence[str] = ()
    min_width: int = 8
    """It gets narrower than this only when no other column can."""

    two_line_title: bool = False

    @property
    def title_lines(self) -> list[str]:
        """A title of two lines breaks after the dot or slash that is nearest its middle."""
        breaks = [found.end() for found in re.finditer(r"[./](?=.)", self.title)]
        if not self.two_line_title or not breaks:
            return [self.title]
        middle = min(breaks, key=lambda place: abs(2 * place - len(self.title)))
        return [self.title[:middle], self.title[middle:]]

    @property
    def width(self) -> int:
        return max(cell_len(_shown(text)) for text in (*self.title_lines, *self.cells))


def print_table(columns: Sequence[Column], *, header: bool = True) -> None:
    """Print one table. Text that does not fit goes on in the next line, so nothing is cut off."""
    console = Console(highlight=False)
    table = Table(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, show_header=header)
    for column, width in zip(columns, _widths(columns, console.width), strict=True):
        justify: Any = "right" if column.numeric else "left"
        title = Text("\n".join(map(_shown, column.title_lines)))
        table.add_column(title, justify=justify, overflow="fold", width=width)
    for row in zip(*map(_texts, columns), strict=True):
        table.add_row(*row)
    # rich pads each line with spaces, and exits with status 1 if its own flush finds the pipe closed.
    sys.stdout.flush()
    with console.capture() as capture:
        console.print(table)
    sys.stdout.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def print_wide_table(key: Column, columns: Sequence[Column]) -> None:
    """Print the columns that fit beside `key`, then the rest in further tables below."""
    console = Console()
    room = console.width - min(key.width, console.width // 2)
    # In a pipe the titles stay whole, for grep.
    if console.is_terminal and len(_groups(columns, room)) > 1:
        columns = [column._replace(two_line_title=True) for column in columns]
    for number, group in enumerate(_groups(columns, room)):
        if number > 0:
            print()
        print_table([key, *group])


def _groups(columns: Sequence[Column], room: int) -> list[list[Column]]:
    groups: list[list[Column]] = [[]]
    for column in columns:
        needed = sum(min(member.width, _WIDEST_CELL) + _GAP for member in (*groups[-1], column))
        if groups[-1] and needed > room:
            groups.append([])
        groups[-1].append(column)
    return groups


def _widths(columns: Sequence[Column], total: int) -> list[int]:
    """Narrow the widest columns until all fit."""
    widths = [max(1, min(column.width, total)) for column in columns]
    excess = sum(widths) + _GAP * (len(widths) - 1) - total
    for _ in range(excess):
        widest = max(range(len(widths)), key=lambda i: (widths[i] > columns[i].min_width, widths[i]))
        widths[widest] = max(1, widths[widest] - 1)
    return widths


def _texts(column: Column) -> Iterator[Text]:
    for number, cell in enumerate(column.cells):
        yield Text(_shown(cell), column.styles[number] if column.styles else "")


def _shown(text: str) -> str:
    return encodable(printable(text), sys.stdout.encoding)


def status_style(status: str) -> str:
    return _STATUS_STYLES.get(status, "")


def format_setting(value: Any) -> str:
    """A config's value in full, with quotes where text could pass for something else."""
    if isinstance(value, str) and not _NEEDS_QUOTES.search(value):
        return value
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False, default=str)


def print_json(data: Any) -> None:
    print(json.dumps(_strict(data), indent=2, allow_nan=False, default=str))


def _strict(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _strict(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_strict(item) for item in data]
    return json_number(data) if isinstance(data, float) else data
