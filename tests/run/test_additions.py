"""`mode="add"`: a later evaluation of a run."""

import sys

import pytest

import cfgutil
from tests.run.stored import attempt, contents, pairs, status

pytestmark = pytest.mark.slow


def test_its_rows_hide_nothing_and_the_run_keeps_its_command_and_status(anywhere, monkeypatch):
    with cfgutil.Run(anywhere, config={"lr": 1}, name="first", console_secs=None) as run:
        for step in range(3):
            run.log({"eval": 1}, step)
        run.close(status="interrupted")
    before = cfgutil.read_run(anywhere).info
    monkeypatch.setattr(sys, "argv", ["evaluate.py"])
    with pytest.raises(ZeroDivisionError), cfgutil.Run(anywhere, mode="add", console_secs=None) as run:
        run.log({"eval": 2}, 1)
        raise ZeroDivisionError
    after = cfgutil.read_run(anywhere)
    (addition,) = after.info.pop("additions")
    assert after.info == before and after.config == {"lr": 1}
    assert (addition["command"], addition["status"]) == (["evaluate.py"], "failed")
    assert pairs(anywhere, "eval") == [(0, 1), (1, 1), (1, 2), (2, 1)]


def test_training_goes_on_from_its_own_last_step(tmp_path):
    attempt(tmp_path, (5, {"loss": 1}))
    attempt(tmp_path, (100, {"eval": 1}), mode="add")
    attempt(tmp_path, (None, {"loss": 2}))
    assert (pairs(tmp_path, "loss"), pairs(tmp_path, "eval")) == ([(5, 1), (6, 2)], [(100, 1)])


def test_it_is_refused_by_no_run_another_config_and_a_live_run(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no run to add to"):
        cfgutil.Run(tmp_path / "typo", mode="add")
    assert not list(tmp_path.iterdir())
    with cfgutil.Run(tmp_path, config={"lr": 1}), pytest.raises(RuntimeError, match="still writing"):
        cfgutil.Run(tmp_path, mode="add")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="lr: 1 -> 2"):
        cfgutil.Run(tmp_path, config={"lr": 2}, mode="add")
    assert contents(tmp_path) == before and status(tmp_path) == "finished"


@pytest.mark.parametrize(("mode", "problem"), [("add", "needs the directory"), ("append", "must be one of")])
def test_a_bad_mode_is_refused(mode, problem):
    with pytest.raises(ValueError, match=problem):
        cfgutil.Run(mode=mode)
