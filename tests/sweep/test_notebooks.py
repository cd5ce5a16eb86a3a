"""Functions and classes that another process cannot import."""

import subprocess
import sys

import pytest

from cfgutil import sweep
from tests.sweep.trainers import Train

pytestmark = pytest.mark.slow

CELLS = """
from __future__ import annotations
import dataclasses, enum, sys, threading, warnings
from typing import Literal
from collections.abc import Callable
from pathlib import Path
import cfgutil
from cfgutil import sweep

class Mode(enum.Enum):
    AUTO = "auto"

@dataclasses.dataclass
class Layer:
    width: int = 8

@dataclasses.dataclass
class Sgd:
    lr: float = 0.1

@dataclasses.dataclass
class Adam:
    lr: float = 0.001

@dataclasses.dataclass
class Head:
    classes: int = 10

def squared(x):
    return x * x

@dataclasses.dataclass
class Train:
    seed: int
    mode: Mode = Mode.AUTO
    out: Path = Path("out")
    layers: list[Layer] = dataclasses.field(default_factory=lambda: [Layer()])
    optim: Adam | Sgd = dataclasses.field(default_factory=Adam)
    act: Callable = squared
    head: Head | None = None
    kind: Literal["lock", "key"] = "lock"

SCALE = 10
lock = threading.Lock()

def train(config, run):
    warnings.simplefilter("error")
    assert cfgutil.load(Train, run.directory / "config.yaml") == config
    assert type(cfgutil.override(config, {"optim": "Sgd"}).optim) is Sgd
    assert cfgutil.override(config, {"head.classes": "3"}).head.classes == 3
    return config.act(config.seed) * SCALE

def check(**engine):
    results = sweep.run(train, Train, [{"seed": 2}], "there", **engine)
    assert [result.value for result in results] == [40], results
    [here] = sweep.run(lambda config, run: None, Train, [{"seed": 2}], "here")
    saved = [Path(folder, here.trial.name, "config.yaml").read_text() for folder in ("here", "there")]
    assert saved[0] == saved[1], saved
"""

ENGINES = {
    "workers": "check(workers=1)",
    "pool": """
import concurrent.futures, multiprocessing
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
    check(executor=pool)
""",
    "dask": """
from distributed import Client, LocalCluster
options = {"processes": True, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
    check(executor=client.get_executor(pure=False), timeout=100)
""",
}


@pytest.mark.parametrize(
    ("way", "engine"), [("-c", "workers"), ("-", "workers"), ("-c", "pool"), ("-c", "dask")]
)
def test_a_notebooks_classes_mean_the_same_in_another_process(tmp_path, way, engine):
    code = CELLS + ENGINES[engine]
    command = [sys.executable, way, code]
    done = subprocess.run(command, input=code, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr


def test_a_closure_goes_to_a_worker(tmp_path):
    offset = 5
    assert (
        sweep.run(lambda config, run: config.seed + offset, Train, [{"seed": 1}], tmp_path, workers=1)[
            0
        ].value
        == 6
    )
