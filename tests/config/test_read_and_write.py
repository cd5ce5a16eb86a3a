"""What was read can be written, and what was written can be read. Otherwise cfgutil says why not."""

import argparse
import functools
import json
import operator
from collections.abc import Callable
from dataclasses import InitVar, dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pytest
from omegaconf import OmegaConf

import cfgutil
from tests.config.shapes import Opt, Train, flags, holding, problems_of
from tests.scripts import run_python

pytestmark = pytest.mark.slow

SOURCES = [
    lambda write: argparse.Namespace(steps=3, opt=argparse.Namespace(lr=1.0), tags=["a"]),
    lambda write: OmegaConf.create({"steps": 3, "opt": {"lr": 1.0}, "tags": ["a"], "name": "???"}),
    lambda write: write("steps: 3\nopt: {lr: 1.0}\ntags: [a]"),
    lambda write: Path(write("def get_config(): return dict(steps=3, opt={'lr': 1.0}, tags=['a'])", "c.py")),
]


@pytest.mark.parametrize("make", SOURCES)
def test_whatever_is_a_source_can_be_recorded(make, write):
    source, data = make(write), {"steps": 3, "opt": {"lr": 1.0}, "tags": ["a"]}
    assert cfgutil.to_dict(source) == data
    assert cfgutil.fingerprint(source) == cfgutil.fingerprint(data)
    cfgutil.save(source, "saved.json")
    for _ in range(2):
        cfgutil.Run("run", config=source, trackers=None).close()
    assert cfgutil.load(Train, source) == cfgutil.load(Train, "saved.json") == Train(steps=3, opt=Opt(1))
    assert cfgutil.read_run("run").config == data


@dataclass
class Doubling:
    lr: float = 0.1

    def __post_init__(self):
        self.lr *= 2


@dataclass
class Seeded:
    seed: InitVar[int]


@pytest.mark.parametrize(
    ("cfg", "name", "expected"),
    [
        (holding(Any)({0: 5}), "c.json", "x[0]: would not load back: JSON turns this key into text"),
        ({"x": {0: 5}}, "c.json", "x[0]: would not load back: JSON turns this key into text"),
        (holding(int)("many"), "c.yaml", "x: would not load back: expected an int, got 'many'"),
        (holding(str)(3), "c.yaml", "x: would not load back: it comes back as '3'"),
        (holding(Callable)(json.dumps), "c.yaml", "x: would not load back: expected a callable"),
        (Doubling(), "c.yaml", "lr: would not load back: it comes back as 0.4, since the class's own code"),
        (Seeded(1), "c.yaml", "seed: would not load back: is missing"),
    ],
)
def test_save_refuses_what_would_not_load_back(cfg, name, expected, tmp_path):
    [(path, message)] = problems_of(cfgutil.save, cfg, tmp_path / name).items()
    assert f"{path}: {message}".startswith(expected)
    assert not (tmp_path / name).exists()


def test_save_refuses_a_default_that_will_be_altered_again(tmp_path):
    cfg = holding(Doubling, factory=lambda: Doubling(0.3))()
    assert problems_of(cfgutil.save, cfg, tmp_path / "c.yaml")["x.lr"].startswith("would not load back")


def test_what_does_load_back_is_written_quietly(tmp_path):
    @dataclass
    class Account:
        token: Annotated[str, cfgutil.Secret] = ""

    @dataclass
    class Loose:
        size: int = 1

        @classmethod
        def from_dict(cls, values):
            return cls(**values)

    assert cfgutil.to_args(holding(Any, factory=Account)()) == []
    cfg = holding(Loose)(Loose(2))
    cfgutil.save(cfg, tmp_path / "c.yaml")
    assert cfgutil.load(type(cfg), tmp_path / "c.yaml") == cfg


def test_text_for_a_named_tuple_is_told_to_use_brackets():
    cls = holding(NamedTuple("Shape", [("height", int), ("width", int)]))
    assert problems_of(cfgutil.load, cls, {"x": "3x2"})["x"].endswith("; write a list in brackets")


def test_to_args_says_so_too():
    assert "it comes back as 0.4" in problems_of(cfgutil.to_args, Doubling())["lr"]


def test_a_run_takes_any_config_and_loading_it_refuses_what_would_not_come_back(tmp_path):
    cfgutil.Run(tmp_path / "altered", config=Doubling()).close()
    assert "was 0.2 in the run" in problems_of(cfgutil.load, Doubling, tmp_path / "altered")["lr"]
    assert cfgutil.load(Doubling, tmp_path / "altered", {"lr": 0.1}) == Doubling()
    cls = holding(Callable, abs)
    cfgutil.Run(tmp_path / "lambda", config=cls(lambda x: x)).close()
    assert "give it again from Python" in problems_of(cfgutil.load, cls, tmp_path / "lambda")["x"]
    assert cfgutil.load(cls, tmp_path / "lambda", {"x": round}).x is round


def test_save_is_quiet_about_the_documented_differences(tmp_path):
    @dataclass
    class C:
        token: Annotated[str, cfgutil.Secret]
        anything: Any = None
        out: str | Path = Path("a")

    cfgutil.save(C("t", {0: (1, Opt(), "${a}")}), tmp_path / "c.yaml")
    assert cfgutil.load(C, tmp_path / "c.yaml", {"token": "t"}).out == "a"


def test_a_pytree_loads_back(tmp_path):
    import jaxtyping

    cls = holding(jaxtyping.PyTree[str])
    for cfg in (cls({"a": "b", "c": ["d"]}), cls(["a"]), cls("a"), cls("[a]")):
        cfgutil.save(cfg, tmp_path / "c.yaml")
        assert cfgutil.load(cls, tmp_path / "c.yaml") == cfgutil.parse_args(cls, cfgutil.to_args(cfg)) == cfg
    assert problems_of(flags, cls, "x={a: 1}")


TRAIN = """
import dataclasses, sys, typing
import cfgutil

def linear(x): ...
def squared(x): ...

@dataclasses.dataclass
class C:
    loss: typing.Callable = linear

if __name__ == "__main__":
    cfgutil.save(C(squared), "by_train.yaml")
    assert len(sys.argv) == 1 or cfgutil.load(C, "by_evaluate.yaml").loss is squared
"""
EVALUATE = """
import cfgutil, train
def squared(x): ...
cfg = cfgutil.load(train.C, "by_train.yaml")
assert cfg.loss is train.squared
cfgutil.save(cfg, "by_evaluate.yaml")
"""


def test_a_scripts_function_is_found_by_another_script_and_back(tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "evaluate.py").write_text(EVALUATE)
    for command in (["train.py"], ["evaluate.py"], ["train.py", "again"]):
        assert run_python(tmp_path, *command).stderr == ""


class Proxy:
    def _refuse(self, *arguments):
        raise RuntimeError("not bound yet")

    __hash__ = None
    __bool__ = __eq__ = __getattr__ = __len__ = __iter__ = __call__ = __deepcopy__ = _refuse


class Scalar(Proxy):
    ndim = 0
    __array__ = item = Proxy._refuse


def random_key():
    import jax

    return jax.random.key(0)


@pytest.mark.parametrize("make", [Proxy, Scalar, random_key])
@pytest.mark.parametrize("annotation", [Any, object | None, float, list[Any]])
def test_an_odd_object_is_just_a_value_with_no_spelling(make, annotation, tmp_path):
    value = make()
    held = [value] if annotation == list[Any] else value
    cfg, with_default = holding(annotation)(held), holding(annotation, factory=lambda: held)
    name = type(value).__name__
    assert cfgutil.to_dict(cfg)["x"] in (name, [name])
    assert cfgutil.diff(cfg, cfg) == cfgutil.diff(with_default, cfgutil.override(with_default())) == {}
    for record in (cfgutil.to_args, lambda cfg: cfgutil.save(cfg, tmp_path / "c.yaml")):
        assert "no name or spelling" in "".join(problems_of(record, cfg).values())
        record(with_default())
    assert cfgutil.fingerprint(cfg) == cfgutil.fingerprint(with_default())
    cfgutil.Run(tmp_path / "run", config=cfg).close()
    assert cfgutil.json_schema(with_default)["properties"]["x"].get("default") in (None, [name])
    assert "x" in cfgutil.config_from_dataclass(with_default)
    assert problems_of(cfgutil.load, holding(int | str), {"x": value})


def scaled(factor):
    return functools.partial(operator.mul, factor)


@pytest.mark.parametrize("is_default", [True, False])
def test_a_run_records_a_partial_and_a_restart_compares_it(is_default, tmp_path):
    def attempt(value):
        cfgutil.Run(tmp_path, config=holding(Callable, value if is_default else None)(value)).close()

    attempt(scaled(0.1))
    attempt(scaled(0.1))
    assert "partial(operator.mul, 0.1)" in (tmp_path / "config.yaml").read_text()
    assert cfgutil.read_run(tmp_path).config == ({} if is_default else {"x": "partial(operator.mul, 0.1)"})
    with pytest.raises(
        ValueError, match=r"x: 'partial\(operator.mul, 0.1\)' -> 'partial\(operator.mul, 0.3\)'"
    ):
        attempt(scaled(0.3))
    with pytest.raises(ValueError, match="another config"):
        attempt(operator.mul)


def test_a_run_loads_without_a_partial_that_was_the_default(tmp_path):
    cls = holding(Callable, scaled(1))
    cfgutil.Run(tmp_path, config=cls()).close()
    assert cfgutil.load(cls, tmp_path) == cls()


def test_tyros_marker_in_an_instance_is_no_value():
    import tyro

    cls = holding(str, tyro.MISSING)
    assert cfgutil.to_dict(cls()) == {}
    assert cfgutil.load(cls, {"x": "a"}, cls("b")).x == "b"
    assert "is missing" in problems_of(cfgutil.load, cls, cls())["x"]
