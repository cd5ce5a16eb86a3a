"""`--where`, `--metric` and `--sort`, and what a name means to them."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


@pytest.fixture
def mixed(tmp_path):
    first = {
        "optim": {"lr": 0.1, "betas": [0.9, 0.95]},
        "model": "small",
        "rev": "10",
        "ema": True,
        "cap": None,
    }
    second = {
        "optim": {"lr": 0.001, "betas": [0.9, 0.99]},
        "model": "large",
        "rev": 10,
        "ema": False,
        "cap": 2,
    }
    write_run(tmp_path / "runs/a", first, loss=[3.0, 0.5, 1.0], phase=["warm"], **{"iou>0.5": [0.25]})
    write_run(tmp_path / "runs/b", second, loss=[0.75, math.nan], iou=[0.75])
    write_run(tmp_path / "runs/c", {"optim": {"lr": 1}, "model": "a=b c"}, "failed", loss=[0.25])


def names(outcome):
    assert outcome.status == 0, outcome.err
    return "".join(entry["name"] for entry in outcome.json())


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("status=finished", "ab"),
        ("status != finished", "c"),
        ("optim.lr<0.01", "b"),
        ("optim.lr<=1e-1", "ab"),
        ("optim.lr>0.1", "c"),
        ("optim.lr>=0.1", "ac"),
        ("optim.lr==1.0", "c"),
        ("optim.lr>-1", "abc"),
        ("optim.betas=[0.9, 0.95]", "a"),
        ("optim.betas!=0.9,0.95", "bc"),
        ("model=a=b c", "c"),
        ("model>=large", "ab"),
        ("rev=10", "ab"),
        ("rev='10'", "a"),
        ("ema=true", "a"),
        ("ema!=True", "bc"),
        ("cap=null", "a"),
        ("cap<3", "b"),
        ("loss<2", "ac"),
        ("loss=nan", "b"),
        ("loss!=nan", "ac"),
        ("loss:min<0.6", "ac"),
        ("phase=warm", "a"),
        ("iou>0.5", "b"),
        ("iou>0.5>0.1", "a"),
        ("step>=1", "ab"),
        ("run!=a", "bc"),
    ],
)
def test_a_filter_keeps_the_runs_that_pass(text, kept, command, mixed):
    outcome = command("runs", "runs", "--json", "--where", text)
    assert (names(outcome), outcome.err) == (kept, "")


def test_filters_add_up_and_the_columns_follow_the_runs_that_are_left(command, mixed):
    outcome = command("runs", "runs", "--where", "status=finished", "--where", "loss<2")
    assert outcome.rows == [
        ["run", "status", "loss", "phase", "iou>0.5", "step"],
        ["a", "finished", "1.0000", "warm", "0.2500", "2"],
    ]


def test_a_filter_that_no_run_passes_is_said_and_is_no_error(command, mixed):
    said = "cfgutil: warning: none of the 3 runs passes status=running\n"
    assert command("runs", "runs", "--where", "status=running") == (0, "", said)
    assert command("runs", "runs", "--where", "status=running", "--json") == (0, "[]\n", said)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("optim.lr", "in quotes for the shell"),
        ("", "write a name, one of = != < <= > >= and a value"),
        ("<3", "write a name"),
        ("loss<", "write a name"),
        ("loss=>1", "did you mean loss>=1?"),
        ("loss<>1", "did you mean loss!=1?"),
        ("lr<0.01", "no run has the setting or metric lr; did you mean optim.lr?"),
        ("los:min<1", "did you mean loss:min?"),
        ("loss:best<1", "after loss may come :min, :max, :avg, :argmin, :argmax or :last"),
        ("staus=failed", "did you mean status?"),
        ("status=finshed", "there is no status finshed; did you mean finished?"),
        ("status!=ok", "there are finished, running, failed, interrupted, pruned"),
        ("status<failed", "a status takes = or !="),
        ("model=smal", "no run has that model; did you mean small?"),
        ("model<3", "model holds no numbers"),
        ("loss<low", "low is not a number"),
        ("optim.lr!=0,1", "0,1 is not a number"),
        ("ema!=maybe", "ema is true or false"),
        ("loss>nan", "write loss=nan or loss!=nan"),
        ("loss<1 and optim.lr<1", "it takes one comparison"),
        ("model!=small,ema=true", "it takes one comparison"),
        ("0<loss<1", "no run has the setting or metric 0"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_an_error_with_advice(text, said, command, mixed):
    status, out, err = command("runs", "runs", f"--where={text}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert said in err


def test_leaving_out_a_misspelt_word_is_an_error(command, mixed):
    outcome = command("runs", "runs", "--json", "--where", "model!=smal")
    assert outcome.status == 2 and "did you mean small?" in outcome.err


@pytest.mark.parametrize("text", ["open('ran','w')!=0", "loss<open('ran','w').fileno()", "loss<1+1"])
def test_a_filter_is_never_run(text, command, mixed, tmp_path):
    assert command("runs", "runs", "--where", text).status == 2
    assert not (tmp_path / "ran").exists()


WORDS = [
    "loss",
    "optim.betas",
    "rev",
    "status",
    "ema",
    ":min",
    "1e999",
    "nan",
    "9" * 400,
    *"=<>!*[]{}'\"\\,:. 1",
]


@given(st.lists(st.sampled_from(WORDS), max_size=6).map("".join), st.sampled_from(["where", "sort", "over"]))
def test_any_text_gives_a_table_or_one_line(command, mixed, text, flag):
    for value in (text, f"optim.betas={text}", f"loss<{text}"):
        status, _, err = command("runs", "runs", f"--{flag}={value}")
        assert status == 0 or (status, err.count("\n")) == (2, 1)


def test_globs_and_best_values(command, tmp_path):
    curves = {
        "eval/loss": [2.0, 1.0, math.nan, 3.0],
        "eval/acc": [0.5],
        "eval/lost": [math.nan],
        "loss": [9.0],
    }
    write_run(tmp_path / "a", **curves)

    def metrics(*patterns):
        return command("runs", "a", "--json", *(f"--metric={each}" for each in patterns)).json()[0]["metrics"]

    assert metrics("eval/*") == {"eval/loss": 3.0, "eval/acc": 0.5, "eval/lost": "NaN"}
    assert metrics("eval/loss:min", "eval/loss:max", "loss:last") == {
        "eval/loss:min": 1.0,
        "eval/loss:max": 3.0,
        "loss": 9.0,
    }
    assert metrics("*/los?:min") == {"eval/loss:min": 1.0, "eval/lost:min": "NaN"}
    assert command("runs", "a", "--metric", "test/*").status == 2


def test_an_exact_name_wins_over_a_glob_and_a_suffix(command, tmp_path):
    write_run(tmp_path / "a", **{"x": [1, 2], "x:min": [7], "x*": [8], "top[1]": [9], "top1": [0]})
    for name, value in (("x:min", 7), ("x*", 8), ("top[1]", 9)):
        assert command("runs", "a", "--json", "--metric", name).json()[0]["metrics"] == {name: value}


@pytest.mark.parametrize(
    ("flags", "order"),
    [
        ("--sort loss", "abc"),
        ("--sort loss:min", "abc"),
        ("--sort loss:min --reverse", "bac"),
        ("--sort l*:max", "bac"),
        ("--sort optim.lr", "bac"),
        ("--sort optim.lr --reverse", "abc"),
        ("--sort optim.betas --reverse", "bac"),
        ("--sort model", "bac"),
        ("--sort rev", "bac"),
        ("--sort cap --reverse", "bac"),
        ("--sort step", "bac"),
    ],
)
def test_sorting_puts_runs_that_did_not_finish_last(flags, order, command, mixed):
    assert names(command("runs", "runs", "--json", *flags.split())) == order


@pytest.mark.parametrize("name", ["eval/task9", "section.setting9"])
@pytest.mark.parametrize("over", [[], ["--over", "seed"]])
def test_the_first_table_holds_the_sorted_column(name, over, command, tmp_path):
    for number in range(2):
        config = {"seed": 0, "section": {f"setting{i}": number for i in range(10)}}
        write_run(tmp_path / f"run{number}", config, **{f"eval/task{i}": [number] for i in range(10)})
    out = command("runs", ".", "--sort", name, *over).out
    assert "\n\n" in out and name in out.splitlines()[0].split()
    assert max(map(len, out.splitlines())) <= 80


def test_a_setting_named_like_a_metric_or_a_column_keeps_its_own(command, tmp_path):
    write_run(tmp_path / "a", {"lr": 0.1, "status": "x", "run": 1}, lr=[0.0], step=[7])
    write_run(tmp_path / "b", {"lr": 0.2, "status": "y", "run": 2}, lr=[-1.0], step=[5])
    assert command("runs", ".").rows[:2] == [
        ["run", "status", "config.lr", "config.status", "config.run", "lr", "metrics.step", "step"],
        ["a", "finished", "0.1", "x", "1", "0.0", "7", "0"],
    ]
    for flag, value, order in [
        ("--where", "config.lr<0.15", "a"),
        ("--where", "metrics.lr<0", "b"),
        ("--where", "config.status=y", "b"),
        ("--where", "status=finished", "ab"),
        ("--sort", "lr", "ba"),
        ("--sort", "step", "ba"),
        ("--sort", "config.lr", "ab"),
    ]:
        assert names(command("runs", ".", "--json", flag, value)) == order
    assert "write config.lr or metrics.lr" in command("runs", ".", "--where", "lr<0.15").err
    assert "write config.status" in command("runs", ".", "--where", "status=y").err


def test_several_roots_are_one_table_with_each_run_once(command, mixed, tmp_path):
    write_run(tmp_path / "other/a")
    found = command("runs", "runs/a", "runs", "other", "--json").json()
    assert [entry["name"] for entry in found] == ["runs/a", "runs/b", "runs/c", "other/a"]
