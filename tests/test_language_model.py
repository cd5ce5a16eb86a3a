"""The language model of the examples, run as a user runs it, and killed as a cluster kills it."""

import math
import signal
from pathlib import Path

import pytest

import cfgutil
from cfgutil import sweep
from tests.scripts import run_python, run_script, sharing_compiles

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[1] / "examples" / "language_model"
FLAGS = ["--config=debug", "--config.checkpoints.every=15"]

# The trainer takes a few milliseconds a step, so only a signal from within arrives at a known step.
KILLED_AT_A_STEP = """
    import os, pathlib, runpy, signal, sys, time
    import cfgutil

    example, number, last_step, *flags = sys.argv[1:]
    log = cfgutil.Run.log

    def log_and_be_killed(run, values, step):
        log(run, values, step)
        if step == int(last_step):
            if int(number) == signal.SIGKILL:
                run.flush()
                while not list(pathlib.Path().glob("**/15")):  # Orbax saves in the background.
                    time.sleep(0.05)
            os.kill(os.getpid(), int(number))

    cfgutil.Run.log = log_and_be_killed
    sys.path[0], sys.argv = example, ["train.py", *flags]
    runpy.run_path(f"{example}/train.py", run_name="__main__")
"""


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return sharing_compiles(tmp_path_factory.mktemp("compiled"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, env):
    folder = tmp_path_factory.mktemp("unbroken")
    done = run_python(folder, EXAMPLE / "train.py", *FLAGS, env=env)
    assert "tokens/s=" in done.stdout and "Traceback" not in done.stderr
    [run] = cfgutil.list_runs(folder / "runs/lm")
    return run


def history(run):
    tags = [tag for tag in run.tags if tag != "tokens/s"]
    return {tag: [(point.step, point.value) for point in run.series(tag)] for tag in tags}


def test_it_learns_on_a_mesh(unbroken):
    assert unbroken.info["status"] == "finished"
    assert unbroken.info["machine"]["accelerators"]["count"] == 2
    assert [point.step for point in unbroken.series("train/loss")] == list(range(1, 41))
    steps, losses = zip(*history(unbroken)["validation/loss"], strict=True)
    assert steps == (10, 20, 30, 40)
    assert losses[-1] < min(losses[0], 0.65 * math.log(256))


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_killed_twice_it_ends_as_an_unbroken_run_and_is_evaluated(place, unbroken, env, tmp_path, request):
    root = str(tmp_path / "runs") if place == "disk" else request.getfixturevalue("s3")
    flags = [*FLAGS, f"--root={root}"] + ["--config.checkpoints.root=checkpoints"] * (place == "s3")

    def killed(number, step):
        arguments = [EXAMPLE, str(number.value), str(step), *flags]
        done = run_script(tmp_path, KILLED_AT_A_STEP, *arguments, env=env, check=False)
        assert done.returncode == -number, done.stderr
        [run] = cfgutil.list_runs(root)
        assert run.series("train/loss")[-1].step == step and run.info["status"] != "finished"
        return done.stdout

    killed(signal.SIGTERM, 7)
    assert cfgutil.list_runs(root)[0].info["status"] == "interrupted"
    assert "Restored the checkpoint of step 7\n" in killed(signal.SIGKILL, 23)
    done = run_python(tmp_path, EXAMPLE / "train.py", *flags, env=env)
    assert "Restored the checkpoint of step 15\n" in done.stdout
    [run] = cfgutil.list_runs(root)
    assert run.info["status"] == "finished"
    assert history(run) == history(unbroken)

    step, choice = (30, ["--step=30"]) if place == "disk" else (40, [])
    run_python(tmp_path, EXAMPLE / "evaluate.py", f"--run={run.directory}", *choice, env=env)
    evaluated = cfgutil.read_run(run)
    [(at, loss)] = history(evaluated)["test/loss"]
    assert at == step and loss == pytest.approx(dict(history(run)["validation/loss"])[step], rel=0.1)
    assert history(evaluated).items() > history(run).items()
    assert (evaluated.info["status"], evaluated.info["command"]) == ("finished", run.info["command"])


def test_the_search_scores_each_trial_by_its_validation_loss(tmp_path, env):
    flags = ["--config=debug", "--config.optim.learning_rate.warmup_steps=1", "--config.steps=10"]
    run_python(tmp_path, EXAMPLE / "search.py", *flags, "--trials=2", env=env)
    results = sweep.results(tmp_path / "runs/lm-search")
    assert len(results) == 2 and {result.status for result in results} <= {"finished", "pruned"}
    for result in results:
        run = cfgutil.read_run(tmp_path / "runs/lm-search" / result.trial.name)
        assert result.score == run.series("validation/loss")[-1].value
