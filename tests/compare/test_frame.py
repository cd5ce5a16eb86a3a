import dataclasses
import math
import sys

import numpy as np
import pandas
import pytest
from pandas.testing import assert_frame_equal

import cfgutil
from cfgutil import summary
from tests.cli.conftest import write_run, write_seeds

pytestmark = pytest.mark.slow


@pytest.fixture
def uneven(tmp_path):
    histogram = summary.collect(summary.histogram)("x", np.ones(3))[1]["x"]
    config = {"optim": {"lr": 0.1, "betas": [0.9, 0.95]}, "model": "small"}
    write_run(
        tmp_path / "a", config, loss=[3.0, 2.0, math.nan], acc={2: 0.5}, phase={1: "warm"}, act=[histogram]
    )
    write_run(tmp_path / "b", {"optim": {"lr": 0.2}, "model": "small"}, "failed", loss={5: 1.0})
    write_run(tmp_path / "c")


def test_a_row_for_each_run_with_every_setting_and_last_value(uneven, tmp_path):
    expected = {
        "run": ["a", "b", "c"],
        "status": ["finished", "failed", "finished"],
        "optim.lr": [0.1, 0.2, None],
        "optim.betas": [(0.9, 0.95), None, None],
        "model": ["small", "small", None],
        "loss": [math.nan, 1.0, None],
        "acc": [0.5, None, None],
        "phase": ["warm", None, None],
    }
    assert_frame_equal(cfgutil.to_frame(tmp_path), pandas.DataFrame(expected))


def test_history_has_a_row_for_each_run_and_step(uneven, tmp_path):
    frame = cfgutil.to_frame(tmp_path, history=True)
    assert list(frame) == [
        "run",
        "status",
        "optim.lr",
        "optim.betas",
        "model",
        "step",
        "loss",
        "acc",
        "phase",
    ]
    expected = {
        "run": ["a", "a", "a", "b"],
        "optim.lr": [0.1, 0.1, 0.1, 0.2],
        "step": [0, 1, 2, 5],
        "loss": [3.0, 2.0, math.nan, 1.0],
        "acc": [None, None, 0.5, None],
    }
    assert_frame_equal(frame[list(expected)], pandas.DataFrame(expected))
    assert frame.phase.dropna().to_dict() == {1: "warm"}


def test_history_follows_restarts_and_keeps_the_last_value_of_a_step(tmp_path):
    write_run(tmp_path / "a", loss=[5.0, 4.0, 3.0, 2.0])
    with cfgutil.Run(tmp_path / "a", console_secs=None) as run:
        run.log({"loss": 9.0}, 2)
        run.log({"loss": 8.0}, 2)
        run.flush()
        frame = cfgutil.to_frame(run, history=True)
    assert (frame.loss.tolist(), set(frame.status)) == ([5.0, 4.0, 8.0], {"running"})


def test_a_list_may_hold_runs_and_folders_and_keeps_its_order(uneven, tmp_path):
    a, b, _ = cfgutil.list_runs(tmp_path)
    assert cfgutil.to_frame([b, str(tmp_path / "c"), a, tmp_path / "a"]).run.tolist() == ["b", "c", "a"]
    assert cfgutil.to_frame(a).run.tolist() == ["a"]


def test_names_that_clash_keep_a_column_each(tmp_path):
    write_run(
        tmp_path / "a", {"run": 1, "step": 2, "lr": 3, "config": {"lr": 4}}, lr=[5], status=[6], step=[7]
    )
    own = {"run": "a", "status": "finished", "step": 0}
    settings = {"config.run": 1, "config.step": 2, "config.config.lr": 3, "config.lr": 4}
    metrics = {"lr": 5, "metrics.status": 6, "metrics.step": 7}
    assert cfgutil.to_frame(tmp_path, history=True).to_dict("records") == [own | settings | metrics]


def test_a_large_int_stays_exact_beside_a_gap(tmp_path):
    write_run(tmp_path / "a", {"seed": 2**60 + 1}, huge=[10**400])
    write_run(tmp_path / "b", {"lr": 1})
    for history in (False, True):
        frame = cfgutil.to_frame(tmp_path, history=history)
        assert (frame.seed[0], frame.huge[0]) == (2**60 + 1, 10**400)


@pytest.mark.parametrize("history", [False, True])
def test_where_and_over_give_what_groupby_gives(history, tmp_path):
    write_seeds(tmp_path)
    keys = ["optim.lr", "step"] if history else ["optim.lr"]
    kept = cfgutil.to_frame(tmp_path, history=history).query("status == 'finished' and seed > 0")
    expected = kept.groupby(keys).loss.agg(["mean", "std", "count"]).add_prefix("loss:")
    found = cfgutil.to_frame(tmp_path, history=history, where="seed>0", over=["seed"]).set_index(keys)
    assert_frame_equal(found[list(expected)], expected)
    assert set(found.total) == {3}


@pytest.mark.parametrize("history", [False, True])
def test_no_runs_give_an_empty_frame(history, tmp_path):
    for runs in (tmp_path, []):
        frame = cfgutil.to_frame(runs, history=history)
        assert frame.empty and list(frame)[:2] == ["run", "status"]


def test_mistakes_say_what_to_do(uneven, tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="there is no directory"):
        cfgutil.to_frame(tmp_path / "none")
    with pytest.raises(TypeError, match="a list of runs or folders; got a int"):
        cfgutil.to_frame([1])
    with pytest.raises(ValueError, match=r"did you mean optim\.lr"):
        cfgutil.to_frame(tmp_path, where="lr<1")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[pandas\]"):
        cfgutil.to_frame(tmp_path)


def test_the_class_joins_runs_from_before_a_field_was_added(tmp_path):
    today = dataclasses.make_dataclass("Train", [("seed", int, 0), ("clip", float, 1.0)])
    write_run(tmp_path / "old", {"seed": 0}, loss=[1.0])
    write_run(tmp_path / "new", today(seed=1), loss=[3.0])
    assert list(cfgutil.to_frame(tmp_path, over="seed")["count"]) == [1, 1]
    assert list(cfgutil.to_frame(tmp_path, over="seed", cls=today)["loss:mean"]) == [2.0]
    [legend] = cfgutil.plot(tmp_path, "loss", over="seed", cls=today).legends
    assert legend.get_texts()[0].get_text() == "n=2 of 2"
    assert "n=2 of 2" in cfgutil.report(tmp_path, over="seed", cls=today).html
    with pytest.raises(TypeError, match="cls must be the class"):
        cfgutil.to_frame(tmp_path, cls=today())
