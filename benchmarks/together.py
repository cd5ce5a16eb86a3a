"""A whole sweep of trials that train together, against writing the same rows with `json.dumps`.

python -m benchmarks.together
"""

import contextlib
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import cfgutil
from benchmarks.sweep_trials import Small, cpu_time
from benchmarks.timing import report
from cfgutil import sweep

TRIALS, STEPS = 48, 2_000
NAMES = ("return", "loss/policy", "loss/value", "entropy", "kl")
ROUNDS = 9


def by_hand(metrics, folder):
    columns = {name: values.tolist() for name, values in jax.device_get(metrics).items()}
    now = time.time()
    for trial in range(TRIALS):
        with open(Path(folder, f"{trial}.jsonl"), "w", encoding="utf-8") as file:
            for step, *values in zip(range(STEPS), *(columns[name][trial] for name in NAMES), strict=True):
                row = {"_step": step, "_time": now, **dict(zip(NAMES, values, strict=True))}
                file.write(json.dumps(row) + "\n")


def together(metrics, folder):
    """From the points to the results: every claim, config, record, digest and sync is counted."""

    def train(configs, runs):
        runs.log(metrics, step=np.arange(STEPS))
        return metrics["return"][:, -1]

    with open(os.devnull, "w") as sink, contextlib.redirect_stderr(sink):
        sweep.run(train, Small, sweep.combine(seed=range(TRIALS)), folder, together=["seed"])


def seconds_of(work, metrics):
    with tempfile.TemporaryDirectory() as folder:
        start, cpu_start = time.perf_counter(), cpu_time()
        work(metrics, folder)
        return time.perf_counter() - start, cpu_time() - cpu_start


def check(metrics):
    with tempfile.TemporaryDirectory() as folder:
        by_hand(metrics, folder)
        together(metrics, folder)
        for run in cfgutil.list_runs(folder):
            rows = map(json.loads, Path(folder, f"{run.config['seed']}.jsonl").read_text().splitlines())
            stored = [(point.step, point.value) for point in run.series("kl")]
            assert (run.info["status"], stored) == ("finished", [(row["_step"], row["kl"]) for row in rows])


def main():
    metrics = dict(zip(NAMES, jax.random.normal(jax.random.key(0), (len(NAMES), TRIALS, STEPS)), strict=True))
    check(metrics)
    base = "json.dumps and a write"
    contenders = {base: by_hand, "sweep.run with together": together}
    rounds = [{name: seconds_of(work, metrics) for name, work in contenders.items()} for _ in range(ROUNDS)]
    for index, measure in enumerate(("By the clock", "CPU time")):
        seconds = {name: statistics.median(each[name][index] for each in rounds) for name in contenders}
        report(
            f"{measure}, for {TRIALS} trials of {STEPS:,} steps and {len(NAMES)} metrics", seconds, base=base
        )


if __name__ == "__main__":
    main()
