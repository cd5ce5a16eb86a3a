"""Trackers of a run that is in a bucket."""

import json
import os
import tempfile
from pathlib import Path

import pytest

import cfgutil
from cfgutil._cli import main
from cfgutil._folders import open_folder
from cfgutil._run.store import uploader
from cfgutil.trackers import _base
from tests.buckets import gate_of
from tests.processes import wait_until
from tests.scripts import run_python
from tests.trackers.setups import FILE_TRACKERS, VENDORS, log_media, tensorboard_server, troubles
from tests.trackers.stores import mlflow_client, mlflow_runs, read, tensorboard_events
from tests.trackers.test_catching_up import steps_in, train

pytestmark = pytest.mark.slow


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr(uploader, "SEND_SECS", 0.1)
    monkeypatch.setattr(_base, "_BUCKET_MARK_SECS", 0.1)


@pytest.fixture
def copy_down(tmp_path):
    def copy_down(url):
        folder, target = open_folder(url), tmp_path / tempfile.mkdtemp(dir=tmp_path)
        for name in folder.files_below():
            if "heartbeat" not in name and not name.startswith("metrics/"):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                folder.download(name, target / name)
        return target

    return copy_down


def test_every_tracker_keeps_its_files_there_across_a_restart(bucket, copy_down, caplog):
    names = [*FILE_TRACKERS, *VENDORS]
    train(bucket, names, [0, 1], config={"lr": 0.5})
    with cfgutil.Run(bucket, trackers=names, console_secs=None) as run:
        log_media(run, 2)
    copy = copy_down(bucket)
    for name in names:
        assert (sorted(steps_in(name, copy)), len(read(name, copy).run_ids)) == ([0, 1, 2], 1), name
    assert read("tensorboard", copy).config == {"lr": 0.5}
    assert len(tensorboard_events(copy).Images("eval/digits")) == 1
    [at_mlflow] = mlflow_runs(mlflow_client(copy))
    assert open_folder(at_mlflow.info.artifact_uri).has("tensors/attention/2.npy")
    assert not troubles(caplog)


def test_the_real_tensorboard_follows_a_live_run_and_its_restart(s3, quickly):
    variables = os.environ | {"FSSPEC_S3": json.dumps({"use_listings_cache": False})}
    run = cfgutil.Run(f"{s3}/a", config={"lr": 0.5}, trackers=["tensorboard"], console_secs=None)
    with tensorboard_server(s3, "--load_fast=false", env=variables) as board:
        with run:
            for step in range(3):
                run.log({"loss": 10.0 + step}, step)
                wait_until(lambda step=step: len(board.curve("a/tensorboard", "loss")) == step + 1)
        train(f"{s3}/a", ["tensorboard"], [1], config={"lr": 0.5})
        wait_until(lambda: board.curve("a/tensorboard", "loss") == [(0, 10.0), (1, 1.0)])
        assert board.table() == {"a/tensorboard": {"lr": 0.5}}


def test_an_outage_holds_up_no_tracker_and_doubles_no_row(s3, quickly, copy_down):
    class Mine(list):
        def log(self, values, step):
            self.append(step)

    mine = Mine()
    with cfgutil.Run(s3, trackers=[*FILE_TRACKERS, mine], console_secs=None) as run:
        assert run.trackers
        run.log({"loss": 1.0}, 0)
        run.flush()
        with gate_of(s3).failing("down"):
            run.log({"loss": 1.0}, 1)
            wait_until(lambda: mine == [0, 1])
        run.log({"loss": 1.0}, 2)
    copy = copy_down(s3)
    assert [steps_in(name, copy) for name in FILE_TRACKERS] == [[0, 1, 2]] * 2


def test_sync_reads_and_writes_there(bucket, copy_down, capsys):
    names = [*FILE_TRACKERS, "mlflow"]
    arguments = ["sync", bucket, *(f"--to={name}" for name in names)]
    for step in range(2):
        train(f"{bucket}/a", [], [step], config={"lr": 0.5})
        capsys.readouterr()
        assert main(arguments) == 0
        assert capsys.readouterr().out.splitlines() == [f"{bucket}/a: sent 1 row to {name}" for name in names]
    assert main(arguments) == 0 and capsys.readouterr().out.count("nothing new") == 3
    copy = copy_down(f"{bucket}/a")
    assert [steps_in(name, copy) for name in names] == [[0, 1]] * 3


def test_a_short_soak_loses_and_doubles_nothing():
    root = Path(__file__).parents[2]
    printed = run_python(root, "-m", "tests.soak", "--disk=20", "--s3=3").stdout
    assert "kills 20," in printed and "kills 3," in printed and printed.count("lost 0, doubled 0") == 2
