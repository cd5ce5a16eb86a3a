"""What `--help` prints, with absl and without it."""

import contextlib
import io
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from typing import Annotated, Literal

import annotated_types as at
import pytest
from absl import flags

import cfgutil
from benchmarks import workload
from tests.config.shapes import Color, Opt, Sgd, Train, holding


@pytest.fixture
def page(capsys, monkeypatch):
    def page(default, columns=200, **options):
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.setattr(sys, "argv", ["train.py"])
        with pytest.raises(SystemExit, match="0"):
            cfgutil.parse_args(default, ["--help"], **options)
        return capsys.readouterr().out

    return page


def defined(default, **options):
    values = flags.FlagValues()
    cfgutil.DEFINE_dataclass("config", default, flag_values=values, **options)
    return values


def squeezed(text):
    return " ".join(text.split())


@dataclass
class Documented:
    """Trains a model.

    Attributes:
        google (int): From the class docstring,
            on two lines.

    numpy : int
        From a NumPy docstring.
    """

    required: int
    """From the string below."""
    # From the comment
    # above.
    above: float = 3e-4
    beside: bool = False  # From the comment beside.  # noqa: RUF100
    meta: str = field(default="a", metadata={"help": "From metadata."})
    google: int = 0
    numpy: int = 0
    optim: Opt | Sgd = field(default_factory=Sgd)


@dataclass
class Inherits(Documented):
    google: int = 5


@pytest.mark.parametrize(
    ("name", "facts", "doc"),
    [
        ("required", "int, required", "From the string below."),
        ("above", "float = 0.0003", "From the comment above."),
        ("beside", "bool = false", "From the comment beside."),
        ("meta", "str = a", "From metadata."),
        ("google", "int = 5", "From the class docstring, on two lines."),
        ("numpy", "int = 0", "From a NumPy docstring."),
        ("optim.lr", "float = 0.1", "Only for Opt."),
    ],
)
def test_each_field_has_its_type_default_and_doc(name, facts, doc, page):
    assert f"--config.{name} {facts} {doc}" in map(squeezed, page(Inherits).splitlines())
    assert f"config.{name}: {facts} - {doc}" in squeezed(defined(Inherits).main_module_help())


@dataclass
class Adam:
    lr: Annotated[float, at.Gt(0)] = 3e-4  # The peak learning rate.
    eps: float = 1e-8


@dataclass
class Lion:
    lr: Annotated[float, at.Gt(0)] = 1e-4


@dataclass
class Source:
    """One data set."""

    url: str


@dataclass
class Data:
    """What to train on."""

    batch_size: int = 8
    sources: list[Source] = field(default_factory=list)


@dataclass
class Job:
    """Trains a model."""

    optim: Adam | Lion = field(default_factory=Adam)
    steps: int = 1000  # Number of updates, each of which takes one whole batch of the data.
    amp: bool = False  # Compute in [bold] bfloat16.
    data: Data = field(default_factory=Data)


PAGE = """\
usage: train.py [--config=FILE]... [--KEY=VALUE]...

Trains a model.

General: A bool needs no value, as in --amp and --noamp.
  --config        file  A YAML, JSON, TOML or Python file. Repeat it to lay one
                        over another. Dotted flags win over files.
  --print_config        Print the final config as YAML, with where each value
                        came from, and exit.
  --help                Print this page, and exit.

Job:
  --steps  int = 1000    Number of updates, each of which takes one whole batch
                         of the data.
  --amp    bool = false  Compute in [bold] bfloat16.

optim:
  --optim      Adam or Lion = Adam
  --optim.lr   float = 0.0003 for Adam; 0.0001 for Lion (above 0)
                              The peak learning rate.
  --optim.eps  float = 1e-08  Only for Adam.

data: What to train on.
  --data.batch_size  int = 8
  --data.sources     list of Source = []

data.sources[N]: One data set.
  --data.sources[N].url  str, required
"""


def test_the_page_is_grouped_by_section_in_the_order_of_the_class(page):
    assert page(Job, 80, prefix=False) == PAGE


@pytest.mark.parametrize("columns", [20, 60, 80, 160])
def test_a_large_config_fits_the_width_and_no_flag_is_broken(columns, page):
    lines = page(workload.Config, columns).splitlines()
    assert any(line.startswith("  --config.model.attention.rope.original_max_len") for line in lines)
    assert all(len(line) <= columns or len(line.split()) == 1 for line in lines)
    assert all(line == line.rstrip() for line in lines)
    if columns >= 80:
        assert all(re.search(" = |required", line) for line in lines if line.startswith("  --config."))


def test_a_plain_section_has_no_entry(page):
    for text in (page(Train), defined(Train).main_module_help()):
        assert not re.search(r"--config\.opt[ :]", text)
        assert re.search(r"--config\.extra:? +Opt or None = None", text)


def with_choices(annotation, default, choices):
    @dataclass
    class C:
        x: annotation = field(default=default, metadata={"choices": choices})

    return C


def variant(name, *fields):
    return type(name, (holding(*fields),), {})


@pytest.mark.parametrize(
    ("cls", "facts"),
    [
        (with_choices(str, "adam", ["adam", "sgd"]), "x str = adam (one of adam, sgd)"),
        (with_choices(Color, Color.RED, [Color.RED]), "x RED|GREEN = RED (one of RED)"),
        (with_choices(int, 1, range(1, 1000)), "x int = 1 (1 to 999)"),
        (holding(Annotated[int, at.Interval(ge=1, le=3)], 2), "x int = 2 (at least 1, at most 3)"),
        (holding(Literal["a", "b"], "a"), "x a|b = a"),
        (holding(str, "a\x1b[2J\n"), r'x str = "a\u001b[2J\n"'),
        (holding(list[int], factory=lambda: list(range(1000))), "x list of int = 1,000 items"),
        (holding(Annotated[str, cfgutil.Secret], "hunter"), "x str = ***"),
        (holding(dict[str, Opt], factory=dict), "x.KEY.lr float = 0.1"),
        (
            holding(variant("A", int, 1) | variant("B", int, 1) | variant("D", int)),
            "x.x int = 1 for A and B; required for D",
        ),
        (holding(variant("A", int, 1) | variant("B", str, "a")), "x.x int = 1 for A; str = a for B"),
        (
            holding(variant("A", Adam | Lion) | variant("B", Adam | Lion)),
            "x.x.lr float = 0.0003 for Adam; 0.0001 for Lion (above 0)",
        ),
    ],
)
def test_facts_stand_on_the_flags_line(cls, facts, page):
    assert any(squeezed(line).startswith(f"--config.{facts}") for line in page(cls).splitlines())


def test_absl_shows_the_values_of_an_instance_and_of_set_default_and_works_as_xml():
    values = defined(Train(opt=Opt(7)))
    values.set_default("config.steps", "1e3")
    text = values.main_module_help()
    assert "  --config.opt.lr: float = 7.0\n" in text
    assert "  --config.steps: int = 1000\n" in text
    values.write_help_in_xml_format(xml := io.StringIO())
    assert "<name>config.opt.lr</name>" in xml.getvalue()
    assert "<type>float</type>" in xml.getvalue()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("setting", "is_styled"), [({}, True), ({"TERM": "dumb"}, False)])
def test_on_a_terminal_it_is_styled_and_as_wide_as_that(setting, is_styled):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    program = "import sys, cfgutil, tests.config.test_help as t; sys.argv[0] = 'train.py'; "
    program += "cfgutil.parse_args(t.Job, prefix=False)"
    environment = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "NO_COLOR")}
    environment |= {"TERM": "xterm"} | setting
    root = os.path.dirname(os.path.dirname(workload.__file__))
    command = [sys.executable, "-c", program, "--help"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, cwd=root, env=environment):
        os.close(theirs)
        printed = b""
        with contextlib.suppress(OSError):  # That is how Linux ends a pseudo-terminal.
            while chunk := os.read(ours, 4096):
                printed += chunk
    os.close(ours)
    text = printed.decode().replace("\r\n", "\n")
    assert ("\x1b[" in text) == is_styled
    assert re.sub(r"\x1b\[[\d;]*m", "", text) == PAGE
