"""The three places where trials run. Each yields `(attempt, outcome)` as they end; closing it stops it."""

import collections
import contextlib
import math
import multiprocessing.connection
import os
import pickle
import queue
import time
from collections.abc import Generator
from concurrent.futures import CancelledError, Executor, Future
from multiprocessing.connection import Connection

from cfgutil._console.handlers import RankedHandler
from cfgutil._support.processes import describe_exit, kill_group, tie_to_parent
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._claim import count_attempts
from cfgutil.sweep._outcome import Outcome

Endings = Generator[tuple[Attempt, Outcome], None, None]

# How long the process of an interrupted or failed trial has to wind up.
_STOP_SECS = 5.0
# How long a finished trial's process may take to exit. A thread that was left running can keep it for ever.
_EXIT_SECS = 30.0
# Dask restarts a trial elsewhere as soon as its worker disconnects, though the old process may still run.
_HANDOVER_SECS = 120.0
_IMPORTABLE = "define the function and the config's classes at the top level of a file"


def in_this_process(attempts: list[Attempt]) -> Endings:
    for attempt in attempts:
        yield attempt, attempt.run_trial()


def on_executor(attempts: list[Attempt], executor: Executor) -> Endings:
    """When a Dask worker dies, the tasks that were only queued on it fail too. Those are submitted again."""
    while attempts:
        before = {attempt: count_attempts(attempt.folder) for attempt in attempts}
        bystanders: dict[Attempt, Outcome] = {}
        with contextlib.closing(_submit_all(attempts, executor)) as futures:
            for attempt, future in futures:
                error = _error_of(future)
                if error is None:
                    yield attempt, future.result()
                elif _was_only_queued(attempt, error, before[attempt]):
                    bystanders[attempt] = _outcome.failed(error)
                else:
                    yield attempt, _stored_or(attempt, _outcome.failed(error))
        if len(bystanders) == len(attempts):  # Nothing began, so another round would go the same way.
            yield from bystanders.items()
            return
        attempts = list(bystanders)


def _was_only_queued(attempt: Attempt, error: BaseException, attempts_before: int) -> bool:
    """Whether the trial failed only because its Dask worker died before it could begin."""
    return type(error).__name__ == "KilledWorker" and count_attempts(attempt.folder) == attempts_before


def _submit_all(
    attempts: list[Attempt], executor: Executor
) -> Generator[tuple[Attempt, Future[Outcome]], None, None]:
    # `as_completed` would wait for ever on the futures that `shutdown(cancel_futures=True)` drops.
    ended: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    pending: dict[Future[Outcome], Attempt] = {}
    try:
        for attempt in attempts:
            future = _submit(executor, attempt)
            pending[future] = attempt
            future.add_done_callback(ended.put)
        while pending:
            future = ended.get()
            yield pending.pop(future), future
    finally:
        for future in pending:
            future.cancel()


def _submit(executor: Executor, attempt: Attempt) -> Future[Outcome]:
    try:
        return executor.submit(attempt.run_trial, _HANDOVER_SECS)
    except Exception as error:  # It is broken or shut down.
        refused: Future[Outcome] = Future()
        refused.set_exception(error)
        return refused


def _error_of(future: Future[Outcome]) -> BaseException | None:
    return CancelledError("the executor dropped the trial") if future.cancelled() else future.exception()


def _stored_or(attempt: Attempt, failure: Outcome) -> Outcome:
    """For a trial that sent no outcome: the one that it managed to store, or else `failure`."""
    return _outcome.read_finished(attempt.folder) or failure


def in_processes(attempts: list[Attempt], count: int) -> Endings:
    """This is not a generator, so a trial that cannot be pickled is refused before any trial starts."""
    waiting = collections.deque((attempt, _pickled(attempt)) for attempt in attempts)
    return _take_turns(waiting, count)


def _take_turns(waiting: collections.deque[tuple[Attempt, bytes]], count: int) -> Endings:
    running: list[_Worker] = []
    try:
        while waiting or running:
            while waiting and len(running) < count:
                attempt, payload = waiting.popleft()
                running.append(_Worker(attempt))
                running[-1].start(payload)
            # The sentinel does not fire while a forked child of the trial lives, so the wait has a timeout.
            multiprocessing.connection.wait([worker.process.sentinel for worker in running], timeout=0.1)
            for worker in list(running):
                outcome = worker.poll()
                if outcome:
                    worker.kill()
                    running.remove(worker)
                    yield worker.attempt, outcome
    finally:
        _stop(running)


def _pickled(attempt: Attempt) -> bytes:
    try:
        return pickle.dumps(attempt)
    except Exception as error:
        raise TypeError(f"the trial cannot be sent to a worker ({error}); {_IMPORTABLE}") from None


class _Worker:
    """A process for one trial. It is spawned, since JAX does not survive a fork."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.outcome: Outcome | None = None
        self.deadline = math.inf
        self.connection, self.theirs = multiprocessing.Pipe()
        # It is not a daemon, because a daemon may not start data loaders.
        self.process = multiprocessing.get_context("spawn").Process(
            target=_work, args=(os.getpid(), self.theirs), name=attempt.folder.name, daemon=False
        )

    def start(self, payload: bytes) -> None:
        with self.theirs:
            self.process.start()
        # As an argument, a large payload would block for ever on a process that died while starting.
        with contextlib.suppress(OSError):
            self.connection.send_bytes(payload)

    def poll(self) -> Outcome | None:
        """Return the outcome once the process has ended, or has taken too long to exit."""
        # The exit code is read first, so that nothing which the process sent before it ended is missed.
        code = self.process.exitcode
        with contextlib.suppress(EOFError, OSError):
            if self.connection.poll():
                outcome = self.connection.recv()
                self.outcome = outcome
                self.deadline = time.monotonic() + (_STOP_SECS if outcome.error else _EXIT_SECS)
        if code is None:
            return self.outcome if time.monotonic() > self.deadline else None
        if self.outcome is not None:
            return self.outcome
        death = Outcome(error=f"the trial's process {describe_exit(code)}")
        return _stored_or(self.attempt, death)

    def kill(self) -> None:
        """End the process, and whatever it has left running."""
        if self.process.pid:
            kill_group(self.process.pid)
            self.process.kill()
            self.process.join()
        self.connection.close()


def _stop(workers: list[_Worker]) -> None:
    try:
        alive = [worker.process for worker in workers if worker.process.is_alive()]
        for process in alive:
            process.terminate()
        deadline = time.monotonic() + _STOP_SECS
        for process in alive:
            process.join(max(0, deadline - time.monotonic()))
    finally:  # A second Ctrl-C only cuts the wait short.
        for worker in workers:
            worker.kill()


def _work(parent: int, connection: Connection) -> None:
    tie_to_parent(parent)
    try:
        attempt: Attempt = pickle.loads(connection.recv_bytes())
    except Exception as error:
        outcome = Outcome(error=f"a worker cannot load the trial ({error}); {_IMPORTABLE}")
    else:
        RankedHandler.trial_of_process = attempt.folder.name
        outcome = attempt.run_trial()
    connection.send(outcome)
