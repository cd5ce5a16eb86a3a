"""A search whose processes are killed at random moments."""

import contextlib
import json
import os
import random
import subprocess
import sys
import time

import psutil
import pytest

import cfgutil
from tests.sweep.test_search import study_in

pytestmark = pytest.mark.slow

TRIALS = int(os.environ.get("KILL_TRIALS", "12"))
STEPS = 20

SCRIPT = f"""
import dataclasses, json, os, sys, time
from cfgutil import sweep

@dataclasses.dataclass
class Train:
    lr: float = 0.1

def train(config, run):
    checkpoint = run.directory / "checkpoint"
    start = checkpoint.stat().st_size if checkpoint.exists() else 0
    for step in range(start, {STEPS}):
        run.log({{"loss": config.lr / (step + 1)}}, step)
        run.flush()
        with open(checkpoint, "a") as file:
            file.write(".")
        with open("trained", "a") as file:
            file.write(json.dumps([config.lr, step]) + "\\n")
        time.sleep(0.02)

if __name__ == "__main__":
    import optuna
    space = {{"lr": optuna.distributions.FloatDistribution(0, 1)}}
    points = sweep.search(space, metric="loss", trials={TRIALS}, seed=0, pruner=optuna.pruners.NopPruner())
    sweep.run(train, Train, points, "sweep", workers=json.loads(sys.argv[1]), resume=True)
"""


def steps_trained(folder):
    return (folder / "trained").read_text().splitlines() if (folder / "trained").exists() else []


def workers_of(process):
    with contextlib.suppress(psutil.Error):
        return [
            child
            for child in psutil.Process(process.pid).children()
            if "--multiprocessing-fork" in child.cmdline()
        ]
    return []


@pytest.mark.parametrize(("calls", "workers"), [(1, 3), (3, None)], ids=["three workers", "three calls"])
def test_exactly_so_many_trials_end_and_none_is_trained_twice(tmp_path, calls, workers):
    def start():
        return subprocess.Popen([sys.executable, "script.py", json.dumps(workers)], cwd=tmp_path)

    (tmp_path / "script.py").write_text(SCRIPT)
    rng, kills, next_kill = random.Random(0), 0, 5
    processes = [start() for _ in range(calls)]
    deadline = time.monotonic() + 50 * TRIALS
    try:
        while any(process.poll() is None for process in processes):
            assert time.monotonic() < deadline
            time.sleep(rng.uniform(0, 0.05))
            # Kills go by progress, so that a slow machine gets as many as a fast one, and no more.
            if len(steps_trained(tmp_path)) < next_kill:
                continue
            next_kill += rng.randint(5, 25)
            kills += 1
            index = rng.randrange(calls)
            children = workers_of(processes[index])
            if children and kills % 5:
                with contextlib.suppress(psutil.NoSuchProcess):
                    rng.choice(children).kill()
            else:
                processes[index].kill()
                processes[index].wait()
                processes[index] = start()
    finally:
        for process in processes:
            process.kill()
    print(f"{kills} kills")
    assert kills >= TRIALS / 2
    assert [process.returncode for process in processes] == [0] * calls
    assert [draw.state.name for draw in study_in(tmp_path / "sweep").trials] == ["COMPLETE"] * TRIALS
    trained = steps_trained(tmp_path)
    assert len(trained) == len(set(trained))
    runs = cfgutil.list_runs(tmp_path / "sweep")
    assert [[point.step for point in run.series("loss")] for run in runs] == [list(range(STEPS))] * TRIALS
    assert sum(len(run.info["earlier_attempts"]) for run in runs) > 0
