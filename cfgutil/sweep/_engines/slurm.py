"""Submitting a sweep's jobs through submitit, and finding those that were submitted before.

Each call that submits gets a numbered folder in `.slurm`, with what its jobs are to do and their logs.
"""

import contextlib
import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._run.store import claim
from cfgutil._support.extras import require
from cfgutil.sweep._engines import job
from cfgutil.sweep._queues import MOST_STALLS

_FOLDER = ".slurm"
_NAMES = "trials.json"
_LOCK_SECS = 600.0
_COMPLETING_SECS = 90.0
# submitit has these for every kind of cluster. It wants the prefix `slurm_` on all others.
_GENERIC = {
    "name",
    "timeout_min",
    "mem_gb",
    "nodes",
    "cpus_per_task",
    "gpus_per_node",
    "tasks_per_node",
    "stderr_to_stdout",
}
_SETTINGS = ("SLURM_CONF", "SBATCH_", "SUBMITIT_PREEMPT_SIGNAL")
_TASK_COUNTS = ("nodes", "tasks_per_node", "ntasks_per_node", "ntasks_per_gpu", "ntasks")
# The warning of a time limit would kill a job for good while Python is starting. `job` copes without it.
_IGNORING_THE_WARNING = """sh -c 'trap "" USR1 USR2; exec "$@"' sh"""


class LiveJob(NamedTuple):
    id: str
    state: str
    submission: Path


class Cluster:
    """SLURM, as one sweep sees it. Making it checks the parameters, and writes nothing."""

    def __init__(self, root: Folder, parameters: Mapping[str, Any] | None, program: job.Program) -> None:
        self._submitit = require("submitit", extra="slurm")
        if shutil.which("sbatch") is None:
            raise RuntimeError(
                "there is no sbatch on this machine; submit from a login node of a SLURM cluster,"
                " or run the trials here with sweep.run"
            )
        if root.local is None or "%" in str(root):
            raise ValueError(
                f"SLURM cannot write its logs to {root}; choose a directory on the cluster's shared file"
                " system, with no % in its path"
            )
        self._folder = root / _FOLDER
        self._path = root.local.resolve() / _FOLDER
        self._program = program
        self._parameters = _checked(parameters)
        self._python = self._parameters.pop("python", shlex.quote(sys.executable))
        self._most_stalls = self._parameters.pop("max_num_timeout", MOST_STALLS)
        self._parameters.setdefault("name", root.name)
        self._executor(self._path, self._parameters)

    def locked(self) -> claim.Claim:
        """Hold this from looking at the queue until submitting, lest two calls both find it empty."""
        return claim.acquire(self._folder, _LOCK_SECS)

    def live_jobs(self) -> list[LiveJob]:
        """This sweep's jobs that are queued or running."""
        deadline = time.monotonic() + _COMPLETING_SECS
        while True:
            live = self._listed()
            # A job that is winding up may be either cancelled or requeued.
            if all(each.state != "COMPLETING" for each in live) or time.monotonic() > deadline:
                return live
            time.sleep(1)

    def queued_for(self, live: list[LiveJob]) -> set[str]:
        """The trials that those jobs will get to."""
        lists = {each.submission / _NAMES for each in live}
        return {name for path in lists if path.exists() for name in json.loads(path.read_bytes())}

    def submit(
        self, work: bytes, names: list[str], *, now: int, later: int, after: list[LiveJob]
    ) -> list[str]:
        """Submit `now` jobs, and `later` more that wait for the jobs `after`. Return all their ids."""
        if not now and not later:
            return []
        numbers = [int(name) for name in self._folder.list().folders if name.isdecimal()]
        folder = self._path / str(max(numbers, default=0) + 1)
        folder.mkdir(mode=0o700)  # The configs in it are whole, with their secrets.
        (folder / job.WORK).write_bytes(work)
        (folder / _NAMES).write_text(json.dumps(names), encoding="utf-8")
        arrays = sorted({each.id.partition("_")[0] for each in after})
        dependencies = [self._parameters.get("dependency"), ":".join(["afterany", *arrays])]
        waiting = {"dependency": ",".join(filter(None, dependencies))}
        return self._submit_array(folder, now, {}) + self._submit_array(folder, later, waiting)

    def _submit_array(self, folder: Path, count: int, more: dict[str, Any]) -> list[str]:
        if not count:
            return []
        executor = self._executor(folder, {"array_parallelism": count} | self._parameters | more)
        warning_secs = int(self._parameters.get("signal_delay_s", job.WARNING_SECS))
        work = job.Job(folder, self._program, self._most_stalls, warning_secs)
        try:
            with self._outside_any_job():
                return [str(each.job_id) for each in executor.submit_array([work.run] * count)]
        except self._submitit.core.utils.FailedJobError as error:
            raise RuntimeError(f"SLURM refused the sweep's jobs: {str(error).strip()}") from None

    @contextlib.contextmanager
    def _outside_any_job(self) -> Iterator[None]:
        """The variables of a job that submits would reach the new ones. submitit clears too many, though."""
        kept = {name: value for name, value in os.environ.items() if name.startswith(_SETTINGS)}
        with self._submitit.helpers.clean_env() if "SLURM_JOB_ID" in os.environ else contextlib.nullcontext():
            os.environ.update(kept)
            yield

    def _executor(self, folder: Path, parameters: dict[str, Any]) -> Any:
        python = f"{_IGNORING_THE_WARNING} {self._python}"
        executor = self._submitit.AutoExecutor(folder, cluster="slurm", slurm_python=python)
        prefixed = {
            name if name in _GENERIC else f"slurm_{name}": value for name, value in parameters.items()
        }
        try:
            executor.update_parameters(**prefixed)
        except (NameError, AssertionError) as error:
            raise ValueError(f"submitit does not take these slurm parameters: {error}") from None
        return executor

    def _listed(self) -> list[LiveJob]:
        """A job is known by its script, which submitit writes into the folder of its submission."""
        lines = job.squeue("--array", f"--user={os.getuid()}", "--format=%i %T %o").splitlines()
        rows = (line.split(maxsplit=2) for line in lines)
        jobs = (LiveJob(row[0], row[1], Path(row[2]).parent) for row in rows if len(row) == 3)
        return [each for each in jobs if each.submission.parent == self._path]


def _checked(given: Mapping[str, Any] | None) -> dict[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise TypeError(f"slurm must be a dict of submitit's parameters, got {type(given).__name__}")
    parameters = {str(name).removeprefix("slurm_"): value for name, value in (given or {}).items()}
    additional = dict(parameters.pop("additional_parameters", None) or {})
    _refuse_unsupported({name.replace("-", "_"): value for name, value in (parameters | additional).items()})
    for name in ("setup", "teardown", "srun_args"):
        if isinstance(parameters.get(name), str):
            parameters[name] = [parameters[name]]
    # Some clusters requeue only the jobs that ask for it.
    additional = _without_false(additional) | {"requeue": True}
    return _without_false(parameters) | {"additional_parameters": additional}


def _refuse_unsupported(parameters: dict[str, Any]) -> None:
    for name in _TASK_COUNTS:
        if parameters.get(name) not in (None, 1, "1"):
            raise ValueError(
                f"a trial is one process, so {name} cannot be {parameters[name]!r}; use jobs= for more trials"
                " at a time, and gpus_per_node for more devices in each"
            )
    if parameters.get("use_srun") is False:
        raise ValueError("use_srun cannot be False, since only a job's step is warned of the time limit")
    if parameters.get("no_requeue") or parameters.get("requeue") is False:
        raise ValueError("a job goes on after its time limit by being requeued, so that cannot be turned off")


def _without_false(parameters: dict[str, Any]) -> dict[str, Any]:
    """submitit would write `--exclusive=False`, which sbatch refuses."""
    return {name: value for name, value in parameters.items() if value is not False}
