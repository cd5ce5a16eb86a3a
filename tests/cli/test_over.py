"""`cfgutil runs --over`, and `--csv`."""

import csv
import io
import math
import random

import pytest

from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


def test_a_row_for_each_group_without_the_crashed_trial(command, seeds):
    assert command("runs", "seeds", "--over", "seed") == (
        0,
        "optim.lr  runs      loss             step\n"
        "    0.01  n=2 of 3  0.6000 ± 0.1414     2\n"
        "     0.1  n=3 of 3   3.000 ± 2.646      2\n",
        "",
    )


def test_json_has_the_figures_as_numbers(command, seeds):
    first, _ = command("runs", "seeds", "--over", "seed", "--metric", "loss:min", "--json").json()
    assert first == {
        "config": {"optim.lr": 0.01},
        "runs": ["lr0.01-0", "lr0.01-1"],
        "count": 2,
        "total": 3,
        "steps": [2, 2],
        "metrics": {
            "loss:min": {
                "mean": 0.3,
                "std": pytest.approx(0.1 / 2**0.5),
                "count": 2,
                "nans": 0,
                "steps": [2, 2],
            }
        },
    }


def test_a_filter_on_the_status_decides_who_is_averaged(command, seeds):
    def rows(text):
        return [" ".join(row) for row in command("runs", "seeds", "--over", "seed", "--where", text).rows[1:]]

    assert rows("status!=running")[0] == "0.01 n=3 of 3 0.4333 ± 0.3055 * 1..2"
    assert rows("status=failed") == ["n=1 of 3 0.1000 1"]
    assert rows("loss<5") == ["0.01 n=2 of 3 0.6000 ± 0.1414 2", "0.1 n=2 of 3 1.500 ± 0.707 2"]


def test_sorting_groups_leaves_those_with_no_finished_run_last(command, seeds, tmp_path):
    write_run(tmp_path / "seeds/x", {"optim": {"lr": 0.0}, "seed": 0}, "interrupted", loss=[0.0])
    for flags, order in (([], ["0.01", "0.1", "0.0"]), (["--reverse"], ["0.1", "0.01", "0.0"])):
        rows = command("runs", "seeds", "--over", "seed", "--sort", "loss", *flags).rows[1:]
        assert [row[0] for row in rows] == order
    assert rows[-1] == ["0.0", "n=0", "of", "1", "-", "-"]


def test_a_cell_says_when_it_has_fewer_runs_than_its_row(command, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    write_run(tmp_path / "a", {"seed": 0}, nan=[1.0], rare=[1.0], lost=[math.nan], late={3: 1.0}, end={9: 1})
    write_run(tmp_path / "b", {"seed": 1}, nan=[3.0], lost=[math.nan], late={5: 1.0}, end={9: 1})
    write_run(tmp_path / "c", {"seed": 2}, nan=[math.nan], rare=["n/a"], late={5: 1.0}, end={9: math.inf})
    header, row, footnote = command("runs", ".", "--over", "seed").out.splitlines()
    assert header.split() == ["runs", "nan", "rare", "lost", "late", "end", "step"]
    assert footnote == "* The runs' last values are from different steps."
    assert row.split("  ") == [
        "n=3 of 3",
        "2.000 ± 1.414 (n=2, 1 nan)",
        "1.0000 (n=1)",
        "nan (n=0, 2 nan)",
        "1.0000 ± 0 *",
        "inf ± nan",
        "",
        " 9",
    ]


def test_one_seed_alone_has_no_spread(command, tmp_path):
    write_run(tmp_path / "a", {"seed": 0}, loss=[2.0])
    outcome = command("runs", ".", "--over", "seed")
    assert (outcome.rows[1], outcome.err) == (["n=1", "of", "1", "2.000", "0"], "")
    assert command("runs", ".", "--over", "seed", "--json").json()[0]["metrics"]["loss"]["std"] is None


def test_groups_follow_equality_of_settings(command, tmp_path):
    configs = [
        {"x": 1},
        {"x": 1.0},
        {"x": True},
        {"x": "1"},
        {"x": [math.nan]},
        {"x": [math.nan]},
        {"x": None},
        {},
    ]
    for seed, config in enumerate(configs):
        write_run(tmp_path / str(seed), config | {"seed": seed})
    write_run(tmp_path / "8", {"x": 1})
    write_run(tmp_path / "bare1")
    write_run(tmp_path / "bare2")
    groups = sorted(group["runs"] for group in command("runs", ".", "--over", "seed", "--json").json())
    assert groups == [["0", "1", "8"], ["2"], ["3"], ["4", "5"], ["6"], ["7"], ["bare1"], ["bare2"]]


def test_the_setting_that_splits_every_group_is_named(command, tmp_path):
    for lr in range(4):
        for seed in range(2):
            config = {"lr": lr, "seed": seed, "data": {"seed": seed + 10}, "out": f"{lr}/{seed}"}
            write_run(tmp_path / f"{lr}-{seed}", config)
    assert command("runs", ".", "--over", "seed").err == (
        "cfgutil: warning: every group has one run, since the runs differ in data.seed, out as well as seed;"
        " average over that too\n"
    )
    for over in (["seed", "data.seed", "out"], ["*seed", "out"], ["seed", "data", "out"]):
        outcome = command("runs", ".", *(f"--over={name}" for name in over))
        assert ([row[1] for row in outcome.rows[1:]], outcome.err) == (["n=2"] * 4, "")


def test_a_sweep_of_one_seed_and_a_seed_that_ran_twice_are_said(command, sweep, tmp_path):
    assert "all have the same seed, and differ in optim.lr" in command("runs", "runs", "--over", "seed").err
    write_run(tmp_path / "runs/again", {"seed": 0, "optim": {"lr": 0.1}})
    assert "a, again have the same seed too" in command("runs", "runs", "--over", "seed").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--over sed", "no run has the setting sed; did you mean seed?"),
        ("--over loss", "no run has the setting loss; it is a metric"),
        ("--over seed --sort seed", "cannot sort by seed, since each row is a mean over it"),
    ],
)
def test_mistakes_give_one_line(flags, message, command, seeds):
    assert command("runs", "seeds", *flags.split()) == (2, "", f"cfgutil: {message}\n")


@pytest.mark.parametrize("statistic", ["last", "min", "max"])
def test_the_figures_are_those_of_pandas(statistic, command, tmp_path):
    import pandas

    chance, records = random.Random(0), []
    for number in range(60):
        config = {"seed": number, "width": chance.choice([1, 2, 3])} | chance.choice([{}, {"depth": 1}])
        status = chance.choice(["finished"] * 4 + ["failed"])
        curve = [chance.choice([chance.gauss(1e6, 1)] * 4 + [math.nan]) for _ in range(chance.randrange(4))]
        write_run(tmp_path / str(number), config, status, loss=curve)
        values = pandas.Series(curve or [math.nan])
        value = values.iloc[-1] if statistic == "last" else values.agg(statistic)
        records.append(config | {"status": status, "loss": value})
    frame = pandas.DataFrame(records)
    keys = ["width", "depth"]
    finished = frame[frame.status == "finished"].groupby(keys, dropna=False)
    expected = finished.loss.agg(["mean", "std", "count"])

    out = command("runs", ".", "--over", "seed", "--metric", f"loss:{statistic}", "--csv").out
    found = pandas.read_csv(io.StringIO(out)).set_index(keys).sort_index()
    title = "loss" if statistic == "last" else f"loss:{statistic}"
    for figure in expected:
        assert found[f"{title}:{figure}"].tolist() == pytest.approx(expected[figure].tolist(), rel=1e-8)
    assert found["count"].tolist() == finished.size().tolist()
    assert found["total"].tolist() == frame.groupby(keys, dropna=False).size().tolist()


def test_csv_has_numbers_in_full_and_text_as_text(command, tmp_path):
    notes = ["=1+1", "007", 'a,"b"\nc', "-x", "\x1b[2J", [1, "é"], None, True, -1 / 3]
    for number, note in enumerate(notes):
        write_run(tmp_path / f"@{number}", {"=note": note}, **({"+m": [math.nan]} if number else {}))
    header, *rows = csv.reader(io.StringIO(command("runs", ".", "--csv").out, newline=""))
    assert header == ["run", "status", "'=note", "'+m", "step"]
    assert (rows[0], rows[1]) == (
        ["'@0", "finished", "'=1+1", "", ""],
        ["'@1", "finished", "'007", "nan", "0"],
    )
    assert [row[2] for row in rows[2:]] == [
        'a,"b"\nc',
        "'-x",
        r"\x1b[2J",
        '[1, "é"]',
        "null",
        "True",
        repr(-1 / 3),
    ]


def test_no_two_columns_of_a_grouped_csv_share_a_title(command, tmp_path):
    for number in range(2):
        write_run(
            tmp_path / str(number), {"seed": 0, "count": number, "x:mean": number, "x": number}, x=[1.5]
        )
    header, first, _ = command("runs", ".", "--over", "seed", "--csv").out.splitlines()
    assert header == "config.count,config.x:mean,config.x,count,total,step:min,step:max,x:mean,x:std,x:count"
    assert first == "0,0,0,1,1,0,0,1.5,,1"


def test_a_field_that_older_runs_lack_is_named_as_what_splits_them(command, seeds):
    write_run("seeds/later", {"optim": {"lr": 0.1}, "seed": 3, "decay": 0.0}, loss=[1.0])
    assert "some runs lack decay" in command("runs", "seeds", "--over", "seed").err
    joined = command("runs", "seeds", "--over", "seed", "--over", "decay")
    assert "n=4 of 4" in joined.out and not joined.err


def test_the_defaults_that_come_with_a_class_get_no_column(command):
    adam, sgd = {"_type_": "Adam", "b1": 0.9, "eps": 1}, {"_type_": "Sgd", "momentum": 0}
    for number, optim in enumerate([adam, adam | {"eps": 2}, sgd]):
        write_run(f"runs/{number}", {"optim": optim}, loss=[1.0])
    assert command("runs", "runs").rows[0] == ["run", "status", "optim._type_", "optim.eps", "loss", "step"]


def test_many_settings_never_squeeze_a_number(command):
    for number in range(4):
        settings = {f"setting{index}": number // 2 + 0.000123 for index in range(6)}
        write_run(f"runs/{number}", settings | {"seed": number}, loss=[0.0417 + number / 1000])
    table = command("runs", "runs", "--over", "seed").out
    assert "0.0422 ± 0.0007" in table and table.count("1.000123") == 6


@pytest.mark.parametrize("blank", ["", None])
def test_a_key_that_only_some_runs_were_given_splits_no_group(blank, command):
    for seed, key in enumerate([blank, "a-key-for-the-tracker"]):
        write_run(f"runs/{seed}", {"seed": seed, "tracker": {"api_key": key, "on": True}}, loss=[1.0])
    outcome = command("runs", "runs", "--over", "seed")
    assert (outcome.rows[0], outcome.rows[1][:3], outcome.err) == (
        ["runs", "loss", "step"],
        ["n=2", "of", "2"],
        "",
    )


def test_a_glob_that_fits_only_outside_the_steps_is_told_so(command):
    write_run("a", loss=[1.0, 2.0, 3.0], **{"val/acc": {2: 0.5}})
    assert (
        "no run has the metric val/* in the steps"
        in command("runs", "a", "--steps", ":1", "--metric", "val/*").err
    )
