import jsonschema
import pytest

SOURCE = '''
from __future__ import annotations
from dataclasses import dataclass, field
from typing import Annotated
import cfgutil

print("imported")

@dataclass
class Optim:
    lr: Annotated[float, cfgutil.Renamed("learning_rate")] = 0.1
    """Peak learning rate."""

@dataclass
class Train:
    steps: int = 10
    optim: Optim = field(default_factory=Optim)

    @dataclass
    class Inner:
        steps: int = 1

NUMBER = 3
'''


@pytest.fixture(autouse=True)
def project(tmp_path):
    files = {
        "trainer.py": SOURCE,
        "lab/__init__.py": "",
        "lab/base.py": SOURCE,
        "lab/configs.py": "from .base import Train",
        "scripts/types.py": SOURCE,
        "scripts/train.v2.py": SOURCE,
        "broken.py": "import nowhere_to_be_found",
        "quits.py": "raise SystemExit(0)",
        "empty.py": "",
        "good.yaml": "steps: 5\n",
        "good.toml": "steps = 6\n",
        "old.yaml": "optim: {learning_rate: 0.5}\n",
        "bad.yaml": "steps: many\noptim:\n  lrr: 1\n",
        "torn.json": "{",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "trainer:Train",
            "trainer.py:Train",
            "trainer:Train.Inner",
            "lab.configs:Train",
            "lab/configs.py:Train",
        ),
        *("scripts/types.py:Train", "scripts/train.v2.py:Train"),
    ],
)
def test_check_passes_good_files_however_the_class_is_named(name, command):
    assert command("check", name, "good.yaml", "good.toml")[:2] == (0, "good.yaml: ok\ngood.toml: ok\n")


def test_check_reports_every_problem_of_every_file(command):
    status, out, err = command("check", "trainer:Train", "bad.yaml", "god.yaml", "torn.json", "good.yaml")
    assert status == 1
    assert "bad.yaml: 2 problems in Train:" in out
    assert "did you mean optim.lr?" in out and "(bad.yaml:3)" in out and "(bad.yaml:1)" in out
    assert "torn.json: 1 problem" in out
    assert out.endswith("good.yaml: ok\n")
    assert err.splitlines()[1:] == ["cfgutil: there is no file god.yaml; did you mean good.yaml?"]


@pytest.mark.filterwarnings("default")
def test_check_shows_a_warning_as_one_line_and_passes(command):
    status, _, err = command("check", "trainer:Train", "old.yaml")
    [warning] = err.splitlines()[1:]
    assert status == 0 and warning.startswith("cfgutil: warning: ") and "learning_rate" in warning


def test_schema_prints_json_alone_and_it_checks_files(command):
    outcome = command("schema", "trainer.py:Train")
    assert outcome.status == 0 and "Peak learning rate." in outcome.out
    validator = jsonschema.Draft202012Validator(outcome.json())
    assert validator.is_valid({"optim": {"lr": 0.5}})
    assert not validator.is_valid({"optim": {"lrr": 0.5}})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Train", "name a class as package.module:Class or path/to/file.py:Class; got Train"),
        ("trainer:Trian", "trainer has no class Trian; did you mean Train?"),
        ("trainer:Config", "trainer has no class Config; it has Optim, Train"),
        ("trainer:NUMBER.x", "trainer has no class NUMBER.x"),
        ("empty:Train", "empty has no class Train"),
        ("trainer:NUMBER", "trainer:NUMBER is not a dataclass"),
        ("trainerr:Train", "there is no module trainerr; did you mean trainer?"),
        ("lab.confgs:Train", "there is no module lab.confgs; did you mean lab.configs?"),
        ("lba/config.py:Train", "there is no file lba/config.py; did you mean lab/configs.py?"),
        ("./good.yaml:Train", "importing ./good.yaml failed with ImportError: it is not a Python file"),
        (
            "broken:Train",
            "importing broken failed with ModuleNotFoundError: No module named 'nowhere_to_be_found'",
        ),
        ("quits.py:Train", "importing quits.py failed with SystemExit: 0"),
    ],
)
def test_a_class_that_is_not_found_gives_one_line(name, message, command):
    status, out, err = command("schema", name)
    assert (status, out, err.removeprefix("imported\n")) == (2, "", f"cfgutil: {message}\n")


def test_a_file_that_exits_is_not_valid_and_hides_no_other(command):
    status, out, err = command("check", "trainer:Train", "quits.py", "good.yaml")
    assert (status, out) == (1, "good.yaml: ok\n")
    assert "cfgutil: loading quits.py failed with SystemExit: 0\n" in err


def test_a_default_factory_neither_spoils_the_schema_nor_prints_a_traceback(command, tmp_path):
    (tmp_path / "made.py").write_text(
        "from dataclasses import field, make_dataclass\n"
        "Loud = make_dataclass('Loud', [('x', int, field(default_factory=lambda: print('hello') or 1))])\n"
        "Needy = make_dataclass('Needy', [('x', str, field(default_factory=lambda: {}['DATA']))])\n"
    )
    assert "x" in command("schema", "made:Loud").json()["properties"]
    assert "default" not in command("schema", "made:Needy").json()["properties"]["x"]


def test_check_prints_warnings_and_fails_on_them_if_strict(command):
    status, out, err = command("check", "trainer:Train", "old.yaml", "old.yaml")
    assert (status, out, err.count("is now called lr")) == (0, "old.yaml: ok\n" * 2, 2)
    assert command("check", "--strict", "trainer:Train", "old.yaml").status == 1
