"""Trials in processes of their own, and the one loop that supervises them for every engine."""

import contextlib
import math
import multiprocessing.connection
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from cfgutil._console.handlers import RankedHandler
from cfgutil._run.pipeline import exits, preemption
from cfgutil._support.processes import describe_exit, kill_group, tie_to_parent
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._engines import parcel, slots
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._progress import say
from cfgutil.sweep._queues import Queue

# How long the process of a trial that has timed out or failed has to wind up.
_STOP_SECS = 5.0
# After Ctrl-C, how long trials have to save a checkpoint. A second Ctrl-C cuts that short.
_SAVE_SECS = 60.0
# How long a finished trial's process may take to exit. A thread that was left running can keep it for ever.
_EXIT_SECS = 30.0
# How long the imports of a process may take before they count towards its timeout.
_START_SECS = 300.0
_LOADED, _RETURNED, _STOP = "loaded", "returned", "stop"


def check_platform() -> None:
    if sys.platform == "win32" or not hasattr(os, "setsid"):
        raise RuntimeError(
            "workers and timeout need process groups, which Windows lacks; run the trials in this process,"
            " pass executor=concurrent.futures.ProcessPoolExecutor(), or use WSL"
        )


def in_processes(trials: Queue, variables: list[dict[str, str]]) -> None:
    def take() -> Attempt | None:
        attempt = trials.take()
        if attempt:
            slots.refuse_a_held_accelerator()
        return attempt

    with preemption.held_back() as has_sigterm:
        supervise(take, trials.settle, variables, is_stopped=has_sigterm)


def supervise(
    take: Callable[[], Attempt | None],
    settle: Callable[[Attempt, Outcome], None],
    variables: list[dict[str, str]],
    *,
    is_stopped: Callable[[], bool],
    grace_secs: Callable[[], float] = lambda: math.inf,
    patience_secs: float = 0.0,
) -> None:
    """Keep a worker running for each entry of `variables`, until no trial is left.

    Once `is_stopped`, no trial begins, and those that run get SIGTERM and `grace_secs`. There is no limit by
    default: a scheduler follows its signal with SIGKILL, and workers end with their parent.
    """
    running: dict[int, Worker] = {}
    try:
        while True:
            for slot in range(len(variables)):
                if slot not in running and not is_stopped() and (attempt := take()):
                    running[slot] = Worker(attempt, variables[slot], patience_secs)
                    running[slot].start()
            if not running:
                return
            _wait_a_moment(list(running.values()))
            if is_stopped():
                _stop(list(running.values()), grace_secs)
            for slot, worker in list(running.items()):
                outcome = worker.poll()
                if outcome:
                    del running[slot]
                    settle(worker.attempt, outcome)
    finally:
        _wind_up(list(running.values()))


def _stop(workers: list["Worker"], grace_secs: Callable[[], float]) -> None:
    for worker in workers:
        if not worker.is_stopped:
            worker.stop()
            say(f"Waiting for {worker.attempt.name} to stop")
    # It is asked each time, since a further signal may leave less.
    for worker in workers:
        worker.allow(grace_secs())


def _wind_up(workers: list["Worker"]) -> None:
    """After an exception, such as Ctrl-C."""
    try:
        alive = [worker for worker in workers if worker.is_alive()]
        _stop(alive, lambda: _SAVE_SECS)
        while alive := [worker for worker in alive if worker.is_alive()]:
            _wait_a_moment(alive)
    finally:
        for worker in workers:
            worker.kill()


def _wait_a_moment(workers: list["Worker"]) -> None:
    # The sentinel does not fire while a forked child of the trial lives, so the wait has a timeout.
    multiprocessing.connection.wait([each for worker in workers for each in worker.events()], timeout=0.1)


class Worker:
    """A process for one attempt. It is spawned, since JAX does not survive a fork."""

    def __init__(self, attempt: Attempt, variables: dict[str, str], patience_secs: float) -> None:
        self.attempt = attempt
        self.is_stopped = False
        self._variables = variables
        self._sent: Outcome | None = None
        self._progress: str | None = None
        self._time_limit = self._deadline = math.inf
        self._has_timed_out = self._has_hung_up = False
        self._connection, self._theirs = multiprocessing.Pipe()
        arguments = (os.getpid(), self._theirs, variables, patience_secs)
        # It is not a daemon, because a daemon may not start data loaders.
        self._process = multiprocessing.get_context("spawn").Process(
            target=_work, args=arguments, name=attempt.name, daemon=False
        )

    def start(self) -> None:
        payload = parcel.pack(self.attempt, copies_main=self.attempt.plan.copies_main)
        # The process imports the user's script before any code of ours runs, so it must inherit these.
        with self._theirs, _without_false_script(), slots.with_variables(self._variables):
            self._process.start()
        self._start_clock(_START_SECS)
        # As an argument, a large payload would block for ever on a process that died while starting.
        self._send(payload)

    def events(self) -> list[Any]:
        return [self._process.sentinel, *([] if self._has_hung_up else [self._connection])]

    def is_alive(self) -> bool:
        """Serve the process, and say whether it still runs and may do so."""
        # This is asked first, so that nothing which the process sent before it ended is missed.
        is_alive = self._process.is_alive()
        if is_alive or self._process.pid:
            self._receive()
        if is_alive and time.monotonic() > self._time_limit:
            self._has_timed_out = True
            self.stop()
            self.allow(_STOP_SECS)
        return is_alive and time.monotonic() <= self._deadline

    def poll(self) -> Outcome | None:
        """Once the process has ended, or has taken too long to, clear up after it and return the outcome."""
        if self.is_alive():
            return None
        if self._sent and self._sent.is_done and self._process.is_alive():
            say(f"{self.attempt.name} has returned, but left a thread running, which is now ended")
        self.kill()
        outcome = self._sent or self.attempt.stored_or(
            _outcome.lost(f"the trial's process {describe_exit(self._process.exitcode or 0)}")
        )
        # Whatever the trial made of the signal, it was not given the time to finish.
        if self._has_timed_out:
            outcome = _outcome.failed(f"the trial timed out after {self.attempt.plan.timeout:g} seconds")
            self.attempt.amend(outcome)
        elif self.is_stopped and not outcome.is_done:
            outcome = _outcome.stopped("the trial was stopped")
            self.attempt.amend(outcome)
        return outcome

    def stop(self) -> None:
        """Give the trial SIGTERM, unless it has returned and only has its result to store."""
        self.is_stopped = True
        if self._progress is None:
            self._process.terminate()
        elif self._progress == _LOADED:
            self._send(_STOP)

    def allow(self, seconds: float) -> None:
        """Have `poll` kill the process if it still runs after that time."""
        self._time_limit = math.inf
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def kill(self) -> None:
        """End the process, and whatever it has left running."""
        if self._process.pid and not self._connection.closed:
            kill_group(self._process.pid)
            self._process.kill()
            self._process.join()
        self._connection.close()

    def _start_clock(self, extra_secs: float) -> None:
        timeout = self.attempt.plan.timeout
        if timeout is not None and not self.is_stopped:
            self._time_limit = time.monotonic() + timeout + extra_secs

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # The process has ended.
            self._connection.send(message)

    def _receive(self) -> None:
        while not self._has_hung_up and self._connection.poll():
            try:
                message = self._connection.recv()
            except (EOFError, OSError):
                self._has_hung_up = True
            else:
                self._handle(message)

    def _handle(self, message: Any) -> None:
        if isinstance(message, Outcome):
            self._sent = message
            self.allow(_EXIT_SECS if message.is_done else _STOP_SECS)
        elif isinstance(message, str):
            self._progress = message
            self._start_clock(0 if message == _LOADED else math.inf)
        else:
            self._send(self._verdict(*message))

    def _verdict(self, step: int, value: float) -> bool | RuntimeError:
        try:
            return self.attempt.is_hopeless(step, value)
        except Exception:
            return RuntimeError(f"the pruner has failed:\n{traceback.format_exc()}")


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


class _Parent:
    """The supervisor. It has a search's study at hand, which each worker would have to read anew."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._verdicts: queue.SimpleQueue[bool | RuntimeError] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="cfgutil-parent", daemon=True).start()

    def is_hopeless(self, step: int, value: float) -> bool:
        self._send((step, value))
        verdict = self._verdicts.get()
        if isinstance(verdict, RuntimeError):
            raise verdict
        return verdict

    def note_return(self) -> None:
        self._send(_RETURNED)

    def _send(self, message: object) -> None:
        # If the parent was killed, this process is about to be. That must not count as the trial's failure.
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            for message in iter(self._connection.recv, None):
                if message == _STOP:
                    exits.CATCHER.pass_on_sigterm()
                else:
                    self._verdicts.put(message)


def _work(parent: int, connection: Connection, variables: dict[str, str], patience_secs: float) -> None:
    tie_to_parent(parent)
    os.environ.update(variables)  # The top level of the script may have named all the GPUs again.
    try:
        attempt: Attempt = parcel.unpack(connection.recv())
    except Exception as error:
        outcome = _outcome.failed(
            f"a worker cannot load the trial ({error}); define the function and the config's classes at the"
            " top level of a file"
        )
    else:
        connection.send(_LOADED)
        RankedHandler.trial_of_process = attempt.name
        outcome = attempt.run_trial(patience_secs, _Parent(connection))
    connection.send(outcome)
