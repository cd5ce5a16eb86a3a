"""Checking the configs of a sweep, against one OmegaConf merge a point, and the overhead of running a trial.

python -m benchmarks.sweep_trials
"""

import contextlib
import dataclasses
import functools
import gc
import io
import os
import statistics
import tempfile
import time

import optuna
from omegaconf import OmegaConf

from benchmarks import workload
from benchmarks.peers import nested, workload_without_literals
from benchmarks.timing import duration, report
from cfgutil import sweep

SIZES = (100, 1_000, 10_000)
ROUNDS = 3
# OmegaConf would take minutes on all points. Its merges are independent, so a sample gives the time of one.
OMEGACONF_POINTS = 100


def make_points(count):
    """Each point sets the workload's ten keys, and no two give the same config."""
    return [workload.OVERRIDES | {"seed": seed, "optimizer.lr": 1 / (seed + 1)} for seed in range(count)]


def seconds_a_point(build, points):
    start = time.perf_counter()
    built = build(points)
    gc.collect(0)  # What the collector has put off is part of the work.
    seconds = time.perf_counter() - start
    assert len(built) == len(points)
    return seconds / len(points)


def omegaconf_merges(base):
    [trial] = sweep.trials(workload.Config, [workload.OVERRIDES])
    merged = OmegaConf.to_container(OmegaConf.merge(base, nested(workload.OVERRIDES)))
    assert workload.plain(merged) == workload.plain(trial.config)
    trees = [nested(point) for point in make_points(OMEGACONF_POINTS)]
    return lambda trees: [OmegaConf.merge(base, tree) for tree in trees], trees


@dataclasses.dataclass(frozen=True)
class Small:
    seed: int = 0
    lr: float = 0.1
    width: int = 64


def one_row(config, run):
    run.log({"loss": 0.5}, 0)
    return 0.5


def overhead(base, count):
    """The clock's and the CPU's seconds for each trial of a whole call, from its points to its results."""
    points = sweep.combine(seed=range(count))
    with (
        tempfile.TemporaryDirectory() as folder,
        open(os.devnull, "w") as sink,
        contextlib.redirect_stderr(sink),
    ):
        start, cpu_start = time.perf_counter(), cpu_time()
        results = sweep.run(one_row, base, points, folder)
        seconds, cpu_seconds = time.perf_counter() - start, cpu_time() - cpu_start
    assert [result.value for result in results] == [0.5] * count
    return seconds / count, cpu_seconds / count


def cpu_time():
    """With that of child processes, such as git."""
    return sum(os.times()[:4])


def running():
    overhead(Small, 10)  # The first trial imports what all others need.
    cases = {f"{size:,} trials": (Small, size) for size in SIZES}
    cases[f"{SIZES[0]} trials of the workload's config"] = (workload.Config, SIZES[0])
    print("Overhead for each trial in this process (it logs one row), by the clock and of the CPU")
    for name, (base, size) in cases.items():
        rounds = [overhead(base, size) for _ in range(max(1, min(10, 3_000 // size)))]
        seconds, cpu_seconds = map(statistics.median, zip(*rounds, strict=True))
        print(f"  {name}: {duration(seconds)}, {duration(cpu_seconds)}")


def five_rows(config, run):
    for step in range(5):
        run.log({"loss": config.lr / (step + 1)}, step)


def cpu_of_a_draw(count, pruner):
    """The sampler draws at random, so its own work does not grow."""
    space = {"lr": optuna.distributions.FloatDistribution(0, 1)}
    sampler = optuna.samplers.RandomSampler(seed=0)
    points = sweep.search(space, metric="loss", trials=count, sampler=sampler, pruner=pruner)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        start = cpu_time()
        results = sweep.run(five_rows, Small, points, folder)
        seconds = cpu_time() - start
    assert len(results) == count and {result.status for result in results} <= {"finished", "pruned"}
    return seconds / count


def searching():
    cpu_of_a_draw(10, optuna.pruners.MedianPruner())
    for pruner in (optuna.pruners.MedianPruner(), optuna.pruners.SuccessiveHalvingPruner()):
        few = statistics.median(cpu_of_a_draw(100, pruner) for _ in range(ROUNDS))
        seconds = {"among 100": few, "among 1,000": cpu_of_a_draw(1_000, pruner)}
        report(f"CPU for each trial of a search with {type(pruner).__name__}", seconds, base="among 100")


def checking():
    trials = functools.partial(sweep.trials, workload.Config)
    contenders = {f"cfgutil, {size:,} points": (trials, make_points(size)) for size in SIZES}
    contenders["OmegaConf.merge, typed"] = omegaconf_merges(
        OmegaConf.structured(workload_without_literals().Config)
    )
    contenders["OmegaConf.merge, with no types to check"] = omegaconf_merges(
        OmegaConf.create(workload.plain(workload.Config()))
    )
    rounds = [{name: seconds_a_point(*work) for name, work in contenders.items()} for _ in range(ROUNDS)]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in contenders}
    largest = f"cfgutil, {SIZES[-1]:,} points"
    report("Time for each point of a sweep (ten overrides)", seconds, base=largest)
    print(f"  all {SIZES[-1]:,} trials: {duration(seconds[largest] * SIZES[-1])}")


def main():
    checking()
    running()
    searching()


if __name__ == "__main__":
    main()
