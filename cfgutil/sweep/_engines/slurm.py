"""Submitting a sweep's jobs through submitit, and finding those that were submitted before.

Each call that submits gets a numbered folder in `.slurm`, with what its jobs are to do and their logs.
"""

import contextlib
import os
import pickle
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cfgutil._code.files import File
from cfgutil._folders import Folder
from cfgutil._run.read import queued
from cfgutil._run.store import claim
from cfgutil._support import patience, slurm
from cfgutil._support.extras import require
from cfgutil._support.slurm import LiveJob
from cfgutil._support.text import printable
from cfgutil.sweep._engines import job, slurm_parameters
from cfgutil.sweep._queues import MOST_STALLS

_LOCK_SECS = 600.0
_COMPLETING_SECS = 90.0
_OWN_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SBATCH_", "SUBMITIT_PREEMPT_SIGNAL")
# The warning of a time limit would kill a job for good while Python is starting. `job` copes without it.
_IGNORING_THE_WARNING = """sh -c 'trap "" USR1 USR2; exec "$@"' sh"""


class Cluster:
    """SLURM, as one sweep sees it. Making it checks the parameters, and writes nothing."""

    def __init__(
        self, root: Folder, parameters: Mapping[str, Any] | None, program: job.Program, loaded: Iterable[File]
    ) -> None:
        self._submitit = require("submitit", extra="slurm")
        if shutil.which("sbatch") is None:
            raise RuntimeError(
                "there is no sbatch on this machine; submit from a login node of a SLURM cluster,"
                " or run the trials here with sweep.run"
            )
        path = None if root.local is None else str(root.local.resolve())
        # SLURM fills in what follows a % in the name of a log, and drops a backslash.
        if path is None or "%" in path or "\\" in path or not path.isprintable():
            raise ValueError(
                f"SLURM cannot write its logs to {printable(path or str(root))}; choose a directory on the"
                " cluster's shared file system, with no %, backslash or unprintable character in its path"
            )
        self._folder = root / queued.FOLDER
        self._path = Path(path, queued.FOLDER)
        self._program = program
        self._loaded = list(loaded)
        self._parameters = slurm_parameters.checked(parameters, default_name=root.name)
        self._python = self._parameters.pop("python", shlex.quote(sys.executable))
        self._most_stalls = self._parameters.pop("max_num_timeout", MOST_STALLS)
        self._executor(self._path, self._parameters)

    def locked(self) -> claim.Claim:
        """Hold this from looking at the queue until submitting, lest two calls both find it empty."""
        return claim.acquire(self._folder, _LOCK_SECS)

    def live_jobs(self) -> list[LiveJob]:
        """This sweep's jobs that are queued or running."""
        for _ in patience.polling(_COMPLETING_SECS, longest_pause=1.0):
            live = slurm.live_jobs(self._path, seconds=patience.SECS)
            # A job that is winding up may be either cancelled or requeued.
            if all(each.state != "COMPLETING" for each in live):
                break
        return live

    def queued_for(self, live: list[LiveJob]) -> set[str]:
        """The trials that those jobs will get to."""
        return {name for folder in {each.folder for each in live} for name in queued.listed_in(folder)}

    def submit(
        self,
        work: bytes,
        listed: Mapping[str, queued.Waiting | None],
        *,
        now: int,
        later: int,
        after: list[LiveJob],
    ) -> list[str]:
        """Submit `now` jobs, and `later` more that wait for the jobs `after`. Return all their ids."""
        self._remove_work_of_ended(after)
        if not now and not later:
            return []
        numbers = [int(name) for name in self._folder.list().folders if name.isdecimal()]
        folder = self._path / str(max(numbers, default=0) + 1)
        folder.mkdir(mode=0o700)  # The configs in it are whole, with their secrets.
        queued.write_list(folder, listed)
        arrays = sorted({each.id.partition("_")[0] for each in after})
        dependencies = [self._parameters.get("dependency"), ":".join(["afterany", *arrays])]
        waiting = {"dependency": ",".join(filter(None, dependencies))}
        program = self._program.copied(folder / "code", self._loaded, apart=self._path.parent)
        names = [folder / f"work-{number}.pickle" for number in range(now + later)]
        _write_under_each(names, pickle.dumps((program, work)))
        ids: list[str] = []
        try:
            ids += self._submit_array(folder, names[:now], {})
            ids += self._submit_array(folder, names[now:], waiting)
        finally:
            for refused in names[len(ids) :]:
                refused.unlink()
        return ids

    def _remove_work_of_ended(self, live: list[LiveJob]) -> None:
        """A job that was cancelled or killed has left its own."""
        needed = {each.folder for each in live}
        for work in self._path.glob("*/work*.pickle"):
            if work.parent not in needed:
                work.unlink(missing_ok=True)

    def _submit_array(self, folder: Path, works: list[Path], more: dict[str, Any]) -> list[str]:
        if not works:
            return []
        executor = self._executor(folder, {"array_parallelism": len(works)} | self._parameters | more)
        warning_secs = int(self._parameters.get("signal_delay_s", job.WARNING_SECS))
        log_suffix = ".out" if self._parameters.get("stderr_to_stdout") else ".err"
        calls = [job.Job(work, self._most_stalls, warning_secs, log_suffix).run for work in works]
        try:
            with self._outside_any_job(), slurm_parameters.winning_over_variables(self._parameters):
                return [str(each.job_id) for each in executor.submit_array(calls)]
        except self._submitit.core.utils.FailedJobError as error:
            raise RuntimeError(f"SLURM refused the sweep's jobs: {str(error).strip()}") from None

    @contextlib.contextmanager
    def _outside_any_job(self) -> Iterator[None]:
        """The variables of a job that submits would reach the new ones. submitit clears too many, though."""
        kept = {name: value for name, value in os.environ.items() if name.startswith(_OWN_VARIABLES)}
        with self._submitit.helpers.clean_env() if "SLURM_JOB_ID" in os.environ else contextlib.nullcontext():
            os.environ.update(kept)
            yield

    def _executor(self, folder: Path, parameters: dict[str, Any]) -> Any:
        python = f"{_IGNORING_THE_WARNING} {self._python}"
        executor = self._submitit.AutoExecutor(folder, cluster="slurm", slurm_python=python)
        try:
            executor.update_parameters(**slurm_parameters.prefixed(parameters))
        except (NameError, AssertionError, TypeError) as error:
            raise ValueError(f"submitit does not take these slurm parameters: {error}") from None
        return executor


def _write_under_each(names: list[Path], data: bytes) -> None:
    """The names are links to one file, which is gone once each job has removed its own."""
    for name in names:
        try:
            name.hardlink_to(names[0])
        except OSError:  # It is the first, or the file system has no links.
            name.touch(mode=0o600)
            name.write_bytes(data)
