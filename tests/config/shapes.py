"""Small configs, and ways to make and break more of them, that these tests share."""

import dataclasses
import enum
from dataclasses import dataclass, field

import pytest

import cfgutil

REQUIRED = dataclasses.MISSING


class Color(enum.Enum):
    RED = "r"
    GREEN = "g"


@dataclass
class Opt:
    lr: float = 0.1
    wd: float = 0.0


@dataclass
class Sgd:
    momentum: float = 0.9


@dataclass
class Train:
    name: str = "a"
    steps: int = 10
    amp: bool = True
    clip: float | None = 1.0
    tags: list[str] = field(default_factory=lambda: ["a"])
    scales: dict[str, float] = field(default_factory=lambda: {"embed": 1.0})
    opt: Opt = field(default_factory=Opt)
    extra: Opt | None = None
    groups: list[Opt] = field(default_factory=lambda: [Opt(), Opt(lr=0.2)])


def holding(annotation, default=REQUIRED, *, factory=REQUIRED, **options):
    """A dataclass `C` whose one field is `x`."""
    return dataclasses.make_dataclass(
        "C", [("x", annotation, field(default=default, default_factory=factory))], **options
    )


def flags(cls, *settings):
    return cfgutil.parse_args(cls, [f"--config.{setting}" for setting in settings])


def problems_of(function, *args, **kwargs):
    """The messages, by path, of the `ConfigError` that the call must raise."""
    with pytest.raises(cfgutil.ConfigError) as caught:
        function(*args, **kwargs)
    return {problem.path: problem.message for problem in caught.value.problems}


def assert_same(actual, expected):
    """Equal, and of the same types all the way down, which `==` does not ask of 1, 1.0 and True."""
    assert actual == expected
    assert repr(actual) == repr(expected)
