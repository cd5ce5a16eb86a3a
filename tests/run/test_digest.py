"""A run's digest says what its series do, whether it was kept or is worked out."""

import json
import math
import os
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cfgutil
from cfgutil._run.read.stored_run import open_stored
from cfgutil._run.store import surroundings
from cfgutil._run.store.rows import Rows
from tests.run.stored import attempt

pytestmark = pytest.mark.slow

values = st.integers(-3, 3) | st.sampled_from([0.5, -0.25, math.nan, math.inf, "text"])
rows = st.lists(st.tuples(st.integers(0, 4), st.dictionaries(st.sampled_from(["a", "b", "_step"]), values)))


def digests(directory):
    return {name: tuple(digest) for name, digest in open_stored(directory).digests().items()}


def from_series(directory):
    run, expected = cfgutil.read_run(directory), {}
    for tag in run.tags:
        points = run.series(tag)
        numbers = [p.value for p in points if not isinstance(p.value, str) and not math.isnan(p.value)]
        extremes = min(numbers, default=None), max(numbers, default=None)
        expected[tag] = (points[-1].value, *extremes, points[-1].step, len(points))
    return expected


@settings(max_examples=settings.default.max_examples // 3)
@given(st.lists(st.tuples(rows, st.booleans()), min_size=1, max_size=3))
def test_it_agrees_with_the_series_after_any_restarts_and_additions(tmp_path_factory, attempts):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(surroundings.Provenance, "git", None)
        for number, (logged, adds) in enumerate(attempts):
            attempt(folder, *logged, mode="add" if adds and number else "continue")
    kept = digests(folder)
    (folder / "digest.json").unlink()
    assert repr(kept) == repr(digests(folder)) == repr(from_series(folder))


def test_a_closed_run_s_rows_are_not_read(anywhere, monkeypatch):
    attempt(anywhere, (0, {"x": 3}), (1, {"x": 1}), (2, {"x": 2}))
    monkeypatch.delattr(Rows, "between")
    assert digests(anywhere) == {"x": (2, 1, 3, 2, 3)}


def edit_in_place(folder):
    file = folder / "metrics.jsonl"
    file.write_text(file.read_text().replace('"x": 1', '"x": 7'))
    later = file.stat().st_mtime + 1
    os.utime(file, (later, later))


def append(folder):
    with open(folder / "metrics.jsonl", "a") as file:
        file.write('{"_step": 9, "_time": 0, "x": 9}\n')
    os.utime(folder / "metrics.jsonl", (0, 0))


def spoil(folder):
    record = json.loads((folder / "digest.json").read_text())
    record["metrics"]["x"][3] = "last"
    (folder / "digest.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    "change", [edit_in_place, append, spoil, lambda folder: (folder / "digest.json").write_text("{")]
)
def test_one_that_is_stale_or_damaged_is_neither_trusted_nor_built_on(tmp_path, change):
    attempt(tmp_path, (0, {"x": 3}), (1, {"x": 1}))
    change(tmp_path)
    assert digests(tmp_path) == from_series(tmp_path)
    attempt(tmp_path, (10, {"x": 2}))
    assert digests(tmp_path) == from_series(tmp_path)


def test_one_series_of_wide_rows_does_not_hold_the_others_in_memory(tmp_path):
    row = {f"metric{number}": 0.5 for number in range(1000)}
    attempt(tmp_path, *((step, row) for step in range(600)))
    run = cfgutil.read_run(tmp_path)
    assert np.all(cfgutil.read_run(tmp_path).arrays("metric0")[1] == 0.5)
    tracemalloc.start()
    try:
        assert len(run.series("metric7")) == 600
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * 600 * 1000 / 4
