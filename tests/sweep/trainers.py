"""Configs and trial functions, in a module that worker processes can import."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import cfgutil
from cfgutil import sweep


@dataclasses.dataclass(frozen=True)
class Optim:
    lr: float = 0.1
    wd: float = 0.0


@dataclasses.dataclass(frozen=True)
class Train:
    seed: int = 0
    act: str = "return"
    optim: Optim = Optim()


def acts(*names):
    """One point for each act, with the seeds 0, 1, 2..."""
    return sweep.paired(seed=range(len(names)), act=list(names))


def starts(directory):
    """The seed and the process id of each call of `train` in the sweep at `directory`."""
    path = Path(directory, "starts")
    return [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []


def seeds_started(directory):
    return sorted(seed for seed, _ in starts(directory))


def count_finished(directory):
    records = Path(directory).glob("*/trial.json")
    return [json.loads(path.read_text())["status"] for path in records].count("finished")


def train(config, run):
    """Do as `config.act` says. An act that ends in "once" only returns on a later attempt."""
    root = run.directory.parent
    attempt = seeds_started(root).count(config.seed) + 1
    run.log({f"attempt{attempt}": 1}, 0)
    run.flush()
    (run.directory / f"checkpoint{attempt}").touch()
    act = "return" if config.act.endswith(" once") and attempt > 1 else config.act.removesuffix(" once")
    if act in ("sleep", "abandon"):
        (root / f"child{subprocess.Popen(['sleep', '600']).pid}").touch()
    if act == "sleep":
        run.log({"unflushed": 1}, 1)
    with open(root / "starts", "a") as file:
        print(config.seed, os.getpid(), file=file)
    return _ACTS[act]() or 10 * config.seed


def _raise():
    raise ArithmeticError("diverged\nat step 3")


_ACTS = {
    "return": lambda: None,
    "abandon": lambda: None,
    "raise": _raise,
    "linger": lambda: threading.Thread(target=time.sleep, args=[600]).start(),
    "leak": lambda: threading.Thread(target=time.sleep, args=[600]).start() or _raise(),
    "exit": lambda: sys.exit(0),
    "_exit": lambda: os._exit(3),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "sleep": lambda: time.sleep(600),
    "unstorable": lambda: {"lock": [threading.Lock()]},
}


def children(directory):
    return [int(path.name.removeprefix("child")) for path in Path(directory).glob("child*")]


def count_company(config, run):
    """Wait for the other trial of this pair, and return how many trials were running."""
    root = run.directory.parent
    (root / f"began{config.seed}").touch()
    while not (root / f"began{config.seed ^ 1}").exists():
        time.sleep(0.01)
    running = len(list(root.glob("began*"))) - len(list(root.glob("ended*")))
    (root / f"ended{config.seed}").touch()
    return running


def use_a_pool(config, run):
    import multiprocessing

    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(abs, [-4])


def go_on(config, run):
    """Log six steps, with a checkpoint after two. The first attempt does `config.act` after four."""
    checkpoint = run.directory / "checkpoint"
    start = int(checkpoint.read_text()) if checkpoint.exists() else 0
    for step in range(start, 6):
        run.log({"from": start, "loss": config.optim.lr / (step + 1)}, step)
        if step == 1:
            checkpoint.write_text("2")
        if step == 3 and start == 0:
            run.flush()
            _ACTS[config.act]()
    return start


def steps_from(folder):
    """For each step of a run of `go_on`, the step at which the attempt that logged it began."""
    return [point.value for point in cfgutil.read_run(folder).series("from")]


def save_when_stopped(config, run):
    """Of five steps, the first attempt does three. It then waits for SIGTERM, and takes a while to save."""
    checkpoint = run.directory / "checkpoint"
    start = 3 if checkpoint.exists() else 0
    for step in range(start, 5 if start else 3):
        run.log({"from": start}, step)
    if start:
        return

    def wait_for(condition):
        with open(run.directory.parent / "starts", "a") as file:
            print(config.seed, os.getpid(), file=file)
        while not condition():
            time.sleep(0.02)

    def save():
        time.sleep(0.6)
        checkpoint.touch()

    if config.act == "break":
        arrivals = []
        signal.signal(signal.SIGTERM, lambda number, frame: arrivals.append(number))
        wait_for(lambda: arrivals)
        return save()
    if config.act == "exit":
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(1))
        try:
            wait_for(lambda: False)
        finally:
            save()
    with run.defer_sigterm() as preempted:
        wait_for(lambda: preempted(3))
        save()


def tell_slot(config, run):
    """Wait until `config.act` trials have begun, and return what this one was told."""
    (run.directory.parent / f"began{config.seed}").touch()
    while len(list(run.directory.parent.glob("began*"))) < int(config.act):
        time.sleep(0.01)
    return [os.environ.get(name) for name in SLOT_VARIABLES]


SLOT_VARIABLES = ("CFGUTIL_SLOT", "CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_MEM_FRACTION")
