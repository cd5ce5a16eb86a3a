"""One CSV file, for spreadsheets and data frames."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from cfgutil._metrics.row import Histogram, Row
from cfgutil._support.atomic import write_atomically
from cfgutil.trackers._base import Backend
from cfgutil.trackers._vendor_limits import legal_name, statistics

# What a spreadsheet would take for a formula, a number, a date or a truth value, and our own escape.
_FORMULA = r"[\t\r\n]|\s*[=+@\-\uff1d\uff0b\uff20\uff0d]"
_VALUE = r"\s*([.$(]?\d[-+\d.,:/%)e\s]*|(true|false)\s*)\Z"
_NOT_READ_AS_TEXT = re.compile(f"{_FORMULA}|{_VALUE}|'", re.IGNORECASE)
# This matches at the start of a metric called `_step` or `_time`, which are the names of our own columns.
_RESERVED = r"^(?=_(step|time)\Z)"
_LONGEST_CELL = 32_000


class CsvTracker(Backend):
    """Writes `metrics.csv`: a line for each row, under one header. `tracker` is the file's path."""

    name = "csv"
    requires_logging_directory = True

    def start(self) -> None:
        assert self._directory is not None
        if self._destination.options:
            raise TypeError(f"the csv tracker takes no options; got {', '.join(self._destination.options)}")
        self.tracker = self._directory / "metrics.csv"
        self.tracker.touch()
        records = self._records()
        header = next(records, b"")
        self._columns = next(csv.reader([header.decode("utf-8-sig")]), [])
        self._size = len(header) + sum(map(len, records))
        self._add_columns(["_step", "_time"])

    def write(self, rows: Sequence[Row]) -> None:
        by_row = [{"_step": str(row.step), "_time": repr(row.time), **dict(_cells(row))} for row in rows]
        self._add_columns(itertools.chain.from_iterable(by_row))
        data = b"".join(_record(cells.get(column, "") for column in self._columns) for cells in by_row)
        with open(self.tracker, "r+b") as file:
            file.truncate(self._size)  # What lies beyond was torn by a kill or a full disk.
            file.seek(self._size)
            file.write(data)
        self._size += len(data)

    def _add_columns(self, names: Iterable[str]) -> None:
        columns = list(dict.fromkeys([*self._columns, *names]))
        if len(columns) == len(self._columns):
            return
        padding = b"," * (len(columns) - len(self._columns)) + b"\r\n"
        body = (record.rstrip(b"\r\n") + padding for record in itertools.islice(self._records(), 1, None))
        header = _record(map(_quoted, columns))
        write_atomically(self.tracker, itertools.chain([header], body))
        self._columns = columns
        self._size = self.tracker.stat().st_size

    def _records(self) -> Iterator[bytes]:
        """The file's whole records. Inside quotes, a record goes on past the end of a line."""
        with open(self.tracker, "rb") as file:
            record = b""
            for line in file:
                record += line
                if record.endswith(b"\n") and record.count(b'"') % 2 == 0:
                    yield record
                    record = b""


def _cells(row: Row) -> Iterator[tuple[str, str]]:
    for name, value in row.values.items():
        if isinstance(value, Histogram):
            for part, number in statistics(name, value).items():
                yield _column(part), repr(number)
        elif isinstance(value, int | float):
            yield _column(name), repr(value)
        else:
            yield _column(name), _quoted(_as_literal(str(value)))


def _column(name: str) -> str:
    return _as_literal(legal_name(name, refused=_RESERVED, limit=_LONGEST_CELL))


def _as_literal(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show the rest as text."""
    return f"'{text}" if _NOT_READ_AS_TEXT.match(text) else text


def _quoted(text: str) -> str:
    """Semicolons and tabs are quoted too, since some spreadsheets split at them."""
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _record(cells: Iterable[str]) -> bytes:
    return (",".join(cells) + "\r\n").encode()
