"""A user's script, whose classes are in `__main__`: `program.py DIRECTORY JSON` prints the jobs' ids."""

from __future__ import annotations

import dataclasses
import json
import os
import pathlib
import signal
import sys
import time

import neighbour

import cfgutil
from cfgutil import sweep


@dataclasses.dataclass
class Model:
    width: int = 8


@dataclasses.dataclass
class Train:
    seed: int
    act: str = "count"
    lr: float = 0.1
    steps: int = 5
    model: Model = dataclasses.field(default_factory=Model)


if os.environ.get("NOTE_IMPORTS"):
    seen = [os.environ.get(name) for name in ("CFGUTIL_SLOT", "JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES")]
    neighbour.note(pathlib.Path(os.environ["NOTE_IMPORTS"]), "imports", seen)

cfgutil.register_presets(Model, {"small": Model(4), "large": Model(16)})


def train(config, run):
    """Log each step and keep a checkpoint. While the file `hold` exists, stay two steps past that."""
    root = run.directory.parent
    checkpoint = run.directory / "checkpoint"
    start = int(checkpoint.read_text()) if checkpoint.exists() else 0
    neighbour.note(root, "starts", [config.seed, start, os.environ.get("SLURM_RESTART_COUNT", "0")])
    if config.act == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if config.act == "raise" and not (root / "mended").exists():
        raise ArithmeticError("diverged")
    if config.act == "deaf":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if config.act in ("defer", "exit") and (root / "hold").exists() and not start:
        return save_when_stopped(config, run)
    for step in range(start, config.steps):
        run.log({"loss": config.lr * config.model.width / (step + 1), "from": start}, step)
        if step == 1:
            checkpoint.write_text("2")
        if step == 3 and (root / "hold").exists() and (start == 0 or config.act == "stall"):
            neighbour.note(root, "holding", config.seed)
            while (root / "hold").exists():
                time.sleep(0.05)
    neighbour.note(root, "ends", config.seed)
    return config.model.width


def save_when_stopped(config, run):
    """Wait at step 3 for SIGTERM, and only then save a checkpoint, which takes a while."""

    def save():
        time.sleep(2)
        (run.directory / "checkpoint").write_text("2")

    for step in range(4):
        run.log({"from": 0}, step)
    if config.act == "exit":
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(1))
        try:
            neighbour.note(run.directory.parent, "holding", config.seed)
            time.sleep(600)
        finally:
            save()
    with run.defer_sigterm() as preempted:
        neighbour.note(run.directory.parent, "holding", config.seed)
        while not preempted(3):
            time.sleep(0.05)
        save()


def main(directory, arguments):
    points = arguments.pop("points")
    if isinstance(points, int):
        import optuna

        space = {
            "seed": 0,
            "lr": optuna.distributions.FloatDistribution(0.01, 1),
            "model": ["small", "large"],
        }
        pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
        points = sweep.search(space, metric="loss", trials=points, seed=0, pruner=pruner)
    print(json.dumps(sweep.submit(train, Train, points, directory, **arguments)))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
