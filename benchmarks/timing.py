"""Timing several contenders on the same work, in turns, so that the machine's mood hits all alike."""

import gc
import resource
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any


def race(
    contenders: Mapping[str, Callable[[], Any]], *, rounds: int = 15, turn_secs: float = 0.05
) -> dict[str, float]:
    """Return each contender's median seconds a call. A turn is as many calls as fill `turn_secs`."""
    calls = {}
    for name, work in contenders.items():
        work()
        calls[name] = max(1, int(turn_secs / _seconds_a_call(work, 1)))
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            gc.collect()
            samples[name].append(_seconds_a_call(work, calls[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


def cpu_seconds(contenders: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Return each contender's median CPU time, with that of all its threads and child processes."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            start = _cpu_time()
            work()
            samples[name].append(_cpu_time() - start)
    return {name: statistics.median(times) for name, times in samples.items()}


def report(title: str, seconds: Mapping[str, float], *, base: str = "cfgutil") -> None:
    """Print each contender's time, and its ratio to that of `base`."""
    print(f"\n{title}")
    for name, value in seconds.items():
        print(f"  {name:<44}{duration(value):>10}{value / seconds[base]:>10.2f} x")


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.2f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def _cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _seconds_a_call(work: Callable[[], Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls
