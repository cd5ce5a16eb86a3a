"""A feed is one tracker's thread and queue. A tracker that is slow or broken then holds up nothing else."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

from cfgutil._console.callers import start_thread
from cfgutil._console.logs import logger
from cfgutil._metrics.row import Histogram, Image, Media, Row, Tensor
from cfgutil._run.pipeline import exits
from cfgutil._support.text import first_line
from cfgutil.trackers._base import Backend

PATIENCE_SECS = 30.0
# The queue is bounded by weight, which stands for memory. A small row weighs 1. A row with many values,
# or with media, weighs 1 for each `_BYTES_A_ROW` that it takes.
MOST_WEIGHT = 50_000
_BYTES_A_ROW = 2048
_BYTES_A_VALUE = 64


class Feed:
    """Every counter here is written by one thread only, so none needs a lock."""

    def __init__(self, name: str, tracker: Any, config: dict[str, Any]) -> None:
        self.name = name
        self.started = threading.Event()
        self._tracker = tracker
        self._batches: queue.SimpleQueue[tuple[list[Row], int] | None] = queue.SimpleQueue()
        self._weight_in = self._weight_out = 0
        self._rows_in = self._rows_out = self._rows_dropped = 0
        self._busy_since: float | None = None
        self._troubles: set[str] = set()
        self._abandoned = False
        self._thread = start_thread(f"cfgutil-{name}", self._serve, config)

    def offer(self, rows: list[Row], media_bytes: int) -> None:
        """Queue the rows, or drop them if the tracker is too far behind. It never waits."""
        if self._weight_in - self._weight_out >= MOST_WEIGHT:
            self._rows_dropped += len(rows)
            self._report("behind", "is far behind, so it is losing rows")
            return
        size = media_bytes + _BYTES_A_VALUE * sum(len(row.values) for row in rows)
        weight = max(len(rows), size // _BYTES_A_ROW)
        self._weight_in += weight
        self._rows_in += len(rows)
        self._batches.put((rows, weight))

    def report_if_hung(self) -> None:
        if self._is_hung():
            self._report("hung", f"has made no progress for {PATIENCE_SECS:g} seconds; the run goes on")

    def catch_up(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._rows_out < self._rows_in and time.monotonic() < deadline:
            time.sleep(0.001)

    def end(self, *, failed: bool) -> None:
        if isinstance(self._tracker, Backend):
            self._tracker.failed = failed
        self._batches.put(None)

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def join(self) -> None:
        """Wait for as long as the tracker makes progress, and say what it has lost."""
        while self._thread.is_alive() and not self._is_hung():
            self._thread.join(0.05)
        self._abandoned = self._thread.is_alive()
        lost = self._rows_dropped + self._rows_in - self._rows_out
        if self._abandoned:
            self._report(
                "lost", f"made no progress for {PATIENCE_SECS:g} seconds; giving up on it and {lost} rows"
            )
        elif lost:
            self._report("lost", f"fell behind and lost {lost} rows")

    def _is_hung(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > PATIENCE_SECS

    def _serve(self, config: dict[str, Any]) -> None:
        usable = self._call("start")
        if usable:
            self._call("store_init_configuration", config)
        exits.close_runs_first()
        self.started.set()
        while not self._abandoned:
            batch = self._batches.get()
            if batch is None:
                break
            rows, weight = batch
            if usable:
                self._deliver(rows)
            self._rows_out += len(rows)
            self._weight_out += weight
        if usable:
            self._call("finish")

    def _deliver(self, rows: list[Row]) -> None:
        if isinstance(self._tracker, Backend):
            for batch in _cut_after_media(rows):
                if not self._abandoned:
                    self._call("write", batch)
            return
        for row in rows:
            plain = {name: value for name, value in row.values.items() if not isinstance(value, Media)}
            if plain and not self._abandoned:
                self._call("log", plain, step=row.step)

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> bool:
        """Call the tracker's method, if it has one, and say whether that went well."""
        self._busy_since = time.monotonic()
        try:
            if hasattr(self._tracker, method):
                getattr(self._tracker, method)(*arguments, **keywords)
        except BaseException as error:
            outlook = "without it" if method == "start" else "and its further errors are not shown"
            self._report("raised", f"failed in {method} ({first_line(error)}); the run goes on {outlook}")
            return False
        finally:
            self._busy_since = None
        return True

    def _report(self, trouble: str, message: str) -> None:
        if trouble not in self._troubles:
            self._troubles.add(trouble)
            logger.warning("Tracker %r %s", self.name, message)


def _cut_after_media(rows: list[Row]) -> Iterator[list[Row]]:
    """Split the rows after each one that holds media.

    A vendor may upload each piece of media separately, and one call with many would look like a hang.
    """
    start = 0
    for end, row in enumerate(rows, 1):
        has_media = not {Image, Histogram, Tensor}.isdisjoint(map(type, row.values.values()))
        if has_media or end == len(rows):
            yield rows[start:end]
            start = end
