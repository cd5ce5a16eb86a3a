"""Earlier attempts, runs that branch from another, and folders that are not whole."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import cfgutil
from cfgutil._folders import open_folder
from cfgutil._metrics.row import Image
from tests.run.stored import attempt, contents, pairs, status
from tests.trackers.stores import read

pytestmark = pytest.mark.slow


@dataclass
class Train:
    lr: float = 0.1
    steps: Annotated[int, cfgutil.Incidental] = 400


def rows(value, steps):
    return [(step, {"loss": value}) for step in steps]


def test_each_attempt_is_the_run_as_it_stood_then(anywhere, monkeypatch):
    attempt(anywhere, *rows(1, range(4)), config=Train())
    attempt(anywhere, (3, {"test": 1}), mode="add")
    attempt(anywhere, *rows(2, [2]), config=Train(), status="interrupted")
    monkeypatch.setattr(sys, "argv", ["again.py"])
    attempt(anywhere, *rows(3, [0, 1]), config=Train(steps=2), status="failed")
    first, second, third = cfgutil.read_run(anywhere).attempts
    assert (pairs(first, "loss"), pairs(first, "test")) == ([(step, 1) for step in range(4)], [(3, 1)])
    assert (pairs(second, "loss"), pairs(third, "loss")) == ([(0, 1), (1, 1), (2, 2)], [(0, 3), (1, 3)])
    assert [each.info["status"] for each in (first, second, third)] == ["finished", "interrupted", "failed"]
    assert [cfgutil.load(Train, each).steps for each in (first, second, third)] == [400, 400, 2]
    assert first.config["steps"] == 400 and first.info["command"] != third.info["command"] == ["again.py"]
    assert pairs(f"{anywhere}@2", "loss") == pairs(second, "loss") and len(second.attempts) == 2
    assert list(cfgutil.to_frame([first, second])["loss"]) == [1, 2]
    with pytest.raises(ValueError, match="has the attempts @1 to @3, and no @4"):
        cfgutil.read_run(f"{anywhere}@4")


def test_a_folder_with_such_a_name_is_no_attempt(tmp_path):
    attempt(tmp_path / "top", *rows(1, [0]))
    attempt(tmp_path / "top@1", *rows(2, [0]))
    assert pairs(tmp_path / "top@1", "loss") == [(0, 2)]


@pytest.mark.parametrize("arguments", [{}, {"mode": "add"}, {"status": "failed", "name": "other"}], ids=str)
def test_an_attempt_that_logs_nothing_leaves_a_finished_run_as_it_was(anywhere, arguments):
    attempt(anywhere, *rows(1, range(3)), config=Train())
    before = contents(anywhere)
    attempt(anywhere, config=Train(steps=10), **arguments)
    assert contents(anywhere) == before


def test_it_is_in_the_record_with_its_first_row(anywhere):
    attempt(anywhere, *rows(1, range(3)), config=Train())
    with cfgutil.Run(anywhere, config=Train(steps=10), console_secs=None) as run:
        run.flush()
        assert (status(anywhere), cfgutil.read_run(anywhere).config["steps"]) == ("finished", 400)
        run.log({"loss": 2})
        run.flush()
        assert (status(anywhere), cfgutil.read_run(anywhere).config["steps"]) == ("running", 10)


def test_a_tracker_keeps_its_position_over_an_attempt_that_logs_nothing(tmp_path):
    for logged in (rows(1, [0, 1]), [], [], rows(2, [2])):
        attempt(tmp_path, *logged, trackers=["csv"])
    assert len((tmp_path / "metrics.csv").read_text().splitlines()) == 4


@pytest.fixture
def parent(tmp_path):
    picture = {"picture": Image(np.ones((2, 2, 3), np.uint8))}
    attempt(tmp_path / "parent", (0, picture), *rows(0, range(4)), config=Train())
    attempt(tmp_path / "parent", *rows(1, range(2, 6)), (5, {"eval": 1}), config=Train())
    return tmp_path / "parent"


def test_a_branch_goes_on_from_a_copy_of_its_parent(parent, anywhere):
    child, before = open_folder(anywhere) / "child", contents(parent)
    attempt(child, *rows(2, [4, 5]), config=Train(lr=0.01), parent=parent, status="interrupted")
    assert contents(parent) == before
    shutil.rmtree(parent)
    attempt(child, *rows(3, [5]), config=Train(lr=0.01), parent=parent)
    run = cfgutil.read_run(child)
    assert pairs(child, "loss") == [(0, 0), (1, 0), (2, 1), (3, 1), (4, 2), (5, 3)]
    assert run.tags == ["picture", "loss"] and run.series("picture")[0].value.shape == (2, 2, 3)
    assert (run.info["parent"], run.config["lr"], len(run.attempts)) == (str(parent), 0.01, 2)


def test_a_branch_of_an_attempt_and_of_a_branch(parent, tmp_path):
    attempt(tmp_path / "child", (None, {"loss": 2}), parent=cfgutil.read_run(parent).attempts[0])
    attempt(tmp_path / "child", (None, {"loss": 3}), parent=f"{parent}@1")
    attempt(tmp_path / "grandchild", *rows(4, [5]), parent=tmp_path / "child")
    assert [value for _, value in pairs(tmp_path / "grandchild", "loss")] == [0, 0, 0, 0, 2, 4]


def test_a_wrong_parent_is_refused_and_nothing_changes(parent, tmp_path):
    with pytest.raises(FileNotFoundError, match="typo is not a run"):
        cfgutil.Run(tmp_path / "child", parent=tmp_path / "typo")
    assert not (tmp_path / "child").exists()
    with pytest.raises(ValueError, match="holds a run that has no parent"):
        cfgutil.Run(parent, parent=parent)
    with pytest.raises(ValueError, match="needs a directory"):
        cfgutil.Run(parent=parent)
    with pytest.raises(TypeError, match="must be a saved run or its directory"):
        cfgutil.Run(tmp_path / "child", parent=3)


def test_rows_with_no_record_are_damage(anywhere, caplog):
    attempt(anywhere, *rows(1, range(3)), config=Train())
    open_folder(anywhere).remove("run_info.json")
    before = contents(anywhere)
    for opener in (cfgutil.read_run, lambda folder: cfgutil.Run(folder, config=Train(lr=1))):
        with pytest.raises(ValueError, match=r"is damaged: it has rows, but no run_info\.json"):
            opener(anywhere)
    assert cfgutil.list_runs(anywhere) == [] and "is damaged" in caplog.text
    assert contents(anywhere) == before


def test_another_tool_s_metrics_file_is_no_run_and_is_not_written_to(tmp_path, caplog):
    (tmp_path / "metrics.jsonl").write_text('{"loss": 1}\n')
    assert cfgutil.list_runs(tmp_path) == [] and not caplog.text
    with pytest.raises(ValueError, match="that is not a run's"):
        cfgutil.Run(tmp_path)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_finished_run_that_lacks_rows_is_damaged_until_the_user_accepts_that(tmp_path, is_old):
    attempt(tmp_path, *rows(1, range(4)))
    info = json.loads((tmp_path / "run_info.json").read_text())
    if is_old:
        del info["metrics_end"]
        (tmp_path / "run_info.json").write_text(json.dumps(info | {"format": 1}))
    file = tmp_path / "metrics.jsonl"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:2]))
    for opener in (cfgutil.read_run, cfgutil.Run):
        with pytest.raises(ValueError, match=r"is damaged: it has \d+ bytes of rows, and finished with"):
            opener(tmp_path)
    (tmp_path / "run_info.json").write_text(json.dumps(info | {"status": "interrupted"}))
    assert pairs(tmp_path, "loss") == [(0, 1), (1, 1)]


def test_a_run_of_format_3_opens_and_continues(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/run-3", tmp_path / "run")
    saved = cfgutil.read_run(folder)
    assert pairs(folder, "loss") == [(1, 1), (2, 1), (3, 2), (4, 2), (5, 3)]
    assert [pairs(folder, tag) for tag in ("params", "eval", "test")] == [
        [(0, 7)],
        [(2, 1), (4, 2)],
        [(4, 0.5)],
    ]
    assert [each.config["lr"] for each in saved.attempts] == [0.1, 0.01]
    assert (saved.info["parent"], pairs(saved.attempts[0], "eval")[-1]) == ("/runs/parent", (8, 2))
    attempt(folder, (None, {"loss": 4}), config={"lr": 0.01}, trackers=["tensorboard"])
    assert read("tensorboard", folder).numbers["loss"] == pairs(folder, "loss")
    assert pairs(folder, "loss")[-2:] == [(5, 3), (6, 4)]
