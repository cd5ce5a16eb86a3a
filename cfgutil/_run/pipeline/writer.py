"""The thread that hands a run's rows to its files and its trackers, and that closes them all."""

import collections
import functools
import math
import threading
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from cfgutil._console.logs import logger
from cfgutil._console.rank import find_rank
from cfgutil._metrics.row import Row
from cfgutil._run.pipeline import exits, signals
from cfgutil._run.pipeline.backlog import Backlog, Batch
from cfgutil._run.pipeline.call import BadStep
from cfgutil._run.pipeline.feed import Feed
from cfgutil._run.pipeline.rates import Rates
from cfgutil._run.pipeline.system import System
from cfgutil._run.store.claim import Lost
from cfgutil._run.store.crew import Chore, present_crew
from cfgutil._run.store.directory import Directory
from cfgutil._run.store.ending import Ending
from cfgutil._support.patience import patiently, wait_for

# The thread polls for rows, because waking it up would cost more than all the rest of `log`.
_TICK_SECS = 0.2
# What was logged just before a checkpoint must be in the file if a kill follows it closely.
_FILE_TICK_SECS = 0.02
# A rate needs to know when a device's values become ready, so the thread must be waiting for them by then.
_TIMING_TICK_SECS = 0.01
# How often one of a crew's many writers looks at its folder and for signals, while it has no rows.
_IDLE_SECS = 1.0
_CONSOLE_SECS = 2.0

State = Literal["open", "failing", "closing", "disowned"]
"""Rows are taken only while it is open. It is failing while the disk is, and disowned in a forked child."""


class _Request(NamedTuple):
    """Someone waits until the entries that are queued have been written."""

    done: threading.Event
    sync: bool


class Writer:
    """All writing and closing happens on its thread. Others only send requests, as a signal handler can."""

    def __init__(
        self,
        directory: Directory | None,
        console: Feed | None,
        trackers: Sequence[Feed],
        *,
        rates: Rates | None,
        system: System | None,
        watches_rank: bool,
    ) -> None:
        self.backlog = Backlog(directory.last_step if directory else None, rates, self._end_for_bad_step)
        self.entries = self.backlog.entries
        self.state: State = "open"
        self.ending: Ending | None = None
        """It is set as the run begins to close."""
        self.ended = threading.Event()
        self.failure: Exception | None = None
        self.watched: dict[str, collections.deque[tuple[int, Any]]] = {}
        """For each metric that someone watches, the steps and values that they have yet to take."""
        self._directory = directory
        self._console = console
        self._feeds = [console, *trackers] if console else trackers
        self._requests: collections.deque[_Request] = collections.deque()
        self._loss: Lost | None = None
        self._bad_step: BadStep | None = None
        self._is_abandoned = False
        self._rates = rates
        self._system = system
        self._last_row: Row | None = None
        self._watches_rank = watches_rank
        self._is_in_crew = present_crew() is not None
        self._idle_until = 0.0
        self._chore = Chore("writer", self._do_round, self._tick_secs())
        exits.register(self)

    @property
    def has_ended_itself(self) -> bool:
        return self._loss is not None or self._bad_step is not None

    def wake(self) -> None:
        self._chore.wake()

    def make_room(self) -> None:
        """Wait while the backlog is full."""
        if self.backlog.is_full():
            self.wake()
            wait_for(
                lambda: self.state != "open" or not self.backlog.is_full(), math.inf, longest_pause=0.002
            )

    def catch_up(self, *, sync: bool = False) -> None:
        """Wait until the entries that are queued have been written on this machine, or that has failed."""
        done = threading.Event()
        self._requests.append(_Request(done, sync))
        self.wake()
        while not done.is_set() and not self.ended.is_set():
            done.wait(0.1)

    def flush(self) -> None:
        """Wait until those entries are safe in the run's folder, or raise why they are not."""
        self.catch_up(sync=True)
        if self._console:
            self._console.catch_up(_CONSOLE_SECS)
        if self._directory and not self.failure and self.ending is None:
            try:
                self._directory.wait()
            except Lost:
                self.catch_up()  # The thread finds that out too, and keeps the rows elsewhere.
        if self.failure:
            raise self.failure

    def begin_closing(self, ending: Ending) -> None:
        if self.ending is None:
            self.ending = ending
            if ending.error in signals.NAMES:
                self.backlog.device_deadline = time.monotonic() + exits.DEVICE_SECS
            self.state = "closing"
            self.wake()

    def close(self, ending: Ending) -> Exception | None:
        """Write everything and end the run. Return what went wrong, to the first caller who asks."""
        self.begin_closing(ending)
        self.ended.wait()
        exits.unregister(self)
        failure, self.failure = self.failure, None
        if failure is None and self._directory and self._directory.has_unwritten:
            try:
                self._directory.restate(ending)  # The disk was full at the first close.
            except OSError as error:
                return error
        return failure

    def close_quietly(self, ending: Ending) -> None:
        failure = self.close(ending)
        if failure:
            logger.error("The run could not be written in full: %s", failure)

    def restate(self, ending: Ending) -> None:
        """Give a run that has closed another status."""
        if self._directory and not self._loss:
            self._directory.restate(ending)

    def abandon(self, ending: Ending) -> None:
        """Close at once, without waiting for a tracker that is slow to start."""
        self._is_abandoned = True
        self.close_quietly(ending)

    def disown(self) -> None:
        """Call this in a forked child. The rows, the files and the lock belong to the parent."""
        self.state = "disowned"
        self.entries.clear()
        if self._directory:
            self._directory.disown()

    def _do_round(self) -> float | None:
        try:
            if self.ending is None:
                if self.entries or self._requests or time.monotonic() >= self._idle_until:
                    self._tick()
                return self._tick_secs()
            self._drain()
            last_rates = self._rates.closing_row() if self._rates else None
            self._deliver(Batch([last_rates] if last_rates else []))
            self._log_system()
            self._store(sync=True)
            self.failure = self.failure or self._bad_step
        except Exception as error:
            self.failure = error
            self.begin_closing(Ending.of(error))
        try:
            self._end()
        finally:
            self.backlog.close()
            self.ended.set()
        return None

    def _tick(self) -> None:
        requests = [self._requests.popleft() for _ in range(len(self._requests))]
        self._idle_until = time.monotonic() + (_IDLE_SECS if self._is_in_crew else _TICK_SECS)
        exits.look_for_signals()
        self._drain(may_put_off=not requests and self._tick_secs() == _FILE_TICK_SECS)
        if self._system and self._system.is_due():
            self._log_system()
        self._store(sync=any(request.sync for request in requests))
        # What has ended the run is known in full only at the end, and whoever waits is to be told of it.
        for request in () if self.has_ended_itself else requests:
            request.done.set()
        for feed in self._feeds:
            feed.report_if_hung()

    def _log_system(self) -> None:
        """The readings take the step of the last row, so they change neither the default step nor a rate."""
        if self._system and self._last_row:
            self._deliver(Batch([self._system.row_at(self._last_row.step)]))

    def _tick_secs(self) -> float:
        # Plain numbers are ready when they are logged, and that time is known however late they are seen.
        may_use_device = self.backlog.has_captures or self._last_row is None
        if self._rates and may_use_device:
            return _TIMING_TICK_SECS
        return _FILE_TICK_SECS if self._directory and not self._is_in_crew else _TICK_SECS

    def _drain(self, *, may_put_off: bool = False) -> None:
        for batch in self.backlog.batches(as_blocks=self._directory is not None, may_put_off=may_put_off):
            self._deliver(batch)

    def _end_for_bad_step(self, error: BadStep) -> None:
        self._bad_step = self._bad_step or error
        self.begin_closing(Ending.of(error))

    def _deliver(self, batch: Batch) -> None:
        rows = batch.rows
        if not rows:
            return
        self._last_row = rows[-1]
        if self._watches_rank:
            self._check_rank()
        if self._directory:
            self._directory.add(rows)
        self._store()
        for name, points in list(self.watched.items()):
            points.extend((row.step, row.values[name]) for row in rows if name in row.values)
        for feed in self._feeds:
            if feed is not self._console or batch.news is None:
                feed.offer(rows, batch.media_bytes)
            elif batch.news:
                feed.offer(batch.news, 0)

    def _check_rank(self) -> None:
        number, source = find_rank()
        if number != 0:
            self._watches_rank = False
            logger.warning(
                "This process opened the run as rank 0, but is now rank %d (from %s). Create the run once the"
                " rank is settled: after jax.distributed.initialize() and jax.devices(), or torch's"
                " init_process_group",
                number,
                source,
            )

    def _store(self, *, sync: bool = False) -> None:
        """Write to the disk. Once the patience with that is over, `log` raises, so rows cannot pile up."""
        if self._directory is None or self._loss:
            return
        write = functools.partial(self._directory.write, sync=sync)
        try:
            write() if self.failure else patiently(write, f"{self._directory.folder} cannot be written")
        except Lost as loss:
            self._loss = loss
            self.begin_closing(Ending.of(loss))
        except OSError as error:
            self.failure = OSError(error.errno, error.strerror, error.filename or str(self._directory.folder))
            self._become("failing")
        else:
            if self.failure is not None:
                self.failure = None
                self._become("open")

    def _become(self, state: State) -> None:
        self.state = state
        # The ending is read last, because another thread may begin to close at any moment.
        if self.ending is not None:
            self.state = "closing"

    def _end(self) -> None:
        assert self.ending is not None
        is_signalled = self.ending.error in signals.NAMES
        if self.ending.status != "failed" and (self.failure or self._loss):
            self.ending = Ending.of(self.failure or self._loss)
        if left := self.backlog.rows_left_on_device:
            message = f"the device was stuck, and {left} of the rows never left it"
            self.ending = self.ending._replace(message=message)
        status = self.ending.status
        if self._directory:
            self._end_directory(self._directory, self.ending, exits.BUCKET_SECS if is_signalled else None)
            status = self._directory.status_after(self.ending)
        for feed in self._feeds:
            feed.end(status)
        for feed in self._feeds:
            if feed is self._console and is_signalled:
                # The signal may have stopped the main thread inside `print`, holding the lock of stdout.
                feed.wait(_CONSOLE_SECS)
            elif self._is_abandoned:
                feed.abandon()
            else:
                feed.join()
        if self._directory:
            self._directory.release()

    def _end_directory(self, directory: Directory, ending: Ending, patience_secs: float | None) -> None:
        try:
            if self._loss:
                raise self._loss
            directory.end(ending, patience_secs)
        except Lost as loss:
            self.failure = directory.rescue(loss)
        except OSError as failure:
            self.failure = self.failure or failure
        if isinstance(self.failure, OSError) and directory.has_unwritten:
            self.failure = directory.rescue_unwritten(self.failure)
