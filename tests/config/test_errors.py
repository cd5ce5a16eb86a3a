"""One error tells every problem: where it is, what was expected, what came, and what to try."""

import pickle
from dataclasses import dataclass, field, make_dataclass
from typing import Literal

import pytest
from ml_collections import ConfigDict

import cfgutil
from tests.config.shapes import Opt, Train, flags, holding, problems_of


def test_the_whole_message(write):
    @dataclass
    class Job:
        optim: Opt = field(default_factory=Opt)
        groups: list[Opt] = field(default_factory=list)
        precision: Literal["bf16", "fp32"] = "bf16"

    write("optim:\n  lrr: 1\ngroups:\n  - {}\n  - lr: fast\n", "small.yaml")
    with pytest.raises(ValueError) as caught:
        cfgutil.parse_args(Job, ["--config=small.yaml", "--config.precision=fp8"])
    assert str(caught.value) == (
        "3 problems in Job:\n"
        "  optim.lrr      unknown key; did you mean optim.lr?     (small.yaml:2)\n"
        "  groups[1].lr   expected a float, got 'fast'            (small.yaml:5)\n"
        "  precision      expected one of bf16, fp32; got 'fp8'   (--config.precision)"
    )
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.problems) == (str(caught.value), caught.value.problems)
    assert copy.problems[0].source == "small.yaml:2"


@pytest.mark.parametrize(
    "call",
    [
        lambda bad: cfgutil.load(Train, bad),
        lambda bad: cfgutil.override(Train(), bad),
        lambda bad: cfgutil.update_dataclass(Train(), bad),
        lambda bad: cfgutil.dataclass_from_config(Train, bad),
        lambda bad: cfgutil.dataclass_from_config(Train, ConfigDict(bad)),
        lambda bad: cfgutil.explain(Train, bad),
    ],
)
def test_every_function_reports_all_typos(call):
    assert problems_of(call, {"opt": {"lrr": 1, "wdd": 2}}) == {
        "opt.lrr": "unknown key; did you mean opt.lr?",
        "opt.wdd": "unknown key; did you mean opt.wd?",
    }


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("lr", "did you mean opt.lr or extra.lr?"),
        ("opt.steps", "did you mean steps?"),
        ("opt.stepz", "did you mean steps?"),
        ("optt.lr", "did you mean opt.lr?"),
        ("opt.rl", "did you mean opt.lr?"),
        ("Steps", "did you mean steps?"),
        ("groups[0].lrr", "did you mean groups[0].lr?"),
        ("groups[0].wdd", "did you mean groups[0].wd?"),
        ("opt.zzz", "Opt has lr, wd"),
    ],
)
def test_suggestions_look_across_sections(key, hint):
    assert problems_of(flags, Train, f"{key}=1") == {key: f"unknown key; {hint}"}


def test_post_init_errors_come_with_the_other_problems():
    @dataclass
    class Checked:
        n: int = 1

        def __post_init__(self):
            assert self.n > 0

    @dataclass
    class Both:
        steps: int
        checked: Checked

    found = problems_of(cfgutil.load, Both, {"steps": "x", "checked.n": 0})
    assert found.keys() == {"steps", "checked"}
    assert found["checked"].startswith("AssertionError")


def test_strict_false_drops_and_keeps_with_a_warning_for_each():
    with pytest.warns(UserWarning) as caught:
        cfg = cfgutil.dataclass_from_config(
            Train, {"gone": 1, "opt": {"lr": "fast"}, "tags": [1]}, strict=False
        )
    assert cfg == Train(opt=Opt(lr="fast"), tags=[1])
    assert sorted(str(warning.message).split(":")[0] for warning in caught) == ["gone", "opt.lr", "tags[0]"]
    assert cfgutil.override(cfg, {"opt.wd": 1}).opt == Opt("fast", 1)
    assert problems_of(cfgutil.load, holding(int), strict=False).keys() == {"x"}


def test_a_message_stays_short_and_cannot_steer_the_terminal():
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.load(Train, {"\x1b[2J": 1, "steps": "9" * 10**5} | {f"k{n}": n for n in range(500)})
    assert len(caught.value.problems) == 502
    assert "\x1b" not in str(caught.value)
    assert str(caught.value).endswith("and 402 more")
    assert len(str(caught.value)) < 20_000


def test_initials_are_spelt_out():
    cls = make_dataclass("Adam", [("learning_rate", float, 0.1), ("weight_decay", float, 0.0)])
    with pytest.raises(cfgutil.ConfigError, match=r"did you mean weight_decay\?"):
        cfgutil.load(cls, {"wd": 1})
