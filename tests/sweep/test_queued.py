"""Trials that wait on SLURM. Scripts stand in for its commands here; tests/slurm has the real ones."""

import json
import math
import os
import subprocess
import sys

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


def run_job(submission):
    """The first job of a submission."""
    call = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).function()"
    words = [sys.executable, "-c", call, min(submission.glob("*_submitted.pkl"))]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def files_with(root, secret):
    paths = (path for path in root.glob(".slurm/*/*") if path.is_file())
    return sorted(path for path in paths if secret.encode() in path.read_bytes())


def test_a_secret_stays_only_while_a_job_needs_it_and_only_for_its_owner(root, tmp_path, monkeypatch):
    secret = "a-long-key-12345"
    monkeypatch.setattr(sys, "argv", ["sweep.py", f"--api_key={secret}"])
    command(tmp_path, "squeue", "")
    sweep.submit(train, Train, [{"seed": 2}, {"seed": 3}], root, jobs=2)
    first, second = files_with(root, secret)
    assert not (first.stat().st_mode | first.parent.stat().st_mode) & 0o077

    run_job(first.parent).check_returncode()
    run_job(first.parent).check_returncode()  # As when somebody requeues it afterwards.
    assert statuses(root) == ["finished"] * 3
    assert files_with(root, secret) == [second]

    command(tmp_path, "squeue", f"echo 7_1 PENDING {second.parent.resolve()}/script.sh")
    assert sweep.submit(train, Train, [{"seed": 2}], root) == [] and second.exists()
    command(tmp_path, "squeue", "")
    assert sweep.submit(train, Train, [{"seed": 2}], root) == [] and not second.exists()


def test_a_search_whose_file_was_edited_while_its_job_waited_is_refused(root, tmp_path):
    source = tmp_path / "base.yaml"
    source.write_text("optim: {lr: 0.5}")
    search = sweep.search({"seed": [0, 1]}, metric="loss", trials=1)
    sweep.submit(train, Train, search, tmp_path / "search", sources=[source])
    source.write_text("optim: {lr: 0.25}")
    assert (
        "gave another config when this search was submitted" in run_job(tmp_path / "search/.slurm/1").stderr
    )
    sweep.submit(train, Train, search, tmp_path / "search", sources=[source])
    run_job(tmp_path / "search/.slurm/2").check_returncode()
    assert [result.trial.config["optim"]["lr"] for result in sweep.results(tmp_path / "search")] == [0.25]


def test_a_submission_that_slurm_refuses_leaves_no_work_behind(root, tmp_path):
    command(tmp_path, "sbatch", "exit 1")
    with pytest.raises(RuntimeError, match="SLURM refused"):
        sweep.submit(train, Train, [{"seed": 2}], root)
    assert not list(root.glob(".slurm/2/work*"))


def test_any_run_in_a_job_records_that_job(tmp_path, monkeypatch):
    for name, value in {"SLURM_JOB_ID": "9", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "2"}.items():
        monkeypatch.setenv(name, value)
    cfgutil.Run(tmp_path).close()
    assert cfgutil.read_run(tmp_path).info["slurm"]["job"] == "7_2"
