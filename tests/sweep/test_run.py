"""Sweeps in this process."""

import dataclasses
import enum
import functools
import json
import math
import multiprocessing
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cfgutil
from cfgutil import sweep
from tests.sweep.trainers import Optim, Train, acts, seeds_started, train

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parent.parent / "formats"


def never(config, run):
    raise AssertionError("this trial had finished")


def test_each_trial_has_a_run_of_its_own_and_a_result_in_order(tmp_path):
    results = sweep.run(train, Train, sweep.combine(seed=[2, 1]), tmp_path, sources=[{"optim.wd": 0.5}])
    assert [(r.status, r.value, r.error) for r in results] == [("finished", 20, None), ("finished", 10, None)]
    for result in results:
        folder = tmp_path / result.trial.name
        assert cfgutil.load(Train, folder / "config.yaml") == result.trial.config
        assert result.trial.config.optim.wd == 0.5
        assert cfgutil.read_run(folder).info["status"] == "finished"
        assert cfgutil.read_run(folder).tags == ["attempt1"]


def test_a_bad_point_among_good_ones_starts_nothing(tmp_path):
    with pytest.raises(cfgutil.ConfigError, match="sed"):
        sweep.run(train, Train, [{"seed": 1}, {"sed": 2}, {"seed": 3}], tmp_path / "sweep")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("act", "parts"),
    [
        ("raise", ["Traceback", "in _raise", "ArithmeticError: diverged"]),
        ("exit", ["the trial exited, with SystemExit(0)"]),
        ("unstorable", ["cannot be stored: value['lock'][0] is of type lock"]),
    ],
)
def test_a_trial_fails_alone_and_says_why(tmp_path, act, parts):
    first, failed, last = sweep.run(train, Train, acts("return", act, "return"), tmp_path)
    assert (first.status, failed.status, failed.value, last.value) == ("finished", "failed", None, 20)
    assert all(part in failed.error for part in parts), failed.error
    folder = tmp_path / failed.trial.name
    assert json.loads((folder / "trial.json").read_text())["error"] == failed.error
    assert cfgutil.read_run(folder).info["status"] == "failed"


def test_only_the_failed_fourth_of_six_runs_again_with_the_keys_in_another_order(tmp_path):
    points = acts("return", "return", "return", "raise once", "return", "return")
    sweep.run(train, Train, points, tmp_path)
    again = sweep.run(train, Train, [dict(reversed(point.items())) for point in points], tmp_path)
    assert seeds_started(tmp_path) == [0, 1, 2, 3, 3, 4, 5]
    assert [result.value for result in again] == [0, 10, 20, 30, 40, 50]


def test_an_attempt_starts_clean_and_earlier_ones_are_kept_apart(tmp_path):
    for _ in range(3):
        [result] = sweep.run(train, Train, acts("raise"), tmp_path)
    name = result.trial.name
    folders = [tmp_path / ".attempts" / name / "1", tmp_path / ".attempts" / name / "2", tmp_path / name]
    for attempt, folder in enumerate(folders, 1):
        assert cfgutil.read_run(folder).tags == [f"attempt{attempt}"]
        assert [path.name for path in folder.glob("checkpoint*")] == [f"checkpoint{attempt}"]
    assert [run.directory.name for run in cfgutil.list_runs(tmp_path)] == [name]


def test_another_base_is_not_answered_with_old_results(tmp_path):
    values = [
        sweep.run(lambda config, run: config.optim.lr, Train(optim=Optim(lr)), [{"seed": 1}], tmp_path)[
            0
        ].value
        for lr in (0.1, 0.2)
    ]
    assert values == [0.1, 0.2]


def test_ctrl_c_stops_the_sweep_and_keeps_what_finished(tmp_path):
    def interrupted(config, run):
        if config.seed == 1:
            raise KeyboardInterrupt
        return train(config, run)

    with pytest.raises(KeyboardInterrupt):
        sweep.run(interrupted, Train, sweep.combine(seed=range(3)), tmp_path)
    assert seeds_started(tmp_path) == [0]
    sweep.run(train, Train, sweep.combine(seed=range(3)), tmp_path, accept_code=True)
    assert seeds_started(tmp_path) == [0, 1, 2]


def test_a_trial_writes_whatever_rank_it_inherited(tmp_path, monkeypatch):
    for name, value in {"CFGUTIL_RANK": "2", "RANK": "3", "WORLD_SIZE": "4"}.items():
        monkeypatch.setenv(name, value)
    [result] = sweep.run(train, Train, [{}], tmp_path)
    assert cfgutil.read_run(tmp_path / result.trial.name).tags == ["attempt1"]


def test_a_trial_that_changes_directory_does_not_move_the_sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    sweep.run(lambda config, run: os.chdir(tmp_path / "elsewhere"), Train, acts("a", "b"), "sweep")
    assert len(cfgutil.list_runs(tmp_path / "sweep")) == 2


def test_a_trial_that_another_sweep_is_running_is_left_alone(tmp_path):
    def start_a_rival(config, run):
        run.log({"mine": 1})
        [rival] = sweep.run(train, Train, [{}], tmp_path)
        return f"{rival.status}: {rival.error}"

    [result] = sweep.run(start_a_rival, Train, [{}], tmp_path)
    assert result.value.startswith("running: this trial is already running")
    assert cfgutil.read_run(tmp_path / result.trial.name).tags == ["mine"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_outlives_its_trial_does_not_block_the_next_attempt(tmp_path):
    loader = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600], daemon=True)

    def fork_and_fail(config, run):
        loader.start()
        raise ArithmeticError

    sweep.run(fork_and_fail, Train, [{}], tmp_path)
    [result] = sweep.run(train, Train, [{}], tmp_path)
    loader.kill()
    assert result.error is None


def test_a_live_run_in_a_trials_folder_is_left_alone(tmp_path):
    [trial] = sweep.trials(Train, [{}])
    with cfgutil.Run(tmp_path / trial.name):
        assert sweep.run(train, Train, [{}], tmp_path)[0].trial.name == f"{trial.name}_2"
    assert cfgutil.read_run(tmp_path / trial.name).tags == []


@pytest.mark.parametrize("trackers", ["csv", ["csv"], iter(["csv"])])
def test_every_trial_gets_the_trackers(tmp_path, trackers):
    sweep.run(train, Train, sweep.combine(seed=[0, 1]), tmp_path, trackers=trackers)
    assert len(list(tmp_path.glob("*/metrics.csv"))) == 2


def test_a_tracker_object_serves_one_trial_after_the_other(tmp_path):
    class Seeds(cfgutil.trackers.Tracker):
        def store_init_configuration(self, values):
            events.append(values["seed"])

        def finish(self):
            events.append("finish")

    events = []
    sweep.run(train, Train, sweep.combine(seed=[0, 1]), tmp_path, trackers=[Seeds()])
    assert events == [0, "finish", 1, "finish"]


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"fn": Train()}, TypeError, "function to call"),
        ({"workers": 0}, ValueError, "from 1 up, got 0"),
        ({"workers": True}, ValueError, "from 1 up, got True"),
        ({"workers": 2, "executor": ThreadPoolExecutor()}, ValueError, "not both"),
        ({"executor": "dask"}, TypeError, "must be a concurrent.futures.Executor"),
        ({"trackers": ["tensorbord"]}, ValueError, "did you mean 'tensorboard'"),
        ({"directory": "ftp://host/sweep"}, ValueError, "ftp"),
        (
            {"fn": functools.partial(train, threading.Lock()), "workers": 1},
            TypeError,
            "cannot be sent to a worker",
        ),
        ({"trackers": {"csv": {"x": 1}}}, TypeError, "their options go into run_options"),
        ({"trackers": [5]}, ValueError, "a tracker is a name"),
        ({"resume": "no"}, TypeError, "resume must be True or False"),
        ({"rerun": "no"}, TypeError, "rerun must be True or False"),
        ({"rerun": True, "accept_code": "3f9a1c"}, ValueError, "pass one of the two"),
        ({"rerun": True, "extend": "steps"}, ValueError, "pass one of the two"),
        ({"resume": False, "extend": "steps"}, ValueError, "leave resume=False out"),
        ({"executor": ThreadPoolExecutor}, TypeError, "pass an instance"),
        ({"sources": None}, TypeError, "sources must be a list"),
        ({"trackers": 5}, ValueError, "a tracker is a name"),
        ({"run_options": {"save_diff": "no"}}, TypeError, "save_diff must be True or False"),
        ({"run_options": {"options": {"csv": 5}}}, TypeError, "a dict for each tracker"),
        ({"directory": None}, TypeError, "directory must be the path or the URL"),
        ({"directory": ""}, TypeError, "directory must be the path or the URL"),
        ({"directory": f"{__file__}/below"}, NotADirectoryError, "sweep's directory .*below cannot be made"),
        ({"directory": "x" * 300}, OSError, "cannot be made: File name too long"),
        ({"directory": __file__}, NotADirectoryError, "is a file; give the sweep a directory"),
        ({"timeout": 0}, ValueError, "seconds above 0"),
        ({"timeout": "1h"}, ValueError, "seconds above 0"),
        ({"run_options": {"total_step": 1}}, ValueError, "did you mean 'total_steps'"),
        ({"run_options": {"config": {}}}, ValueError, "cannot set 'config'"),
        ({"run_options": {"total_steps": -1}}, ValueError, "total_steps must be"),
        ({"run_options": {"options": {"wand": {}}}}, ValueError, "did you mean 'wandb'"),
    ],
)
def test_wrong_arguments_start_nothing(tmp_path, monkeypatch, arguments, kind, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(kind, match=message):
        sweep.run(**{"fn": train, "base": Train, "points": [{}], "directory": "sweep"} | arguments)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("target", ["unmounted/scratch", "link"])
def test_a_link_that_leads_nowhere_is_named(tmp_path, target):
    (tmp_path / "link").symlink_to(target)
    with pytest.raises(OSError, match=r"cannot be made: the link .*link leads to no directory"):
        sweep.run(train, Train, [{}], tmp_path / "link")


@pytest.mark.parametrize("name", ["[x]*? {}%j", "a\nb", "-a@1", "é\udcff"], ids=ascii)
def test_a_sweep_in_an_odd_path_runs_once(tmp_path, name):
    first = sweep.run(train, Train, [{}], tmp_path / name)
    assert sweep.run(train, Train, [{}], tmp_path / name) == first
    assert [result.status for result in sweep.results(tmp_path / name)] == ["finished"]
    assert seeds_started(tmp_path / name) == [0]


def test_an_option_that_is_an_iterator_holds_for_every_trial(tmp_path):
    def diverge(config, run):
        run.log({"loss": float("nan")})

    options = {"stop_on_nan": iter(["loss"])}
    results = sweep.run(diverge, Train, sweep.combine(seed=[0, 1]), tmp_path, run_options=options)
    assert [result.status for result in results] == ["failed"] * 2


def test_no_points_give_no_results(tmp_path):
    assert sweep.run(train, Train, [], tmp_path) == []


def stored(value, directory):
    """Return the value as the first call gives it, and as a resumed sweep does."""
    functions = (lambda config, run: value, never)
    return [sweep.run(fn, Train, [{}], directory, accept_code=True)[0].value for fn in functions]


class Mode(enum.Enum):
    AUTO = "auto"


@dataclasses.dataclass
class Report:
    mode: Mode = Mode.AUTO
    dtype: object = np.float32
    act: object = math.tanh
    kind: type = np.ndarray


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Report(), {"mode": "AUTO", "dtype": "float32", "act": "math.tanh", "kind": "numpy.ndarray"}),
        ({Mode.AUTO: [np.dtype("int8"), {2, 1}]}, {"AUTO": ["int8", [1, 2]]}),
        (None, None),
        ({"curve": np.arange(2), np.int64(3): np.True_}, {"curve": [0, 1], 3: True}),
        ((math.inf, math.nan), (math.inf, math.nan)),
        (Optim(), {"lr": 0.1, "wd": 0.0}),
        (Path("best.ckpt"), "best.ckpt"),
        ({"$float": "text", (1, 2): "\udcff"}, {"$float": "text", (1, 2): "\udcff"}),
    ],
)
def test_a_value_is_the_same_when_fresh_and_when_stored(tmp_path, value, expected):
    assert [repr(each) for each in stored(value, tmp_path)] == [repr(expected)] * 2
    json.loads(next(tmp_path.glob("*/trial.json")).read_text(), parse_constant=pytest.fail)


def test_a_jax_scalar_is_stored_as_a_number(tmp_path):
    import jax.numpy as jnp

    test_a_value_is_the_same_when_fresh_and_when_stored(tmp_path, jnp.bfloat16(0.5), 0.5)


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text("$floatuple")
keys = scalars | st.sampled_from(["$float", "$tuple", "$dict"])


@settings(max_examples=settings.default.max_examples // 3)
@given(
    st.recursive(scalars, lambda v: st.lists(v) | st.tuples(v, v) | st.dictionaries(keys, v), max_leaves=8)
)
def test_plain_data_is_stored_exactly(tmp_path_factory, value):
    assert [repr(each) for each in stored(value, tmp_path_factory.mktemp("sweep"))] == [repr(value)] * 2


def holding_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    "value", [holding_itself(), np.ndarray, np.array([1j]), {Optim(): 1}, 10**5000], ids=type
)
def test_what_cannot_be_stored_fails_the_trial(tmp_path, value):
    [result] = sweep.run(lambda config, run: value, Train, [{}], tmp_path)
    assert "what the trial returned cannot be stored" in result.error


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": 1}',
        '{"status": "finished", "value": {"$tuple": 1}}',
        '{"status": "failed", "error": 5}',
    ],
)
def test_a_damaged_record_is_an_unfinished_trial(tmp_path, text):
    [result] = sweep.run(train, Train, [{}], tmp_path)
    (tmp_path / result.trial.name / "trial.json").write_text(text)
    assert sweep.run(train, Train, [{}], tmp_path) == [result]
    assert seeds_started(tmp_path) == [0, 0]


def test_a_newer_format_is_refused_before_anything_runs(tmp_path):
    [result] = sweep.run(train, Train, [{"seed": 1}], tmp_path)
    (tmp_path / result.trial.name / "trial.json").write_text('{"format": 2, "value": {"$float": []}}')
    with pytest.raises(ValueError, match=r"trial\.json is in format 2.*upgrade cfgutil"):
        sweep.run(train, Train, sweep.combine(seed=[0, 1]), tmp_path)
    assert seeds_started(tmp_path) == [1]


def test_a_sweep_of_format_1_resumes(tmp_path):
    @dataclasses.dataclass
    class Sample:
        lr: float = 0.1
        width: int = 64

    directory = shutil.copytree(FORMATS / "sweep-1", tmp_path / "sweep")
    done, again = sweep.run(lambda config, run: "again", Sample, sweep.combine(lr=[0.01, 1.0]), directory)
    assert done.value == {"loss": 0.25, "worst": math.inf, "shape": (8, 64), "by_epoch": {1: 0.5}}
    assert again.value == "again"
    assert cfgutil.read_run(directory / done.trial.name).series("loss")[-1].value == 0.25
    assert cfgutil.read_run(directory / ".attempts" / again.trial.name / "1").info["status"] == "failed"


def test_the_results_of_a_sweep_of_format_1_are_read(tmp_path):
    directory = shutil.copytree(FORMATS / "sweep-1", tmp_path / "sweep")
    finished, failed = sweep.results(directory)
    assert (finished.status, finished.value["loss"], finished.trial.config["lr"]) == ("finished", 0.25, 0.01)
    assert failed.status == "failed"
    # In that format a killed trial has the folder of its lock, and no record.
    (directory / ".attempts" / failed.trial.name).mkdir(parents=True)
    (directory / failed.trial.name / "trial.json").unlink()
    assert sweep.results(directory)[1].status == "interrupted"
