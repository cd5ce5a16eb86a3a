"""Trackers read on from their position in the run's rows: after a kill, a full disk, or a late start."""

import shutil
import signal
import threading
from pathlib import Path

import pytest

import cfgutil
from cfgutil._run.pipeline import feed, stored_feed
from tests.processes import wait_until
from tests.scripts import run_script
from tests.trackers.setups import FILE_TRACKERS, VENDORS, open_run, troubles
from tests.trackers.stores import csv_table, read, tensorboard_rows

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parents[1] / "formats"

# The trackers stop for good at the given step, so the kill finds them behind.
KILLED = """
import json, os, pathlib, signal, sys, threading, time
import cfgutil
from cfgutil._run.pipeline import stored_feed
from cfgutil.trackers import _base

directory, names, stop, marked = sys.argv[1], sys.argv[2].split(","), 150, sys.argv[3:]
_base._DISK_MARK_SECS = 0.05 if marked else 1000
stored_feed._POLL_SECS = 0.05
run = cfgutil.Run(directory, trackers=names, console_secs=None)
stopped = threading.Semaphore(0)

def stop_early(tracker, write):
    def write_some(rows):
        write([row for row in rows if row.step < stop])
        if rows[-1].step >= stop:
            stopped.release()
            threading.Event().wait()
    tracker.write = write_some

def position(name):
    [file] = pathlib.Path(directory, ".positions").glob(f"{name}*.json")
    return json.loads(file.read_text())["end"]

for tracker in run.trackers.values():
    stop_early(tracker, tracker.write)
for step in range(1000):
    run.log({"loss": float(step)}, step)
    if step == 100:
        run.flush()
        while not all(map(position, marked)):
            time.sleep(0.02)
run.flush()
for name in names:
    stopped.acquire()
os.kill(os.getpid(), signal.SIGKILL)
"""


def kill_behind(tmp_path, directory, names, *, marked):
    """The trackers that are `marked` have saved a position beyond the first row by then."""
    arguments = (str(directory), ",".join(names), *marked)
    # It must not share this process's W&B service, which would outlive it and keep its run open.
    done = run_script(tmp_path, KILLED, *arguments, env={"WANDB_SERVICE": ""}, check=False)
    assert done.returncode == -signal.SIGKILL, done.stderr


def steps_in(name, directory, metric="loss"):
    if name == "tensorboard":
        return [step for step, values in tensorboard_rows(directory) if metric in values]
    return [step for step, _ in read(name, directory).numbers[metric]]


def train(directory, names, steps, **arguments):
    with cfgutil.Run(directory, trackers=names, console_secs=None, **arguments) as run:
        for step in steps:
            run.log({"loss": float(step)}, step)


@pytest.mark.parametrize("marked", [[], FILE_TRACKERS], ids=["before any position", "past a position"])
def test_after_a_kill_the_files_hold_each_row_once(tmp_path, caplog, marked):
    kill_behind(tmp_path, tmp_path / "run", FILE_TRACKERS, marked=marked)
    assert [len(steps_in(name, tmp_path / "run")) for name in FILE_TRACKERS] == [150, 150]
    train(tmp_path / "run", FILE_TRACKERS, [1000])
    for name in FILE_TRACKERS:
        assert steps_in(name, tmp_path / "run") == list(range(1001)), name
    assert not troubles(caplog)


def test_after_a_kill_no_vendor_lacks_a_row(tmp_path, caplog):
    kill_behind(tmp_path, tmp_path / "run", VENDORS, marked=["mlflow"])
    for cut_short in (*tmp_path.glob("run/wandb/offline-run-*/*.wandb"), *tmp_path.glob("run/comet/*.zip")):
        cut_short.unlink()  # The kill has left nothing in it that can be read.
    train(tmp_path / "run", VENDORS, [1000])
    for name in VENDORS:
        assert sorted(steps_in(name, tmp_path / "run")) == list(range(1001)), name
        assert len(read(name, tmp_path / "run").run_ids) == 1
    assert not troubles(caplog)


def test_no_draft_of_a_file_outlives_the_restart(tmp_path):
    train(tmp_path, FILE_TRACKERS, [0])
    for folder in (".", ".positions", "columns", "media", "tensorboard"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / ".0123456789ab.tmp").write_text("half")
    train(tmp_path, FILE_TRACKERS, [1])
    assert not list(tmp_path.rglob("*.tmp"))


def test_a_late_tracker_starts_from_the_first_row_only_if_it_writes_files(tmp_path):
    class Mine(list):
        def log(self, values, step):
            self.append(step)

    train(tmp_path, [], [0, 1], config={"lr": 0.5})
    mine = Mine()
    train(tmp_path, [*FILE_TRACKERS, "mlflow", mine], [2])
    assert [steps_in(name, tmp_path) for name in (*FILE_TRACKERS, "mlflow")] == [[0, 1, 2], [0, 1, 2], [2]]
    assert mine == [2]
    assert (read("tensorboard", tmp_path).config, read("mlflow", tmp_path).config) == (
        {"lr": 0.5},
        {"lr": "0.5"},
    )


def test_a_tracker_that_sat_out_an_attempt_gets_its_rows_later(tmp_path):
    names = [*FILE_TRACKERS, "mlflow"]
    for step, trackers in enumerate([names, [], names]):
        train(tmp_path, trackers, [step])
    assert [steps_in(name, tmp_path) for name in names] == [[0, 1, 2]] * 3


def remove_files(directory):
    shutil.rmtree(directory / "tensorboard")
    (directory / "metrics.csv").unlink()


def shorten_files(directory):
    for path in (directory / "metrics.csv", max((directory / "tensorboard").iterdir())):
        path.write_bytes(path.read_bytes()[:-70])


def spoil_positions(directory):
    (directory / ".positions/csv.json").write_text('{"end": "far"')
    (directory / ".positions/tensorboard.json").write_text('{"end": -1, "whole": true, "mark": null}')


@pytest.mark.parametrize(
    "damage",
    [remove_files, shorten_files, spoil_positions, lambda path: shutil.rmtree(path / ".positions")],
)
def test_files_that_no_longer_match_their_position_are_written_afresh(tmp_path, caplog, damage):
    train(tmp_path, FILE_TRACKERS, range(10))
    damage(tmp_path)
    train(tmp_path, FILE_TRACKERS, [10])
    assert [steps_in(name, tmp_path) for name in FILE_TRACKERS] == [list(range(11))] * 2
    assert not troubles(caplog)


def test_a_position_beyond_rows_that_a_power_cut_took_skips_no_later_ones(tmp_path):
    names = [*FILE_TRACKERS, "mlflow"]
    train(tmp_path, names, range(10))
    lines = (tmp_path / "metrics.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "metrics.jsonl").write_bytes(b"".join(lines[:5]))
    info = tmp_path / "run_info.json"
    info.write_text(info.read_text().replace('"finished"', '"running"'))
    train(tmp_path, [], range(20, 30))
    train(tmp_path, names, [30])
    assert steps_in("csv", tmp_path) == [*range(5), *range(20, 31)]
    for name in names:
        assert [step for step in steps_in(name, tmp_path) if step >= 20] == list(range(20, 31)), name


def test_the_gaps_that_the_last_release_left_are_filled_and_the_users_events_stay(tmp_path):
    directory = shutil.copytree(FORMATS / "run-1-tracked", tmp_path / "run")
    assert [steps_in(name, directory) for name in FILE_TRACKERS] == [[0, 1, 4, 5]] * 2
    train(directory, FILE_TRACKERS, [6])
    assert [steps_in(name, directory) for name in FILE_TRACKERS] == [list(range(7))] * 2
    assert steps_in("tensorboard", directory, "mine") == [3]
    assert read("tensorboard", directory).config == {"lr": 0.1}


def test_the_sample_of_positions_is_continued_and_not_written_afresh(tmp_path):
    directory = shutil.copytree(FORMATS / "run-positions-1", tmp_path / "run")
    before = {path: path.read_bytes() for path in directory.glob("tensorboard/*")}
    train(directory, FILE_TRACKERS, [5])
    assert [steps_in(name, directory) for name in FILE_TRACKERS] == [list(range(6))] * 2
    assert {path: path.read_bytes() for path in before} == before


def test_a_csv_file_of_the_users_own_is_kept(tmp_path):
    (tmp_path / "metrics.csv").write_bytes(b"epoch,loss\n1,0.5\n")
    train(tmp_path, ["csv"], [0])
    assert (tmp_path / "metrics.1.csv").read_bytes() == b"epoch,loss\n1,0.5\n"
    assert csv_table(tmp_path)[0] == ["_step", "_time", "loss"]


@pytest.mark.parametrize("name", FILE_TRACKERS)
def test_a_write_that_fails_half_way_is_made_good_in_the_same_attempt(tmp_path, caplog, monkeypatch, name):
    monkeypatch.setattr(stored_feed, "_POLL_SECS", 0.05)
    with open_run(tmp_path, name) as run:
        tracker = run.trackers[name]

        def fill_the_disk(rows):
            del tracker.write
            tracker.write(rows[: len(rows) // 2])
            raise OSError(28, "No space left on device")

        tracker.write = fill_the_disk
        for step in range(50):
            run.log({"loss": 1.0}, step)
        wait_until(lambda: len(steps_in(name, tmp_path)) == 50)
    assert steps_in(name, tmp_path) == list(range(50))
    [message] = troubles(caplog)
    assert "No space left on device" in message and "it will catch up" in message


@pytest.mark.parametrize(("name", "file"), [("csv", "metrics.csv"), ("tensorboard", "tensorboard")])
def test_files_that_cannot_be_made_at_first_are_made_once_they_can(tmp_path, caplog, name, file):
    obstacle = tmp_path / file
    obstacle.symlink_to(tmp_path / "nowhere/deeper")
    with open_run(tmp_path, name, config={"lr": 0.5}) as run:
        run.log({"loss": 1.0}, 0)
        wait_until(lambda: troubles(caplog))
        obstacle.unlink()
    assert steps_in(name, tmp_path) == [0]
    [message] = troubles(caplog)
    assert "it will catch up" in message


def test_a_long_wait_at_the_close_is_explained(tmp_path, monkeypatch):
    told = []

    class Slow:
        def log(self, values, step):
            wait_until(lambda: told)

    monkeypatch.setattr(feed, "_SILENT_WAIT_SECS", 0.0)
    monkeypatch.setattr(feed, "inform", told.append)
    train(tmp_path, [Slow()], range(3))
    assert told == ["Waiting for the tracker 'Slow', which is 3 rows behind"]


def test_a_tracker_far_behind_loses_nothing(tmp_path, caplog):
    class Behind(list):
        free = threading.Event()

        def log(self, values, step):
            self.free.wait()
            self.append(step)

    behind = Behind()
    with cfgutil.Run(tmp_path, trackers=[behind], console_secs=None) as run:
        for step in range(60_000):
            run.log({"x": 1.0}, step)
        run.flush()
        behind.free.set()
    assert behind == list(range(60_000)) and not troubles(caplog)


def test_a_run_that_takes_the_folder_gets_nothing_from_the_old_ones_trackers(tmp_path):
    directory = tmp_path / "run"
    old = cfgutil.Run(directory, trackers=FILE_TRACKERS, console_secs=None)
    old.log({"old": 1.0}, 0)
    wait_until(lambda: all(steps_in(name, directory, "old") for name in FILE_TRACKERS))
    directory.rename(tmp_path / "elsewhere")
    train(directory, FILE_TRACKERS, [5])
    before = {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    # The error comes from `log` if the loss is known by then, and otherwise from the close.
    with pytest.raises(RuntimeError, match="removed, replaced or taken over"), old:
        old.log({"old": 2.0}, 1)
    assert {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()} == before


def test_an_addition_joins_the_same_run_everywhere_and_leaves_its_status_and_name(tmp_path):
    from tests.trackers.stores import mlflow_client, mlflow_runs, wandb_records

    names = [*FILE_TRACKERS, *VENDORS]
    run = cfgutil.Run(tmp_path, trackers=names, name="first", project="digits", config={"lr": 1})
    run.log({"loss": 1.0}, 9)
    run.close(status="failed")
    with cfgutil.Run(tmp_path, trackers=names, mode="add") as run:
        run.log({"test": 2.0}, 4)
    for name in names:
        stored = read(name, tmp_path)
        assert (stored.numbers, len(stored.run_ids)) == ({"loss": [(9, 1.0)], "test": [(4, 2.0)]}, 1), name
    assert read("tensorboard", tmp_path).config == {"lr": 1}
    [at_mlflow] = mlflow_runs(mlflow_client(tmp_path))
    assert (at_mlflow.info.status, at_mlflow.info.run_name) == ("FAILED", "first")
    assert [record["exit_code"] for record in wandb_records(tmp_path, "exit")] == [1, 1]
    added = wandb_records(tmp_path, "run")[-1]
    assert (added["project"], added["display_name"]) == ("digits", "first")
