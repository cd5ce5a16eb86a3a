"""Sharing a machine's GPUs among the trials that run at once. Each has a slot, and variables that say so."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping

from cfgutil._support import jax_backend

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
_MEMORY_SETTINGS = (
    _FRACTION,
    "XLA_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
)
# What JAX takes of a GPU's memory by default. Each process needs some of the rest for CUDA itself.
_JAX_SHARE = 0.75


def variables_of_slots(count: int) -> list[dict[str, str]]:
    gpus = _visible_gpus() if count > 1 else []
    return [{"CFGUTIL_SLOT": str(slot)} | _share(slot, count, gpus) for slot in range(count)]


def _share(slot: int, count: int, gpus: list[str]) -> dict[str, str]:
    if not gpus:
        return {}
    each = len(gpus) // count  # All get as many, so that a trial's result does not depend on its slot.
    if each:
        return {_VISIBLE: ",".join(gpus[slot * each : (slot + 1) * each])}
    gpu = slot % len(gpus)
    sharers = len(range(gpu, count, len(gpus)))
    if sharers == 1 or _has_memory_settings():
        return {_VISIBLE: gpus[gpu]}
    return {_VISIBLE: gpus[gpu], _FRACTION: f"{_JAX_SHARE / sharers:.4g}"}


def _has_memory_settings() -> bool:
    return any(os.environ.get(name) for name in _MEMORY_SETTINGS)


def _visible_gpus() -> list[str]:
    if _VISIBLE not in os.environ:
        return _installed_gpus()
    # CUDA ignores an entry such as -1, and all that follow it.
    valid = re.match(r"(\s*(\d+|GPU-[^,]+|MIG-[^,]+)\s*(,|\Z))*", os.environ[_VISIBLE])
    return re.findall(r"[^,\s]+", valid[0] if valid else "")


def _installed_gpus() -> list[str]:
    """The driver's own tool counts them, so that no back end starts here. A GPU in parts counts by those."""
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return []
    parts = re.findall(r"UUID: (MIG-[^)]+)\)", listed.stdout)
    return parts or re.findall(r"^GPU (\d+):", listed.stdout, re.MULTILINE)


def refuse_a_held_accelerator() -> None:
    """Workers would fail for lack of memory, some at once and some after hours."""
    platform = None if os.environ.get("JAX_PLATFORMS") == "cpu" else jax_backend.held_platform()
    if platform == "tpu" or (platform is not None and not _has_memory_settings()):
        raise RuntimeError(
            f"this process already holds the {platform.upper()}, which its workers need. JAX takes it at the"
            " first array, so make arrays inside the trial's function, and not at the top level of a file."
            " Or run the trials in this process, with neither workers nor timeout"
        )


def without_accelerators() -> contextlib.AbstractContextManager[None]:
    """For a process that imports the user's code only to supervise. JAX reads these as it starts."""
    return with_variables({"JAX_PLATFORMS": "cpu", _VISIBLE: ""})


@contextlib.contextmanager
def with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)
