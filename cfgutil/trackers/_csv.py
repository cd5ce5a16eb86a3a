"""One CSV file, for spreadsheets and data frames."""

import csv
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from cfgutil._metrics.row import Histogram, Row
from cfgutil._support.atomic import write_atomically
from cfgutil._support.spreadsheet import as_literal, quoted, record
from cfgutil.trackers._base import UNTIL_CLOSED, Backend
from cfgutil.trackers._vendor_limits import legal_name, statistics

_FILE = "metrics.csv"
_OWN_COLUMNS = ["_step", "_time"]
# This matches at the start of a metric called `_step` or `_time`, which are the names of our own columns.
_RESERVED = r"^(?=_(step|time)\Z)"
_LONGEST_CELL = 32_000


class CsvTracker(Backend):
    """Writes `metrics.csv`: a line for each row, under one header. `tracker` is the file's path.

    The mark is the number of rows. Any beyond it are cut off at the start, since they will be given again.

    Each start puts a new file in place, and the tracker writes to no other. So a writer that was taken over
    while it was paused cannot reach its successor's.
    """

    name = "csv"
    requires_logging_directory = keeps_files = takes_repeats = True
    _file: IO[bytes] | None = None
    _columns: list[str]
    _count: int
    _size: int
    """Where the last whole record ends."""

    def start(self) -> None:
        assert self._folder is not None and self._local is not None
        if self._destination.options:
            raise TypeError(f"the csv tracker takes no options; got {', '.join(self._destination.options)}")
        self.tracker = self._local / _FILE
        if self._is_in_bucket:
            self.lag = UNTIL_CLOSED
            if self._folder.has(_FILE):
                self._folder.download(_FILE, self.tracker)
        self.tracker.touch()
        self._open()
        self._measure(self._mark or 0)
        self.continues = self._count == self._mark
        if not self.continues:
            self._keep_if_foreign()
            self._columns = []
            self._count = self._size = 0
        self._rewrite([*dict.fromkeys([*self._columns, *_OWN_COLUMNS])])

    def _open(self) -> None:
        self.finish()
        self._file = open(self.tracker, "r+b", buffering=0)  # noqa: SIM115

    def finish(self) -> None:
        if self._file is not None:
            self._file.close()

    def _measure(self, most_rows: int) -> None:
        records = self._records()
        header = next(records, b"")
        self._columns = next(csv.reader([header.decode("utf-8-sig", "replace")]), [])
        self._size = len(header)
        self._count = 0
        for line in itertools.islice(records, most_rows):
            self._size += len(line)
            self._count += 1

    def _keep_if_foreign(self) -> None:
        """The file is about to be written afresh, and one that the user made must not be lost."""
        assert self._folder is not None
        if self.tracker.stat().st_size and self._columns[:2] != _OWN_COLUMNS:
            self._folder.upload(self._folder.free_name("metrics.{}.csv"), self.tracker)

    def write(self, rows: Sequence[Row]) -> None:
        by_row = [{"_step": str(row.step), "_time": repr(row.time), **dict(_cells(row))} for row in rows]
        self._add_columns(itertools.chain.from_iterable(by_row))
        data = b"".join(record(cells.get(column, "") for column in self._columns) for cells in by_row)
        with self._own_file("r+b") as file:
            file.truncate(self._size)  # What lies beyond was torn by a full disk.
            file.seek(self._size)
            file.write(data)
        self._size += len(data)
        self._count += len(rows)

    def mark(self) -> int:
        return self._count

    def files_for_bucket(self) -> list[str]:
        return [_FILE]

    def _add_columns(self, names: Iterable[str]) -> None:
        columns = list(dict.fromkeys([*self._columns, *names]))
        if len(columns) > len(self._columns):
            self._rewrite(columns)

    def _own_file(self, mode: str) -> IO[bytes]:
        """The file at our path, as long as that is the one that we hold open."""
        assert self._file is not None
        file = open(self.tracker, mode)  # noqa: SIM115
        if not os.path.sameopenfile(file.fileno(), self._file.fileno()):
            file.close()
            raise OSError(f"{self.tracker} has been replaced")
        return file

    def _rewrite(self, columns: list[str]) -> None:
        self._own_file("rb").close()
        self.finish()  # Windows cannot replace a file that is open.
        padding = b"," * (len(columns) - len(self._columns)) + b"\r\n"
        rows = itertools.islice(self._records(), 1, 1 + self._count)
        header = record(map(quoted, columns))
        write_atomically(
            self.tracker, itertools.chain([header], (row.rstrip(b"\r\n") + padding for row in rows))
        )
        self._open()
        self._columns = columns
        self._size = self.tracker.stat().st_size

    def _records(self) -> Iterator[bytes]:
        """The file's whole records. Inside quotes, a record goes on past the end of a line."""
        with open(self.tracker, "rb") as file:
            lines = []
            quotes = 0
            for line in file:
                lines.append(line)
                quotes += line.count(b'"')
                if quotes % 2 == 0 and line.endswith(b"\n"):
                    yield b"".join(lines)
                    lines = []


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
