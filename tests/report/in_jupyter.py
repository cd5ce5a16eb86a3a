"""The calls that a notebook makes. `make test-report` runs this."""

import base64
import io

import PIL.Image

import cfgutil
from tests.report.kernel import run_cells

TRAIN = """
import cfgutil
run = cfgutil.Run("run", config={"lr": 0.1}, console_secs=None)
for step in range(3):
    run.log({"loss": LOSS}, step)
"""


def test_a_later_cell_that_opens_the_folder_closes_its_open_run_as_interrupted(tmp_path):
    outputs = run_cells(tmp_path, "LOSS = 1", TRAIN, "LOSS = 2", f"{TRAIN}# A copy.", "run.close()")
    assert [output for cell in outputs for output in cell if output.get("name") != "stdout"] == []
    saved = cfgutil.read_run(tmp_path / "run")
    assert [each["status"] for each in (*saved.info["earlier_attempts"], saved.info)] == [
        "interrupted",
        "finished",
    ]
    assert [point.value for point in saved.series("loss")] == [2, 2, 2]
    assert [point.value for point in cfgutil.read_run(f"{tmp_path}/run@1").series("loss")] == [1, 1, 1]


def test_a_cell_that_runs_again_closes_its_open_runs_whatever_their_folders(tmp_path):
    start = "runs = [cfgutil.Run(f'{NAME}{seed}') for seed in range(2)]"
    outputs = run_cells(
        tmp_path,
        "import cfgutil; NAME = 'a'; other = cfgutil.Run('other')",
        start,
        "NAME = 'b'; runs[0].close()",
        start,
        "for run in (*runs, other): run.close()",
    )
    assert outputs == [[]] * 5
    statuses = {run.directory.name: run.info["status"] for run in cfgutil.list_runs(tmp_path)}
    assert statuses == dict.fromkeys(["a0", "b0", "b1", "other"], "finished") | {"a1": "interrupted"}


def test_a_run_that_is_still_meant_to_go_on_stays_open(tmp_path):
    in_a_thread = """
from concurrent.futures import ThreadPoolExecutor
background = ThreadPoolExecutor().submit(cfgutil.Run, "background").result()
"""
    *_, twice, addition, of_a_thread, _, last = run_cells(
        tmp_path,
        "LOSS = 1",
        TRAIN,
        in_a_thread,
        "first = cfgutil.Run('twice'); cfgutil.Run('twice')",
        "cfgutil.Run('run', mode='add')",
        "cfgutil.Run('background')",
        "cfgutil.Run('other').close()",
        "for each in (run, first, background): each.log({}); each.close()",
    )
    for [refusal] in (twice, addition, of_a_thread):
        assert "another run is still writing" in refusal.evalue
    assert last == []
    assert [run.info["status"] for run in cfgutil.list_runs(tmp_path)] == ["finished"] * 4


def test_a_figure_shows_itself_once_with_pyplot_and_without(tmp_path):
    plot = "cfgutil.plot(run, 'loss')"
    *_, alone, _, with_pyplot = run_cells(
        tmp_path, "LOSS = 1", TRAIN, "run.flush()", plot, "%matplotlib inline", plot
    )
    for [output] in (alone, with_pyplot):
        assert PIL.Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).width > 500
