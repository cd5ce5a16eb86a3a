"""SIGTERM under each engine: the trial saves, is interrupted to every reader, and goes on."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cfgutil
from cfgutil import sweep
from cfgutil._cli import main
from tests.processes import wait_until
from tests.sweep.test_executors import dask_client
from tests.sweep.trainers import Train, save_when_stopped, starts, steps_from

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ENGINES = {
    "this process": ("", 1),
    "workers": ("workers=2", 2),
    "timeout": ("timeout=600", 1),
    "threads": ("executor=ThreadPoolExecutor(2)", 2),
    "threads and timeout": ("executor=ThreadPoolExecutor(1), timeout=600", 1),
}


def start(root, arguments, act="defer"):
    code = (
        "from concurrent.futures import ThreadPoolExecutor; from tests.sweep.trainers import *\n"
        f"points = sweep.combine(seed=range(3), act={act!r})\n"
        f"sweep.run(save_when_stopped, Train, points, sys.argv[1], resume=True, {arguments})"
    )
    return subprocess.Popen([sys.executable, "-c", code, root], cwd=ROOT)


def assert_saved_and_interrupted(root, count, capsys):
    capsys.readouterr()
    assert main(["runs", str(root), "--json"]) == 0
    assert [row["status"] for row in json.loads(capsys.readouterr().out)] == ["interrupted"] * count
    assert [result.status for result in sweep.results(root)] == ["interrupted"] * count
    assert [run.info["status"] for run in cfgutil.list_runs(root)] == ["interrupted"] * count
    assert len(list(root.glob("*/checkpoint"))) == count


def assert_they_go_on(root, count, act="defer"):
    points = sweep.combine(seed=range(count), act=act)
    for result in sweep.run(save_when_stopped, Train, points, root, resume=True):
        assert steps_from(root / result.trial.name) == [0, 0, 0, 3, 3]


@pytest.mark.parametrize("engine", ENGINES)
def test_sigterm_to_a_sweep_reaches_its_trials(tmp_path, engine, capsys):
    arguments, count = ENGINES[engine]
    with start(tmp_path, arguments) as process:
        wait_until(lambda: len(starts(tmp_path)) == count)
        process.terminate()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert_saved_and_interrupted(tmp_path, count, capsys)
    assert_they_go_on(tmp_path, count)


def test_a_worker_s_trial_that_breaks_off_on_its_own_handler_goes_on_later(tmp_path, capsys):
    with start(tmp_path, "workers=1", act="break") as process:
        wait_until(lambda: starts(tmp_path))
        process.terminate()
    assert_saved_and_interrupted(tmp_path, 1, capsys)
    assert_they_go_on(tmp_path, 1, act="break")


def test_ctrl_c_lets_workers_save(tmp_path, capsys):
    with start(tmp_path, "workers=2") as process:
        wait_until(lambda: len(starts(tmp_path)) == 2)
        process.send_signal(signal.SIGINT)
    assert_saved_and_interrupted(tmp_path, 2, capsys)


def test_a_trial_s_own_handler_runs_once_though_the_trial_and_its_parent_are_both_signalled(tmp_path, capsys):
    with start(tmp_path, "workers=1", act="exit") as process:
        wait_until(lambda: starts(tmp_path))
        os.kill(starts(tmp_path)[0][1], signal.SIGTERM)
        process.terminate()
    assert_saved_and_interrupted(tmp_path, 1, capsys)
    assert_they_go_on(tmp_path, 1, act="exit")


@pytest.mark.parametrize("how", ["signalled", "retired"])
def test_a_trial_saves_when_its_dask_worker_goes_and_goes_on_elsewhere(tmp_path, how):
    with dask_client(workers=1) as client, ThreadPoolExecutor(1) as background:
        arguments = {"executor": client.get_executor(pure=False), "resume": True}
        call = background.submit(
            sweep.run, save_when_stopped, Train, [{"act": "defer"}], tmp_path, **arguments
        )
        wait_until(lambda: starts(tmp_path))
        if how == "signalled":
            os.kill(starts(tmp_path)[0][1], signal.SIGTERM)
        else:
            client.retire_workers(list(client.nthreads()))
            client.cluster.scale(2)
        [result] = call.result(timeout=300)
    run = cfgutil.read_run(tmp_path / result.trial.name)
    assert [each["status"] for each in (*run.info["earlier_attempts"], run.info)] == [
        "interrupted",
        "finished",
    ]
    assert steps_from(run) == [0, 0, 0, 3, 3]
