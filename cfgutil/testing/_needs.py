"""What a test needs in order to run: accelerators, virtual devices and processes."""

import dataclasses
import operator
from typing import Any

from cfgutil._support.extras import require

#: The needs that a point may state as keys of its own.
KEYS = ("required_gpus", "required_tpus", "num_workers", "has_chief")


@dataclasses.dataclass(frozen=True)
class Needs:
    """The numbers of devices are for each process, not for all together."""

    required_gpus: int = 0
    required_tpus: int = 0
    cpu_devices: int | None = None
    num_workers: int = 1
    has_chief: bool = False

    def __post_init__(self) -> None:
        _check_count("required_gpus", self.required_gpus, least=0)
        _check_count("required_tpus", self.required_tpus, least=0)
        _check_count("num_workers", self.num_workers, least=1)
        if self.cpu_devices is not None:
            _check_count("cpu_devices", self.cpu_devices, least=1)
        if self.has_chief not in (True, False):
            raise TypeError(f"has_chief must be True or False, got {self.has_chief!r}")

    @property
    def processes(self) -> int:
        return self.num_workers + 1 if self.has_chief else self.num_workers

    @property
    def workers(self) -> bool:
        """Whether the test must leave this process, whose devices are fixed once JAX has started."""
        return self.processes > 1 or self.cpu_devices is not None

    def shortage(self) -> str | None:
        """Say why this machine cannot run the test, if it cannot."""
        for kind, each in (("GPU", self.required_gpus), ("TPU", self.required_tpus)):
            needed = each * self.processes
            if not needed:
                continue
            found = _count_devices(kind.lower())
            if found < needed:
                noun = f"{kind}s" if needed > 1 else kind
                share = f" ({each} for each of {self.processes} processes)" if self.processes > 1 else ""
                return f"needs {needed} {noun}{share}, found {found}"
        if self.required_tpus and self.workers:
            return "needs TPUs in a worker, but a host's TPUs belong to one process"
        return None


def _check_count(name: str, value: Any, *, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, got {value!r}")
    if operator.index(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")


def _count_devices(platform: str) -> int:
    jax = require("jax", extra="flax")
    try:
        return len(jax.local_devices(backend=platform))
    except RuntimeError:  # JAX has no back end of that name here.
        return 0
