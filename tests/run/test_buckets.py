"""Runs in buckets, through the real clients: outages, restarts, exits and copies."""

import contextlib
import os
import re
import signal
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
from etils import epath

import cfgutil
from cfgutil._folders import Bucket, clients, open_folder
from cfgutil._run.read.stored_run import open_stored
from cfgutil._run.store import claim, uploader
from cfgutil._support import patience
from tests.buckets import gate_of
from tests.processes import wait_until
from tests.run.stored import attempt, contents, copy, pairs, status, strict_rows
from tests.scripts import run_script

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(autouse=True)
def local(tmp_path_factory, monkeypatch):
    """Where rows wait."""
    folder = tmp_path_factory.mktemp("local")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(uploader, "RETRY_SECS", 0.05)
    return folder


@contextlib.contextmanager
def outage(url, state="down"):
    with pytest.MonkeyPatch.context() as patch, gate_of(url).failing(state):
        patch.setattr(clients, "CALL_SECS", 0.2)
        patch.setattr(patience, "SECS", 0.5)
        yield


def counting(*steps):
    return [(step, {"x": step}) for step in steps]


def counted(*steps):
    return [(step, step) for step in steps]


def objects(url):
    return (open_folder(url) / "metrics").list().files


def test_all_that_a_run_holds_comes_back_and_nothing_stays_on_the_disk(bucket, local):
    pixels = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    place = cfgutil.run_directory(bucket, {"lr": 0.5})
    with cfgutil.Run(place, config={"lr": 0.5}, console_secs=None) as run:
        cfgutil.summary.image("picture", pixels)
        cfgutil.summary.tensor("array", pixels)
        run.record(0)
        run.log({"x": 1, "text": "é\u2028"}, 1)
        run.flush()
        assert (status(place), pairs(place, "text")) == ("running", [(1, "é\u2028")])
    assert isinstance(run.directory, epath.Path) and str(run.directory / "ckpt") == f"{place}/ckpt"
    (saved,) = cfgutil.list_runs(bucket)
    assert (saved.directory, saved.config, saved.info["status"]) == (place, {"lr": 0.5}, "finished")
    assert [saved.series(tag)[0].value.tolist() for tag in ("picture", "array")] == [pixels.tolist()] * 2
    assert cfgutil.run_directory(bucket, {"lr": 0.5}) == place
    assert not list(local.iterdir())


def test_rows_go_up_with_no_flush(s3, monkeypatch):
    monkeypatch.setattr(uploader, "SEND_SECS", 0.05)
    with cfgutil.Run(s3, console_secs=None) as run:
        run.log({"x": 0})
        wait_until(lambda: cfgutil.read_run(s3).tags == ["x"])


def test_objects_are_merged_under_a_reader_and_no_row_is_sent_more_than_twice(s3, monkeypatch):
    sent, write = [], Bucket.write
    monkeypatch.setattr(Bucket, "write", lambda *call: (sent.append(call[1:]), write(*call)))
    monkeypatch.setattr(uploader, "MERGE_BYTES", 400)
    with cfgutil.Run(s3, console_secs=None) as run:
        for step, values in counting(*range(20)):
            run.log(values, step)
            run.flush()
            if step == 3:
                early = cfgutil.read_run(s3)
    assert pairs(s3, "x") == counted(*range(20)) and len(objects(s3)) <= 4
    assert [point.value for point in early.series("x")] == [0, 1, 2, 3]
    lines = [line for name, data in sent if name.startswith("metrics/") for line in data.splitlines()]
    assert max(map(lines.count, lines)) == 2


@pytest.mark.parametrize("state", ["down", "hung"])
def test_an_outage_loses_nothing_and_warns_once(bucket, state, caplog, local):
    with cfgutil.Run(bucket, console_secs=None) as run:
        run.log({"x": 0}, 0)
        run.flush()
        with outage(bucket, state):
            for step in (1, 2):
                run.log({"x": step}, step)
                with pytest.raises(TimeoutError, match=f"rows are kept in {local}"):
                    run.flush()
            wait_until(lambda: caplog.messages)
        run.log({"x": 3}, 3)
    assert (status(bucket), pairs(bucket, "x")) == ("finished", counted(0, 1, 2, 3))
    (warning,) = caplog.messages
    assert f"{bucket} cannot be written" in warning and f"rows wait in {local}" in warning


def test_rows_that_close_gave_up_on_open_as_a_run_and_go_up_with_the_next_attempt(s3, local):
    run = cfgutil.Run(s3, console_secs=None)
    run.log({"x": 0}, 0)
    run.flush()
    with outage(s3), pytest.raises(TimeoutError) as error:
        run.log({"x": 1}, 1)
        run.close()
    kept = re.search("rows are kept in (.+)", str(error.value))[1]
    assert (status(s3), pairs(kept, "x")) == ("interrupted", counted(0, 1))
    attempt(s3, (None, {"x": 2}))
    assert pairs(s3, "x") == counted(0, 1, 2) and not list(local.iterdir())


def test_a_folder_that_cannot_be_written_fails_at_the_start(bucket, local):
    with outage(bucket, "hung"), pytest.raises(TimeoutError, match=bucket):
        cfgutil.Run(bucket)
    with pytest.raises(OSError, match="no-such-bucket"):
        cfgutil.Run(bucket.replace("//tests", "//no-such-bucket"))
    assert not list(local.iterdir())


def train(folder, url, ending):
    """Its own temporary folder stands for another machine's disk. A host's name needs a thread to look up."""
    script = f"""
import os, signal, cfgutil
run = cfgutil.Run({url!r}, config={{"lr": 1}}, console_secs=None)
run.log({{"x": 0}}, 0)
run.flush()
run.log({{"x": 1}}, 1)
{textwrap.dedent(ending)}
"""
    named = gate_of(url).url.replace("127.0.0.1", "localhost")
    names = ("AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL") if url[0] == "s" else ("STORAGE_EMULATOR_HOST",)
    return run_script(folder, script, env={"TMPDIR": str(folder), **dict.fromkeys(names, named)}, check=False)


def test_a_run_that_is_left_open_at_exit_reaches_the_bucket(bucket, tmp_path):
    # The client forgets its connections and its addresses, as it does when it has been idle.
    ending = """
        import aiohttp, gc
        for connector in gc.get_objects():
            if type(connector) is aiohttp.TCPConnector:
                connector.clear_dns_cache()
                connector._conns.clear()
    """
    done = train(tmp_path, bucket, ending)
    assert (done.returncode, done.stderr) == (0, "")
    assert (status(bucket), pairs(bucket, "x")) == ("finished", counted(0, 1))


def test_sigterm_sends_the_rows_and_a_forked_child_can_read_them(s3, tmp_path):
    ending = f"""
        if os.fork() == 0:
            os._exit(len(cfgutil.read_run({s3!r}).series("x")) and 7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        signal.raise_signal(signal.SIGTERM)
    """
    assert train(tmp_path, s3, ending).returncode == -signal.SIGTERM
    assert (status(s3), pairs(s3, "x")) == ("interrupted", counted(0, 1))


def test_after_a_kill_a_machine_with_an_empty_disk_continues(bucket, tmp_path, monkeypatch):
    assert train(tmp_path, bucket, "os.kill(os.getpid(), signal.SIGKILL)").returncode == -signal.SIGKILL
    monkeypatch.setattr(claim, "STALE_SECS", 0.2)
    with pytest.raises(ValueError, match="lr: 1 -> 2"):
        cfgutil.Run(bucket, config={"lr": 2})
    attempt(bucket, (None, {"x": 1}), config={"lr": 1})
    assert pairs(bucket, "x") == counted(0, 1)
    assert cfgutil.read_run(bucket).info["earlier_attempts"][0]["status"] == "interrupted"


def test_an_object_that_lands_after_its_writer_was_replaced_does_not_count(s3):
    attempt(s3, *counting(0))
    (name,) = objects(s3)
    _, end, writer = name.split("-")
    attempt(s3, *counting(1))
    late = b'{"_step": 1, "_time": 0, "x": -1}\n' * 9
    open_folder(s3).write(f"metrics/{end}-{int(end) + len(late):015}-{writer}", late)
    assert pairs(s3, "x") == counted(0, 1)


def test_a_lost_object_costs_its_rows_and_a_warning(s3, caplog):
    for step in range(3):
        attempt(s3, *counting(step))
    open_folder(s3).remove(f"metrics/{objects(s3)[1]}")
    assert open_stored(s3).digests()["x"].count == 2
    assert "are missing from" in caplog.text and pairs(s3, "x") == counted(0, 2)


def test_a_run_of_format_1_goes_on_when_it_is_copied_up_and_again_when_it_is_copied_down(bucket, tmp_path):
    copy(FORMATS / "run-1", bucket)
    assert cfgutil.read_run(bucket).series("confusion")[0].value.tolist() == [[3, 1], [0, 4]]
    attempt(bucket, (None, {"train/loss": 4}))
    copy(bucket, tmp_path)
    assert repr(pairs(tmp_path, "train/loss")) == repr(pairs(bucket, "train/loss"))
    attempt(tmp_path, (None, {"train/loss": 5}))
    assert [step for step, _ in pairs(tmp_path, "train/loss")] == [0, 1, 2, 3, 4, 5]
    assert [row["train/loss"] for row in strict_rows(tmp_path)[-2:]] == [4, 5]
    assert not (tmp_path / "metrics").exists()


@pytest.mark.parametrize("place", ["disk", "bucket"])
def test_a_run_of_format_2_opens_and_continues(place, s3, tmp_path):
    folder = copy(FORMATS / "run-2", s3 if place == "bucket" else tmp_path)
    saved = cfgutil.read_run(folder)
    assert (saved.config, saved.tags) == ({"lr": 0.1}, ["loss", "picture"])
    assert saved.series("picture")[0].value[..., 0].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert pairs(folder, "loss") == [(0, 2.0), (1, 0.5), (1, 0.75), (2, 0.25)]
    (failed,) = saved.info["earlier_attempts"]
    assert failed["message"] == "diverged" and failed["git"]["diff"] in contents(folder)
    attempt(folder, (None, {"loss": 0.125}), config={"lr": 0.1})
    assert pairs(folder, "loss")[-2:] == [(2, 0.25), (3, 0.125)]


def test_a_url_that_a_path_has_mangled_is_no_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mangled = Path("gs://tests/config.yaml")
    for call in (cfgutil.read_run, cfgutil.list_runs, lambda path: cfgutil.save({"lr": 1}, path)):
        with pytest.raises(ValueError, match=r"has lost a slash.*pass it as a str"):
            call(mangled)
    assert not os.listdir()
