"""Trials that share one call of their function."""

import concurrent.futures
import dataclasses
import json
import multiprocessing
import os
import shutil
import signal
import threading
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
import pytest

import cfgutil
from cfgutil import sweep
from tests.scripts import run_python, run_script

pytestmark = pytest.mark.slow


@dataclasses.dataclass(frozen=True)
class Optim:
    lr: float = 1.0


@dataclasses.dataclass(frozen=True)
class Train:
    seed: int = 0
    width: int = 1
    optim: Optim = Optim()
    steps: Annotated[int, cfgutil.Incidental] = 3


def train(configs, runs):
    """Return each trial's last loss, and the size of its call."""
    steps = np.arange(configs[0].steps)
    losses = np.array([config.seed + config.optim.lr * steps for config in configs])
    runs.log({"train": {"loss": losses}}, step=steps)
    return {"loss": losses[:, -1], "call": [len(runs)] * len(configs)}


def seeds(fn, folder, count=3, **options):
    return sweep.run(fn, Train, sweep.combine(seed=range(count)), folder, together=["seed"], **options)


def curves(folder, name="train/loss"):
    return [[(point.step, point.value) for point in run.series(name)] for run in cfgutil.list_runs(folder)]


def statuses(folder):
    found = [result.status for result in sweep.results(folder)]
    assert found == [run.info["status"] for run in cfgutil.list_runs(folder)]
    return found


def test_each_is_an_ordinary_trial(anywhere):
    points = sweep.combine({"optim.lr": [1, 2]}, seed=[0, 1])
    results = sweep.run(train, Train, points, anywhere, together=["seed", "optim"])
    assert [result.value for result in results] == [{"loss": loss, "call": 4} for loss in (2, 3, 4, 5)]
    assert [result.trial for result in results] == sweep.trials(Train, points)
    assert curves(anywhere)[3] == [(0, 1), (1, 3), (2, 5)]
    assert statuses(anywhere) == ["finished"] * 4
    assert list(cfgutil.to_frame(anywhere, over="seed")["train/loss:mean"]) == [2.5, 4.5]


def test_a_call_has_the_unfinished_trials_that_differ_in_nothing_else(tmp_path):
    def calls(points, **options):
        return [
            each.value["call"]
            for each in sweep.run(train, Train, points, tmp_path, together="seed", **options)
        ]

    assert calls(sweep.combine(seed=range(3), width=[1, 2]), together_limit=2) == [2, 2, 2, 2, 1, 1]
    assert calls(sweep.combine(seed=range(7))) == [2, 2, 1, 4, 4, 4, 4]
    assert calls(sweep.paired(seed=[7, 8, 9], steps=[3, 4, 3])) == [2, 1, 2]


def test_values_on_a_device_reach_their_own_runs(tmp_path):
    import jax
    import jax.numpy as jnp

    def stepwise(configs, runs):
        state = jnp.array([float(config.seed) for config in configs])
        for step in range(2):
            state = jax.jit(lambda state: state + 10, donate_argnums=0)(state)
            runs.log({"state": state, "pair": jnp.stack([state, -state], 1)}, jnp.int32(step))
        runs[1].log({"own": 7})
        runs[1:].log({"own": state[1:]})
        return state

    assert [result.value for result in seeds(stepwise, tmp_path)] == [20, 21, 22]
    assert curves(tmp_path, "pair/1") == [[(0, -10 - seed), (1, -20 - seed)] for seed in range(3)]
    assert [point.value for point in cfgutil.list_runs(tmp_path)[1].series("own")] == [7, 21]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda runs: 1 / 0, "ZeroDivisionError"),
        (lambda runs: runs.log({"loss": 0.5}), "'loss' has the shape (), but this call logs 3 trials"),
        (lambda runs: runs.log({"loss": np.zeros((2, 3))}, [0, 1]), "must start with (3, 2)"),
        (lambda runs: [1, 2], "returned has 2 items, but the call has 3 trials"),
        (lambda runs: "abc", "returned is 'abc', but the call has 3 trials"),
        (lambda runs: {"mean": np.float32(2)}, "'mean' in what the function returned is 2.0"),
    ],
)
def test_a_mistake_fails_the_trials_of_its_call_and_keeps_their_rows(tmp_path, act, message):
    results = seeds(lambda configs, runs: train(configs, runs) and act(runs), tmp_path)
    assert all(message in result.error for result in results)
    assert len({len(result.error) for result in results}) == 1
    assert statuses(tmp_path) == ["failed"] * 3
    assert [len(curve) for curve in curves(tmp_path)] == [3] * 3


def test_one_trial_can_be_given_up_and_is_the_only_one_to_run_again(tmp_path):
    def giving_up(configs, runs):
        if len(runs) > 1:
            runs[1].close("failed")
        return train(configs, runs)

    seeds(giving_up, tmp_path)
    assert statuses(tmp_path) == ["finished", "failed", "finished"]
    assert [result.value["call"] for result in seeds(giving_up, tmp_path)] == [3, 1, 3]


@pytest.mark.parametrize("steps", [1, 5])
def test_stop_on_nan_fails_only_the_trial_that_has_diverged(tmp_path, steps):
    def diverging(configs, runs):
        for step in range(steps):
            runs.log({"loss": np.array([1, np.nan, 1])}, step)

    results = seeds(diverging, tmp_path, run_options={"stop_on_nan": ["loss"]})
    assert "'loss' is nan at step 0" in results[1].error
    assert statuses(tmp_path) == ["finished", "failed", "finished"]
    assert len(curves(tmp_path, "loss")[2]) == steps


def test_the_trials_are_running_and_no_other_call_takes_them(tmp_path):
    def nested(configs, runs):
        if configs[0].seed == 0:
            runs.log({"loss": np.zeros(len(runs))})
            runs.flush()
            assert curves(tmp_path, "loss") == [[(0, 0)]] * 2
            assert statuses(tmp_path) == ["running"] * 2
            assert [result.status for result in seeds(nested, tmp_path)] == ["running", "running", "finished"]
            with pytest.raises(RuntimeError, match="still writing"):
                cfgutil.Run(runs[0].directory)

    assert [result.error for result in seeds(nested, tmp_path, 2)] == [None, None]


def test_a_warning_comes_once_for_all_of_them(tmp_path, caplog):
    def odd(configs, runs):
        for run in runs:
            run.log({"odd": object()})
            run.flush()

    seeds(odd, tmp_path)
    assert caplog.text.count("Skipping the metric 'odd'") == 1


def test_ctrl_c_while_results_are_stored_loses_only_one(tmp_path):
    class Interrupting:
        def tolist(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        seeds(lambda configs, runs: [1, Interrupting(), 3], tmp_path, trackers=["csv"])
    assert statuses(tmp_path) == ["finished", "interrupted", "finished"]


def test_ctrl_c_interrupts_them_all(tmp_path):
    def interrupted(configs, runs):
        train(configs, runs)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        seeds(interrupted, tmp_path)
    assert statuses(tmp_path) == ["interrupted"] * 3
    assert [len(curve) for curve in curves(tmp_path)] == [3] * 3


STOPPED = """
import os, sys
from cfgutil import sweep
from tests.sweep.test_together import Train, seeds, train

def stopped(configs, runs):
    train(configs, runs)
    if not (runs[0].directory / "checkpoint").exists():
        (runs[0].directory / "checkpoint").touch()
        if sys.argv[1] == "9":
            runs.flush()
        with runs[0].defer_sigterm():
            os.kill(os.getpid(), int(sys.argv[1]))

seeds(stopped, "runs", resume=True)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_after_a_signal_they_are_interrupted_at_once_and_go_on(tmp_path, number):
    env = {
        "PYTHONPATH": os.pathsep.join([os.getcwd(), os.environ.get("PYTHONPATH", "")]),
    }
    assert run_script(tmp_path, STOPPED, str(number.value), env=env, check=False).returncode == -number
    assert statuses(tmp_path / "runs") == ["interrupted"] * 3
    assert [len(curve) for curve in curves(tmp_path / "runs")] == [3] * 3
    assert "Waiting" not in run_script(tmp_path, STOPPED, "0", env=env).stdout
    assert statuses(tmp_path / "runs") == ["finished"] * 3


def dying(configs, runs):
    return os._exit(3) if configs[0].seed == 2 else train(configs, runs)


def test_a_worker_takes_a_whole_call_and_fails_it_alone(tmp_path):
    results = seeds(dying, tmp_path, 4, together_limit=2, workers=2)
    assert [result.value for result in results] == [
        {"loss": 2, "call": 2},
        {"loss": 3, "call": 2},
        None,
        None,
    ]
    assert all("status 3" in result.error or "code 3" in result.error for result in results[2:])


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_an_executor_takes_whole_calls(tmp_path, kind):
    if kind == "threads":
        executor = concurrent.futures.ThreadPoolExecutor(2)
    else:
        executor = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with executor:
        results = seeds(train, tmp_path, 5, together_limit=3, executor=executor)
    assert [tuple(result.value.values()) for result in results] == [(2, 3), (3, 3), (4, 3), (5, 2), (6, 2)]


def test_trackers_get_one_whole_trial_after_the_other(tmp_path):
    class Events(cfgutil.trackers.Tracker):
        def store_init_configuration(self, values):
            events.append(f"seed {values['seed']}")

        def log(self, values, step):
            events.append(values["train/loss"])

    events = []
    seeds(train, tmp_path, 2, trackers=[Events(), "csv"])
    assert events == ["seed 0", 0, 1, 2, "seed 1", 1, 2, 3]
    assert [path.read_text().count("\n") for path in tmp_path.glob("*/metrics.csv")] == [4, 4]


def test_many_trials_need_no_more_threads_or_files_than_ten(anywhere):
    def counting(configs, runs):
        train(configs, runs)
        runs.flush()
        threads = [thread for thread in set(threading.enumerate()) - before if "cfgutil" in thread.name]
        # A file that is open only for a moment, for a heartbeat say, is not open each time.
        files = min(len(psutil.Process().open_files()) for _ in range(5))
        return [(len(threads), files)] * len(runs)

    used = []
    for count in (10, 14 if "://" in str(anywhere) else 60):
        before = set(threading.enumerate())
        used.append(
            seeds(counting, f"{anywhere}/{count}", count, trackers=[cfgutil.trackers.Tracker()])[0].value
        )
    assert used[1][0] <= used[0][0]
    assert used[1][1] <= used[0][1]


def test_a_trial_whose_folder_is_removed_ends_alone(tmp_path):
    def losing(configs, runs):
        train(configs, runs)
        runs.flush()
        shutil.rmtree(runs[1].directory)
        return train(configs, runs)

    assert [result.status for result in seeds(losing, tmp_path)] == ["finished", "interrupted", "finished"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"together": ["sead"]}, cfgutil.ConfigError, "did you mean seed"),
        ({"together": ["zzzzzz"]}, cfgutil.ConfigError, "no trial has this setting"),
        ({"together": True}, TypeError, "must be a list of dotted paths"),
        ({"together": ["seed"], "run_options": {"console_secs": 5}}, ValueError, "leave console_secs out"),
        ({"together_limit": 2}, ValueError, "together_limit needs together"),
        ({"together": ["seed"], "together_limit": 0}, ValueError, "an int from 1 up"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_written(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        sweep.run(train, Train, [{}], tmp_path / "runs", **options)
    assert not (tmp_path / "runs").exists()


def test_a_search_is_refused(tmp_path):
    pytest.importorskip("optuna")
    with pytest.raises(ValueError, match="together needs a list of points"):
        sweep.run(
            train, Train, sweep.search({"seed": [0]}, metric="loss", trials=1), tmp_path, together=["seed"]
        )


def test_the_bandit_example_finds_the_middle_rate_best(tmp_path):
    run_python(tmp_path, Path(__file__).parents[2] / "examples/09_bandit_together.py")
    command = "-m cfgutil runs runs/bandit --over seed --sort regret --json"
    groups = json.loads(run_python(tmp_path, *command.split()).stdout)
    assert [(group["count"], group["steps"]) for group in groups] == [(16, [1999, 1999])] * 3
    assert groups[0]["config"]["lr"] == 0.1
