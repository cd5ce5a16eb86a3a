import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cfgutil
from cfgutil._run.read.stored_run import open_stored
from cfgutil._run.store import rows as stream
from tests.run.stored import pairs

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[1] / "formats" / "run-1"
SAMPLE_FILES = {path.relative_to(SAMPLE): path.read_bytes() for path in sorted(SAMPLE.rglob("*.*"))}


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "run")


def test_a_run_of_format_1_opens():
    run = cfgutil.read_run(SAMPLE)
    assert (run.config, run.info["status"]) == ({"steps": 4, "optim": {"lr": 0.001}}, "finished")
    assert run.tags == ["train/loss", "tokens", "phase", "_step", "weights", "picture", "confusion"]
    assert repr(pairs(run, "train/loss")) == repr([(0, 2.0), (1, math.nan), (2, 0.75), (3, math.inf)])
    assert [pairs(run, tag) for tag in ("tokens", "phase", "_step")] == [
        [(0, 2**70)],
        [(0, "wärm")],
        [(0, True)],
    ]
    assert run.series("weights")[0].value.counts.sum() == 64
    assert run.series("picture")[0].value.tolist() == [[[0], [255]], [[255], [0]]]
    assert run.series("confusion")[0].value.tolist() == [[3, 1], [0, 4]]


def test_a_run_of_format_1_can_be_continued(sample):
    with cfgutil.Run(sample, config={"steps": 4, "optim": {"lr": 0.001}}) as run:
        run.log({"train/loss": 0.5})
    assert [step for step, _ in pairs(sample, "train/loss")] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("opener", [cfgutil.read_run, cfgutil.Run])
def test_a_newer_format_is_refused(sample, opener):
    (sample / "run_info.json").write_text('{"format": 4}')
    with pytest.raises(ValueError, match=r"format 4.*upgrade cfgutil"):
        opener(sample)


def test_what_is_no_run_is_an_error_that_says_why(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"it has no run_info\.json"):
        cfgutil.read_run(tmp_path)
    with pytest.raises(FileNotFoundError, match="no such directory"):
        cfgutil.read_run(tmp_path / "nope")
    with pytest.raises(FileNotFoundError, match="no directory"):
        cfgutil.list_runs(tmp_path / "nope")


def test_an_unknown_tag_gets_a_suggestion():
    with pytest.raises(KeyError, match="did you mean 'train/loss'"):
        cfgutil.read_run(SAMPLE).series("train/los")


def test_a_live_run_is_read_as_it_stood(tmp_path):
    with cfgutil.Run(tmp_path) as run:
        run.log({"early": 1})
        run.flush()
        saved = cfgutil.read_run(tmp_path)
        run.log({"late": 1})
    assert (saved.tags, saved.config, repr(saved)) == (["early"], {}, f"<running run in {tmp_path}>")


def test_list_runs_finds_each_run_once_and_a_damaged_one_hides_no_other(tmp_path, caplog):
    root = tmp_path / "root"
    for name in ("root/b", "root/a/deep", "root/b/eval", "root/broken", "root/.hidden/c", "elsewhere"):
        shutil.copytree(SAMPLE, tmp_path / name)
    (root / "broken/run_info.json").write_text("{")
    for link, target in {"a-latest": root / "b", "loop": root, "other": tmp_path / "elsewhere"}.items():
        (root / link).symlink_to(target)
    assert [run.directory for run in cfgutil.list_runs(root)] == [
        root / n for n in ("a/deep", "b", "b/eval", "other")
    ]
    assert "broken" in caplog.messages[0] and len(caplog.messages) == 1


@pytest.mark.parametrize("chunk_bytes", [50, 1 << 20])
def test_damaged_lines_and_values_cost_only_themselves(tmp_path, caplog, monkeypatch, chunk_bytes):
    monkeypatch.setattr(stream, "_CHUNK_BYTES", chunk_bytes)
    cfgutil.Run(tmp_path).close()
    good = [b'{"_step": %d, "_time": 0, "x": %d}' % (step, step) for step in range(9)]
    bad = [b"\0\0\0", b"\xff", b"[" * 100_000, b"[1]", b'{"x": 1}', b'{"_step": 1.5, "_time": 0}']
    bad += [b'{"_step": 0, "_time": 0, "x": {"tensor": "../../outside.npy"}}', good[0] + b"," + good[0], b""]
    (tmp_path / "metrics.jsonl").write_bytes(
        b"".join(a + b"\r\n" + b + b"\n" for a, b in zip(good, bad, strict=True))
    )
    assert pairs(tmp_path, "x") == [(step, step) for step in range(9)]
    assert caplog.messages == [f"Skipped 8 damaged lines or values in {tmp_path}/metrics.jsonl"]


def test_lost_or_damaged_media_cost_their_points(sample, caplog):
    next(sample.glob("media/*.png")).unlink()
    with open(next(sample.glob("media/*.npy")), "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    assert pairs(sample, "picture") == pairs(sample, "confusion") == []
    assert len(caplog.messages) == 2


def test_progress_is_reported_up_to_the_whole_size():
    run, seen = cfgutil.read_run(SAMPLE), []
    open_stored(run.directory).curves(["x"], seen.append)
    assert seen == sorted(seen) and seen[-1] == (SAMPLE / "metrics.jsonl").stat().st_size


WORDS = [
    "_step",
    "_time",
    "text",
    "image",
    "tensor",
    "histogram",
    "edges",
    "counts",
    "sum",
    "sum_squares",
    "NaN",
    "format",
    "status",
    "x",
]
WORDS += ["earlier_attempts", "metrics_end", "running", *map(str, SAMPLE_FILES)]
words = st.sampled_from(WORDS)
numbers = st.integers() | st.floats() | st.sampled_from([10**400, -(2**63), 2**63, -1, 1])
json_values = st.recursive(
    st.none() | st.booleans() | numbers | words,
    lambda inner: st.lists(inner) | st.dictionaries(words, inner),
    max_leaves=8,
)
histograms = st.fixed_dictionaries(
    {
        "edges": st.lists(numbers, min_size=2, max_size=2),
        "counts": st.tuples(numbers),
        "sum": numbers,
        "sum_squares": words | numbers,
    }
)
cells = json_values | st.fixed_dictionaries({"histogram": histograms})
records = st.fixed_dictionaries({"_step": numbers, "_time": numbers}, optional={"x": cells, "y": cells})
attempts = st.lists(st.fixed_dictionaries({"metrics_end": numbers | st.integers(0, 300)})) | json_values
infos = st.fixed_dictionaries({"format": st.just(1), "status": words, "earlier_attempts": attempts})
splices = st.tuples(
    st.sampled_from(list(SAMPLE_FILES)), st.floats(0, 1), st.integers(0, 20), st.binary(max_size=8)
)


@given(
    st.lists(records | json_values, max_size=6),
    st.none() | infos | json_values,
    st.lists(splices, max_size=3),
)
def test_any_directory_gives_values_or_a_clear_error(tmp_path_factory, extra_rows, info, damage):
    files = dict(SAMPLE_FILES)
    files[Path("metrics.jsonl")] += "".join(json.dumps(row) + "\n" for row in extra_rows).encode()
    if info is not None:
        files[Path("run_info.json")] = json.dumps(info).encode()
    for name, where, length, patch in damage:
        start = int(where * len(files[name]))
        files[name] = files[name][:start] + patch + files[name][start + length :]
    folder = tmp_path_factory.getbasetemp() / "fuzzed"
    (folder / "media").mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    try:
        run = cfgutil.read_run(folder)
    except ValueError as error:
        assert "run_info.json" in str(error) or "config.yaml" in str(error)
        return
    for tag in run.tags:
        steps = [point.step for point in run.series(tag)]
        assert steps == sorted(steps)
