"""What goes into a report. tests/report has the page at work in a browser."""

import base64
import dataclasses
import json
import math
import re
import shutil
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cfgutil
from cfgutil._charts.report import content, curves
from cfgutil._compare.traces import Trace
from cfgutil._run.read import queued
from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])


def unpacked(packed):
    return np.frombuffer(base64.b64decode(packed[1]), f"<{packed[0]}")


def lines(data, name):
    [metric] = (each for each in data["metrics"] if each["name"] == name)
    return [
        {key: unpacked(each).tolist() for key, each in item["arrays"].items()} for item in metric["items"]
    ]


def cells(data):
    return {column["title"]: column["cells"] for column in data["columns"]}


def test_the_command_selects_as_runs_does(command, seeds, tmp_path):
    flags = ["--where", "optim.lr=0.1", "--over", "seed", "--steps", ":1"]
    assert command("report", "seeds", *flags, "-o", "out.html") == (0, "", "")
    page = (tmp_path / "out.html").read_text("utf-8")
    data = data_of(page)
    assert data == data_of(cfgutil.report("seeds", where="optim.lr=0.1", over="seed", steps=":1").html)
    assert [(line["x"], line["y"], line["count"]) for line in lines(data, "loss")] == [
        ([0, 1], [9, 1.5], [3, 3])
    ]
    assert cells(data)["loss"][0] in command("runs", "seeds", *flags).out
    assert "where optim.lr=0.1 · mean ± standard deviation over seed · steps :1" in page


def test_labels_and_notes_are_in_the_table(command, sweep):
    command("label", "runs/b", "best", "--note", "the paper's run")
    table = cells(data_of(cfgutil.report("runs").html))
    assert (table["label"], table["note"]) == (["-", "best", "-"], ["-", "the paper's run", "-"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["runs", "-o", "runs/a/metrics.jsonl"], "must end in .html"),
        (["runs", "-o", "rnus/out.html"], "there is no directory rnus; did you mean runs?"),
        (["runs", "-o", "out.html", "--where", "seed=1"], "none of the 3 runs passes seed=1"),
        (["runs", "-o", "out.html", "--where", "sed=1"], "did you mean seed?"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(command, sweep, tmp_path, arguments, message):
    status, _, error = command("report", *arguments)
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert not list(tmp_path.rglob("*.html"))


def test_an_empty_folder_and_a_missing_extra_are_errors(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="found no run"):
        cfgutil.report(tmp_path)
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[report\]"):
        cfgutil.report(tmp_path)


@dataclasses.dataclass
class Private:
    token: Annotated[str, cfgutil.Secret] = "correct-horse-battery"


def test_secrets_and_the_environment_stay_out(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_OF_THE_LAB", "only-in-the-environment")
    config = Private()
    with pytest.raises(ValueError), cfgutil.Run(tmp_path, config=config):
        raise ValueError(f"cannot log in with {config.token}")
    page = cfgutil.report(tmp_path).html
    assert "cannot log in with ***" in page
    assert config.token not in page and "only-in-the-environment" not in page


def test_runs_in_a_bucket_give_a_report_there(bucket):
    for name in "ab":
        write_run(f"{bucket}/runs/{name}", loss=[2.0, 1.0])
    page = cfgutil.report(f"{bucket}/runs", f"{bucket}/report.html").html
    assert lines(data_of(page), "loss") == [{"x": [0, 1], "y": [2, 1]}] * 2
    assert (cfgutil.read_run(f"{bucket}/runs/a").directory.parent.parent / "report.html").read_text() == page


def test_many_frames_are_thinned_to_the_same_steps_and_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "_BYTES_OF_FRAMES", 200)
    for name, count in (("a", 20), ("b", 18)):
        write_run(tmp_path / name, story=[f"chapter {step:03} of it" for step in range(count)])
    write_run(tmp_path / "c", {"lr": 1}, loss=[1.0])
    [_, story] = data_of(cfgutil.report(tmp_path).html)["metrics"]
    assert [[step for step, _ in item["frames"]] for item in story["items"]] == [
        [0, 4, 8, 12, 16, 19],
        [0, 4, 8, 12, 16, 17],
    ]


def test_a_lost_image_is_left_out_with_a_warning(tmp_path, caplog):
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        for step in range(2):
            run.log(cfgutil.summary.collect(cfgutil.summary.image)("sample", np.zeros((4, 4, 1)))[1], step)
    next(tmp_path.glob("media/step1-*")).unlink()
    [sample] = data_of(cfgutil.report(tmp_path).html)["metrics"]
    assert [step for step, _ in sample["items"][0]["frames"]] == [0]
    assert "Skipping" in caplog.text


@given(st.lists(st.floats(width=32), min_size=1, max_size=300), st.integers(2, 40))
def test_thinning_keeps_both_ends_and_a_point_as_extreme_near_each_one(values, most):
    values = np.where(np.isfinite(values), values, np.nan)
    steps = np.arange(len(values), dtype=float)
    arrays = curves.of_run(Trace(steps, steps, values), most)["arrays"]
    x, y = unpacked(arrays["x"]).astype(int), unpacked(arrays["y"])
    np.testing.assert_array_equal(y, values[x])
    assert (x[0], x[-1]) == (0, len(values) - 1)
    assert len(x) <= most + 2
    for step in np.flatnonzero(np.isfinite(values)):
        near = y[abs(x - step) < math.ceil(len(values) / (most // 2))]
        assert np.nanmin(near) <= values[step] <= np.nanmax(near)


@pytest.mark.parametrize("sample", ["run-1", "run-2", "run-3"])
def test_a_run_of_each_format_has_a_card_for_each_metric_but_tensors(sample, tmp_path):
    saved = cfgutil.read_run(
        shutil.copytree(Path(__file__).parents[1] / "formats" / sample, tmp_path / sample)
    )
    tensors = {tag for tag in saved.tags if getattr(saved.series(tag)[0].value, "dtype", "uint8") != "uint8"}
    names = {metric["name"] for metric in data_of(cfgutil.report(saved).html)["metrics"]}
    assert names == set(saved.tags) - tensors


def test_a_trial_that_waits_on_slurm_has_a_row_and_no_curve(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write_run(tmp_path / "first", {"seed": 0}, loss=[1.0])
    (submission := tmp_path / queued.FOLDER / "1").mkdir(parents=True)
    queued.write_list(submission, {"second": queued.Waiting({"seed": 1}, {"seed": 1})})
    data = data_of(cfgutil.report(tmp_path).html)
    assert (cells(data)["status"], len(lines(data, "loss"))) == (["finished", "queued"], 1)
