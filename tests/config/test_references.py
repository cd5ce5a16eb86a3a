"""`${a.b}` and `${env:NAME}` are resolved after all merging."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

import cfgutil
from tests.config.shapes import Color, Opt, Sgd, Train, assert_same, flags, problems_of


@dataclass
class Job(Train):
    out: str = ""
    path: Path = Path("runs")
    color: Color = Color.RED
    optim: Opt | Sgd = field(default_factory=lambda: Opt(wd=3))
    loose: Any = None


def test_a_reference_in_a_file_follows_a_flag(write):
    argv = [f"--config={write('out: runs/${name}')}", "--config.name=b"]
    assert cfgutil.parse_args(Job, argv).out == "runs/b"


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        (["loose=${steps}"], {"loose": 10}),
        (["name=010", "loose=${name}"], {"name": "010", "loose": "010"}),
        (["loose=${path}"], {"loose": Path("runs")}),
        (["clip=${steps}"], {"clip": 10.0}),
        (["clip=${extra}"], {"clip": None}),
        (["out=${steps}"], {"out": "10"}),
        (["out=${path}/${color}-${groups[1].lr}-${scales.embed}"], {"out": "runs/RED-0.2-1.0"}),
        (["out=${name}", "name=${tags.0}!"], {"out": "a!", "name": "a!"}),
        (["name=x,y", "tags=[${name}, b]"], {"name": "x,y", "tags": ["x,y", "b"]}),
        (["tags+=${name}"], {"tags": ["a", "a"]}),
        (["loose=${tags}", "loose+=b"], {"loose": ["a", "b"]}),
        (["opt.wd=1", "extra=${opt}", "extra.lr=2"], {"opt": Opt(wd=1.0), "extra": Opt(2.0, 1.0)}),
        (["extra=${opt}", "clip=${extra.lr}"], {"extra": Opt(), "clip": 0.1}),
        (["scales=${opt}"], {"scales": {"lr": 0.1, "wd": 0.0}}),
        (["name=sgd", "optim=${name}", "optim.momentum=1"], {"name": "sgd", "optim": Sgd(1.0)}),
        (["optim={_type_: '${env:NOT_SET,Opt}', lr: 1}"], {"optim": Opt(1.0, 3)}),
        (
            ["name=$${steps} costs $5 {a}", "out=${name}"],
            dict.fromkeys(["name", "out"], "${steps} costs $5 {a}"),
        ),
        (["steps=${env:STEPS}"], {"steps": 1000}),
        (["out=${oc.env:STEPS}/${env:RAW}"], {"out": "1e3/${name}"}),
        (["out=${env:NOT_SET,runs/${name}}"], {"out": "runs/a"}),
        (["out=${env:NOT_SET, 'a, b'}"], {"out": "a, b"}),
        (["out=${env:NOT_SET,}x"], {"out": "x"}),
        (["clip=${env:NOT_SET,null}"], {"clip": None}),
        (["out=${now:%Y}", "out=fixed"], {"out": "fixed"}),
    ],
)
def test_references(settings, changes, monkeypatch):
    monkeypatch.setenv("STEPS", "1e3")
    monkeypatch.setenv("RAW", "${name}")
    assert_same(flags(Job, *settings), Job(**changes))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("${nmae}", "${nmae} refers to no value; did you mean ${name}?"),
        ("${template}", "references=False"),
        ("${extra.lr}", "refers to no value"),
        ("${a..b}", "is not a path"),
        ("${name", "is not closed"),
        ("${eval:1}", "${eval:...} is not supported"),
        ("${env:NOT_SET}", "the environment variable NOT_SET is not set"),
        ("in ${opt}", "cannot be written as text"),
        ("${out}", "references form a cycle: out -> out"),
    ],
)
def test_a_bad_reference_names_its_file_and_line(text, message, write):
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.load(Job, write(f"\nout: {text}"))
    [problem] = caught.value.problems
    assert (problem.path, problem.source) == ("out", "c.yaml:2")
    assert message in problem.message


def test_a_cycle_is_one_problem(write):
    [message] = problems_of(cfgutil.load, Job, write("out: ${name}\nname: ${path}\npath: ${out}")).values()
    assert "path -> out -> name -> path" in message
    assert "cycle" in problems_of(flags, Job, "opt.lr=${opt}")["opt.lr"]


def test_a_bad_target_is_reported_once_where_it_is():
    assert problems_of(flags, Job, "out=${steps}", "name=${steps}", "steps=x").keys() == {"steps"}


def test_python_values_are_literal_and_references_can_be_switched_off(write):
    assert cfgutil.load(Job, {"out": "${name}"}).out == "${name}"
    assert cfgutil.load(Job, write("out: ${a} $${b}"), references=False).out == "${a} $${b}"


def test_a_reference_sees_the_value_from_before_post_init_and_a_factory_runs_once():
    @dataclass
    class Stamped:
        out: str = ""
        lr: float = 1.0
        stamp: int = field(default_factory=itertools.count().__next__)

        def __post_init__(self):
            self.lr *= 2

    cfg = flags(Stamped, "out=${lr}/${stamp}")
    assert (cfg.out, cfg.lr, cfg.stamp) == ("1.0/0", 2.0, 0)


@pytest.mark.parametrize(
    "text", ["extra: ${opt}\nopt: {lr: 3}", "extra: ${opt}\nopt.lr: 3", "opt: {lr: 3}\nextra: ${opt}"]
)
def test_a_file_may_refer_to_a_whole_section(text, write):
    assert cfgutil.load(Job, write(text)) == Job(opt=Opt(3), extra=Opt(3))
    assert flags(Job, "extra=${opt}").extra == Opt()
