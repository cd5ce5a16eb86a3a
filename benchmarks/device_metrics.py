"""What logging 20 or 500 device scalars costs, beside the ways in which trainers fetch them by hand.

It runs on JAX's default device, so on a GPU if there is one.
"""

import contextlib
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import cfgutil
from benchmarks.timing import duration, report
from cfgutil import summary

UNLOGGED = "no logging"
COLLECTED = "summary.collect, run.log"

Log = Callable[[Any, int], Any]


class Seconds(NamedTuple):
    wall: float
    cpu: float


def make_step(layers: int, scalars: int, *, collects: bool = False) -> Any:
    """A step with donated state. Its scalars are in nested dicts, as the norms of parameters are."""

    def step(x: jax.Array, weights: jax.Array) -> tuple[jax.Array, Any]:
        x, _ = jax.lax.scan(lambda x, _: (jnp.tanh(x @ weights), None), x, length=layers)
        flat = x.ravel()
        return x, {f"layer{n}": {"kernel": flat[2 * n], "bias": flat[2 * n + 1]} for n in range(scalars // 2)}

    def emitting(x: jax.Array, weights: jax.Array) -> jax.Array:
        x, values = step(x, weights)
        summary.emit(values)
        return x

    return jax.jit(summary.collect(emitting) if collects else step, donate_argnums=0)


def inputs(size: int) -> tuple[jax.Array, jax.Array]:
    x, weights = jax.random.normal(jax.random.key(0), (2, size, size))
    return x, weights * 2 / size**0.5


@contextlib.contextmanager
def unlogged(folder: Path) -> Iterator[tuple[Log, Callable[[], Any]]]:
    yield (lambda values, step: None), (lambda: None)


@contextlib.contextmanager
def with_cfgutil(folder: Path) -> Iterator[tuple[Log, Callable[[], Any]]]:
    with cfgutil.Run(folder, console_secs=None) as run:
        yield run.log, run.flush


@contextlib.contextmanager
def at_once(folder: Path) -> Iterator[tuple[Log, Callable[[], Any]]]:
    folder.mkdir(parents=True)
    with open(folder / "metrics.jsonl", "w") as file:

        def write(values: Any, step: int) -> None:
            layers = jax.device_get(values).items()
            row = {f"{layer}/{name}": float(x) for layer, parts in layers for name, x in parts.items()}
            file.write(json.dumps({"_step": step, "_time": time.time(), **row}) + "\n")

        yield write, lambda: (file.flush(), os.fsync(file.fileno()))


@contextlib.contextmanager
def one_step_late(folder: Path) -> Iterator[tuple[Log, Callable[[], Any]]]:
    """As MaxText does."""
    held = []
    with at_once(folder) as (write, flush):

        def log(values: Any, step: int) -> None:
            held.append((values, step))
            if len(held) > 1:
                write(*held.pop(0))

        yield log, lambda: (write(*held.pop()), flush())


@contextlib.contextmanager
def on_a_thread(folder: Path) -> Iterator[tuple[Log, Callable[[], Any]]]:
    """As clu's writer does. It is not safe for a value that is donated later."""
    with at_once(folder) as (write, flush), ThreadPoolExecutor(1) as pool:
        yield (lambda values, step: pool.submit(write, values, step)), lambda: pool.submit(flush).result()


WAYS = {
    UNLOGGED: unlogged,
    "run.log": with_cfgutil,
    COLLECTED: with_cfgutil,
    "jax.device_get on each step": at_once,
    "the same, one step late": one_step_late,
    "the same, on a thread": on_a_thread,
}


def seconds_a_step(step_fn: Any, size: int, steps: int, way: Any = unlogged, folder: Any = None) -> Seconds:
    """The clocks run until every row is on the disk."""
    x, weights = jax.block_until_ready(inputs(size))
    with way(folder) as (log, flush):
        start, cpu_start = time.perf_counter(), time.process_time()
        for step in range(steps):
            x, values = step_fn(x, weights)
            log(values, step)
        x.block_until_ready()
        flush()
        return Seconds((time.perf_counter() - start) / steps, (time.process_time() - cpu_start) / steps)


def compare_loops(size: int, layers: int, scalars: int, turn_secs: float, rounds: int) -> None:
    returning, collecting = make_step(layers, scalars), make_step(layers, scalars, collects=True)
    seconds_a_step(returning, size, 1)
    steps = max(10, round(turn_secs / seconds_a_step(returning, size, 5).wall))
    samples: dict[str, list[Seconds]] = {name: [] for name in WAYS}
    with tempfile.TemporaryDirectory() as root:
        for number in range(rounds + 1):
            for name, way in WAYS.items():
                step_fn = collecting if name == COLLECTED else returning
                # The first round compiles.
                count = steps if number else 2
                samples[name].append(seconds_a_step(step_fn, size, count, way, Path(root, str(number), name)))
        stored = [path.read_text().splitlines() for path in Path(root, str(rounds)).glob("*/metrics.jsonl")]
    rows = [[json.loads(line) | {"_time": 0} for line in lines] for lines in stored]
    assert len(rows) == len(WAYS) - 1 and len(rows[0]) == steps and all(each == rows[0] for each in rows)
    for column, what in enumerate(["time a step", "CPU time of the whole process, a step"]):
        medians = {name: statistics.median(t[column] for t in turns[1:]) for name, turns in samples.items()}
        report(f"{scalars} scalars, {layers} layers: {what}", medians, base=UNLOGGED)


def compare_calls(title: str, calls: dict[str, Callable[[], Any]], flush: Callable[[], Any]) -> None:
    """Each call follows a pause, as in a trainer, and is timed alone. The first is the base."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    cpu = dict.fromkeys(calls, 0.0)
    for turn in range(9):
        for name, call in calls.items():
            cpu_start = time.process_time()
            for _ in range(100 if turn else 1):
                time.sleep(0.003)
                start = time.perf_counter()
                call()
                samples[name].append(time.perf_counter() - start)
            flush()
            cpu[name] += time.process_time() - cpu_start if turn else 0
    base = next(iter(calls))
    report(
        f"{title}: the caller's thread, median",
        {n: statistics.median(s) for n, s in samples.items()},
        base=base,
    )
    report(f"{title}: CPU time of the whole process", {n: s / 800 for n, s in cpu.items()}, base=base)


def compare_wide_rows(run: cfgutil.Run) -> None:
    x, weights = inputs(32)
    returning, collecting = make_step(1, 500), make_step(1, 500, collects=True)
    x, values = returning(x, weights)
    stack = jax.jit(lambda tree: jnp.stack(jax.tree.leaves(tree)))
    calls = {"one compiled call that stacks them": lambda: stack(values), "run.log": lambda: run.log(values)}
    compare_calls("500 scalars in nested dicts", calls, run.flush)

    def advance(step_fn: Any, log: Callable[[Any], Any]) -> None:
        nonlocal x
        x, values = step_fn(x, weights)
        log(values)

    calls = {
        "returned, and not logged": lambda: advance(returning, lambda values: None),
        COLLECTED: lambda: advance(collecting, run.log),
    }
    compare_calls("A tiny step with 500 scalars", calls, run.flush)


def report_histogram() -> None:
    x = jax.random.normal(jax.random.key(0), (4096, 4096), jnp.bfloat16)
    step = jax.jit(summary.collect(lambda x: summary.histogram("x", x))).lower(x).compile()
    scratch = step.memory_analysis().temp_size_in_bytes
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        jax.block_until_ready(step(x))
        seconds.append(time.perf_counter() - start)
    print(f"\nA histogram of {x.size:,} bfloat16 values takes {duration(statistics.median(seconds))}")
    print(f"  scratch memory: {scratch:,} bytes, {scratch / x.nbytes:.4f} x the input")


def main(turn_secs: float = 0.5, rounds: int = 3) -> None:
    print(f"On {jax.devices()[0].device_kind}, with JAX {jax.__version__}")
    report_histogram()
    with tempfile.TemporaryDirectory() as folder, cfgutil.Run(folder, console_secs=None) as run:
        compare_wide_rows(run)
    size = 192 if jax.default_backend() == "cpu" else 4096
    probe = make_step(10, 20)
    layer_secs = min(seconds_a_step(probe, size, 2).wall for _ in range(50)) / 10
    for scalars in (20, 500):
        for step_secs in (0.0003, 0.003, 0.03):
            compare_loops(size, max(1, round(step_secs / layer_secs)), scalars, turn_secs, rounds)


if __name__ == "__main__":
    main()
