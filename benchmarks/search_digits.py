"""What pruning saves on the digits trainer, beside random search. It trains 200 networks.

python -m benchmarks.search_digits [SEEDS]
"""

import contextlib
import io
import statistics
import sys
import tempfile
from pathlib import Path

import optuna
from optuna.distributions import FloatDistribution, IntDistribution

import cfgutil
from cfgutil import sweep
from examples.train_digits import Train, train

SPACE = {
    "optim.lr": FloatDistribution(1e-5, 1, log=True),
    "model.width": [16, 32, 64, 128],
    "model.depth": IntDistribution(1, 3),
}
TRIALS = 20
STEPS = 300
EVAL_EVERY = 30
METRIC = "validation/accuracy"


def contenders(seed):
    return {
        "random search": {"sampler": optuna.samplers.RandomSampler(seed)},
        "TPE with successive halving": {
            "seed": seed,
            "pruner": optuna.pruners.SuccessiveHalvingPruner(EVAL_EVERY),
        },
    }


def measure(seed, options):
    """The steps that were trained, and the validation and test accuracy of the best trial."""
    points = sweep.search(SPACE, metric=METRIC, maximize=True, trials=TRIALS, **options)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        results = sweep.run(train, Train(steps=STEPS, eval_every=EVAL_EVERY, seed=seed), points, Path(folder))
        steps = sum(len(run.series("train/loss")) for run in cfgutil.list_runs(folder))
    assert all(result.status != "failed" for result in results)
    best = max((result for result in results if result.status == "finished"), key=lambda result: result.score)
    return steps, 100 * best.score, 100 * best.value


def main(seeds=5):
    figures = {}
    for seed in range(seeds):
        for name, options in contenders(seed).items():
            figures.setdefault(name, []).append(measure(seed, options))
            print(
                f"  seed {seed}, {name}: {figures[name][-1][0]:,} steps, best {figures[name][-1][1]:.1f}%",
                flush=True,
            )
    print(f"{TRIALS} trials of {STEPS} steps; the mean and the standard deviation over {seeds} seeds")
    for name, rows in figures.items():
        steps, validation, test = (
            (statistics.mean(each), statistics.stdev(each)) for each in zip(*rows, strict=True)
        )
        print(
            f"  {name}: {steps[0]:,.0f} ± {steps[1]:,.0f} steps; the best trial has {validation[0]:.1f} ±"
            f" {validation[1]:.1f}% on the validation images, and {test[0]:.1f} ± {test[1]:.1f}% on the test"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
