"""Trials that wait on SLURM. Scripts stand in for its commands here; tests/slurm has the real ones."""

import json
import math
import os

import pytest

import cfgutil
from cfgutil import sweep
from cfgutil._cli import main
from cfgutil._run.read import queued
from tests.sweep.trainers import Train, train

pytestmark = pytest.mark.slow

POINTS = [{"seed": 0}, {"seed": 1, "optim.lr": math.inf}]


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A sweep of two trials, of which the second has been submitted, and whose job waits."""
    root = tmp_path / "runs/sweep"
    for name, text in {"sbatch": "echo Submitted batch job 7", "srun": "", "squeue": ""}.items():
        command(tmp_path, name, text)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(queued, "_ASKING_SECS", 1e-9)
    sweep.run(train, Train, POINTS[:1], root)
    assert sweep.submit(train, Train, POINTS, root) == ["7"]
    command(tmp_path, "squeue", f"echo 7 PENDING {root.resolve()}/.slurm/1/script.sh")
    return root


def command(folder, name, text):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def statuses(root):
    return sorted(result.status for result in sweep.results(root))


def table(capsys, *arguments):
    capsys.readouterr()
    assert main(["runs", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_trial_that_waits_is_shown_as_it_will_be_once_it_has_run(root, capsys):
    [waiting] = [result for result in sweep.results(root) if result.status == "queued"]
    [row] = table(capsys, root.parent, "--where", "status=queued")
    settings = [row["config"] for row in table(capsys, root)]
    assert (row["name"], row["step"]) == (waiting.trial.name, None)
    assert len(cfgutil.list_runs(root)) == 1
    sweep.run(train, Train, POINTS, root)
    assert statuses(root) == ["finished"] * 2
    assert waiting.trial in [result.trial for result in sweep.results(root)]
    assert [row["config"] for row in table(capsys, root)] == settings


@pytest.mark.parametrize(
    "arguments",
    [["runs"], ["runs", "--over", "seed", "--over", "optim.lr"], ["plot", "--metric", "attempt1"]],
)
def test_tables_and_plots_take_it_quietly(root, arguments, caplog):
    output = ["-o", str(root / "plot.png")] if "plot" in arguments else []
    assert main([arguments[0], str(root), *arguments[1:], *output]) == 0
    assert not caplog.messages


@pytest.mark.parametrize(("squeue", "found"), [("", ["finished"]), ("exit 1", ["finished", "queued"])])
def test_it_waits_until_slurm_says_that_its_job_is_gone(root, tmp_path, squeue, found):
    command(tmp_path, "squeue", squeue)
    assert statuses(root) == found


@pytest.mark.parametrize("text", ["", "5", '["a"]', '{"a": [1, 2]}', "[[]]"])
def test_a_damaged_or_older_list_shows_nothing_and_stops_no_submission(root, text):
    (root / ".slurm/1/trials.json").write_text(text)
    assert statuses(root) == ["finished"]
    assert sweep.submit(train, Train, POINTS, root) == ["7"]


def test_any_run_in_a_job_records_that_job(tmp_path, monkeypatch):
    for name, value in {"SLURM_JOB_ID": "9", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "2"}.items():
        monkeypatch.setenv(name, value)
    cfgutil.Run(tmp_path).close()
    assert cfgutil.read_run(tmp_path).info["slurm"]["job"] == "7_2"
