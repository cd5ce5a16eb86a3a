"""Trials on a `concurrent.futures.Executor`, such as Dask's."""

import contextlib
import functools
import multiprocessing
from concurrent.futures import CancelledError, Executor, Future
from queue import Empty, SimpleQueue
from typing import Any

from cfgutil._run.pipeline import exits, preemption
from cfgutil._support.context import setting
from cfgutil._support.extras import require
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._engines import workers
from cfgutil.sweep._engines.parcel import Parcel
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._queues import Queue

# Dask restarts a trial elsewhere as soon as its worker disconnects, though the old process may still run.
_HANDOVER_SECS = 120.0
_POLL_SECS = 0.1


def is_dask(executor: Any) -> bool:
    """Its workers cannot import this program's script."""
    return type(executor).__module__.startswith("distributed.")


def on_executor(queue: Queue, executor: Executor) -> None:
    feeder = _Feeder(queue, executor)
    try:
        with exits.catching_signals():  # The executor's threads cannot do so for their trials.
            while feeder.submit_more():
                feeder.wait()
    finally:
        feeder.withdraw()


class _Feeder:
    def __init__(self, queue: Queue, executor: Executor) -> None:
        self._queue = queue
        self._executor = executor
        self._pending: dict[Future[Outcome], Attempt] = {}
        # `as_completed` would wait for ever on the futures that `shutdown(cancel_futures=True)` drops.
        self._ended: SimpleQueue[Future[Outcome]] = SimpleQueue()
        self._ahead: Future[Outcome] | None = None
        # When a Dask worker dies, the tasks that were only queued on it fail too.
        self._bystanders: dict[Attempt, Outcome] = {}
        self._has_progressed = False

    def submit_more(self) -> bool:
        """Return whether any trial is out."""
        if not self._pending:
            self._retry_bystanders()
        while self._has_room() and (attempt := self._queue.take()):
            self._submit(attempt)
        return bool(self._pending)

    def wait(self) -> None:
        """Only for a moment. A wait with no end misses a Ctrl-C that comes just as it begins."""
        with contextlib.suppress(Empty):
            future = self._ended.get(timeout=_POLL_SECS)
            self._settle(self._pending.pop(future), future)

    def withdraw(self) -> None:
        for future in self._pending:
            future.cancel()

    def _has_room(self) -> bool:
        """An executor does not say how many trials it runs at once, so a search stays one ahead of it."""
        if self._queue.is_adaptive and self._ahead in self._pending:
            return self._pending[self._ahead].has_begun()
        return True

    def _submit(self, attempt: Attempt) -> None:
        call = functools.partial(_run_on_dask if is_dask(self._executor) else _run, attempt)
        future: Future[Outcome]
        try:
            future = self._executor.submit(Parcel(call) if attempt.plan.copies_main else call)
        except Exception as error:  # It is broken or shut down.
            future = Future()
            future.set_exception(error)
        self._pending[future] = attempt
        self._ahead = future
        future.add_done_callback(self._ended.put)

    def _settle(self, attempt: Attempt, future: Future[Outcome]) -> None:
        error = CancelledError("the executor dropped the trial") if future.cancelled() else future.exception()
        if error is not None and type(error).__name__ == "KilledWorker" and not attempt.has_begun():
            self._bystanders[attempt] = _outcome.lost(error)
            return
        self._has_progressed = True
        self._queue.settle(
            attempt, future.result() if error is None else attempt.stored_or(_outcome.lost(error))
        )

    def _retry_bystanders(self) -> None:
        bystanders, self._bystanders = self._bystanders, {}
        for attempt, outcome in bystanders.items():
            if self._has_progressed:
                self._submit(attempt)
            else:  # Nothing began, so another round would go the same way.
                self._queue.settle(attempt, outcome)
        self._has_progressed = False


def _run(attempt: Attempt) -> Outcome:
    return attempt.run_trial(_HANDOVER_SECS) if attempt.plan.timeout is None else _run_apart(attempt)


def _run_on_dask(attempt: Attempt) -> Outcome:
    """A trial runs on one of its worker's threads. It must hear of SIGTERM, and of the worker's closing."""
    distributed = require("distributed", extra="dask")
    worker = distributed.get_worker()
    worker.loop.add_callback(exits.CATCHER.catch)  # The worker's event loop has the main thread.

    def is_closing() -> bool:
        return worker.status.name in ("closing", "closed")

    with setting(preemption.HOST_IS_CLOSING, is_closing), contextlib.suppress(SystemExit):
        outcome = _run(attempt)
        if outcome.has_ended or not is_closing():
            return outcome
    raise distributed.Reschedule


def _run_apart(attempt: Attempt) -> Outcome:
    """Only a process can be ended when its time is up."""
    workers.check_platform()
    # Dask's workers are daemons, which may have no children lest those outlive them. Ours never do.
    multiprocessing.current_process().daemon = False
    waiting = iter([attempt])
    outcomes = [_outcome.stopped("the trial was stopped")]
    with preemption.held_back() as has_sigterm:
        workers.supervise(
            lambda: next(waiting, None),
            lambda attempt, outcome: outcomes.append(outcome),
            [{}],
            is_stopped=has_sigterm,
            patience_secs=_HANDOVER_SECS,
        )
    return outcomes[-1]
