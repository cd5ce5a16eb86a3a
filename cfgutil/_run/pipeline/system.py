"""`system=True`: the memory of the host and of each local device, and the load of each GPU."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cfgutil._metrics.row import Row, Value
from cfgutil._support import jax_backend

EVERY_SECS = 10.0
_GIB = 1 << 30

Readings = Iterator[tuple[str, float]]


class System:
    """It only asks libraries that are already at work, so it starts no back end."""

    def __init__(self) -> None:
        self._due = 0.0
        self._nvml, self._gpus = _visible_gpus()

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def row_at(self, step: int) -> Row:
        self._due = time.monotonic() + EVERY_SECS
        values: dict[str, Value] = {}
        for readings in (_devices_of_jax(), _devices_of_torch(), self._loads(), _host()):
            # Drivers differ in what they can tell, and a missing reading is no reason to end a run.
            with contextlib.suppress(Exception):
                values.update((f"system/{name}", value) for name, value in readings)
        return Row(step, time.time(), values)

    def _loads(self) -> Readings:
        for number, gpu in enumerate(self._gpus):
            yield f"gpu{number}/load", self._nvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100


def _host() -> Readings:
    """This process's resident memory."""
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield "host/peak_memory_gib", peak * (1 if sys.platform == "darwin" else 1024) / _GIB
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    yield "host/memory_gib", pages * resource.getpagesize() / _GIB


def _devices_of_jax() -> Readings:
    devices = sys.modules["jax"].local_devices() if jax_backend.has_started() else ()
    for number, device in enumerate(devices):
        if stats := device.memory_stats():  # A CPU has none.
            yield f"device{number}/memory_gib", stats["bytes_in_use"] / _GIB
            yield f"device{number}/peak_memory_gib", stats["peak_bytes_in_use"] / _GIB


def _devices_of_torch() -> Readings:
    cuda = sys.modules.get("torch.cuda")
    if cuda is None or not cuda.is_initialized():
        return
    for number in range(cuda.device_count()):
        if peak := cuda.max_memory_allocated(number):
            yield f"torch{number}/memory_gib", cuda.memory_allocated(number) / _GIB
            yield f"torch{number}/peak_memory_gib", peak / _GIB


def _visible_gpus() -> tuple[Any, list[Any]]:
    """NVML, and its handles. It sees all of a machine's GPUs, also those of other jobs."""
    try:
        import pynvml

        pynvml.nvmlInit()
        everything = list(map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())))
        return pynvml, _chosen_among(everything, pynvml)
    except Exception:  # There is no nvidia-ml-py, no driver or no GPU.
        return None, []


def _chosen_among(gpus: list[Any], nvml: Any) -> list[Any]:
    """The GPUs that CUDA shows this process, in its order, as far as that can be told without starting it."""
    by_uuid = {nvml.nvmlDeviceGetUUID(gpu): gpu for gpu in gpus}
    # NVML counts by the bus, and CUDA by default puts the fastest first.
    are_alike = len(set(map(nvml.nvmlDeviceGetName, gpus))) == 1
    numbered = gpus if are_alike or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" else []
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return numbered
    chosen = []
    for name in map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(",")):
        found = [gpu for uuid, gpu in by_uuid.items() if name and uuid.startswith(name)]
        found = numbered[int(name) : int(name) + 1] if name.isdecimal() else found
        if len(found) != 1:  # CUDA ignores such an entry, and all that follow it.
            break
        chosen += found
    return chosen
