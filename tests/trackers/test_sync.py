"""`cfgutil sync`."""

import shutil
import time

import numpy as np
import PIL.Image
import pytest

import cfgutil
from cfgutil._cli import main
from cfgutil._run.pipeline import feed
from tests.trackers.setups import FILE_TRACKERS, PIXELS, VENDORS, free_port, log_media
from tests.trackers.stores import csv_table, mlflow_client, mlflow_runs, read, wandb_records
from tests.trackers.test_catching_up import FORMATS, steps_in, train

pytestmark = pytest.mark.slow

ALL = [*FILE_TRACKERS, *VENDORS]


@pytest.fixture
def sync(capsys):
    def sync(*arguments, to, status=0):
        capsys.readouterr()
        assert main(["sync", *map(str, arguments), *(f"--to={name}" for name in to)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return sync


@pytest.mark.parametrize("name", ALL)
def test_it_sends_a_run_with_its_config_and_then_only_what_is_new(tmp_path, sync, name):
    train(tmp_path, [], [0, 1], config={"optim": {"lr": 0.5}})
    assert sync(tmp_path, to=[name]) == f"{tmp_path}: sent 2 rows to {name}\n"
    files = sorted(tmp_path.rglob("*"))
    assert sync(tmp_path, to=[name]) == f"{tmp_path}: nothing new for {name}\n"
    assert [path for path in tmp_path.rglob("*") if path not in files and "heartbeat" not in path.name] == []
    train(tmp_path, [], [2])
    assert sync(tmp_path, to=[name]) == f"{tmp_path}: sent 1 row to {name}\n"
    train(tmp_path, [name], [3])
    assert "nothing new" in sync(tmp_path, to=[name])
    stored = read(name, tmp_path)
    assert (steps_in(name, tmp_path), len(stored.run_ids)) == ([0, 1, 2, 3], 1)
    assert name == "csv" or float(stored.config["optim.lr"]) == 0.5
    assert cfgutil.read_run(tmp_path).info["status"] == "finished"


def test_media_names_times_and_the_status_are_the_runs_own(tmp_path, sync):
    with pytest.raises(ZeroDivisionError), cfgutil.Run(tmp_path, name="first", project="digits") as run:
        log_media(run)
        raise ZeroDivisionError
    done = time.time()
    [point] = cfgutil.read_run(tmp_path).series("loss")
    sync(tmp_path, to=["mlflow", "wandb", "csv"])
    client = mlflow_client(tmp_path)
    [info] = [run.info for run in mlflow_runs(client)]
    assert (info.run_name, info.status, client.get_experiment(info.experiment_id).name) == (
        "first",
        "FAILED",
        "digits",
    )
    [metric] = client.get_metric_history(info.run_id, "loss")
    assert info.start_time <= metric.timestamp == int(point.wall_time * 1000) <= info.end_time <= done * 1000
    [image] = tmp_path.glob("mlflow/artifacts/*/artifacts/images/eval*digits*.png")
    assert np.array_equal(PIL.Image.open(image), PIXELS)
    [row] = [record["item"] for record in wandb_records(tmp_path, "history")]
    assert (row["_timestamp"], row["act._type"]) == (point.wall_time, "histogram")
    assert wandb_records(tmp_path, "run")[0]["project"] == "digits"
    assert [record["exit_code"] for record in wandb_records(tmp_path, "exit")] == [1]
    assert float(csv_table(tmp_path)[1][1]) == point.wall_time


def test_runs_and_sweeps_of_format_1_are_sent_whole(tmp_path, sync):
    for sample in ("run-1", "run-1-tracked", "sweep-1"):
        shutil.copytree(FORMATS / sample, tmp_path / sample)
    runs = cfgutil.list_runs(tmp_path)
    before = [(run.directory / "run_info.json").read_bytes() for run in runs]
    assert len(sync(tmp_path, to=[*FILE_TRACKERS, "mlflow"]).splitlines()) == 3 * len(runs) == 12
    for run in runs:
        rows = (run.directory / "metrics.jsonl").read_bytes().count(b"\n")
        assert len(csv_table(run.directory)) == 1 + rows
        for name in ("tensorboard", "mlflow"):
            assert set(run.tags) & read(name, run.directory).numbers.keys()
    assert steps_in("tensorboard", tmp_path / "run-1-tracked") == list(range(6))
    assert [(run.directory / "run_info.json").read_bytes() for run in runs] == before


def test_a_vendor_that_joined_late_gets_the_whole_run(tmp_path, sync):
    train(tmp_path, [], [0])
    train(tmp_path, ["mlflow", "comet"], [1])
    sync(tmp_path, to=["mlflow", "comet"])
    assert (sorted(steps_in("mlflow", tmp_path)), len(read("mlflow", tmp_path).run_ids)) == ([0, 1], 1)
    assert (steps_in("comet", tmp_path), len(read("comet", tmp_path).run_ids)) == ([1, 0, 1], 2)


def test_rows_that_a_vendor_refused_are_sent_again(tmp_path, sync, caplog):
    with cfgutil.Run(tmp_path, trackers=["mlflow"]) as run:
        run.trackers["mlflow"].tracker.log_batch = None
        run.log({"loss": 1.0}, 0)
    assert "; `cfgutil sync` sends what it lacks" in caplog.text and not steps_in("mlflow", tmp_path)
    sync(tmp_path, to=["mlflow"])
    assert steps_in("mlflow", tmp_path) == [0]


def test_each_store_of_a_vendor_has_its_own_position_and_run(tmp_path, sync, monkeypatch):
    for step in range(2):
        train(tmp_path / "run", ["mlflow"], [step])
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared/mlflow/mlflow.db")
            assert "sent 1 row" in sync(tmp_path / "run", to=["mlflow"])
    for folder in (tmp_path / "run", tmp_path / "shared"):
        assert (steps_in("mlflow", folder), len(read("mlflow", folder).run_ids)) == ([0, 1], 1)


def test_a_live_run_is_sent_as_far_as_it_has_come_unless_it_feeds_that_tracker(tmp_path, sync):
    with cfgutil.Run(tmp_path, trackers=["csv"], console_secs=None) as run:
        for step in range(2):
            run.log({"loss": 1.0}, step)
            run.flush()
            assert sync(tmp_path, to=["csv", "mlflow"]).splitlines() == [
                f"{tmp_path}: is live, and feeds csv itself",
                f"{tmp_path}: sent 1 row to mlflow",
            ]
        assert [run.info.status for run in mlflow_runs(mlflow_client(tmp_path))] == ["RUNNING"]
    sync(tmp_path, to=["mlflow"])
    assert [run.info.status for run in mlflow_runs(mlflow_client(tmp_path))] == ["FINISHED"]
    assert steps_in("csv", tmp_path) == steps_in("mlflow", tmp_path) == [0, 1]


def test_a_second_sync_of_one_run_is_refused(tmp_path, sync):
    from cfgutil._folders import open_folder
    from cfgutil._run.store import claim

    train(tmp_path, [], [0])
    with claim.acquire(open_folder(tmp_path / ".positions")):
        assert "another `cfgutil sync` is at work on it" in sync(tmp_path, to=["csv"], status=1)


def test_a_damaged_run_is_named_and_the_others_are_sent(tmp_path, sync):
    for name in "ab":
        train(tmp_path / name, [], [0])
    (tmp_path / "a/run_info.json").write_text("{")
    assert "a/run_info.json is damaged" in sync(tmp_path, to=["csv"], status=1)
    assert steps_in("csv", tmp_path / "b") == [0]


def test_a_server_that_does_not_answer_ends_the_command(tmp_path, sync, monkeypatch):
    for name in "ab":
        train(tmp_path / name, [], [0])
    monkeypatch.setattr(feed, "PATIENCE_SECS", 1.0)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert sync(tmp_path, to=["mlflow"], status=1).splitlines() == [
        f"cfgutil: {tmp_path}/a: mlflow made no progress for 1 seconds",
        "cfgutil: mlflow does not answer, so the remaining runs are not sent to it",
    ]


def test_wrong_usage_is_one_line(tmp_path, sync):
    assert (
        sync(tmp_path, to=["wanbd"], status=2) == "cfgutil: unknown tracker 'wanbd'; did you mean 'wandb'?\n"
    )
    assert sync(tmp_path, to=["csv"], status=2) == f"cfgutil: found no run in {tmp_path}\n"
    assert "there is no directory" in sync(tmp_path / "nowhere", to=["csv"], status=2)


def test_a_live_addition_feeds_its_tracker_itself(tmp_path, sync):
    train(tmp_path, ["csv"], [0])
    with cfgutil.Run(tmp_path, trackers=["csv"], mode="add", console_secs=None) as run:
        run.log({"loss": 1.0}, 1)
        run.flush()
        assert sync(tmp_path, to=["csv"]) == f"{tmp_path}: is live, and feeds csv itself\n"
    assert steps_in("csv", tmp_path) == [0, 1]
