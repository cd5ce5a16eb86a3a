"""Sweeps with `workers=N`."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cfgutil
from cfgutil import sweep
from cfgutil.sweep._engines.workers import _Parent
from tests.processes import assert_all_end, wait_until
from tests.scripts import run_script
from tests.sweep import trainers
from tests.sweep.trainers import Train, acts, children, seeds_started, starts, train

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_each_fault_fails_its_own_trial_and_the_others_finish(tmp_path, monkeypatch):
    monkeypatch.setenv("CFGUTIL_RANK", "1")
    points = acts("leak", "kill", "_exit", "exit", "unstorable", "abandon", "return")
    results = sweep.run(train, Train, points, tmp_path, workers=2)
    reasons = ["in _raise", "killed by SIGKILL", "exited with status 3", "SystemExit(0)", "cannot be stored"]
    for result, reason in zip(results[:5], reasons, strict=True):
        assert result.status == "failed"
        assert reason in result.error
    assert [result.value for result in results[5:]] == [50, 60]
    pids = {pid for _, pid in starts(tmp_path)}
    assert len(pids - {os.getpid()}) == 7
    assert_all_end([*pids, *children(tmp_path)])
    assert cfgutil.read_run(tmp_path / results[1].trial.name).info["status"] == "interrupted"


def test_a_thread_that_keeps_a_finished_trial_alive_is_ended_with_a_word(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("cfgutil.sweep._engines.workers._EXIT_SECS", 0)
    [result] = sweep.run(train, Train, acts("linger"), tmp_path, workers=1)
    assert result.status == "finished"
    assert f"{result.trial.name} has returned, but left a thread running" in capfd.readouterr().err


def test_just_that_many_trials_run_at_a_time(tmp_path):
    results = sweep.run(trainers.count_company, Train, sweep.combine(seed=range(4)), tmp_path, workers=2)
    assert max(result.value for result in results) == 2


def test_a_trial_may_start_processes_of_its_own(tmp_path):
    assert sweep.run(trainers.use_a_pool, Train, [{}], tmp_path, workers=1)[0].value == 4


def start(code, *args):
    command = [sys.executable, "-c", f"from tests.sweep.trainers import *\n{code}", *args]
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, start_new_session=True)


def test_a_worker_imports_the_script_and_gets_copies_of_what_its_guard_hides(tmp_path):
    source = """
        from __future__ import annotations
        import dataclasses, threading
        import cfgutil
        LOCK = threading.Lock()  # This cannot be copied.

        def locked(config):
            with LOCK:
                return cfgutil.override(config, {"layer.width": "16"}).layer.width

        if __name__ == "__main__":
            @dataclasses.dataclass
            class Layer:
                width: int = 8

            @dataclasses.dataclass
            class Train:
                layer: Layer = dataclasses.field(default_factory=Layer)

            def train(config, run):
                return locked(config)

            print(cfgutil.sweep.run(train, Train, [{}], "sweep", workers=1)[0].value)
    """
    assert run_script(tmp_path, source).stdout == "16\n"


def test_a_trial_that_a_worker_cannot_load_fails_and_says_why(tmp_path):
    class Unloadable:
        def __call__(self, config, run): ...

        def __reduce__(self):
            return int, ("no number",)

    [result] = sweep.run(Unloadable(), Train, [{}], tmp_path, workers=1)
    assert "a worker cannot load the trial (invalid literal" in result.error


def test_a_script_with_no_main_guard_fails_and_does_not_multiply(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import sys; sys.path.insert(0, {str(ROOT)!r})\n"
        "from tests.sweep.trainers import *\n"
        "print(sweep.run(train, Train(act='x' * 10**6), [{}], 'sweep', workers=1)[0].error)\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "the trial's process exited with status 1\n"
    assert "if __name__ == '__main__':" in done.stderr


@pytest.mark.parametrize(
    ("workers", "number"), [(2, signal.SIGINT), (2, signal.SIGKILL), (None, signal.SIGKILL)], ids=str
)
def test_a_stopped_sweep_leaves_nothing_running_and_resumes_unmixed(tmp_path, workers, number):
    points = acts("return", *["sleep once"] * (workers or 1), "return")
    process = start(f"sweep.run(train, Train, {points}, sys.argv[1], workers={workers})", tmp_path)
    begun = list(range(len(points) - 1))
    wait_until(lambda: seeds_started(tmp_path) == begun)
    os.killpg(process.pid, number)
    process.communicate(timeout=120)
    assert process.returncode == -number
    assert_all_end([pid for _, pid in starts(tmp_path)] + children(tmp_path))

    results = sweep.run(train, Train, points, tmp_path)
    assert [result.status for result in results] == ["finished"] * len(points)
    assert seeds_started(tmp_path) == sorted([*range(len(points)), *begun[1:]])
    name = results[1].trial.name
    assert cfgutil.read_run(tmp_path / name).tags == ["attempt2"]
    assert not (tmp_path / name / "checkpoint1").exists()
    if number == signal.SIGINT:
        assert "unflushed" in cfgutil.read_run(tmp_path / ".attempts" / name / "1").tags


def test_a_trial_whose_own_process_gets_sigterm_is_interrupted_to_every_reader(tmp_path):
    [result] = sweep.run(lambda config, run: signal.raise_signal(15), Train, [{}], tmp_path, workers=1)
    [run], [stored] = cfgutil.list_runs(tmp_path), sweep.results(tmp_path)
    assert result.status == stored.status == run.info["status"] == "interrupted"


def test_a_trial_that_returns_just_as_its_parent_is_killed_does_not_fail():
    ours, theirs = multiprocessing.Pipe()
    theirs.close()
    with pytest.raises(BrokenPipeError):
        ours.send("anything")
    assert _Parent(ours).note_return() is None
