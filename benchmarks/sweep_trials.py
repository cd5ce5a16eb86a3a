"""Building and checking the configs of a sweep, against one OmegaConf merge a point.

python -m benchmarks.sweep_trials
"""

import functools
import gc
import statistics
import time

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


def main():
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


if __name__ == "__main__":
    main()
