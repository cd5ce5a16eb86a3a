"""Who is writing: locks, heartbeats, takeovers, and folders that are removed or set aside."""

import contextlib
import os
import re
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cfgutil
from cfgutil._folders import Disk, open_folder
from cfgutil._run.store import claim, lock, moves
from tests.processes import wait_until
from tests.run.stored import attempt, contents, copy, pairs, status

pytestmark = pytest.mark.slow

DAY = 24 * 3600


@pytest.fixture(autouse=True)
def private_temporary_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("local")))


@pytest.fixture
def no_locks(monkeypatch):
    """As between two machines, neither of which sees the other's locks."""
    monkeypatch.setattr(lock, "acquire", lambda path: None)


def kept_rows(error):
    return re.search("rows are kept in (.+)", str(error.value))[1]


def test_on_one_machine_a_second_writer_is_refused_with_no_wait_for_a_beat(bucket, monkeypatch):
    monkeypatch.delattr(claim.Claim, "_next_beat")
    with cfgutil.Run(bucket):
        with pytest.raises(RuntimeError, match="another run is still writing"):
            cfgutil.Run(bucket)
        assert status(bucket) == "running"
    attempt(bucket)
    assert not any(map(claim.is_its_file, contents(bucket)))


def test_a_writer_elsewhere_that_beats_keeps_its_run(anywhere, no_locks, monkeypatch):
    monkeypatch.setattr(claim, "BEAT_SECS", 0.1)
    with cfgutil.Run(anywhere, console_secs=None) as run:
        with pytest.raises(RuntimeError, match="another run is still writing"):
            cfgutil.Run(anywhere)
        assert status(anywhere) == "running"
        run.log({"x": 1})
    assert (status(anywhere), pairs(anywhere, "x")) == ("finished", [(0, 1)])


def age_heartbeat(folder, seconds):
    [beat] = folder.glob(".heartbeat-*")
    then = beat.stat().st_mtime - seconds
    os.utime(beat, (then, then))


@pytest.mark.parametrize(("machine", "silence"), [("another", 60), (claim._machine(), DAY)])
def test_a_held_lock_wins_over_a_late_heartbeat_and_on_its_own_machine_over_any(
    tmp_path, monkeypatch, machine, silence
):
    monkeypatch.setattr(claim, "BEAT_SECS", 1000)
    with cfgutil.Run(tmp_path):
        age_heartbeat(tmp_path, silence)
        monkeypatch.setattr(claim, "_machine", lambda: machine)
        with pytest.raises(RuntimeError, match="another run is still writing"):
            cfgutil.Run(tmp_path)
        assert status(tmp_path) == "running"


def test_the_lock_of_a_vanished_machine_gives_way_for_good(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(claim, "BEAT_SECS", 1000)
        patch.setattr(claim, "_machine", lambda: "vanished")
        vanished = cfgutil.Run(tmp_path, console_secs=None)
    age_heartbeat(tmp_path, DAY)
    assert status(tmp_path) == "interrupted"
    with cfgutil.Run(tmp_path):
        assert status(tmp_path) == "running"
    attempt(tmp_path, (0, {"x": 1}))
    with pytest.raises(RuntimeError, match="taken over"):
        vanished.close()
    assert (status(tmp_path), pairs(tmp_path, "x")) == ("finished", [(0, 1)])


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_this_machine_s_clock_has_no_say_in_who_is_alive(tmp_path, no_locks, monkeypatch, skew):
    monkeypatch.setattr(claim, "BEAT_SECS", 1000)
    with cfgutil.Run(tmp_path, console_secs=None):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + skew)
        assert status(tmp_path) == "running"
        age_heartbeat(tmp_path, 30)
        assert status(tmp_path) == "interrupted"


def test_a_paused_writer_that_wakes_in_the_middle_of_a_write_leaves_the_csv_alone(
    tmp_path, no_locks, monkeypatch
):
    from cfgutil.trackers._csv import CsvTracker

    monkeypatch.setattr(claim, "BEAT_SECS", 1000)
    monkeypatch.setattr(claim, "STALE_SECS", 0.05)
    paused, woken, write = threading.Event(), threading.Event(), CsvTracker.write

    def pause_and_write(tracker, rows):
        if not paused.is_set():
            paused.set()
            woken.wait(60)
        write(tracker, rows)

    monkeypatch.setattr(CsvTracker, "write", pause_and_write)
    first = cfgutil.Run(tmp_path, trackers=["csv"], console_secs=None)
    first.log({"x": 0}, 0)
    assert paused.wait(60)
    attempt(tmp_path, (1, {"x": 1}), (2, {"x": 2}), trackers=["csv"])
    before = contents(tmp_path)
    woken.set()
    with pytest.raises(RuntimeError, match="taken over"):
        first.close()
    assert contents(tmp_path) == before
    assert before["metrics.csv"].count(b"\n") == 4


def test_a_beat_that_was_paused_does_not_bring_back_a_claim_whose_successor_has_come_and_gone(
    tmp_path, no_locks, monkeypatch
):
    monkeypatch.setattr(claim, "BEAT_SECS", 1000)
    monkeypatch.setattr(claim, "STALE_SECS", 0.05)
    with claim.acquire(open_folder(tmp_path)) as paused:
        claim.acquire(open_folder(tmp_path)).release()
        with contextlib.suppress(FileNotFoundError):
            paused._write_beat()
        with pytest.raises(claim.Lost):
            paused.check()


def test_a_live_run_with_file_trackers_lists_its_folder_only_for_a_heartbeat(tmp_path, monkeypatch):
    monkeypatch.setattr(claim, "BEAT_SECS", 1000)
    with cfgutil.Run(tmp_path, trackers=["csv", "tensorboard"], console_secs=None) as run:
        wait_until(lambda: len(list(tmp_path.glob(".positions/*.json"))) == len(run.trackers))
        listed = []
        monkeypatch.setattr(Disk, "list", lambda folder: listed.append(folder.name))
        for step in range(20):
            run.log({"x": step}, step)
            run.flush()
        monkeypatch.undo()
    assert not listed


def test_of_writers_that_race_one_gets_the_run(anywhere, no_locks, monkeypatch):
    monkeypatch.setattr(claim, "BEAT_SECS", 0.1)
    start = threading.Barrier(4)

    def race(number):
        start.wait()
        try:
            return cfgutil.Run(anywhere, config={"writer": number}, name=str(number), console_secs=None)
        except RuntimeError as error:
            assert "another run is still writing" in str(error)

    with ThreadPoolExecutor(4) as threads:
        (winner,) = filter(None, list(threads.map(race, range(4))))
    winner.close()
    saved = cfgutil.read_run(anywhere)
    assert (saved.info["name"], saved.info["earlier_attempts"]) == (str(saved.config["writer"]), [])


@pytest.mark.parametrize("successor_ends_first", [False, True])
def test_a_silent_writer_is_taken_over_and_then_touches_nothing(
    anywhere, no_locks, monkeypatch, successor_ends_first
):
    monkeypatch.setattr(claim, "BEAT_SECS", 1000)
    silent = cfgutil.Run(anywhere, console_secs=None)
    silent.log({"x": 0}, 0)
    silent.flush()
    monkeypatch.setattr(claim, "STALE_SECS", 0.2)
    wait_until(lambda: status(anywhere) == "interrupted")
    with cfgutil.Run(anywhere, console_secs=None) as successor:
        successor.log({"x": 1}, 1)
        successor.flush()
        if successor_ends_first:
            successor.close()
        before = contents(anywhere)
        silent.log({"x": -1}, 1)
        with pytest.raises(RuntimeError, match="taken over") as error:
            silent.flush()
        with pytest.raises(RuntimeError, match="taken over"):
            silent.log({"x": -2}, 2)
        with pytest.raises(RuntimeError, match="taken over"):
            silent.close()
        assert contents(anywhere) == before
    assert (status(anywhere), pairs(anywhere, "x")) == ("finished", [(0, 0), (1, 1)])
    assert pairs(kept_rows(error), "x") == [(0, 0), (1, -1)]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_writer_whose_folder_was_removed_raises_and_leaves_the_path_alone(anywhere, is_replaced):
    folder = open_folder(anywhere)
    first = cfgutil.Run(anywhere, console_secs=None)
    first.log({"x": 0}, 0)
    first.flush()
    folder.remove(*folder.files_below())
    folder.prune()
    second = cfgutil.Run(anywhere if is_replaced else None, console_secs=None)
    with second, pytest.raises(RuntimeError, match="was removed, replaced or taken over") as error:
        try:
            first.close()
        finally:
            assert status(anywhere) == "running" if is_replaced else not folder.exists()
    assert pairs(kept_rows(error), "x") == [(0, 0)]


def test_log_raises_soon_after_the_folder_is_removed_and_no_row_is_lost(tmp_path):
    run, logged = cfgutil.Run(tmp_path / "run", console_secs=None), []
    shutil.rmtree(tmp_path / "run")
    with pytest.raises(RuntimeError, match="was removed") as error:
        wait_until(lambda: run.log({"x": len(logged)}) or logged.append((len(logged), len(logged))))
    with pytest.raises(RuntimeError, match="was removed"):
        run.close()
    assert not logged or pairs(kept_rows(error), "x")[: len(logged)] == logged
    assert not list(tmp_path.iterdir())


@pytest.fixture
def trial(anywhere):
    folder = open_folder(anywhere) / "trial"
    attempt(folder, (0, {"x": 1}), config={"lr": 1})
    folder.write("ckpt/1/weights", "heavy")
    return folder


def files_of(folder):
    return {name: content for name, content in contents(folder).items() if name != claim.LOCK}


def test_a_folder_is_set_aside_whole_under_the_next_number_unless_it_is_live(trial):
    history, before = trial.parent / ".history/trial", files_of(trial)
    moves.set_aside(trial, history)
    assert not trial.exists() and files_of(history / "1") == before
    with cfgutil.Run(trial), pytest.raises(claim.Busy):
        moves.set_aside(trial, history)
    moves.set_aside(trial, history)
    assert history.list().folders == ["1", "2"]


@pytest.mark.parametrize("fails_at", ["run_info.json", "ckpt/1/weights"])
def test_the_next_opener_finishes_a_move_that_was_cut_short(trial, monkeypatch, fails_at):
    history, before, move = trial.parent / ".history/trial", files_of(trial), type(trial).move

    def failing_move(self, name, target):
        if name == fails_at:
            raise OSError("cut short")
        move(self, name, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="cut short"):
        patch.setattr(Disk, "rename", lambda self, target: False)  # As on a mounted bucket.
        patch.setattr(type(trial), "move", failing_move)
        moves.set_aside(trial, history)
    attempt(trial, (0, {"y": 2}), config={"lr": 2})
    assert cfgutil.read_run(trial).tags == ["y"] and not trial.has("ckpt/1/weights")
    assert files_of(history / "1") == before


def test_a_copy_of_a_live_run_is_no_live_run(tmp_path):
    with cfgutil.Run(tmp_path / "live"):
        copy(tmp_path / "live", tmp_path / "copy")
        assert status(tmp_path / "copy") == "interrupted"
        attempt(tmp_path / "copy")
