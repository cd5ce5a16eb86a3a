"""What a SLURM job does: pull trials until none is left, and have itself requeued if its time runs out.

Each trial gets a process of its own. So a crash costs one attempt, and signals are heard at once.
"""

import contextlib
import functools
import math
import os
import pickle
import runpy
import signal
import site
import sys
import traceback
import types
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from cfgutil._code.files import File
from cfgutil._code.snapshot import Snapshot
from cfgutil._support import patience, slurm
from cfgutil._support.project import is_of_project
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._engines import parcel, slots, workers
from cfgutil.sweep._engines.script import has_guard, main_script
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._progress import describe, say
from cfgutil.sweep._queues import Queue, Reservations, SharedList
from cfgutil.sweep._search.draws import SentSearch
from cfgutil.sweep._search.queue import SearchQueue
from cfgutil.sweep._trials import Trial

WARNING_SECS = 90
"""How long before a time limit submitit asks for the warning, unless it is told otherwise."""
_REQUEUE_SECS = 30
_ASKING_SECS = 10
# At the limit itself, SLURM by default follows SIGTERM with SIGKILL after 30 seconds.
_AT_THE_LIMIT_SECS = 15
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

    def copied(self, place: Path, loaded: list[File], *, apart: Path) -> Self:
        """The same program, run from a copy of the project in `place`. `apart` is left out of that."""
        own = [entry for entry in self.own_path if is_of_project(entry + os.sep)]
        script = [self.script] if self.script else []
        roots = {*own, *map(os.path.dirname, script), *(file.top for file in loaded)}
        snapshot = Snapshot(place, roots, [*script, *(file.path for file in loaded)], apart)
        # An editable install may lead to its files by other means than `sys.path`.
        unlisted = sorted({file.root for file in loaded}.difference(self.path))
        return self._replace(
            path=snapshot.search_path([*self.path, *unlisted]),
            own_path=snapshot.search_path([*self.own_path, *unlisted]),
            script=self.script and snapshot.path_of(self.script),
        )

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
    return any(
        frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == _IMPORTING
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


Cause = Literal["time limit", "grace time", "ended"]
"""Why a job has had a signal. If it is ended, by a preemption or by `scancel`, SLURM does the rest."""


class Job:
    def __init__(self, work: Path, most_stalls: int, warning_secs: int, log_suffix: str) -> None:
        """`work` is this job's own name for the file with the `Program` and the packed sweep."""
        self._work = work
        self._most_stalls = most_stalls
        self._wind_up_secs = max(warning_secs, WARNING_SECS) - _REQUEUE_SECS
        self._log_suffix = log_suffix
        self._handled: set[int] = set()
        self._causes: dict[frozenset[int], Cause] = {}

    def run(self) -> None:
        self._listen()
        os.environ[slurm.LOG_VARIABLE] = str(
            self._work.with_name(f"{slurm.job_id()}_0_log{self._log_suffix}")
        )
        try:
            self._run_trials()
        finally:
            if not self._signals():  # The file has secrets, and only a job that is requeued needs it again.
                self._work.unlink(missing_ok=True)
        if self._signals() and self._cause() != "ended":
            reason = "is out of time" if self._cause() == "time limit" else "was preempted"
            say(f"This job {reason}, and is requeued")
            slurm.ask("scontrol", "requeue", str(slurm.job_id()), seconds=patience.SECS)

    def _run_trials(self) -> None:
        if not self._work.exists():
            say("This job has already ended once; call submit again for any trials that are left")
            return
        with contextlib.closing(Reservations(self._most_stalls)) as reservations:
            with slots.without_accelerators():
                program, packed = pickle.loads(self._work.read_bytes())
                program.restore()
                plan, work = parcel.unpack(packed)
                self._listen()  # The script may have installed handlers, which are meant for its trials.
                queue = _queue_of(plan, work, reservations)
            workers.supervise(
                functools.partial(_take, queue),
                functools.partial(self._settle, queue),
                slots.variables_of_slots(1),
                is_stopped=lambda: bool(self._signals()),
                grace_secs=self._grace_secs,
            )

    def _listen(self) -> None:
        """submitit's own handlers ignore SIGTERM, and stop requeueing after three time limits."""
        for number in (signal.SIGTERM, _warning()):
            signal.signal(number, lambda number, frame: self._handled.add(number))
        # The warning may go to every process of the job, and would kill them. They inherit this mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [_warning()])

    def _signals(self) -> frozenset[int]:
        return frozenset(self._handled | signal.sigpending())

    def _grace_secs(self) -> float:
        """A job that is out of time must live to requeue itself. Any other has until SLURM kills it."""
        if self._cause() != "time limit":
            return math.inf
        return _AT_THE_LIMIT_SECS if signal.SIGTERM in self._signals() else self._wind_up_secs

    def _settle(self, queue: Queue, attempt: Attempt, outcome: Outcome) -> None:
        """Whatever the trial made of a signal, it has not failed. Only time limits count against it."""
        if self._signals() and not outcome.is_done:
            if self._cause() == "time limit":
                outcome = _outcome.lost("the trial's job ran out of time")
            else:
                outcome = _outcome.stopped("the trial's job was stopped")
            attempt.amend(outcome)
        queue.settle(attempt, outcome)

    def _cause(self) -> Cause:
        """SLURM is asked again after a further signal, since a job that was warned may then be cancelled."""
        signals = self._signals()
        if signals not in self._causes:
            self._causes[signals] = _ask_for_cause(is_warned=_warning() in signals)
        return self._causes[signals]


def _take(queue: Queue) -> Attempt | None:
    attempt = queue.take()
    if attempt:
        say(f"{attempt.name} begins")
    return attempt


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


def _ask_for_cause(*, is_warned: bool) -> Cause:
    columns = "--Format=State:|,Reason:|,PreemptTime:"
    command = ("squeue", "--noheader", "--all", "--states=all", f"--jobs={slurm.job_id()}", columns)
    try:
        # With SLURM_CLUSTERS, a line that names the cluster may come first.
        *_, line = slurm.ask(*command, seconds=_ASKING_SECS).strip().splitlines()
        state, reason, preempted_at = line.split("|")
    except (slurm.NoAnswer, ValueError):
        return "time limit" if is_warned else "ended"
    if state == "RUNNING":
        return "grace time" if preempted_at[:1].isdigit() else "time limit"
    return "time limit" if reason == "TimeLimit" else "ended"
