"""A feed is one tracker's thread. A tracker that is slow or broken then holds up nothing else."""

import contextlib
import functools
import math
import os
import pickle
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from cfgutil._console.callers import start_thread
from cfgutil._console.logs import inform, logger
from cfgutil._metrics.block import value_count
from cfgutil._metrics.row import Histogram, Image, Media, Row, Tensor, as_read
from cfgutil._run.pipeline import exits
from cfgutil._run.store.crew import present_crew
from cfgutil._support.patience import wait_for
from cfgutil._support.text import first_line
from cfgutil.trackers._base import Backend

PATIENCE_SECS = 30.0
_SILENT_WAIT_SECS = 10.0
_BATCH_ROWS = 100
# The queue holds so much weight in memory. A small row weighs 1. A row with many values,
# or with media, weighs 1 for each `_BYTES_A_ROW` that it takes.
MOST_WEIGHT = 50_000
_BYTES_A_ROW = 2048
_BYTES_A_VALUE = 64


class Feed:
    """Calls the tracker, and reports its trouble. A subclass says where the rows come from.

    Every counter here is written by one thread only, so none needs a lock.
    """

    def __init__(self, name: str, tracker: Any, config: dict[str, Any] | None) -> None:
        self.name = name
        self.started = threading.Event()
        self._tracker = tracker
        self._config = config
        self._rows_in = self._rows_out = 0
        self._busy_since: float | None = None
        self._troubles: set[str] = set()
        self._abandoned = False
        self._thread: threading.Thread | None = None
        self._is_late = present_crew() is not None
        """The runs of a crew are too many for a thread each, so their trackers get the rows at the end."""
        if self._is_late:
            self.started.set()
        else:
            self._start_thread()

    def offer(self, rows: Sequence[Row], media_bytes: int) -> None:
        """Tell it of rows that were logged. It never waits."""
        raise NotImplementedError

    def report_if_hung(self) -> None:
        if self._is_hung():
            self._report(
                "hung", f"has made no progress for {PATIENCE_SECS:g} seconds{self._hint}", "the run goes on"
            )

    def catch_up(self, seconds: float) -> None:
        wait_for(lambda: not self._rows_behind(), seconds, longest_pause=0.005)

    def end(self, status: str) -> None:
        """No more rows will come."""
        if isinstance(self._tracker, Backend):
            self._tracker.status = status
        # There may be no time for a thousand trackers now, and the next attempt makes up for it.
        if self._is_late and status != "interrupted":
            self._start_thread()

    def abandon(self) -> None:
        """Give it no more rows."""
        self._abandoned = True

    def wait(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(seconds)

    def join(self) -> None:
        """Wait for as long as the tracker makes progress, and say what it has lost."""
        self._wait_while_it_moves(_SILENT_WAIT_SECS)
        if self._is_moving() and self._rows_behind():
            inform(f"Waiting for the tracker {self.name!r}, which is {self._rows_behind():,} rows behind")
        self._wait_while_it_moves(math.inf)
        self._abandoned = self._is_alive()
        if self._abandoned:
            what = f"made no progress for {PATIENCE_SECS:g} seconds{self._hint}"
            self._report("lost", what, f"giving up on it and {self._rows_behind()} rows{self._remedy()}")

    def _wait_while_it_moves(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._is_moving() and time.monotonic() < deadline:
            self.wait(0.05)

    def _is_moving(self) -> bool:
        return self._is_alive() and not self._is_hung()

    def _is_alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _start_thread(self) -> None:
        self._thread = start_thread(f"cfgutil-{self.name}", self._serve)

    def _rows_behind(self) -> int:
        return max(0, self._rows_in - self._rows_out)

    def _serve(self) -> None:
        raise NotImplementedError

    def _remedy(self) -> str:
        """How the tracker can still get the rows that it lacks, as the end of a warning."""
        return ""

    @property
    def _hint(self) -> str:
        hint = self._tracker.hang_hint if isinstance(self._tracker, Backend) else ""
        return hint and f" ({hint})"

    def _is_hung(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > PATIENCE_SECS

    def _start(self) -> bool:
        """Start the tracker, and say whether it can be used."""
        usable = self._call("start")
        if usable:
            self._call("store_init_configuration", self._config or {})
        self._announce_start()
        return usable

    def _announce_start(self) -> None:
        if not self.started.is_set():
            exits.close_runs_first()
            self.started.set()

    def _deliver(self, rows: list[Row]) -> None:
        if isinstance(self._tracker, Backend):
            for batch in _batches(rows):
                self._call("write", batch)
            return
        takes_media = hasattr(self._tracker, "log_media")
        for row in rows:
            plain = {name: value for name, value in row.values.items() if not isinstance(value, Media)}
            has_media = len(plain) < len(row.values)
            if plain:
                self._call("log", plain, step=row.step)
            if has_media and takes_media:
                media = {
                    name: as_read(value) for name, value in row.values.items() if isinstance(value, Media)
                }
                self._call("log_media", media, step=row.step)

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> bool:
        """Call the tracker's method, if it has one. Return False if that failed."""
        if not hasattr(self._tracker, method) or (self._abandoned and method != "finish"):
            return True
        try:
            self._watched(functools.partial(getattr(self._tracker, method), *arguments, **keywords))
        except BaseException as error:
            self._on_error(method, error)
            return False
        return True

    def _on_error(self, method: str, error: BaseException) -> None:
        outlook = "without it" if method == "start" else "and its further errors are not shown"
        what = f"failed in {method} ({first_line(error)})"
        self._report("raised", what, f"the run goes on {outlook}{self._remedy()}")

    def _watched(self, work: Callable[[], Any]) -> Any:
        """Do something that might never return."""
        self._busy_since = time.monotonic()
        try:
            return work()
        finally:
            self._busy_since = None

    def _report(self, trouble: str, what: str, outlook: str) -> None:
        if trouble not in self._troubles:
            self._troubles.add(trouble)
            logger.warning("Tracker %r %s; %s", self.name, what, outlook)


class QueuedFeed(Feed):
    """For the console, and for a run with no directory, whose rows are nowhere else."""

    def __init__(self, name: str, tracker: Any, config: dict[str, Any] | None) -> None:
        self._batches: queue.SimpleQueue[tuple[Sequence[Row] | int, int] | None] = queue.SimpleQueue()
        self._weight_in = self._weight_out = 0
        self._overflow = _Overflow()
        super().__init__(name, tracker, config)

    def offer(self, rows: Sequence[Row], media_bytes: int) -> None:
        self._rows_in += len(rows)
        if self._weight_in - self._weight_out >= MOST_WEIGHT:
            with contextlib.suppress(OSError):  # With no room on the disk, memory must do.
                return self._batches.put((self._overflow.put(rows), 0))
        size = media_bytes + _BYTES_A_VALUE * value_count(rows)
        weight = max(len(rows), size // _BYTES_A_ROW)
        self._weight_in += weight
        self._batches.put((rows, weight))

    def end(self, status: str) -> None:
        super().end(status)
        self._batches.put(None)

    def _serve(self) -> None:
        usable = self._start()
        with contextlib.closing(self._overflow):
            for batch, weight in iter(self._batches.get, None):
                rows = self._overflow.take(batch) if isinstance(batch, int) else batch
                if usable:
                    self._deliver(list(rows))
                self._rows_out += len(rows)
                self._weight_out += weight
        if usable:
            self._call("finish")


class _Overflow:
    """A nameless temporary file, for the rows that a slow tracker's queue has no room for."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._seeking = threading.Lock()

    def put(self, rows: Sequence[Row]) -> int:
        """Return the place at which `take` finds them."""
        with self._seeking:
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            start = self._file.seek(0, os.SEEK_END)
            unwritten = memoryview(pickle.dumps(rows))
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
            return start

    def take(self, place: int) -> Sequence[Row]:
        with self._seeking:
            assert self._file is not None
            self._file.seek(place)
            rows: Sequence[Row] = pickle.load(self._file)
            return rows

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def _batches(rows: list[Row]) -> Iterator[list[Row]]:
    """Split the rows after each one that holds media, and wherever they grow many.

    A vendor may upload each piece of media separately, and one call with many would look like a hang.
    """
    start = 0
    for end, row in enumerate(rows, 1):
        has_media = not {Image, Histogram, Tensor}.isdisjoint(map(type, row.values.values()))
        if has_media or end - start == _BATCH_ROWS or end == len(rows):
            yield rows[start:end]
            start = end
