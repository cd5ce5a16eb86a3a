"""Presets: named sources, for the whole config and for any section."""

import abc
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import Literal

import jsonschema
import pytest
from absl import flags as absl_flags
from ml_collections import ConfigDict

import cfgutil
from cfgutil import sweep
from tests.config.shapes import flags, holding, problems_of
from tests.scripts import run_python


@dataclass(frozen=True)
class Model:
    width: int = 8
    depth: int = 2
    hidden: int = 0


@dataclass(frozen=True)
class Adam:
    lr: float = 0.1


@dataclass(frozen=True)
class Lion:
    lr: float = 0.01
    beta: float = 0.9


@dataclass(frozen=True)
class Train:
    steps: int = 100
    size: str = "small"
    model: Model = Model()
    optim: Adam | Lion = Adam()
    teachers: tuple[Model, ...] = ()


def linked():
    config = ConfigDict({"width": 16})
    config.hidden = config.get_ref("width") * 4
    return config


cfgutil.register_presets(
    Model, {"small": Model(width=4), "large": Model(1024, 24), "deep": {"depth": 100}, "linked": linked}
)
cfgutil.register_presets(Lion, {"gentle": {"beta": 0.5}})
cfgutil.register_presets(
    Train,
    {
        "debug": {"steps": 10, "model": "small"},
        "baseline": lambda: Train(steps=5, optim=Lion()),
        "default": "baseline",
        "broken": lambda: {}["DATA"],
        "endless": "endless",
    },
)


def test_presets_and_flags_are_laid_over_one_another():
    argv = ["--config=baseline", "--config=debug", "--config.model.depth=12", "--config.model=large"]
    expected = Train(10, model=Model(1024, 12), optim=Lion())
    values = absl_flags.FlagValues()
    holder = cfgutil.DEFINE_dataclass("config", Train, flag_values=values)
    values(["train.py", *argv])
    assert cfgutil.parse_args(Train, argv) == holder.value == expected


def test_an_instance_gives_every_field_and_a_mapping_only_its_own():
    assert cfgutil.load(Train, {"model.width": 3}, {"model": "deep"}).model == Model(3, 100)
    assert cfgutil.load(Train, {"model.depth": 3}, {"model": "small"}).model == Model(4, 2)


def test_a_later_name_replaces_an_earlier_one_and_single_keys_stay(write):
    assert flags(Train, "model=large", "model=deep").model == Model(8, 100)
    write("width: 3\nhidden: 1", "mlp.yaml")
    write("width: 5", "cnn.yaml")
    main = write("model: mlp.yaml\nmodel.depth: 7")
    assert cfgutil.parse_args(Train, [f"--config={main}", "--config.model=cnn.yaml"]).model == Model(5, 7, 0)
    assert cfgutil.load(Train, "debug", {"model": "deep"}).model == Model(8, 100)


def test_a_name_stands_wherever_a_source_or_a_section_may(write):
    assert cfgutil.load(Train, "default") == cfgutil.override(Train(), "baseline") == Train(5, optim=Lion())
    assert cfgutil.load(Train, write("_base_: debug\nmodel.depth: 3")) == Train(10, model=Model(4, 3))
    assert cfgutil.load(Train, write("model.depth: 3\nmodel: large")).model == Model(1024, 3)
    assert cfgutil.load(Train, write("model: ${size}"), {"size": "large"}).model == Model(1024, 24)
    assert flags(Train, "teachers=[small, deep]", "teachers+=large").teachers[1:] == (
        Model(depth=100),
        Model(1024, 24),
    )
    assert flags(holding(Model | None, None), "x=None", "x=small").x == Model(4)
    trials = sweep.trials(Train, sweep.combine(model=["small", "large"]), sources="debug")
    assert [(trial.name[:11], trial.config.model.width) for trial in trials] == [
        ("model-small", 4),
        ("model-large", 1024),
    ]


def test_a_union_takes_its_members_presets():
    assert flags(Train, "optim.lr=1", "optim=gentle").optim == Lion(1, 0.5)
    assert flags(holding(float | Model), "x=small").x == Model(4)
    assert (
        "the presets are small, large, deep, linked"
        in problems_of(flags, holding(float | Model), "x=tiny")["x"]
    )


def test_text_is_first_what_it_would_be_with_no_presets():
    assert flags(holding(Model | str), "x=small").x == "small"
    assert flags(holding(Model | Literal["large"]), "x=large").x == "large"
    assert flags(holding(Model | Literal["large"]), "x=small").x == Model(4)


def test_a_clash_is_an_error_and_a_hidden_preset_warns():
    class Base(abc.ABC):
        @abc.abstractmethod
        def build(self): ...

    one, other = (
        make_dataclass(name, [("n", int, 0)], bases=(Base,), namespace={"build": None}) for name in "AB"
    )
    cfgutil.register_presets(one, {"x": one(1)})
    cfgutil.register_presets(other, {"x": other(2)})
    cfgutil.register_presets(Base, {"a": one(3), "third": other(3)})
    assert problems_of(flags, holding(one | other), "x=x") == {
        "x": "A and B each have a preset x; rename one"
    }
    assert flags(holding(Base), "x=third").x == other(3)
    ambiguous = "a names both a class and a preset; rename the preset"
    assert problems_of(flags, holding(Base), "x=a") == {"x": ambiguous}
    assert problems_of(cfgutil.load, Base, "a") == {"": ambiguous}
    assert cfgutil.load(holding(Base), {"x": {"_type_": "a"}}).x == one()


def test_the_links_in_a_presets_configdict_follow_later_flags():
    assert flags(Train, "model=linked").model == Model(16, 2, 64)
    assert flags(Train, "model.width=2", "model=linked").model == Model(2, 2, 8)


def test_a_section_takes_a_file_or_a_run(write):
    write("_base_: deep\nwidth: ${steps}\nhidden: ${.width}", "configs/wide.yaml")
    write("_type_: Lion\nbeta: 0", "lion.yaml")
    cfg = flags(Train, "model.depth=3", "model=configs/wide.yaml", "optim=lion.yaml")
    assert (cfg.model, cfg.optim) == (Model(100, 3, 100), Lion(beta=0))
    assert cfgutil.load(Train, write("model: wide.yaml", "configs/top.yaml")).model == Model(100, 100, 100)
    cfgutil.Run("debug", config=cfg).close()
    assert flags(Train, "model=./debug") == Train(model=cfg.model)
    assert (
        cfgutil.load(Train, "./debug")
        == cfgutil.load(Train, Path("debug"))
        == cfg
        != cfgutil.load(Train, "debug")
    )


def test_a_data_file_cannot_name_a_python_file_for_a_section(write):
    write("def get_config(): return {'width': 3}", "model.py")
    assert flags(Train, "model=model.py").model.width == 3
    assert "never runs code" in problems_of(cfgutil.load, Train, write("model: model.py"))["model"]


def test_mistakes_are_reported_with_all_the_others(write):
    write("widht: 3", "wide.yaml")
    problems = problems_of(flags, Train, "model=lage", "teachers=[wide.yaml, gone.yaml]", "steps=x")
    assert problems.keys() == {"model", "teachers[0].widht", "teachers[1]", "steps"}
    assert problems["model"].endswith("the presets are small, large, deep, linked; did you mean large?")
    for source in ("debgu", write("_base_: debgu")):
        assert problems_of(cfgutil.load, Train, source)[""].endswith("; did you mean debug?")
    assert problems_of(cfgutil.load, Train, "broken") == {"": "the preset broken failed: KeyError: 'DATA'"}
    assert "cycle" in problems_of(cfgutil.load, Train, "endless")[""]


@pytest.mark.parametrize(
    "presets", [{"a.b": {}}, {"a/b": {}}, {"": {}}, {1: {}}, {"a": 3}, {"a": Adam()}, ["a"]]
)
def test_a_bad_preset_is_refused_at_once(presets):
    cls = make_dataclass("C", [("n", int, field(default=0))])
    with pytest.raises((TypeError, ValueError), match="preset"):
        cfgutil.register_presets(cls, presets)


def test_help_the_schema_and_explain_know_them_and_the_record_has_only_values(capsys):
    with pytest.raises(SystemExit):
        cfgutil.parse_args(Train, ["--help"])
    values = absl_flags.FlagValues()
    cfgutil.DEFINE_dataclass("config", Train, flag_values=values)
    for page in (capsys.readouterr().out, values.get_help()):
        words = " ".join(page.split())
        assert "Presets: debug, baseline" in words
        assert "presets: small, large" in words
    validator = jsonschema.Draft202012Validator(cfgutil.json_schema(Train))
    assert validator.is_valid({"_base_": "debug", "model": "large", "optim": "lion.yaml"})
    assert not validator.is_valid({"model": "lage"})
    origins = cfgutil.explain(Train, {"model.depth": 3}, "debug", {"model": "large"})
    assert [origins[path] for path in ("steps", "model.width", "model.depth", "model.hidden")] == [
        *("preset debug", "preset large", "preset large", "default")
    ]
    assert cfgutil.explain(Train, {"steps": 5}, "baseline")["steps"] == "source 1"
    assert "large" not in str(cfgutil.to_dict(flags(Train, "model=large")))


@pytest.mark.slow
def test_a_path_is_relative_to_the_file_that_registers_it(tmp_path):
    (tmp_path / "lab/configs").mkdir(parents=True)
    (tmp_path / "lab/configs/paper.yaml").write_text("n: 7")
    (tmp_path / "lab/train.py").write_text(
        "import cfgutil, dataclasses\n"
        "C = dataclasses.make_dataclass('C', [('n', int, 0)])\n"
        "cfgutil.register_presets(C, {'paper': 'configs/paper.yaml'})\n"
        "if __name__ == '__main__': print(cfgutil.parse_args(C))\n"
    )
    assert run_python(tmp_path, "lab/train.py", "--config=paper").stdout == "C(n=7)\n"
    assert run_python(tmp_path, "-m", "cfgutil", "check", "lab/train.py:C", "paper").stdout == "paper: ok\n"
