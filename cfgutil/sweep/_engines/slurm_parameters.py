"""Checking the `slurm` argument of `submit`, so that every parameter in it has its effect."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from cfgutil._support.text import shown

_ADDITIONAL = "additional_parameters"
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
_SBATCH_NAMES = {
    "name": "job_name",
    "timeout_min": "time",
    "mem_gb": "mem",
    "tasks_per_node": "ntasks_per_node",
    "num_gpus": "gpus_per_node",
    "signal_delay_s": "signal",
}
_VARIABLE_NAMES = {"time": "timelimit", "mem": "mem_per_node", "requeue": "no_requeue"}
_TASK_COUNTS = ("nodes", "ntasks_per_node", "ntasks_per_gpu", "ntasks")
_LISTS = ("setup", "teardown", "srun_args")


def checked(given: Mapping[str, Any] | None, *, default_name: str) -> dict[str, Any]:
    """The parameters without prefixes. submitit would write None and False into the script, so those go."""
    outer = _items("slurm", given)
    additional = [
        pair for name, value in outer if _plain(name) == _ADDITIONAL for pair in _items(name, value)
    ]
    options = _by_option([*outer, *additional])
    _refuse_unsupported(options)
    parameters = {_plain(name): value for name, value in outer if value is not False}
    for name in _LISTS:
        if isinstance(parameters.get(name), str):
            parameters[name] = [parameters[name]]
    more = {_plain(name): value for name, value in additional if value is not False}
    if "dependency" in more:  # There it would replace the one on the sweep's earlier jobs.
        parameters["dependency"] = more.pop("dependency")
    if "job_name" not in options:
        parameters["name"] = default_name or "sweep"
    # Some clusters requeue only the jobs that ask for it.
    return parameters | {_ADDITIONAL: more | {"requeue": True}}


def prefixed(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name if name in _GENERIC else f"slurm_{name}": value for name, value in parameters.items()}


@contextlib.contextmanager
def winning_over_variables(parameters: Mapping[str, Any]) -> Iterator[None]:
    """sbatch lets a variable such as SBATCH_PARTITION override the script, so those are taken away."""
    options = map(_option, ["signal", *parameters, *parameters[_ADDITIONAL]])
    names = {f"SBATCH_{_VARIABLE_NAMES.get(option, option).upper()}" for option in options}
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _items(what: str, given: Any) -> list[tuple[str, Any]]:
    if given is not None and not hasattr(given, "items"):
        raise TypeError(f"{what} must be a dict of parameters, got {type(given).__name__}")
    return [(str(name), value) for name, value in (given or {}).items() if value is not None]


def _plain(name: str) -> str:
    return name.removeprefix("slurm_").lstrip("-").replace("-", "_")


def _option(name: str) -> str:
    """What sbatch calls the parameter."""
    return _SBATCH_NAMES.get(_plain(name), _plain(name))


def _by_option(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names: dict[str, str] = {}
    for name, value in pairs:
        option = _option(name)
        if option in names:
            raise ValueError(f"slurm sets one thing twice, as {names[option]} and as {name}; leave one out")
        if option not in (*_LISTS, _ADDITIONAL, "python") and not f"{name}{value}".isprintable():
            raise ValueError(f"slurm's {shown(name)} must be one line of text, got {shown(value)}")
        names[option] = name
    return {_option(name): value for name, value in pairs}


def _refuse_unsupported(options: dict[str, Any]) -> None:
    for name in _TASK_COUNTS:
        if options.get(name, 1) not in (1, "1"):
            raise ValueError(
                f"a trial is one process, so {name} cannot be {options[name]!r}; use jobs= for more trials"
                " at a time, and gpus_per_node for more devices in each"
            )
    for name in options.keys() & {"array", "array_parallelism"}:
        raise ValueError(f"slurm cannot set {name}; jobs= says how many jobs run at a time")
    for name in options.keys() & {"cluster", "clusters"}:
        raise ValueError(
            f"slurm cannot set {name}, since squeue would not find the jobs; set the variable SLURM_CLUSTERS,"
            " which all of SLURM's commands read"
        )
    if options.get("use_srun") is False:
        raise ValueError("use_srun cannot be False, since only a job's step is warned of the time limit")
    if options.get("no_requeue") or options.get("requeue") is False:
        raise ValueError("a job goes on after its time limit by being requeued, so that cannot be turned off")
    retries = options.get("max_num_timeout", 0)
    if type(retries) is not int or retries < 0:
        raise ValueError(f"max_num_timeout must be an int from 0 up, got {shown(retries)}")
