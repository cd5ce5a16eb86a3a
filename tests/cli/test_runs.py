import math
import shutil

import numpy as np
import pytest

import cfgutil
from benchmarks import workload
from cfgutil import summary
from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


def test_only_the_settings_that_differ_and_the_last_metrics(command, sweep):
    assert command("runs", "runs") == (
        0,
        "run  status    optim.lr    loss     acc  step\n"
        "a    finished       0.1  1.0000  0.0500     2\n"
        "b    finished      0.01  0.5000  0.0050     2\n"
        "c    finished       1.0     nan  0.5000     2\n",
        "",
    )


def test_sorting_leaves_nan_and_runs_without_the_metric_last(command, sweep, tmp_path):
    write_run(tmp_path / "runs/0")

    def order(*flags):
        return "".join(entry["name"] for entry in command("runs", "runs", "--json", *flags).json())

    assert order("--sort", "loss") == "ba0c"
    assert order("--sort", "loss", "--reverse") == "ab0c"
    assert order("--reverse") == "cba0"
    rows = command("runs", "runs", "--sort", "acc").rows
    assert (rows[0][3], rows[-1]) == ("acc", ["0", "finished", "-", "-", "-", "-"])


def test_json_and_chosen_metrics(command, sweep, tmp_path):
    assert command("runs", "runs", "--json", "--metric", "loss").json()[2] == {
        "name": "c",
        "directory": str(tmp_path / "runs/c"),
        "status": "finished",
        "config": {"optim.lr": 1.0},
        "step": 2,
        "metrics": {"loss": "NaN"},
    }
    assert command("runs", "runs/a", "--metric", "acc").rows == [
        ["run", "status", "acc", "step"],
        ["a", "finished", "0.0500", "2"],
    ]


def test_what_counts_as_different(command, tmp_path):
    write_run(tmp_path / "x/a", {"same": 1, "nan": math.nan, "flag": 1, "only": None, "rev": "10"})
    write_run(tmp_path / "y/a", {"same": 1.0, "nan": math.nan, "flag": True, "rev": 10})
    assert command("runs", ".").rows == [
        ["run", "status", "flag", "only", "rev", "step"],
        ["x/a", "finished", "1", "null", '"10"', "-"],
        ["y/a", "finished", "true", "-", "10", "-"],
    ]


def test_media_take_no_column(command, tmp_path):
    write_run(tmp_path / "a", loss=[1.0], act=[summary.collect(summary.histogram)("x", np.ones(3))[1]["x"]])
    assert command("runs", ".").rows[0] == ["run", "status", "loss", "step"]


def test_fifty_runs_of_two_hundred_settings_fit_eighty_columns(command, tmp_path):
    for number in range(50):
        config = cfgutil.override(
            workload.Config(), {"optimizer.lr": (number + 1) / 1000, "data.sources[2].weight": number % 2}
        )
        write_run(tmp_path / f"trial{number:02}", config, loss=[number + 0.5])
    outcome = command("runs", ".")
    assert outcome.rows[0] == ["run", "status", "optimizer.lr", "data.sources[2].weight", "loss", "step"]
    assert len(outcome.rows) == 51 and max(map(len, outcome.out.splitlines())) <= 80


def test_columns_that_do_not_fit_go_on_in_a_table_below(command, tmp_path):
    metrics = {f"eval/task{number}/accuracy": [1000 + number] for number in range(12)}
    write_run(tmp_path / "a", **metrics)
    out = command("runs", ".").out
    assert max(map(len, out.splitlines())) <= 80
    tables = [[line.split() for line in table.splitlines()] for table in out.split("\n\n")]
    assert len(tables) > 1 and all((header[0], row[0]) == ("run", "a") for header, row in tables)
    cells = {title: cell for header, row in tables for title, cell in zip(header, row, strict=True)}
    assert cells.items() >= {name: f"{value:,}" for name, [value] in metrics.items()}.items()


def test_damaged_runs_get_a_warning_each_and_hide_no_other(command, sweep, tmp_path):
    write_run(tmp_path / "runs/d")
    (tmp_path / "runs/a/config.yaml").write_text("[")
    (tmp_path / "runs/c/metrics.jsonl").unlink()
    (tmp_path / "runs/c/metrics.jsonl").mkdir()
    (tmp_path / "runs/c/metrics.jsonl/entry").touch()
    outcome = command("runs", "runs", "--json")
    assert (outcome.status, [entry["name"] for entry in outcome.json()]) == (0, ["b", "d"])
    first, second = outcome.err.splitlines()
    assert first.startswith("cfgutil: warning: ") and "runs/a" in first and "runs/c" in second
    assert "\\n" not in first
    shutil.copytree(tmp_path / "runs/c", tmp_path / "runs/c/again")
    assert command("runs", "runs/c").err.endswith("cfgutil: none of the runs can be read\n")
    assert command("show", "runs/c") == (2, "", f"cfgutil: {tmp_path}/runs/c/metrics.jsonl: Is a directory\n")


def test_mistakes_give_one_line_with_a_hint(command, sweep, tmp_path):
    write_run(tmp_path / "runs/d", **{"eval/perplexity/wiki": [1.0]})
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        (["rnus"], "there is no directory rnus; did you mean runs?"),
        (["empty"], "found no run in empty"),
        (["runs", "--sort", "los"], "no run has the metric los; did you mean loss?"),
        (["runs", "--metric", "wiki"], "no run has the metric wiki; did you mean eval/perplexity/wiki?"),
        (["runs", "--sort", "bleu"], "no run has the metric bleu; `cfgutil show` lists those of a run"),
    ]:
        assert command("runs", *arguments) == (2, "", f"cfgutil: {message}\n")
