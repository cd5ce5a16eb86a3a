"""Asking SLURM, and what it tells a job about itself."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from cfgutil._support.patience import patiently

LOG_VARIABLE = "CFGUTIL_JOB_LOG"
"""A sweep's job names its log here. Its output is a pipe to SLURM, which does not tell where that leads."""

_CALL_SECS = 30


class NoAnswer(RuntimeError):
    """One of SLURM's commands has failed, as they do while the controller is busy."""


class LiveJob(NamedTuple):
    id: str
    state: str
    folder: Path
    """Where its script is."""


def ask(*command: str, seconds: float) -> str:
    """Run a command until it works, and return its output. After `seconds` it is `NoAnswer`."""
    if not seconds:
        return _ask_once(command)
    return patiently(
        lambda: _ask_once(command),
        "SLURM does not answer",
        seconds=seconds,
        may_pass=lambda error: isinstance(error, NoAnswer),
    )


def _ask_once(command: tuple[str, ...]) -> str:
    # A user's own defaults for squeue would hide jobs.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        done = subprocess.run(command, env=variables, capture_output=True, check=False, timeout=_CALL_SECS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"{command[0]} has failed: {error}") from None
    if done.returncode:
        raise NoAnswer(f"{command[0]} has failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


def live_jobs(folder: Path, *, seconds: float) -> list[LiveJob]:
    """The jobs that wait or run, and whose scripts are in the folders directly below `folder`."""
    owners = {os.getuid(), *(each.stat().st_uid for each in folder.iterdir() if each.is_dir())}
    user = f"--user={','.join(map(str, owners))}"
    lines = ask("squeue", "--noheader", "--all", "--array", user, "--format=%i %T %o", seconds=seconds)
    rows = (line.split(maxsplit=2) for line in lines.split("\n"))
    jobs = (LiveJob(row[0], row[1], Path(row[2]).parent) for row in rows if len(row) == 3)
    return [job for job in jobs if job.folder.parent == folder]


def job_id() -> str | None:
    """The last task of an array has the array's own id, which on its own would mean all of the tasks."""
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    return f"{array}_{task}" if array and task else os.environ.get("SLURM_JOB_ID")


def this_job() -> dict[str, str | None] | None:
    """The id of the job that this process is in, and the path of its log if that is known."""
    if job_id() is None:
        return None
    output = os.path.realpath("/proc/self/fd/2")
    return {
        "job": job_id(),
        "log": os.environ.get(LOG_VARIABLE) or (output if os.path.isfile(output) else None),
    }
