"""Building and checking the configs of a sweep, against one OmegaConf merge a point.

python -m benchmarks.sweep_trials
"""

import itertools
import statistics
import time

from omegaconf import OmegaConf

from benchmarks import workload
from benchmarks.timing import duration, report
from cfgutil import sweep

SIZES = (100, 1_000, 10_000)
ROUNDS = 3
# OmegaConf would take minutes on all points. Its merges are independent, so a sample gives the time of one.
OMEGACONF_POINTS = 100


def make_points(count):
    """Each point sets the workload's ten keys, and no two give the same config."""
    return [workload.OVERRIDES | {"seed": seed, "optimizer.lr": 1 / (seed + 1)} for seed in range(count)]


def nested(point):
    tree = {}
    for path, value in point.items():
        *sections, key = path.split(".")
        *_, section = itertools.accumulate(
            sections, lambda node, name: node.setdefault(name, {}), initial=tree
        )
        section[key] = value
    return tree


def omegaconf_base():
    """OmegaConf refuses `Literal` annotations, so its base holds the same values with no types to check."""
    return OmegaConf.create(workload.plain(workload.Config()))


def seconds_a_point(build, points):
    start = time.perf_counter()
    built = build(points)
    seconds = time.perf_counter() - start
    assert len(built) == len(points)
    return seconds / len(points)


def main():
    base = omegaconf_base()
    contenders = {
        f"cfgutil, {size:,} points": (lambda points: sweep.trials(workload.Config, points), make_points(size))
        for size in SIZES
    }
    contenders[f"OmegaConf.merge, {OMEGACONF_POINTS} points"] = (
        lambda trees: [OmegaConf.merge(base, tree) for tree in trees],
        [nested(point) for point in make_points(OMEGACONF_POINTS)],
    )
    [trial] = sweep.trials(workload.Config, [workload.OVERRIDES])
    merged = OmegaConf.merge(base, nested(workload.OVERRIDES))
    assert workload.plain(trial.config) == OmegaConf.to_container(merged)

    rounds = [{name: seconds_a_point(*work) for name, work in contenders.items()} for _ in range(ROUNDS)]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in contenders}
    largest = f"cfgutil, {SIZES[-1]:,} points"
    report("Time for each point of a sweep (ten overrides)", seconds, base=largest)
    print(f"  all {SIZES[-1]:,} trials: {duration(seconds[largest] * SIZES[-1])}")


if __name__ == "__main__":
    main()
