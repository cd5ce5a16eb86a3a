"""What 20 device scalars on every step cost a loop with a step of about 6 ms after a 3 ms wait for input."""

import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import cfgutil
from benchmarks.timing import duration, report
from cfgutil import summary

SCALARS = 20
INPUT_SECS = 0.003
STEP_SECS = 0.006
UNLOGGED = "no logging"
WITH_RATES = "returned by the step, run.log, with rates"


def layers(x: jax.Array, weights: jax.Array, note: Callable[[str, jax.Array], Any]) -> jax.Array:
    for index in range(SCALARS):
        x = jnp.tanh(x @ weights)
        note(f"layer{index}/first", x[0, 0])
    return x


def plain_step(x: jax.Array, weights: jax.Array) -> jax.Array:
    return layers(x, weights, lambda name, value: None)


def returning_step(x: jax.Array, weights: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
    values: dict[str, jax.Array] = {}
    return layers(x, weights, values.__setitem__), values


def emitting_step(x: jax.Array, weights: jax.Array) -> jax.Array:
    return layers(x, weights, summary.scalar)


def sized_inputs() -> tuple[jax.Array, jax.Array, float]:
    """Find the batch at which a step takes about `STEP_SECS` on this machine."""
    weights = jax.random.normal(jax.random.key(0), (256, 256)) / 8
    step, batch = jax.jit(plain_step), 128
    for _ in range(20):
        x = jax.random.normal(jax.random.key(1), (batch, 256))
        seconds = statistics.quantiles(timed(step, x, weights) for _ in range(80))[0]
        if abs(seconds / STEP_SECS - 1) < 0.07:
            break
        batch = max(8, round(batch * STEP_SECS / seconds / 8) * 8)
    return x, weights, seconds


def timed(step: Any, x: jax.Array, weights: jax.Array) -> float:
    start = time.perf_counter()
    step(x, weights).block_until_ready()
    return time.perf_counter() - start


def contenders(weights: jax.Array) -> dict[str, Callable[[cfgutil.Run, jax.Array, int], jax.Array]]:
    plain, returning, emitting = jax.jit(plain_step), jax.jit(returning_step), jax.jit(emitting_step)
    collecting = jax.jit(summary.collect(emitting_step))

    def logged(step_fn: Any, convert: Any = lambda values: values) -> Any:
        def advance(run: cfgutil.Run, x: jax.Array, step: int) -> jax.Array:
            x, values = step_fn(x, weights)
            run.log(convert(values), step)
            return x

        return advance

    def recorded(run: cfgutil.Run, x: jax.Array, step: int) -> jax.Array:
        x = emitting(x, weights)
        run.record(step)
        return x

    return {
        UNLOGGED: lambda run, x, step: plain(x, weights),
        "returned by the step, run.log": logged(returning),
        WITH_RATES: logged(returning),
        "summary.collect, run.log": logged(collecting),
        "host callbacks, run.record": recorded,
        "float(x) on each, run.log": logged(
            returning, lambda values: {k: float(v) for k, v in values.items()}
        ),
    }


def turn(advance: Any, run: cfgutil.Run, x: jax.Array, steps: int) -> tuple[float, float]:
    """Seconds a step, by the clock and of CPU. The time runs until every row has been written."""
    start, cpu_start = time.perf_counter(), time.process_time()
    for step in range(steps):
        time.sleep(INPUT_SECS)
        x = advance(run, x, step)
    x.block_until_ready()
    run.flush()
    return (time.perf_counter() - start) / steps, (time.process_time() - cpu_start) / steps


def main(rounds: int = 12, steps: int = 100) -> None:
    x, weights, step_secs = sized_inputs()
    loops = contenders(weights)
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in loops}
    with tempfile.TemporaryDirectory() as root:
        for number in range(rounds + 1):
            for index, (name, advance) in enumerate(loops.items()):
                rates = {"tokens/s": 4096} if name == WITH_RATES else None
                with cfgutil.Run(f"{root}/{number}/{index}", console_secs=None, rates=rates) as run:
                    samples[name].append(turn(advance, run, x, steps))
        _, *stored = cfgutil.list_runs(f"{root}/{rounds}")
        names = stored[0].tags
        curves = [{tag: [point.value for point in run.series(tag)] for tag in names} for run in stored]
    assert len(curves[0]) == SCALARS and all(curve == curves[0] for curve in curves)
    title = (
        f"{SCALARS} JAX scalars on every step ({duration(step_secs)} step, {duration(INPUT_SECS)} input wait)"
    )
    for column, what in enumerate(["time a step", "CPU time of the whole process, a step"]):
        # The first round compiles.
        medians = {name: statistics.median(t[column] for t in turns[1:]) for name, turns in samples.items()}
        report(f"{title}: {what}", medians, base=UNLOGGED)


if __name__ == "__main__":
    main()
