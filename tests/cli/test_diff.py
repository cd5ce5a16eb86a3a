import pytest

from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


def test_two_files_differ_in_changed_added_and_removed_values(command, tmp_path):
    (tmp_path / "base.yaml").write_text("optim: {lr: 3e-4, wd: 0}\nseed: 1\ngone: null\n")
    (tmp_path / "a.yaml").write_text("_base_: base.yaml\nrev: '10'\n")
    (tmp_path / "b.toml").write_text("seed = 1.0\nrev = 10\nlimit = inf\n[optim]\nlr = 1e-3\nwd = 0\n")
    outcome = command("diff", "a.yaml", "b.toml")
    assert outcome.status == 1
    assert outcome.rows[0] == ["setting", "a.yaml", "b.toml"]
    assert sorted(outcome.rows[1:]) == [
        ["gone", "null", "-"],
        ["limit", "-", "inf"],
        ["optim.lr", "0.0003", "0.001"],
        ["rev", '"10"', "10"],
    ]
    as_json = command("diff", "a.yaml", "b.toml", "--json")
    assert as_json.status == 1
    assert as_json.json() == {
        "optim.lr": {"old": 0.0003, "new": 0.001},
        "gone": {"old": None},
        "rev": {"old": "10", "new": 10},
        "limit": {"new": "Infinity"},
    }


def test_runs_compare_with_runs_and_with_files(command, sweep):
    assert command("diff", "runs/a", "runs/b", "--json").json() == {"optim.lr": {"old": 0.1, "new": 0.01}}
    assert command("diff", "runs/a", "runs/a/config.yaml") == (0, "", "")
    assert command("diff", "runs/a", "runs/a", "--json") == (0, "{}\n", "")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("run/a", "there is no file or run run/a; did you mean runs/a?"),
        ("runs", "runs is a folder of runs; `cfgutil runs` lists them"),
        ("torn.yaml", "torn.yaml:"),
    ],
)
def test_trouble_exits_2_so_that_it_is_not_taken_for_a_difference(name, message, command, sweep, tmp_path):
    (tmp_path / "torn.yaml").write_text("a: [1,\n")
    status, out, err = command("diff", "runs/a", name)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_long_values_are_folded_and_not_cut(command, tmp_path):
    for name in "ab":
        write_run(tmp_path / name, {"path": "x" * 200 + name.upper()})
    out = command("diff", "a", "b").out
    assert max(map(len, out.splitlines())) <= 80
    assert (out.count("x"), out.count("A"), out.count("B")) == (400, 1, 1)


def test_python_files_are_run_with_their_argument(command, tmp_path):
    (tmp_path / "c.py").write_text("def get_config(width='1'):\n    return {'width': int(width)}")
    assert command("diff", "c.py", "c.py:2", "--json").json() == {"width": {"old": 1, "new": 2}}
    status, _, err = command("diff", "c.py", "c.py:wide")
    assert status == 2 and err.startswith("cfgutil: c.py:wide: ValueError: invalid literal")


def test_a_python_file_can_neither_spoil_the_json_nor_set_the_status(command, tmp_path):
    (tmp_path / "c.py").write_text("print('hello')\ndef get_config(a=''):\n    return {'a': a}")
    (tmp_path / "quits.py").write_text("raise SystemExit(0)")
    assert command("diff", "c.py:x", "c.py:y", "--json").json() == {"a": {"old": "x", "new": "y"}}
    assert command("diff", "quits.py", "c.py") == (
        2,
        "",
        "cfgutil: loading quits.py failed with SystemExit: 0\n",
    )


def test_a_value_that_is_not_given_is_the_same_as_none_written(command, tmp_path):
    (tmp_path / "a.yaml").write_text("seed: 1\nlr: ???\n")
    (tmp_path / "b.yaml").write_text("seed: 1\n")
    assert command("diff", "a.yaml", "b.yaml") == (0, "", "")


CLASSES = """
import dataclasses, typing, cfgutil

@dataclasses.dataclass
class Optim:
    lr: float = 0.1
    wd: float = 0.0

@dataclasses.dataclass
class Train:
    name: str
    out: str = ""
    token: typing.Annotated[str, cfgutil.Secret] = ""
    optim: Optim = dataclasses.field(default_factory=Optim)
    weights: dict[str, float] = dataclasses.field(default_factory=dict)
"""


def test_with_a_class_files_are_compared_as_they_load(command, tmp_path):
    (tmp_path / "train.py").write_text(CLASSES)
    (tmp_path / "a.yaml").write_text("name: a\nout: runs/${name}\ntoken: old\nweights: {web: 1, code: 2}\n")
    (tmp_path / "b.yaml").write_text(
        "_base_: a.yaml\nname: b\ntoken: new\nweights: {web: 1}\noptim.lr: 0.1\n"
    )
    outcome = command("diff", "a.yaml", "b.yaml", "--class", "train.py:Train", "--json")
    assert (outcome.status, outcome.err) == (1, "")
    assert outcome.json() == {
        "name": {"old": "a", "new": "b"},
        "out": {"old": "runs/a", "new": "runs/b"},
        "token": {"old": "***", "new": "***"},
        "weights.code": {"old": 2.0},
    }


def test_with_a_class_a_run_equals_the_file_that_made_it_and_a_bad_file_is_named(command, tmp_path):
    (tmp_path / "train.py").write_text(CLASSES)
    (tmp_path / "a.yaml").write_text("name: a\n")
    (tmp_path / "b.yaml").write_text("out: b\n")
    write_run(tmp_path / "run", {"name": "a", "out": "", "optim": {"lr": 0.1, "wd": 0.0}, "weights": {}})
    assert command("diff", "a.yaml", "run", "--class", "train:Train") == (0, "", "")
    status, out, err = command("diff", "a.yaml", "b.yaml", "--class", "train:Train")
    assert (status, out) == (2, "") and "name" in err and "b.yaml" in err


@pytest.mark.parametrize(
    ("text", "guessed"),
    [
        ("optim: {lr: 2}", "optim"),
        ("data: {mix: {web: 2}, files: []}", "data.mix"),
        ("optim: {_type_: Sgd}", "optim"),
        ("optim: Sgd", "optim"),
        ("optim:", "optim"),
        ("data.files[0]: b", "data"),
        ("data.mix: {web: 2}", "data"),
        ("optim: {lr: 2, wd: 2}", None),
        ("optim.lr: 2", None),
        ("seed: 2\nnew: {a: 1}", None),
    ],
)
def test_without_a_class_it_asks_for_one_where_it_would_guess_how_a_base_merges(
    text, guessed, command, tmp_path
):
    (tmp_path / "a.yaml").write_text(
        "seed: 1\noptim: {lr: 1, wd: 1}\ndata: {mix: {web: 1, code: 1}, files: [a]}"
    )
    (tmp_path / "b.yaml").write_text(f"_base_: a.yaml\n{text}\n")
    error = (
        f"cfgutil: how b.yaml merges with its base at {guessed} depends on the class; give --class CLASS\n"
    )
    outcome = command("diff", "a.yaml", "b.yaml")
    assert (outcome.status, outcome.err, bool(outcome.out)) == (
        (2, error, False) if guessed else (1, "", True)
    )


def test_hydra_trees_are_composed_first(command, tmp_path):
    (tmp_path / "env").mkdir()
    for name in ("cart", "pong"):
        (tmp_path / f"env/{name}.yaml").write_text(f"id: {name}\nframes: 1")
        (tmp_path / f"{name}.yaml").write_text(f"defaults: [{{env: {name}}}]")
    changes = command("diff", "cart.yaml", "pong.yaml", "--json").json()
    assert changes == {"env.id": {"old": "cart", "new": "pong"}}
