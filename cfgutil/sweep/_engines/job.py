"""What a SLURM job does: pull trials until none is left, and have itself requeued if its time runs out.

Each trial gets a process of its own. So a crash costs one attempt, and signals are heard at once.
"""

import contextlib
import os
import runpy
import signal
import site
import subprocess
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._engines import parcel, workers
from cfgutil.sweep._engines.script import has_guard, main_script
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._progress import describe, say
from cfgutil.sweep._queues import Queue, Reservations, SharedList
from cfgutil.sweep._search.draws import SentSearch
from cfgutil.sweep._search.queue import SearchQueue
from cfgutil.sweep._trials import Trial

WORK = "work.pickle"
WARNING_SECS = 90
"""How long before a time limit submitit asks for the warning, unless it is told otherwise."""
_REQUEUE_SECS = 30
_IMPORTING = "__mp_main__"


class Program(NamedTuple):
    """The program that submits. A job does not inherit its `sys.path`, nor what its script defines."""

    path: list[str]
    argv: list[str]
    script: str | None
    """None for a notebook, and for a script that would submit again if it were imported."""
    module: str | None
    prefix: str
    own_path: list[str]
    """The entries of `path` that are no part of its Python's installation."""

    @classmethod
    def of_this_process(cls) -> Self:
        if _is_importing_script():
            raise RuntimeError("a job imports this script, so call submit under `if __name__ == '__main__':`")
        script = main_script()
        if script is not None and not has_guard(script):
            script = None
        spec = getattr(sys.modules["__main__"], "__spec__", None)
        path = [os.path.abspath(entry) for entry in sys.path]
        homes = (sys.prefix, sys.base_prefix, site.getusersitepackages())
        own_path = [entry for entry in path if not any(map(Path(entry).is_relative_to, homes))]
        return cls(path, list(sys.argv), script, spec and spec.name, sys.prefix, own_path)

    def restore(self) -> None:
        """Become that program, as a worker of multiprocessing does. The job's workers then follow suit."""
        sys.path[:] = self._path_here()
        sys.argv[:] = self.argv
        main = types.ModuleType(_IMPORTING)
        if self.script is not None and self.module is not None:
            vars(main).update(runpy.run_module(self.module, run_name=_IMPORTING, alter_sys=True))
        elif self.script is not None:
            vars(main).update(runpy.run_path(self.script, run_name=_IMPORTING))
        sys.modules["__main__"] = sys.modules[_IMPORTING] = main

    def _path_here(self) -> list[str]:
        """A job may have another Python than the submitter, or a `setup` that adds to `PYTHONPATH`."""
        if sys.prefix != self.prefix:
            return self.own_path + sys.path
        wanted = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
        return [*self.path[:1], *(entry for entry in wanted if entry not in self.path), *self.path[1:]]


def _is_importing_script() -> bool:
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == _IMPORTING:
            return True
        frame = frame.f_back
    return False


class Job:
    def __init__(self, submission: Path, program: Program, most_stalls: int, warning_secs: int) -> None:
        self._submission = submission
        self._program = program
        self._most_stalls = most_stalls
        self._wind_up_secs = max(warning_secs, WARNING_SECS) - _REQUEUE_SECS
        self._signals: set[int] = set()

    def run(self) -> None:
        self._listen()
        self._program.restore()
        plan, work = parcel.unpack((self._submission / WORK).read_bytes())
        self._listen()  # The script may have installed handlers, which are meant for its trials.
        with contextlib.closing(Reservations(self._most_stalls)) as reservations:
            self._work_through(_queue_of(plan, work, reservations))
        if self._signals and _is_out_of_time():
            say("This job is out of time, and is requeued")
            subprocess.run(["scontrol", "requeue", _job_id()], check=True, timeout=60)

    def _listen(self) -> None:
        """submitit's own handlers ignore SIGTERM, and stop requeueing after three time limits."""
        for number in (signal.SIGTERM, _warning()):
            signal.signal(number, lambda number, frame: self._signals.add(number))

    def _work_through(self, queue: Queue) -> None:
        while not self._signals and (attempt := queue.take()):
            say(f"{attempt.name} begins")
            outcome = self._run_trial(attempt)
            if self._signals and not outcome.is_done:
                self._put_back(queue, attempt)
            else:
                queue.settle(attempt, outcome)

    def _run_trial(self, attempt: Attempt) -> Outcome:
        worker = workers.Worker(attempt)
        is_winding_up = False
        try:
            with _shielded_from_the_warning():
                worker.start()
            while True:
                workers.wait_a_moment([worker])
                if self._signals and not is_winding_up:
                    is_winding_up = True
                    worker.allow(self._wind_up_secs)
                    # SLURM's SIGTERM has reached the trial too, and a second would cut its writes short.
                    if signal.SIGTERM not in self._signals:
                        worker.process.terminate()
                outcome = worker.poll()
                if outcome:
                    return outcome
        finally:
            workers.stop([worker])

    def _put_back(self, queue: Queue, attempt: Attempt) -> None:
        """Whatever the trial made of the signal, it has not failed. Only time limits count against it."""
        is_out_of_time = _is_out_of_time()
        outcome = _outcome.lost(
            "the trial's job ran out of time" if is_out_of_time else "the trial's job was stopped"
        )
        if attempt.has_begun():
            attempt.folder.amend(outcome)
        if is_out_of_time:
            queue.settle(attempt, outcome)


def _queue_of(plan: Plan, work: list[Trial[Any]] | SentSearch, reservations: Reservations) -> Queue:
    def note(name: str, outcome: Outcome) -> None:
        say(f"{name} {describe(outcome)}")

    if not isinstance(work, SentSearch):
        return SharedList(plan, work, reservations, note)
    queue = SearchQueue(plan, work.draws(), reservations)
    queue.check()
    queue.newly_ended()
    queue.note = note
    return queue


def _warning() -> signal.Signals:
    """The signal that submitit has SLURM send before a time limit."""
    return signal.Signals[f"SIG{os.environ.get('SUBMITIT_PREEMPT_SIGNAL', 'USR2')}"]


@contextlib.contextmanager
def _shielded_from_the_warning() -> Iterator[None]:
    """SLURM sends it to every process of the job, and by default it kills. Children inherit this mask."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [_warning()])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _is_out_of_time() -> bool:
    """After a signal: whether the job must requeue itself, unlike one that is preempted or cancelled.

    A job that still counts as running has only been warned. One that missed the warning has hit the limit.
    """
    state, _, reason = squeue("--states=all", f"--jobs={_job_id()}", "--format=%T %r").strip().partition(" ")
    return state == "RUNNING" or reason == "TimeLimit"


def _job_id() -> str:
    """The last task of an array has the array's own id, which on its own would mean all of the tasks."""
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array else os.environ["SLURM_JOB_ID"]


def squeue(*arguments: str) -> str:
    # A user's own defaults for squeue would hide jobs.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    command = ["squeue", "--noheader", "--all", *arguments]
    done = subprocess.run(command, env=variables, capture_output=True, check=False, timeout=120)
    if done.returncode:
        raise RuntimeError(f"SLURM's queue cannot be read: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)
