"""One CSV file, for spreadsheets and data frames."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence

from cfgutil._metrics.row import Histogram, Row
from cfgutil._support.atomic import write_atomically
from cfgutil._support.spreadsheet import as_literal, quoted, record
from cfgutil.trackers._base import Backend
from cfgutil.trackers._vendor_limits import legal_name, statistics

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
        data = b"".join(record(cells.get(column, "") for column in self._columns) for cells in by_row)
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
        body = (line.rstrip(b"\r\n") + padding for line in itertools.islice(self._records(), 1, None))
        header = record(map(quoted, columns))
        write_atomically(self.tracker, itertools.chain([header], body))
        self._columns = columns
        self._size = self.tracker.stat().st_size

    def _records(self) -> Iterator[bytes]:
        """The file's whole records. Inside quotes, a record goes on past the end of a line."""
        with open(self.tracker, "rb") as file:
            whole = b""
            for line in file:
                whole += line
                if whole.endswith(b"\n") and whole.count(b'"') % 2 == 0:
                    yield whole
                    whole = b""


def _cells(row: Row) -> Iterator[tuple[str, str]]:
    for name, value in row.values.items():
        if isinstance(value, Histogram):
            for part, number in statistics(name, value).items():
                yield _column(part), repr(number)
        elif isinstance(value, int | float):
            yield _column(name), repr(value)
        else:
            yield _column(name), quoted(as_literal(str(value)))


def _column(name: str) -> str:
    return as_literal(legal_name(name, refused=_RESERVED, limit=_LONGEST_CELL))
