"""Columns make reading fast, and whatever state they are in, the answer is that of the rows."""

import json
import math
import os
import pathlib
import random
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cfgutil
from cfgutil._folders import Bucket, open_folder
from cfgutil._folders.disk import Disk
from cfgutil._metrics.row import Row
from cfgutil._run.read.stored_run import open_stored
from cfgutil._run.store import row_format, surroundings
from cfgutil._run.store.columns import keeper, shelf, stretch
from cfgutil._run.store.directory import Directory
from cfgutil._run.store.ending import Ending
from cfgutil._run.store.opening import Opening
from tests.run.stored import attempt, contents, copy, pairs

pytestmark = pytest.mark.slow

FORMATS = pathlib.Path(__file__).parents[1] / "formats"


@pytest.fixture
def short(monkeypatch):
    """Every run has columns, in stretches of a few rows."""
    shorten(monkeypatch)


def shorten(patch):
    patch.setattr(shelf, "SMALL_BYTES", 1)
    patch.setattr(stretch, "FULL_BYTES", 300)
    patch.setattr(stretch, "_BYTES_FOR_A_NAME", 0)
    patch.setattr(keeper, "_MOST_UNSAVED", math.inf)  # These come faster than a busy machine saves them.
    patch.setattr(surroundings.Provenance, "git", None)


def answers(directory):
    run = cfgutil.read_run(directory)
    return repr([{tag: run.series(tag) for tag in run.tags}, open_stored(directory).digests()])


def answers_of_the_rows(directory):
    """With nothing derived to go by, and with all rows of an attempt parsed in one piece."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shelf, "SMALL_BYTES", math.inf)
        patch.setattr(stretch, "FULL_BYTES", math.inf)
        patch.setattr("cfgutil._run.store.digest.saved", lambda rows: None)
        return answers(directory)


def train(folder, steps, **arguments):
    with cfgutil.Run(folder, console_secs=None, **arguments) as run:
        for step in steps:
            run.log({"loss": 1 / (step + 1), "tokens": step * 8}, step)
            if step % 5 == 0:
                run.log({"eval": math.nan if step == 10 else step / 2, "phase": "é", "ok": True}, step)
                run.flush()


def forbid_parsing(monkeypatch):
    monkeypatch.delattr(row_format, "parse_lines")


def files(folder, ending):
    return sorted((folder / "columns").glob(f"*{ending}"))


def test_a_closed_run_is_read_without_its_rows(anywhere, short, monkeypatch):
    train(anywhere, range(20))
    train(anywhere, range(12, 30))
    expected = answers_of_the_rows(anywhere)
    monkeypatch.delattr("cfgutil._run.store.rows.Rows.between")
    assert answers(anywhere) == expected
    assert pairs(anywhere, "tokens") == [(step, step * 8) for step in range(30)]


def test_stretches_do_not_pile_up_while_saving_hangs_and_are_made_at_the_close(tmp_path, short, monkeypatch):
    is_back, waiting, save = threading.Event(), [], shelf.save

    def save_once_back(*arguments):
        waiting.append(arguments)
        is_back.wait()
        save(*arguments)

    monkeypatch.setattr(keeper, "_MOST_UNSAVED", 2)
    monkeypatch.setattr(shelf, "save", save_once_back)
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        for step in range(50):
            run.log({"loss": step}, step)
            run.flush()
        count = len(waiting)
        is_back.set()
    assert count <= 2 < len(files(tmp_path, ".npy"))
    forbid_parsing(monkeypatch)
    assert pairs(tmp_path, "loss") == [(step, step) for step in range(50)]


def test_arrays_are_the_points_of_the_series(tmp_path):
    rows = [(2, {"x": 0.5, "n": 3, "mixed": 1, "t": "a"}), (1, {"x": math.nan, "n": 4, "mixed": 0.5})]
    attempt(tmp_path, *rows, (3, {"n": 5}))
    run = cfgutil.read_run(tmp_path)
    steps, values = run.arrays("x")
    assert steps.dtype == np.int64
    np.testing.assert_array_equal([steps, values], [[1, 2], [math.nan, 0.5]])
    steps[:] = values[:] = 0
    assert run.arrays("x")[0].tolist() == [1, 2]
    assert [run.arrays(tag)[1].dtype for tag in ("x", "n", "mixed", "t")] == [float, np.int64, float, object]
    assert run.arrays("t")[1].tolist() == ["a"]
    with pytest.raises(KeyError, match="did you mean 'mixed'"):
        run.arrays("mixd")


def test_numpy_reads_them_as_the_format_s_page_says(tmp_path, short):
    attempt(tmp_path, (3, {"loss": 0.5}), (4, {"loss": 0.25}))
    [path] = files(tmp_path, ".json")
    index, content = json.loads(path.read_text()), path.with_suffix(".npy")
    places, values, kind = index["metrics"]["loss"]
    start, end, _ = index["parts"][values]
    assert np.load(content)[start - 128 : end - 128].view(kind).tolist() == [0.5, 0.25]
    start, end, _ = index["parts"][places]
    assert np.load(content)[start - 128 : end - 128].view("<i8")[:4].tolist() == [0, 1, 3, 4]


values = st.sampled_from([-1, 2, 2**70, True, 0.5, -0.25, math.nan, math.inf, "text", "NaN"])
rows = st.lists(st.tuples(st.integers(0, 9), st.dictionaries(st.sampled_from(["a", "b", "_step"]), values)))


@settings(max_examples=settings.default.max_examples // 4)
@given(st.lists(st.tuples(rows, st.booleans()), min_size=1, max_size=3))
def test_they_agree_with_the_rows_after_any_restarts_and_additions(tmp_path_factory, attempts):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch)
        patch.setattr(stretch, "FULL_BYTES", 100)
        for number, (logged, adds) in enumerate(attempts):
            with cfgutil.Run(folder, console_secs=None, mode="add" if adds and number else "continue") as run:
                for step, row in logged:
                    run.log(row, step)
                    run.flush()
        assert answers(folder) == answers_of_the_rows(folder)
        if len(attempts) == 1:
            by_step = sorted(attempts[0][0], key=lambda pair: pair[0])
            expected = [(step, row["a"]) for step, row in by_step if "a" in row]
            assert not expected or repr(pairs(folder, "a")) == repr(expected)


def flip_a_bit(file, place):
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.write_bytes(data)


def flip_values(folder):
    for path in files(folder, ".json"):
        start, _, _ = json.loads(path.read_text())["parts"][1]
        flip_a_bit(path.with_suffix(".npy"), start)


def edit_the_rows(folder):
    file = folder / "metrics.jsonl"
    file.write_text(file.read_text().replace('"tokens": 16}', '"tokens": 99}'))
    os.utime(folder / "digest.json", (0, 0))


def edit_and_go_on(folder):
    edit_the_rows(folder)
    train(folder, range(30, 35))


def begin_anew(folder):
    for name in ("metrics.jsonl", "run_info.json"):
        (folder / name).unlink()
    train(folder, range(3, 40))


def lose_the_end_and_go_on(folder):
    info = json.loads((folder / "run_info.json").read_text())
    (folder / "run_info.json").write_text(json.dumps(info | {"status": "running"}))
    os.truncate(folder / "metrics.jsonl", info["metrics_end"] - 700)
    train(folder, range(100, 120))


def put_a_file_in_their_place(folder):
    shutil.rmtree(folder / "columns")
    (folder / "columns").write_text("mine")


HARMS = {
    "none are left": lambda folder: shutil.rmtree(folder / "columns"),
    "one index is lost": lambda folder: files(folder, ".json")[1].unlink(),
    "the values are lost": lambda folder: [file.unlink() for file in files(folder, ".npy")],
    "one is cut short": lambda folder: os.truncate(files(folder, ".npy")[1], 150),
    "an index is cut short": lambda folder: os.truncate(files(folder, ".json")[1], 20),
    "an index has another digit": lambda folder: flip_a_bit(files(folder, ".json")[0], 19),
    "the digest is lost": lambda folder: (folder / "digest.json").unlink(),
} | {
    harm.__name__: harm
    for harm in (flip_values, edit_the_rows, edit_and_go_on, begin_anew, lose_the_end_and_go_on)
}


def refuse_writing(patch):
    """The tests may run as root, whom no permission stops."""

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    for method in ("refresh", "write", "remove"):
        patch.setattr(Disk, method, refuse)


@pytest.mark.parametrize("is_read_only", [False, True], ids=["writable", "read-only"])
@pytest.mark.parametrize("harm", HARMS)
def test_no_harm_to_them_changes_an_answer(tmp_path, short, monkeypatch, caplog, harm, is_read_only):
    train(tmp_path, range(20))
    train(tmp_path, range(12, 30))
    HARMS[harm](tmp_path)
    expected = answers_of_the_rows(tmp_path)
    if is_read_only:
        refuse_writing(monkeypatch)
    caplog.clear()
    assert answers(tmp_path) == expected
    if not is_read_only:
        forbid_parsing(monkeypatch)
    assert answers(tmp_path) == expected
    assert not caplog.records


def test_a_file_of_the_user_s_with_their_name_is_left_alone(tmp_path, short):
    train(tmp_path, range(20))
    put_a_file_in_their_place(tmp_path)
    train(tmp_path, range(20, 30))
    assert answers(tmp_path) == answers_of_the_rows(tmp_path)
    assert (tmp_path / "columns").read_text() == "mine"


def test_those_that_no_longer_fit_are_removed(tmp_path, short):
    train(tmp_path, range(20))
    (tmp_path / "columns" / "mine.json").write_text("{}")
    begin_anew(tmp_path)
    named = json.loads((tmp_path / "digest.json").read_text())["columns"]
    assert [file.stem for file in files(tmp_path, ".json")] == [*named, "mine"]


def test_they_do_not_hide_damage(tmp_path, short, caplog):
    train(tmp_path, range(20))
    file = tmp_path / "metrics.jsonl"
    file.write_text(file.read_text().replace('"tokens": 16}', '"tokens": 16?'))
    os.utime(tmp_path / "digest.json", (0, 0))
    for _ in range(2):
        caplog.clear()
        assert len(pairs(tmp_path, "tokens")) == 19
        assert "Skipped 1 damaged" in caplog.text


def test_they_do_not_hide_a_lost_object(s3, short, caplog):
    train(s3, range(10))
    train(s3, range(10, 20))
    objects = open_folder(s3) / "metrics"
    objects.remove(objects.list().files[0])
    assert pairs(s3, "tokens")[0] == (10, 80)
    assert "are missing" in caplog.text


def test_a_live_run_has_them_and_is_not_written_to_by_a_reader(tmp_path, short, monkeypatch):
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        for step in range(40):
            run.log({"loss": step / 2}, step)
            run.flush()
        for thread in threading.enumerate():
            if thread.name == "cfgutil-columns":
                thread.join()
        before, parsed, parse = set(contents(tmp_path)), [], row_format.parse_lines
        monkeypatch.setattr(row_format, "parse_lines", lambda chunk: parsed.append(chunk) or parse(chunk))
        assert pairs(tmp_path, "loss") == [(step, step / 2) for step in range(40)]
        assert sum(map(len, parsed)) < 300
        assert set(contents(tmp_path)) == before


def test_a_reader_writes_neither_into_a_small_run_nor_into_a_colleague_s(tmp_path, monkeypatch):
    train(tmp_path, range(20))
    (tmp_path / "digest.json").unlink()
    before = contents(tmp_path)
    answers(tmp_path)
    shorten(monkeypatch)
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    answers(tmp_path)
    assert contents(tmp_path) == before


def test_a_signal_does_not_wait_for_them(tmp_path, short, monkeypatch):
    """The saving of a stretch hangs. Nothing else is packed, and the run ends all the same."""
    may_go_on, packed, pack = threading.Event(), [], stretch.Builder.packed
    monkeypatch.setattr(shelf, "save", lambda *_: may_go_on.wait())
    monkeypatch.setattr(
        stretch.Builder, "packed", lambda self: packed.append(threading.get_ident()) or pack(self)
    )
    directory = Directory(open_folder(tmp_path), Opening(None, {}))
    try:
        for step in range(20):
            directory.add([Row(step, 0.0, {"loss": 0.5})])
        directory.write(sync=True)
        directory.end(Ending("interrupted", "SIGTERM"), patience_secs=1)
        assert threading.get_ident() not in packed
    finally:
        directory.release()
        may_go_on.set()
    assert len(pairs(tmp_path, "loss")) == 20


TRAINER = """
import sys, cfgutil
from cfgutil._run.store.columns import shelf, stretch
shelf.SMALL_BYTES, stretch.FULL_BYTES, stretch._BYTES_FOR_A_NAME = 1, 2000, 0
with cfgutil.Run(sys.argv[1], console_secs=None) as run:
    for step in range(int(sys.argv[2]), int(sys.argv[2]) + 3000):
        run.log({"loss": step / 7, "attempt": int(sys.argv[3])}, step)
        if step % 20 == 0:
            run.flush()
            print(step, file=sys.stderr, flush=True)
    sys.stdin.read()
"""


def harm_one_file(folder, chance):
    """As a power cut might, since columns are not synced."""
    file = chance.choice([each for each in files(folder, "") if each.stat().st_size])
    place = chance.randrange(file.stat().st_size)
    chance.choice([file.unlink, lambda: os.truncate(file, place), lambda: flip_a_bit(file, place)])()


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
def test_after_kills_at_random_moments_the_answer_is_that_of_the_rows(tmp_path, short):
    moments, start, writers = random.Random(0), 0, []
    for number in range(int(os.environ.get("CFGUTIL_KILLS", "4"))):
        command = [sys.executable, "-c", TRAINER, str(tmp_path), str(start), str(number)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as trainer:
            reached = [int(trainer.stderr.readline()) for _ in range(moments.randint(4, 12))]
            time.sleep(moments.random() / 200)
            trainer.send_signal(moments.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        expected = answers_of_the_rows(tmp_path)
        with pytest.MonkeyPatch.context() as patch:
            refuse_writing(patch)
            assert answers(tmp_path) == expected
        assert answers(tmp_path) == expected
        for _ in range(3):
            harm_one_file(tmp_path, moments)
            assert answers(tmp_path) == expected
        losses = pairs(tmp_path, "loss")
        assert losses == [(step, step / 7) for step in range(len(losses))]
        assert len(losses) > reached[-1]
        writers[start:] = [number] * (len(losses) - start)
        assert pairs(tmp_path, "attempt") == list(enumerate(writers))
        start = moments.choice(reached[1:])
    assert files(tmp_path, ".npy")


def test_runs_of_earlier_releases_get_them_at_their_first_reading(tmp_path, short, monkeypatch):
    samples = sorted(path.parent for path in FORMATS.rglob("run_info.json"))
    folders = [copy(sample, tmp_path / str(number)) for number, sample in enumerate(samples)]
    assert {1, 2} <= {cfgutil.read_run(folder).info["format"] for folder in folders}
    expected = list(map(answers_of_the_rows, folders))
    assert list(map(answers, folders)) == expected
    forbid_parsing(monkeypatch)
    assert list(map(answers, folders)) == expected


def test_one_metric_of_many_costs_a_bucket_few_bytes(s3, monkeypatch):
    numbers = random.Random(0)
    attempt(s3, *((step, {f"layer{n}/norm": numbers.random() for n in range(500)}) for step in range(400)))
    fetched, read = [], Bucket.read
    monkeypatch.setattr(Bucket, "read", lambda *a: fetched.append(read(*a)) or fetched[-1])
    run = cfgutil.read_run(s3)
    assert len(run.arrays("layer7/norm")[1]) == 400
    assert sum(map(len, fetched)) < 0.02 * run.info["metrics_end"]


def test_the_sample_of_the_first_format_is_read_as_it_is(tmp_path, short, monkeypatch):
    folder = copy(FORMATS / "run-columns-1", tmp_path)
    forbid_parsing(monkeypatch)
    assert pairs(folder, "loss") == [(1, 1), (2, 1), (3, 2), (4, 2), (5, 3)]
    assert cfgutil.to_frame(folder).iloc[0][["label", "note"]].tolist() == ["best", "in figure 3"]
