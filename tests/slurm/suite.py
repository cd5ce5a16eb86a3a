"""`sweep.submit` on a real SLURM. `make test-slurm` runs this."""

import contextlib
import getpass
import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

import pytest

import cfgutil
from cfgutil import sweep
from tests.processes import wait_until
from tests.scripts import run_python, run_script
from tests.slurm import cluster
from tests.slurm.cluster import output
from tests.slurm.neighbour import notes
from tests.sweep.trainers import Train

PROGRAM = Path(__file__).with_name("program.py")


@pytest.fixture(scope="session")
def daemons(tmp_path_factory, request):
    with cluster.running(tmp_path_factory.mktemp("slurm"), getattr(request, "param", "pgid")) as variables:
        yield variables


@pytest.fixture
def root(tmp_path, daemons, monkeypatch):
    """The folder of a sweep. A job that a test leaves behind is cancelled."""
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
        monkeypatch.delenv(name)
    for name, value in daemons.items():
        monkeypatch.setenv(name, value)
    root = tmp_path / "my sweep"
    root.mkdir()
    yield root
    output("scancel", f"--user={getpass.getuser()}")
    wait_for_the_queue()
    for log in sorted(root.glob(".slurm/*/*_log.*")):
        print(f"--- {log.name}\n{log.read_text()}")


def submit(root, points, *, program=PROGRAM, **arguments):
    """The submitter runs in another folder than its script's, and has exited when this returns."""
    done = run_python(root.parent, program, root.name, json.dumps({"points": points, **arguments}))
    return json.loads(done.stdout)


def seeds(count, **more):
    return sweep.combine(seed=range(count), **more)


def queue():
    return output("squeue", "--noheader", "--array", "--format=%T").split()


def wait_for_the_queue():
    wait_until(lambda: not queue(), seconds=300)


def hold(root, points, count, **arguments):
    """Submit, and wait until `count` trials stand at step 3, with a checkpoint after step 1."""
    (root / "hold").touch()
    ids = submit(root, points, **arguments)
    wait_until(lambda: len(notes(root, "holding")) >= count)
    return ids


def statuses(root):
    return [result.status for result in sweep.results(root)]


def table(root):
    rows = json.loads(run_python(root, "-m", "cfgutil", "runs", ".", "--json").stdout)
    return [row["status"] for row in rows]


def assert_interrupted(root, count):
    wait_until(lambda: statuses(root) == ["interrupted"] * count)
    assert [run.info["status"] for run in cfgutil.list_runs(root)] == ["interrupted"] * count
    assert table(root) == ["interrupted"] * count


@contextlib.contextmanager
def preempting(root):
    go = root / "go"
    wait = f"--wrap=until test -e '{go}'; do sleep 0.1; done"
    output("sbatch", "--partition=high", "--cpus-per-task=2", "--output=/dev/null", wait)
    yield
    go.touch()


def failing(root, **counts):
    """A job's `setup`, after which so many calls of each command fail as they do with a busy controller."""
    for command, count in counts.items():
        calls = shlex.quote(f"{root}/{command}.calls")
        (root / command).write_text(
            f"#!/bin/sh\necho >> {calls}\n"
            f'test $(wc -l < {calls}) -gt {count} && exec {shutil.which(command)} "$@"\n'
            "echo 'Socket timed out on send/recv operation' >&2; exit 1\n"
        )
        (root / command).chmod(0o755)
    return f"export PATH={shlex.quote(str(root))}:$PATH"


def logs(root):
    return "".join(log.read_text() for log in root.glob(".slurm/*/*_log.err"))


def assert_all_went_on(root, count):
    wait_for_the_queue()
    assert statuses(root) == ["finished"] * count
    assert sorted(notes(root, "ends")) == list(range(count))
    for run in cfgutil.list_runs(root):
        assert [(point.step, point.value) for point in run.series("from")] == [
            (0, 0),
            (1, 0),
            (2, 2),
            (3, 2),
            (4, 2),
        ]
        # The rows of steps 2 and 3 were never flushed, and reached the file all the same.
        assert (run.directory / "metrics.jsonl").read_text().count('"from"') == 7
    assert not list(root.glob(".attempts/*/1"))


def test_jobs_work_through_a_list_and_a_second_call_repeats_nothing(root):
    points = seeds(4, model="large")
    ids = hold(root, points, 2, jobs=2)
    assert sorted(output("squeue", "--noheader", "--array", "--format=%i").split()) == ids
    assert statuses(root) == table(root) == ["running"] * 2 + ["queued"] * 2
    assert sweep.results(root)[3].trial.overrides == points[3]
    records = [run.info["slurm"] for run in cfgutil.list_runs(root)]
    assert sorted(record["job"] for record in records) == ids
    assert all(" begins" in Path(record["log"]).read_text() for record in records)
    assert submit(root, points, jobs=2) == []
    (root / "hold").unlink()
    wait_for_the_queue()
    assert submit(root, points, jobs=2) == []
    assert sorted(seed for seed, _, _ in notes(root, "starts")) == [0, 1, 2, 3]
    found = [(result.trial.overrides, result.status, result.value) for result in sweep.results(root)]
    assert found == [(point, "finished", 16) for point in points]


def test_further_points_wait_so_that_no_more_than_so_many_jobs_run(root):
    hold(root, seeds(1), 1, jobs=1)
    assert len(submit(root, seeds(3), jobs=1)) == 1
    assert submit(root, seeds(3), jobs=1) == []
    time.sleep(3)  # The node has a free CPU, and SLURM looks for work every second.
    assert sorted(queue()) == ["PENDING", "RUNNING"]
    (root / "hold").unlink()
    wait_for_the_queue()
    assert notes(root, "ends") == [0, 1, 2]


def preempt_and_resume(root, acts=("defer", "exit"), **slurm):
    points = sweep.paired(seed=[0, 1], act=list(acts))
    hold(root, points, 2, jobs=2, slurm=slurm)
    with preempting(root):
        assert_interrupted(root, 2)
        assert submit(root, points, jobs=2) == []
    assert_all_went_on(root, 2)
    assert sorted(notes(root, "starts")) == [[0, 0, "0"], [0, 2, "1"], [1, 0, "0"], [1, 2, "1"]]


def test_preempted_trials_save_and_go_on_though_slurm_signals_only_their_jobs(root):
    preempt_and_resume(root)


def test_a_preemption_with_a_grace_time_is_no_time_limit_and_no_stall(root):
    preempt_and_resume(root, partition="grace", timeout_min=30)
    assert "was preempted" in logs(root)
    assert "out of time" not in logs(root)


def test_a_job_in_an_odd_path_gets_its_parameters_and_leaves_the_gpus_to_its_trial(root, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "absent")
    odd = root / 'it\'s "é" #1 $HOME `x` *;'
    setup = f"export NOTE_IMPORTS={shlex.quote(str(root))} CUDA_VISIBLE_DEVICES=2,3; unset JAX_PLATFORMS"
    submit(odd, seeds(1), slurm={"partition": "low", "setup": setup})
    wait_for_the_queue()
    assert notes(root, "imports") == [[None, "cpu", ""], ["0", None, "2,3"]]
    assert statuses(odd) == ["finished"]
    assert " begins" in Path(cfgutil.list_runs(odd)[0].info["slurm"]["log"]).read_text()


@pytest.mark.parametrize("name", ["100%", "a\\b", "a\nb", "\udcff"], ids=ascii)
def test_a_path_that_slurm_would_mangle_is_refused(root, name):
    with pytest.raises(ValueError, match="SLURM cannot write its logs"):
        sweep.submit(print, Train, [{}], root / name)


def test_a_job_that_is_warned_of_its_time_limit_is_requeued_alone_though_squeue_fails(root):
    slurm = {"timeout_min": 30, "setup": failing(root, squeue=1, scontrol=1)}
    ids = hold(root, seeds(2, act="defer"), 2, jobs=2, slurm=slurm)
    output("scancel", "--signal=USR2", ids[-1])
    wait_until(lambda: notes(root, "ends"))
    assert sorted(statuses(root))[1] == "running"
    assert len(notes(root, "starts")) == 3
    failing(root, squeue=1000)  # The other job never learns its state.
    output("scancel", "--signal=USR2", ids[0])
    assert_all_went_on(root, 2)


def test_a_job_that_reaches_its_time_limit_is_requeued_with_or_without_a_warning(root):
    (root / "hold").touch()
    # SLURM looks at the limits every 30 seconds. It warns the first job then, and ends the second.
    submit(root, seeds(1), slurm={"timeout_min": 3, "slurm_signal_delay_s": 100})
    wait_until(lambda: notes(root, "holding"))
    unwarned = {"timeout_min": 1, "additional_parameters": {"signal": "CONT@1"}}
    submit(root, seeds(2), jobs=2, slurm=unwarned)
    assert_all_went_on(root, 2)
    assert logs(root).count("DUE TO TIME LIMIT") >= 1
    assert logs(root).count("This job is out of time, and is requeued") == 2


def test_a_limit_that_comes_soon_after_its_warning_leaves_time_to_requeue(root):
    [job] = hold(root, seeds(1, act="deaf"), 1, slurm={"timeout_min": 60, "signal_delay_s": 1000})
    output("scancel", "--signal=USR2", job)
    wait_until(lambda: "Waiting for" in logs(root))
    output("scancel", "--signal=TERM", job)
    wait_for_the_queue()
    assert statuses(root) == ["finished"]
    assert notes(root, "starts") == [[0, 0, "0"], [0, 2, "1"]]


def test_a_trial_that_gets_no_further_is_not_requeued_for_ever(root):
    [job] = hold(root, seeds(1, act="stall"), 1, slurm={"timeout_min": 30, "max_num_timeout": 0})
    output("scancel", "--signal=USR2", job)
    wait_until(lambda: len(notes(root, "holding")) == 2)
    output("scancel", "--signal=USR2", job)
    wait_for_the_queue()
    [result] = sweep.results(root)
    assert result.status == "failed"
    assert "ran out of time" in result.error
    assert "no new step" in result.error


def test_a_job_may_submit_a_sweep(root):
    command = shlex.join([sys.executable, str(PROGRAM), str(root), json.dumps({"points": seeds(1)})])
    output("sbatch", "--array=7", "--output=/dev/null", f"--wrap={command}")
    wait_until(lambda: notes(root, "starts"))
    wait_for_the_queue()
    assert statuses(root) == ["finished"]


def test_a_cancelled_job_stays_away_and_the_next_call_takes_up_its_trial(root):
    output("scancel", *hold(root, seeds(2, act="defer"), 1))
    wait_for_the_queue()
    assert_interrupted(root, 1)
    assert len(submit(root, seeds(1, act="defer"))) == 1
    assert_all_went_on(root, 1)


def test_faults_cost_their_own_trials_which_the_next_call_tries_again(root):
    points = sweep.paired(seed=range(3), act=["crash", "raise", "count"])
    submit(root, points)
    wait_for_the_queue()
    counted, crashed, raised = sweep.results(root)
    assert (counted.status, crashed.status, raised.status) == ("finished", "failed", "failed")
    assert "killed by SIGKILL" in crashed.error
    assert "ArithmeticError: diverged" in raised.error
    assert [seed for seed, _, _ in notes(root, "starts")] == [0, 0, 0, 0, 1, 2]
    (root / "mended").touch()
    submit(root, points[1:])
    wait_for_the_queue()
    assert notes(root, "ends") == [2, 1]
    submit(root, points[2:], rerun=True)
    wait_for_the_queue()
    assert notes(root, "ends") == [2, 1, 2]


def test_a_timeout_ends_a_trial_and_not_its_job(root):
    (root / "hold").touch()
    submit(root, sweep.paired(seed=[0, 1], steps=[5, 2]), timeout=3)
    wait_for_the_queue()
    assert statuses(root) == ["failed", "finished"]
    assert "timed out after 3 seconds" in sweep.results(root)[0].error


def test_a_search_survives_a_requeue_and_can_be_extended(root):
    import optuna

    ids = hold(root, 6, 2, jobs=2)
    assert submit(root, 6, jobs=2) == []
    output("scontrol", "requeue", ids[0])
    wait_until(lambda: "interrupted" in statuses(root) or len(notes(root, "starts")) > 2)
    (root / "hold").unlink()
    wait_for_the_queue()
    assert len(statuses(root)) == 6
    assert len(submit(root, 8, jobs=4)) == 2
    wait_for_the_queue()
    journal = optuna.storages.journal.JournalFileBackend(str(root / "study.log"))
    study = optuna.load_study(study_name=None, storage=optuna.storages.JournalStorage(journal))
    assert len(study.trials) == len(statuses(root)) == 8
    assert {draw.state.name for draw in study.trials} <= {"COMPLETE", "PRUNED"}
    assert sorted(start for _, start, _ in notes(root, "starts")) == [0] * 8 + [2]


@pytest.mark.parametrize("points", [seeds(1, model="small"), 1], ids=["list", "search"])
def test_a_script_with_no_guard_is_sent_as_a_notebook_is(root, points):
    script = root.parent / "code" / "unguarded.py"
    script.parent.mkdir()
    script.write_text(PROGRAM.read_text().replace('if __name__ == "__main__":', "if True:"))
    script.with_name("neighbour.py").write_text(PROGRAM.with_name("neighbour.py").read_text())
    submit(root, points, program=script)
    wait_for_the_queue()
    [result] = sweep.results(root)
    assert (result.status, result.value) == ("finished", result.trial.config["model"]["width"])
    assert result.value != 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": [{"seed": 0}, {"sed": 1}]}, "did you mean seed"),
        ({"slurm": {"timeout": 5}}, "ValueError: submitit does not take these slurm parameters"),
        ({"slurm": {"tasks_per_node": 2}}, "ValueError: a trial is one process"),
        ({"slurm": {"partition": "absent"}}, "Invalid partition name"),
        ({"jobs": 0}, "jobs must be an int from 1 up"),
    ],
)
def test_a_mistake_is_reported_at_once_and_nothing_is_queued(root, arguments, message):
    done = run_python(root, PROGRAM, ".", json.dumps({"points": seeds(1)} | arguments), check=False)
    assert done.returncode
    assert message in done.stderr
    assert not queue()


@pytest.mark.parametrize(
    ("slurm", "problem"),
    [
        ({"use_srun": False}, "use_srun cannot be False"),
        ({"additional_parameters": {"no-requeue": True}}, "cannot be turned off"),
        ({"additional_parameters": {"ntasks-per-gpu": 2}}, "a trial is one process"),
        ({"timeout_min": 5, "slurm_time": 9}, "twice, as timeout_min and as slurm_time"),
        ({"partition": "a", "slurm_partition": "b"}, "twice"),
        ({"mem_gb": 5, "additional_parameters": {"mem": "9G"}}, "twice, as mem_gb and as mem"),
        ({"additional_parameters": {"clusters": "other"}}, "set the variable SLURM_CLUSTERS"),
        ({"array_parallelism": 1}, "jobs= says how many"),
        ({"comment": "two\nlines"}, "one line of text"),
        ({"max_num_timeout": "3"}, "must be an int from 0 up"),
    ],
)
def test_parameters_that_would_not_have_their_effect_are_refused(root, slurm, problem):
    with pytest.raises(ValueError, match=problem):
        sweep.submit(print, Train, [{}], root, slurm=slurm)


def test_a_job_keeps_the_path_that_its_setup_gives_it(root, tmp_path):
    (tmp_path / "late").mkdir()
    (tmp_path / "late/only_in_the_job.py").write_text("VALUE = 7")
    setup = f"export PYTHONPATH={shlex.quote(str(tmp_path / 'late'))}:$PYTHONPATH"
    slurm = {"setup": setup, "exclusive": False}
    source = f"""
        import dataclasses
        from cfgutil import sweep

        @dataclasses.dataclass
        class Train:
            seed: int = 0

        def train(config, run):
            import only_in_the_job
            return only_in_the_job.VALUE

        if __name__ == "__main__":
            sweep.submit(train, Train, [{{}}], {str(root)!r}, slurm={slurm!r})
    """
    run_script(tmp_path, source)
    wait_for_the_queue()
    assert [result.value for result in sweep.results(root)] == [7]


@pytest.mark.parametrize("daemons", ["linuxproc"], indirect=True)
def test_a_trial_that_both_slurm_and_its_job_signal_takes_that_as_one_signal(root):
    preempt_and_resume(root, acts=("count", "defer"))
