"""What the means of 20 device scalars cost an evaluation with a step of about 6 ms after a 3 ms wait."""

import math
import statistics
import time
from collections.abc import Callable, Iterator

import jax
from flax import nnx

import cfgutil
from benchmarks.summaries import INPUT_SECS, SCALARS, returning_step, sized_inputs
from benchmarks.timing import duration, report

Batches = Iterator[dict[str, jax.Array]]
Evaluation = Callable[[], dict[str, float]]

BARE = "no means"


def with_average(batches: Batches) -> dict[str, float]:
    average = cfgutil.Average()
    for values in batches:
        average.add(values)
    return average.result()


def with_floats(batches: Batches) -> dict[str, float]:
    rows = [{name: float(value) for name, value in values.items()} for values in batches]
    return {name: statistics.fmean(row[name] for row in rows) for name in rows[0]}


def contenders(x: jax.Array, weights: jax.Array, steps: int) -> dict[str, Evaluation]:
    step = jax.jit(lambda x, weights: returning_step(x, weights)[1])
    metrics = nnx.MultiMetric(**{name: nnx.metrics.Average(name) for name in step(x, weights)})
    # Scaled inputs give each batch other values.
    scaled = [x * (1 + index / 10) for index in range(10)]

    def inputs() -> Iterator[jax.Array]:
        for index in range(steps):
            time.sleep(INPUT_SECS)
            yield scaled[index % len(scaled)]

    def batches() -> Batches:
        return (step(x, weights) for x in inputs())

    def bare() -> dict[str, float]:
        jax.block_until_ready(list(batches()))
        return {}

    @nnx.jit
    def updating_step(metrics: nnx.MultiMetric, x: jax.Array, weights: jax.Array) -> None:
        metrics.update(**returning_step(x, weights)[1])

    def with_nnx(update: Callable[[jax.Array], None]) -> dict[str, float]:
        metrics.reset()
        for x in inputs():
            update(x)
        return {name: float(mean) for name, mean in metrics.compute().items()}

    return {
        BARE: bare,
        "Average.add": lambda: with_average(batches()),
        "float(x) on each": lambda: with_floats(batches()),
        "nnx.metrics, inside nnx.jit": lambda: with_nnx(lambda x: updating_step(metrics, x, weights)),
        "nnx.metrics, after the step": lambda: with_nnx(lambda x: metrics.update(**step(x, weights))),
    }


def main(rounds: int = 24, steps: int = 64) -> None:
    x, weights, step_secs = sized_inputs()
    loops = contenders(x, weights, steps)
    # This first round also compiles.
    _, ours, *theirs = (evaluate() for evaluate in loops.values())
    assert len(ours) == SCALARS
    assert all(math.isclose(means[name], ours[name], abs_tol=1e-4) for means in theirs for name in ours)
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in loops}
    for _ in range(rounds):
        for name, evaluate in loops.items():
            start, cpu_start = time.perf_counter(), time.process_time()
            evaluate()
            samples[name].append((time.perf_counter() - start, time.process_time() - cpu_start))
    title = f"Means of {SCALARS} JAX scalars ({duration(step_secs)} step, {duration(INPUT_SECS)} input wait)"
    for column, what in enumerate(["time a step", "CPU time of the whole process, a step"]):
        medians = {
            name: statistics.median(t[column] for t in turns) / steps for name, turns in samples.items()
        }
        report(f"{title}: {what}", medians, base=BARE)


if __name__ == "__main__":
    main()
