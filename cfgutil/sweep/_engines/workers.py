"""Trials in processes of their own."""

import contextlib
import math
import multiprocessing.connection
import os
import sys
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection

from cfgutil._console.handlers import RankedHandler
from cfgutil._support.processes import describe_exit, kill_group, tie_to_parent
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._engines import parcel
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._queues import Queue

# How long the process of an interrupted or failed trial has to wind up.
_STOP_SECS = 5.0
# How long a finished trial's process may take to exit. A thread that was left running can keep it for ever.
_EXIT_SECS = 30.0
# How long the imports of a process may take before they count towards its timeout.
_START_SECS = 300.0
_LOADED = "loaded"


def in_processes(queue: Queue, count: int) -> None:
    running: list[Worker] = []
    try:
        while True:
            while len(running) < count and (attempt := queue.take()):
                running.append(Worker(attempt))
                running[-1].start()
            if not running:
                return
            wait_a_moment(running)
            for worker in list(running):
                outcome = worker.poll()
                if outcome:
                    running.remove(worker)
                    queue.settle(worker.attempt, outcome)
    finally:
        stop(running)


class Worker:
    """A process for one attempt. It is spawned, since JAX does not survive a fork."""

    def __init__(self, attempt: Attempt, patience_secs: float = 0.0) -> None:
        self.attempt = attempt
        self._sent: Outcome | None = None
        self._time_limit = self._deadline = math.inf
        self._has_timed_out = False
        self._connection, self._theirs = multiprocessing.Pipe()
        # It is not a daemon, because a daemon may not start data loaders.
        self.process = multiprocessing.get_context("spawn").Process(
            target=_work, args=(os.getpid(), self._theirs, patience_secs), name=attempt.name, daemon=False
        )

    def start(self) -> None:
        payload = parcel.pack(self.attempt, copies_main=self.attempt.plan.copies_main)
        with self._theirs, _without_false_script():
            self.process.start()
        self._start_clock(_START_SECS)
        # As an argument, a large payload would block for ever on a process that died while starting.
        with contextlib.suppress(OSError):
            self._connection.send_bytes(payload)

    def poll(self) -> Outcome | None:
        """Once the process has ended, or has taken too long to, clear up after it and return the outcome."""
        # The exit code is read first, so that nothing which the process sent before it ended is missed.
        code = self.process.exitcode
        self._receive()
        if code is None and time.monotonic() > self._time_limit:
            self._has_timed_out = True
            self.process.terminate()
            self.allow(_STOP_SECS)
        if code is None and time.monotonic() <= self._deadline:
            return None
        self.kill()
        return self._outcome()

    def allow(self, seconds: float) -> None:
        """Have `poll` kill the process if it still runs after that time."""
        self._time_limit = math.inf
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def kill(self) -> None:
        """End the process, and whatever it has left running."""
        if self.process.pid and not self._connection.closed:
            kill_group(self.process.pid)
            self.process.kill()
            self.process.join()
        self._connection.close()

    def _start_clock(self, extra_secs: float) -> None:
        timeout = self.attempt.plan.timeout
        if timeout is not None and self._deadline == math.inf:
            self._time_limit = time.monotonic() + timeout + extra_secs

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while self._connection.poll():
                message = self._connection.recv()
                if message == _LOADED:
                    self._start_clock(0)
                else:
                    self._sent = message
                    self.allow(_EXIT_SECS if message.is_done else _STOP_SECS)

    def _outcome(self) -> Outcome:
        if self._has_timed_out:
            # Whatever the trial made of the signal, it was not given the time to finish.
            outcome = _outcome.failed(f"the trial timed out after {self.attempt.plan.timeout:g} seconds")
            if self.attempt.has_begun():
                self.attempt.folder.amend(outcome)
            return outcome
        death = _outcome.lost(f"the trial's process {describe_exit(self.process.exitcode or 0)}")
        return self._sent or self.attempt.stored_or(death)


def wait_a_moment(workers: list[Worker]) -> None:
    # The sentinel does not fire while a forked child of the trial lives, so the wait has a timeout.
    multiprocessing.connection.wait([worker.process.sentinel for worker in workers], timeout=0.1)


def stop(workers: list[Worker]) -> None:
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


@contextlib.contextmanager
def _without_false_script() -> Iterator[None]:
    """A program that was piped to Python has `<stdin>` as its file, which a new process would try to run."""
    main = vars(sys.modules["__main__"])
    is_false = main.get("__file__") == "<stdin>"
    if is_false:
        main["__file__"] = None
    try:
        yield
    finally:
        if is_false:
            main["__file__"] = "<stdin>"


def _work(parent: int, connection: Connection, patience_secs: float) -> None:
    tie_to_parent(parent)
    try:
        attempt: Attempt = parcel.unpack(connection.recv_bytes())
    except Exception as error:
        outcome = _outcome.failed(
            f"a worker cannot load the trial ({error}); define the function and the config's classes at the"
            " top level of a file"
        )
    else:
        connection.send(_LOADED)
        RankedHandler.trial_of_process = attempt.name
        outcome = attempt.run_trial(patience_secs)
    connection.send(outcome)
