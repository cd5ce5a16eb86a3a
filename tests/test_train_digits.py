"""The digits trainer, run as a user runs it."""

import json
import re
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

import cfgutil
from tests.processes import wait_until

EXAMPLES = Path(__file__).parents[1] / "examples"


def train(folder, *flags):
    command = [sys.executable, EXAMPLES / "train_digits.py", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture
def tensorboard(tmp_path):
    """Starts the real server on a folder, and gives a function that asks it for a plugin's data."""
    servers = []

    def start(logdir):
        flags = ["--logdir", logdir, "--host=127.0.0.1", "--port=0", "--load_fast=false"]
        command = [sys.executable, "-m", "tensorboard.main", *flags]
        with open(tmp_path / "server.log", "w") as log:
            servers.append(subprocess.Popen(command, stdout=log, stderr=log))

        def address():
            return re.search(r"http://127\.0\.0\.1:\d+/", (tmp_path / "server.log").read_text())

        def ask(route, **query):
            url = f"{address()[0]}data/plugin/{route}?{urllib.parse.urlencode(query)}"
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
                return json.load(response)

        wait_until(address)
        return ask

    yield start
    for server in servers:
        server.kill()
        server.wait()


def test_it_learns_and_tensorboard_serves_what_it_logged(tmp_path, tensorboard):
    done = train(tmp_path, "--trackers=tensorboard")
    assert (done.returncode, done.stderr) == (0, "")
    assert "train/loss=" in done.stdout and float(re.search(r"test/accuracy=(\S+)", done.stdout)[1]) > 0.95
    (run,) = cfgutil.list_runs(tmp_path / "runs")
    assert run.info["status"] == "finished"
    assert len(run.series("train/grad_norm")) == len(run.series("activations/last_hidden")) == 600

    ask = tensorboard(tmp_path / "runs")
    wait_until(lambda: any("test/misclassified" in tags for tags in ask("images/tags").values()))
    (name,) = ask("images/tags")
    curve = ask("scalars/scalars", run=name, tag="train/loss")
    assert [point[1:] for point in curve] == [[point.step, point.value] for point in run.series("train/loss")]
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
    ("flag", "hint"), [("--config.optim.lrr=1", "optim.lr?"), ("--trackers=cvs", "'csv'?")]
)
def test_a_typo_stops_it_before_training_with_no_traceback(tmp_path, flag, hint):
    done = train(tmp_path, flag)
    assert done.returncode != 0 and hint in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())
