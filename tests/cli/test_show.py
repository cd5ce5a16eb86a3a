import math
import shutil

import numpy as np
import pytest

import cfgutil
from cfgutil import summary
from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


def test_status_config_and_metrics(command, tmp_path):
    write_run(
        tmp_path / "a",
        {"optim": {"lr": 3e-4}, "note": ""},
        loss=[8.0, 7, 6.0, 5.0, 4.0, 3.0, 1.0, 2.0],
        n=[5, 5],
    )
    outcome = command("show", "a")
    assert (outcome.status, outcome.err) == (0, "")
    for row in (["status", "finished"], ["step", "7"], ["optim.lr", "0.0003"], ["note", '""']):
        assert row in outcome.rows
    assert outcome.rows[-3:] == [
        ["metric", "last", "lowest", "highest", "curve"],
        ["loss", "2.000", "1.0000", "8.000", "█▇▆▅▄▃▁▂"],
        ["n", "5", "5", "5", "▄▄"],
    ]


def test_json_is_strict_and_at_full_precision(command, tmp_path):
    write_run(tmp_path / "a", {"lr": 0.1}, loss=[1 / 3, math.inf, math.nan], phase=["warm"], lost=[math.nan])
    shown = command("show", "a", "--json").json()
    assert (shown["status"], shown["config"], shown["info"]["format"]) == ("finished", {"lr": 0.1}, 3)
    assert shown["metrics"] == {
        "loss": {"last": "NaN", "min": 1 / 3, "max": "Infinity", "step": 2, "count": 3},
        "phase": {"last": "warm", "min": None, "max": None, "step": 0, "count": 1},
        "lost": {"last": "NaN", "min": None, "max": None, "step": 0, "count": 1},
    }


def test_odd_values_have_a_row_each(command, tmp_path):
    media = summary.collect(
        lambda: (summary.image("i", np.ones((2, 2))), summary.histogram("h", np.ones(3)))
    )()[1]
    curves = {
        "nan": [math.nan, 1.0, 2.0],
        "far": [-1.7e308, 1.7e308],
        "mixed": [1.0, "n/a", True],
        "huge": [10**400, 1],
    }
    write_run(tmp_path / "a", **curves, **{name: [value] for name, value in media.items()})
    outcome = command("show", "a")
    rows = {row[0]: row[1:] for row in outcome.rows if row}
    assert rows["nan"] == ["2.000", "1.0000", "2.000", "!▁█"]
    assert rows["far"][-1] == "▁█"
    assert rows["mixed"][0] == "True"
    assert (rows["i"], rows["h"]) == (["<image>"], ["<histogram>"])
    assert max(map(len, outcome.out.splitlines())) <= 80


def test_a_long_curve_has_twenty_bars_and_long_text_leaves_the_numbers_whole(command, tmp_path):
    curves = {"layers/" * 12 + "loss": [1234567.0 + step for step in range(1000)], "sample": ["word " * 500]}
    write_run(tmp_path / "a", **curves)
    outcome = command("show", "a")
    assert ["1,235,566", "1,234,567", "1,235,566", "▁▁▂▂▂▃▃▄▄▄▅▅▅▆▆▇▇▇██"] in [
        row[1:] for row in outcome.rows
    ]
    assert max(map(len, outcome.out.splitlines())) <= 80


def test_live_interrupted_restarted_and_failed_runs(command, tmp_path):
    with cfgutil.Run(tmp_path / "live", console_secs=None) as run:
        for step in range(5):
            run.log({"loss": 10.0 + step}, step)
        run.flush()
        assert ["status", "running"] in command("show", "live").rows
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    with open(tmp_path / "killed/metrics.jsonl", "a") as file:
        file.write('{"_step": 5, "_ti')
    assert ["status", "interrupted"] in command("show", "killed").rows
    with pytest.raises(KeyError), cfgutil.Run(tmp_path / "killed", console_secs=None) as run:
        run.log({"loss": 1.0}, 2)
        raise KeyError
    rows = command("show", "killed").rows
    assert ["status", "failed", "(KeyError)"] in rows and ["restarts", "1"] in rows
    assert rows[-1][:4] == ["loss", "1.0000", "1.0000", "11.00"]


def test_a_run_with_nothing_in_it(command, tmp_path):
    write_run(tmp_path / "a")
    outcome = command("show", "a")
    assert outcome.status == 0 and "metric" not in [row[0] for row in outcome.rows]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("runs/aa", "there is no run runs/aa; did you mean runs/a?"),
        ("nothing/alike", "there is no run nothing/alike"),
        ("runs/a/config.yaml/x", "there is no run runs/a/config.yaml/x"),
        ("runs/a/config.yaml", "runs/a/config.yaml is not a run: it has no run_info.json"),
    ],
)
def test_what_is_no_run_gives_one_line(path, message, command, sweep):
    assert command("show", path) == (2, "", f"cfgutil: {message}\n")


def test_a_failed_run_has_its_traceback_as_text(command, tmp_path):
    def train_step():
        raise ValueError("shapes [2, 3] \x1b[2J\nand (4,) differ")

    with pytest.raises(ValueError, match="shapes"), cfgutil.Run(tmp_path / "a", console_secs=None):
        train_step()
    out = command("show", "a").out
    assert "\n\nTraceback (most recent call last):\n" in out and ", in train_step\n" in out
    assert out.endswith("ValueError: shapes [2, 3] \\x1b[2J\nand (4,) differ\n")


def test_a_very_long_curve_keeps_its_shape(command, tmp_path):
    heights = [height for height in (0, 1, 2, 3, 4, 5, 6, 7, 7, 0) for _ in range(1001)]
    write_run(tmp_path / "a", loss=[*heights[:-1], math.nan])
    assert command("show", "a").rows[-1][-1] == "▁▁▂▂▃▃▄▄▅▅▆▆▇▇████▁!"


def test_the_attempts_are_listed_and_commands_take_them_by_number(command, tmp_path):
    write_run(tmp_path / "a", {"lr": 1}, loss=[4.0, 3.0], accuracy={1: 0.9})
    with cfgutil.Run(tmp_path / "a", config={"lr": 2}, allow_config_change=True, console_secs=None) as run:
        run.log({"loss": 8.0}, 0)
        run.log({"loss": 9.0}, 1)
        run.close("failed")
    listed = [row[:2] for row in command("show", "a").rows if row and row[0].startswith("@")]
    assert listed == [["@1", "finished"], ["@2", "failed"]]
    assert list(command("show", "a", "--json").json()["metrics"]) == ["loss"]
    assert command("show", "a@1", "--json").json()["metrics"]["accuracy"]["last"] == 0.9
    assert command("diff", "a@1", "a", "--json").json() == {"lr": {"old": 1, "new": 2}}
    table = command("runs", "a@1", "a", "--json").json()
    assert [(run["status"], run["metrics"]["loss"]) for run in table] == [("finished", 3.0), ("failed", 9.0)]
    assert command("plot", "a@1", "a@2", "--metric=loss", "-o", "both.png").status == 0
    assert "and no @3" in command("show", "a@3").err
    assert "a whole run" in command("sync", "a@1", "--to=csv").err
