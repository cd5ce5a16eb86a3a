"""Trackers that users write."""

import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import cfgutil
from cfgutil.trackers import Tracker
from tests.trackers.setups import log_media, troubles
from tests.trackers.stores import read

pytestmark = pytest.mark.slow


class ForAccelerate:
    """All that Accelerate asks of a `GeneralTracker`, and no base class of ours."""

    name = "mine"
    requires_logging_directory = False

    def __init__(self):
        self.calls, self.threads = [], set()

    @property
    def tracker(self):
        return self.calls

    def start(self):
        self._note("start")

    def store_init_configuration(self, values):
        self._note("config", values)

    def log(self, values, step=None, **kwargs):
        self._note("log", values, step, [type(value) for value in values.values()])

    def finish(self):
        self._note("finish")

    def _note(self, *call):
        self.calls.append(call)
        self.threads.add(threading.current_thread())


def test_a_tracker_for_accelerate_gets_a_flat_config_and_plain_values_in_order():
    import jax.numpy as jnp

    mine = ForAccelerate()
    with cfgutil.Run(config={"optim": {"betas": [0.9, 0.95], "clip": None}}, trackers=[mine]) as run:
        run.log({"train": {"loss": jnp.float32(0.5)}, "phase": "warm"}, jnp.int32(2))
        log_media(run)
    assert run.trackers["mine"].tracker == [
        ("start",),
        ("config", {"optim.betas": [0.9, 0.95], "optim.clip": None}),
        ("log", {"train/loss": 0.5, "phase": "warm"}, 2, [float, str]),
        ("log", {"loss": 0.5}, 3, [float]),
        ("finish",),
    ]
    assert len(mine.threads) == 1


def test_a_subclass_overrides_only_what_it_needs(caplog):
    class Last(Tracker):
        name = "last"

        def log(self, values, step):
            self.tracker = values

    with cfgutil.Run(config={"lr": 1}, trackers=[Last()]) as run:
        run.log({"loss": 1.0})
    assert run.trackers["last"].tracker == {"loss": 1.0}
    assert not troubles(caplog)


@pytest.mark.parametrize("has_directory", [True, False])
def test_log_media_gets_what_read_run_gives(tmp_path, has_directory):
    class Gallery(list):
        def log(self, values, step):
            self.append((step, values))

        log_media = log

    gallery = Gallery()
    with cfgutil.Run(tmp_path / "own" if has_directory else None, trackers=[gallery]) as run:
        log_media(run)
        run.log({"loss": 0.25}, 4)
    with cfgutil.Run(tmp_path / "saved") as run:
        log_media(run)
    plain, (step, media), later = gallery
    assert (plain, step, later) == ((3, {"loss": 0.5}), 3, (4, {"loss": 0.25}))
    saved = cfgutil.read_run(tmp_path / "saved")
    expected = {tag: saved.series(tag)[0].value for tag in saved.tags if tag != "loss"}
    np.testing.assert_equal(media, expected)
    assert [type(media[tag]) for tag in expected] == [type(value) for value in expected.values()]
    assert isinstance(media["act"].counts, np.ndarray)


def test_the_example_fills_its_database_beside_the_csv_files(tmp_path):
    example = Path(__file__).parents[2] / "examples/05_custom_tracker.py"
    printed = subprocess.check_output([sys.executable, example, tmp_path / "runs"], text=True)
    assert printed.splitlines()[-1].startswith("best: lr=0.1,")
    query = "SELECT step, value FROM metrics WHERE run = 'lr=0.01' ORDER BY step"
    rows = sqlite3.connect(tmp_path / "runs/all.sqlite").execute(query).fetchall()
    assert len(rows) == 20
    assert rows == read("csv", tmp_path / "runs/lr=0.01").numbers["train/loss"]
