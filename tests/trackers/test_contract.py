"""What every built-in tracker must hold, through a real `Run`, read back from the vendor's own store."""

import math
import os
import sys
import time
from dataclasses import dataclass, field
from typing import Annotated

import jax.numpy as jnp
import pytest

import cfgutil
from tests.scripts import run_python
from tests.trackers.stores import READERS, read

pytestmark = pytest.mark.slow

TRACKERS = list(READERS)
ODD_NAMES = [
    *("acc@5", "acc_5", "acc#5", "a b", "train/loss", "../up", "/root", "a//b", "a/./b", "end/", ".", "=1+1"),
    *("pérdida", "损失", "_step", "_time", "_timestamp", "global_step", "x" * 300 + "a", "x" * 300 + "b"),
]


@dataclass
class Optim:
    lr: float = 0.5
    clip: float | None = None


@dataclass
class Train:
    steps: int = 3
    amp: bool = True
    note: str = "first try \udcff"
    limit: float = math.inf
    widths: list[int] = field(default_factory=lambda: [64, 32])
    optim: Optim = field(default_factory=Optim)
    token: Annotated[str, cfgutil.Secret] = "hunter2-hunter2"


def open_run(directory, **arguments):
    return cfgutil.Run(directory, trackers=TRACKERS, console_secs=None, **arguments)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """One run of two attempts, fed to all the trackers at once."""
    directory = tmp_path_factory.mktemp("contract") / "run 1 (é, 50%)"
    with open_run(directory, config=Train(), project="team/digits") as run:
        run.log(
            {"loss": jnp.float32(0.5), "phase": "warm", "tokens": 7, "kept": True, "half": jnp.bfloat16(2.5)},
            0,
        )
        run.log(
            {"loss": 0.25, "phase": 'größe,\n"two"', "nan": math.nan, "huge": 10**400, "low": -math.inf}, 1
        )
        run.log({"back": 1.0}, 10)
        time.sleep(0.005)  # MLflow's order is that of its millisecond clock.
        run.log({"back": 2.0}, 5)
        run.log({name: 1000.0 + i for i, name in enumerate(ODD_NAMES)}, 11)
    with open_run(directory, config=Train(), project="team/digits") as run:
        run.log({"loss": 0.125}, 12)
        run.log({name: 1000.0 + i for i, name in reversed(list(enumerate(ODD_NAMES)))}, 13)
    return directory


@pytest.fixture(scope="module", params=TRACKERS)
def stored(request, directory):
    return read(request.param, directory)


@pytest.mark.parametrize("name", [name for name in TRACKERS if name != "csv"])
def test_config_has_one_entry_for_each_leaf(name, directory):
    config = {key.removesuffix(" (text)"): str(value) for key, value in read(name, directory).config.items()}
    assert config.pop("steps") in ("3", "3.0")
    assert config.pop("limit") in ("inf", "Infinity", ".inf")
    assert config.pop("note") == ("first try /udcff" if name == "tensorboard" else r"first try \udcff")
    assert config == {
        "amp": "True",
        "widths": "[64, 32]",
        "optim.lr": "0.5",
        "optim.clip": "None",
    }


def test_numbers_of_every_kind_are_kept(stored):
    assert stored.numbers["loss"][:2] == [(0, 0.5), (1, 0.25)]
    assert stored.numbers["tokens"] == [(0, 7)]
    assert stored.numbers["kept"] == [(0, 1)]
    assert stored.numbers["half"] == [(0, 2.5)]


def test_numbers_beyond_the_floats_are_kept(stored):
    [(step, value)] = stored.numbers["nan"]
    assert step == 1 and math.isnan(value)
    # MLflow stores the largest float for infinity.
    assert stored.numbers["huge"][0][1] >= sys.float_info.max
    assert stored.numbers["low"][0][1] <= -sys.float_info.max


def test_text_is_kept(stored):
    assert stored.texts["phase"] == [(0, "warm"), (1, 'größe,\n"two"')]


def test_a_step_that_goes_back_is_kept(stored):
    assert stored.numbers["back"] == [(10, 1.0), (5, 2.0)]


def test_a_restart_continues_the_same_run(stored):
    assert len(stored.run_ids) == 1
    assert stored.numbers["loss"] == [(0, 0.5), (1, 0.25), (12, 0.125)]


def test_odd_names_stay_apart_and_keep_their_series_across_a_restart(stored):
    series = sorted(points for points in stored.numbers.values() if points[0][0] in (11, 13))
    assert series == [[(11, 1000.0 + i), (13, 1000.0 + i)] for i in range(len(ODD_NAMES))]


def test_ordinary_names_are_unchanged(stored):
    assert {"acc_5", "a b", "train/loss", "pérdida", "损失"} <= stored.numbers.keys()


def test_nothing_is_written_beside_the_directory(directory):
    assert list(directory.parent.iterdir()) == [directory]


def test_runs_that_are_open_at_once_keep_their_own_rows(tmp_path):
    first, second = open_run(tmp_path / "first"), open_run(tmp_path / "second")
    first.log({"loss": 1.0}, 0)
    second.log({"loss": 2.0}, 0)
    first.close()
    second.log({"loss": 3.0}, 1)
    second.close()
    for name in TRACKERS:
        assert read(name, tmp_path / "first").numbers == {"loss": [(0, 1.0)]}, name
        assert read(name, tmp_path / "second").numbers == {"loss": [(0, 2.0), (1, 3.0)]}, name


def test_exit_without_close_writes_everything_and_leaves_logging_and_the_folder_alone(tmp_path):
    script = f"""
import logging, cfgutil
cfgutil.setup_logging(file="run.log")
run = cfgutil.Run("run", trackers={TRACKERS}, console_secs=None)
assert all(tracker.tracker is not None for tracker in run.trackers.values())
logging.getLogger("trainer").info("still heard")
for step in range(300):
    run.log({{"loss": float(step)}}, step)
"""
    done = run_python(tmp_path, "-c", script)
    printed = done.stdout + done.stderr
    assert "Traceback" not in printed and "Tracker '" not in printed
    assert printed.count("still heard") == (tmp_path / "run.log").read_text().count("still heard") == 1
    assert sorted(os.listdir(tmp_path)) == ["run", "run.log"]
    for name in TRACKERS:
        assert sorted(read(name, tmp_path / "run").numbers["loss"]) == [(i, i) for i in range(300)], name


def test_an_unknown_name_is_refused_with_a_hint(tmp_path):
    with pytest.raises(ValueError, match="unknown tracker 'WandB'; did you mean 'wandb'"):
        cfgutil.Run(tmp_path, trackers=["WandB"])
    with pytest.raises(ValueError, match="choose from comet, csv, mlflow, tensorboard, wandb"):
        cfgutil.Run(tmp_path, trackers=["neptune"])


@pytest.mark.parametrize("name", ["tensorboard", "mlflow", "csv"])
def test_a_tracker_that_needs_a_directory_is_refused_without_one(name):
    with pytest.raises(ValueError, match=f"the {name} tracker writes into the run's directory"):
        cfgutil.Run(trackers=[name])


@pytest.mark.parametrize(
    ("name", "module"),
    [("wandb", "wandb"), ("comet", "comet_ml"), ("mlflow", "mlflow"), ("mlflow", "alembic")],
)
def test_a_missing_package_names_the_extra(name, module, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=rf"{module} is not installed.*\[{name}\]"):
        cfgutil.Run(tmp_path / "run", trackers=[name])
    assert not (tmp_path / "run").exists()
