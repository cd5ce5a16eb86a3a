"""The digits trainer, run as a user runs it."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest

import cfgutil
from tests.processes import wait_until
from tests.scripts import QUICK_COMPILES, run_python, run_script
from tests.trackers.setups import fetch, free_port, serving

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


def train(folder, *flags):
    return run_python(folder, EXAMPLES / "train_digits.py", *flags, env=QUICK_COMPILES, check=False)


def test_it_learns_and_tensorboard_serves_what_it_logged(tmp_path):
    done = train(tmp_path, "--trackers=tensorboard")
    assert (done.returncode, done.stderr) == (0, "")
    assert "train/loss=" in done.stdout and float(re.search(r"test/accuracy=(\S+)", done.stdout)[1]) > 0.95
    (run,) = cfgutil.list_runs(tmp_path / "runs")
    assert run.info["status"] == "finished"
    assert len(run.series("train/grad_norm")) == len(run.series("activations/last_hidden")) == 600

    port = free_port()
    name = f"{run.directory.name}/tensorboard"
    plugins = f"http://127.0.0.1:{port}/data/plugin"

    def ask(route, **query):
        return json.loads(fetch(f"{plugins}/{route}?{urlencode(query)}"))

    server = ["tensorboard.main", f"--logdir={tmp_path}/runs", "--host=127.0.0.1", f"--port={port}"]
    with serving([*server, "--load_fast=false"], f"{plugins}/images/tags"):
        wait_until(lambda: "test/misclassified" in ask("images/tags").get(name, ()))
        curve = ask("scalars/scalars", run=name, tag="train/loss")
        assert [point[1:] for point in curve] == [
            [point.step, point.value] for point in run.series("train/loss")
        ]
        assert ask("histograms/histograms", run=name, tag="activations/last_hidden")
        request = {"allowedStatuses": ["STATUS_UNKNOWN", "STATUS_SUCCESS"], "sliceSize": 9}
        (group,) = ask("hparams/session_groups", request=json.dumps(request))["sessionGroups"]
    assert (group["hparams"]["optim.lr"], group["hparams"]["model.width"]) == (0.003, 128)


def test_files_flags_and_the_stop_threshold_steer_it(tmp_path):
    file = EXAMPLES / "configs/wide_sgd.yaml"
    flags = ["--config.optim.lr=0.05", "--config.eval_every=20", "--config.stop_threshold=0.5"]
    assert train(tmp_path, f"--config={file}", "--run_dir=here", *flags).returncode == 0
    run = cfgutil.read_run(tmp_path / "here")
    assert run.config["optim"] == {"_type_": "Sgd", "lr": 0.05, "momentum": 0.9}
    assert (run.config["model"]["width"], run.config["steps"]) == (256, 600)
    *earlier, last = run.series("validation/accuracy")
    assert all(point.value < 0.5 for point in earlier) and last.value >= 0.5
    assert run.series("train/loss")[-1].step == last.step < 600


@pytest.mark.parametrize(
    ("flag", "hint"), [("--config.optim.lrr=1", "optim.lr?"), ("--trackers=cvs", "'csv'")]
)
def test_a_typo_stops_it_before_training_with_no_traceback(tmp_path, flag, hint):
    done = train(tmp_path, flag)
    assert done.returncode != 0 and hint in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_second_start_continues_and_the_output_ends_with_a_command_that_works(tmp_path):
    folder = tmp_path / "my experiments"
    folder.mkdir()
    first, second = (train(folder, "--config.steps=20") for _ in range(2))
    (run,) = cfgutil.list_runs(folder / "runs")
    assert run.directory.name.startswith("steps-20_") and len(run.series("train/loss")) == 20
    assert "images/s=" in first.stdout and "Continuing the run" in second.stdout
    assert set(re.findall(r"^\[. \S+ (\S+):\d+\]", second.stdout, re.MULTILINE)) == {"train_digits.py"}
    shown = subprocess.run(second.stdout.splitlines()[-1], shell=True, capture_output=True, check=True)
    assert b"test/accuracy" in shown.stdout


def test_the_readme_s_trainer_runs_again_with_the_flags_in_its_comment(tmp_path):
    readme = (EXAMPLES.parent / "README.md").read_text(encoding="utf-8")
    source = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    flags = re.search(r"# python train.py (.*)", source)[1].split()
    for arguments in ([], flags, flags):
        assert run_script(tmp_path, source, *arguments).stderr == ""
    assert [len(run.info["earlier_attempts"]) for run in cfgutil.list_runs(tmp_path / "runs")] == [0, 1]
