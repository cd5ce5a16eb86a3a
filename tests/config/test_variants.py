"""A section may be one of several classes. Only a tag changes which."""

import abc
from dataclasses import InitVar, dataclass, field, make_dataclass
from typing import Any, Literal, Protocol

import pytest

import cfgutil
from tests.config.shapes import Opt, Sgd, flags, holding, problems_of


@dataclass
class Schedule:
    warmup: int = 0


@dataclass
class Cosine(Schedule):
    floor: float = 0.0


@dataclass(slots=True)
class StepDecay(Schedule):
    every: int = 10


class Loss(abc.ABC):
    @abc.abstractmethod
    def weight(self): ...


@dataclass
class Huber(Loss):
    delta: float = 1.0
    scale: float = 1.0

    def weight(self): ...


@dataclass
class Focal(Loss):
    gamma: float = 2.0
    scale: float = 1.0

    def weight(self): ...


@dataclass
class Dense:
    kind: Literal["dense"] = "dense"
    width: int = 1


@dataclass
class Conv:
    kind: Literal["conv", "cnn"] = "conv"
    width: int = 1
    kernel: int = 3


EITHER = holding(Opt | Sgd, factory=lambda: Opt(wd=0.3))


@pytest.mark.parametrize(
    "source", [{"x": {"_type_": "Sgd"}}, {"x": "sgd"}, {"x._type_": "SGD"}, {"x": Sgd()}]
)
def test_a_tag_or_a_bare_name_picks_the_class(source):
    assert cfgutil.load(EITHER, source, {"x.momentum": 0.5}).x == Sgd(0.5)


def test_a_key_of_another_class_names_the_classes_that_it_fits():
    assert problems_of(cfgutil.load, EITHER, {"x.lr": 1}, {"x.momentum": 1}) == {
        "x.momentum": "unknown key for Opt; it fits Sgd, which you can choose with _type_"
    }
    assert "it fits Cosine" in problems_of(cfgutil.load, Schedule, {"floor": 1})["floor"]


def test_an_unknown_class_is_one_problem():
    assert problems_of(cfgutil.load, EITHER, {"x": {"_type_": "Sdg", "momentum": 1}}) == {
        "x._type_": "expected one of Opt, Sgd; got 'Sdg'; did you mean Sgd?"
    }
    assert problems_of(flags, EITHER, "x=Sdg") == {
        "x": "expected one of Opt, Sgd; got 'Sdg'; did you mean Sgd?"
    }
    assert problems_of(flags, EITHER, "x=Sdg", "x.momentum=1").keys() == {"x"}


def test_naming_the_class_that_a_section_has_does_not_construct_it_again():
    @dataclass
    class Scaled:
        lr: float = 1.0
        factor: InitVar[int] = 2
        used: int = field(init=False)

        def __post_init__(self, factor):
            self.lr *= factor
            self.used = factor

    cls = holding(Scaled | Sgd, factory=lambda: Scaled(factor=7))
    before = cls()
    for cfg in (flags(cls, "x=scaled"), cfgutil.override(before, {"x": {"_type_": "Scaled"}})):
        assert (cfg.x.lr, cfg.x.used) == (7, 7)
        assert cfg.x is not before.x


def test_a_change_of_class_drops_what_earlier_layers_set():
    cls = holding(Schedule)
    assert cfgutil.load(cls, {"x.warmup": 5}, {"x": "cosine"}).x == Cosine()
    assert cfgutil.load(cls, {"x": {"_type_": "Cosine", "warmup": 5}}, {"x": "cosine"}).x == Cosine(5)
    assert cfgutil.load(EITHER, {"x.lr": 5}, {"x": "Sgd"}, {"x": "Opt"}).x == Opt(wd=0.3)
    assert cfgutil.override(cls(Cosine(5)), {"x": "step_decay"}).x == StepDecay()


def test_within_one_layer_the_class_comes_first():
    assert flags(holding(Schedule), "x.warmup=5", "x.floor=1", "x=Cosine").x == Cosine(5, 1)
    assert cfgutil.load(EITHER, {"x.momentum": 0.5, "x": {"_type_": "Sgd"}}).x == Sgd(0.5)
    assert flags(holding(EITHER | Opt), "x.x.momentum=1", "x.x=Sgd", "x=C").x.x == Sgd(1)


def test_with_no_current_value_keys_choose_if_just_one_class_fits():
    assert cfgutil.load(holding(Opt | Sgd), {"x": {"momentum": 0.5}}).x == Sgd(0.5)
    assert flags(holding(Loss), "x.scale=2", "x.gamma=3").x == Focal(3, 2)
    assert flags(holding(list[Loss]), "x=[{delta: 2}, focal]").x == [Huber(2), Focal()]
    assert problems_of(flags, holding(Loss), "x.scale=2") == {
        "x": "could be Huber or Focal; choose one with _type_"
    }
    assert "did you mean gamma?" in problems_of(flags, holding(Loss), "x.gama=2")["x"]
    assert problems_of(cfgutil.load, holding(Loss), {"x.delta": 1}, {"x.gamma": 1}).keys() == {"x.gamma"}
    assert problems_of(cfgutil.load, holding(Loss)) == {"x": "is missing; give one of Huber, Focal"}


def test_a_literal_field_is_a_tag(write):
    cls = holding(Dense | Conv, factory=Dense)
    assert cfgutil.load(cls, {"x.width": 9}, write("x: {kernel: 5, kind: cnn}")).x == Conv("cnn", 1, 5)
    assert flags(cls, "x.width=2", "x.kind=conv").x == Conv(width=2)
    assert flags(cls, "x=cnn").x == Conv("cnn")
    named = make_dataclass(
        "Named", [("name", str, "conv"), ("x", Dense | Conv, field(default_factory=Dense))]
    )
    assert flags(named, "x.kind=${name}").x == Conv()
    assert problems_of(flags, cls, "x.kind=rnn") == {"x.kind": "expected one of dense, conv, cnn; got 'rnn'"}


def test_draccus_choices_are_tags(write):
    import draccus

    @dataclass
    class Model(draccus.ChoiceRegistry):
        layers: int = 1

    @Model.register_subclass("gpt")
    @dataclass
    class GptConfig(Model):
        heads: int = 2

    cls = holding(Model)
    name = write("x: {type: gpt, heads: 4}")
    assert cfgutil.load(cls, name) == draccus.parse(cls, name, args=[]) == cls(GptConfig(1, 4))
    assert cfgutil.load(holding(Schedule), write("x: {type: cosine}")).x == Cosine()
    assert "one of gpt; got 'bert'" in problems_of(cfgutil.load, cls, write("x: {type: bert}"))["x.type"]


def test_a_field_called_type_is_no_tag():
    @dataclass
    class Typed:
        type: str = ""

    assert flags(holding(Typed | Sgd, factory=Typed), "x.type=Sgd").x == Typed("Sgd")
    loose = holding(Any, None)
    typed = make_dataclass("Loose", [("type", Any, None)])
    assert flags(holding(typed | loose), "x=Loose", 'x.type={"${": 1}').x == typed({"${": 1})


def test_a_protocol_has_its_subclasses_and_its_default_as_variants():
    class Maker(Protocol):
        def make(self): ...

    @dataclass
    class Declared(Maker):
        n: int = 1

    cls = holding(Maker, factory=Opt)
    assert flags(cls, "x.lr=2").x == Opt(2)
    assert flags(cls, "x=Declared").x == Declared()
    assert cfgutil.load(cls, cfgutil.to_dict(cls())) == cls()


def test_any_with_a_dataclass_for_a_default_is_a_section():
    cls = holding(Any, factory=Opt)
    assert flags(cls, "x.lr=2").x == cfgutil.load(cls, {"x": {"lr": 2}}).x == Opt(2)
    assert flags(cls, "x=3").x == 3
    assert cfgutil.load(cls, {"x": {"other": 1}}).x == {"other": 1}


def test_classes_of_one_name_are_told_apart():
    class Adam:
        @dataclass
        class Config:
            lr: float = 1.0

    class Lion:
        @dataclass
        class Config:
            lr: float = 1.0

    cfg = flags(holding(Adam.Config | Lion.Config), "x=Lion.Config")
    assert cfgutil.to_dict(cfg) == {"x": {"_type_": "Lion.Config", "lr": 1.0}}


@pytest.mark.parametrize(
    ("cfg", "tag"),
    [
        (holding(Schedule)(Schedule()), None),
        (holding(Schedule)(Cosine()), "Cosine"),
        (holding(Schedule, factory=Cosine)(Schedule()), "Schedule"),
        (holding(Schedule | None, None)(StepDecay()), "StepDecay"),
        (EITHER(), "Opt"),
        (holding(Opt | str)(Opt()), None),
    ],
)
def test_records_carry_the_tag_where_it_is_needed(cfg, tag, write):
    config = cfgutil.config_from_dataclass(cfg)
    cfgutil.save(cfg, "saved.yaml")
    assert cfgutil.to_dict(cfg)["x"].get("_type_") == config.x.get("_type_") == tag
    assert cfgutil.load(type(cfg), "saved.yaml") == cfgutil.dataclass_from_config(type(cfg), config) == cfg
    assert cfgutil.parse_args(type(cfg), cfgutil.to_args(cfg)) == cfg


def test_a_blank_base_class_does_not_change_the_class_of_a_checkpoint():
    @dataclass
    class Job:
        schedule: Schedule = field(default_factory=Schedule)

    cfg, blank = Job(Cosine(floor=1)), cfgutil.dataclass_with_none(Job)
    blank.schedule.warmup = 3
    cfgutil.update_dataclass(cfg, blank)
    assert cfg.schedule == Cosine(3, 1)
    assert (
        "cannot change its class"
        in problems_of(cfgutil.update_dataclass, Schedule(), {"_type_": "Cosine"})["_type_"]
    )


def test_beside_any_the_keys_choose_a_class_if_just_one_has_them(write):
    cls = holding(Opt | Sgd | Any)
    assert cfgutil.load(cls, write("x: {momentum: 1}")).x == flags(cls, "x.momentum=1").x == Sgd(1)
    assert cfgutil.load(cls, {"x": {"other": 1}}).x == {"other": 1}


def test_later_keys_may_choose_the_class_of_a_section_that_is_none_by_default():
    cls = holding(Huber | Focal | None, None)
    assert cfgutil.load(cls, {"x": {"scale": 2}}, {"x.gamma": 3}).x == Focal(3, 2)


def test_a_section_that_was_set_to_none_comes_back_as_its_default_where_the_keys_do_not_choose():
    cls = holding(Huber | Focal | None, factory=lambda: Focal(gamma=5))
    assert cfgutil.load(cls, {"x": None}, {"x.scale": 2}).x == Focal(5, 2)
    assert cfgutil.override(cls(None), {"x.scale": 2}).x == Focal(5, 2)
    assert cfgutil.override(cls(None), {"x.delta": 2}).x == Huber(2)


def test_a_section_that_was_set_to_none_comes_back_as_the_subclass_of_its_default():
    cls = holding(Schedule | None, factory=lambda: Cosine(floor=0.5))
    assert cfgutil.load(cls, {"x": None}, {"x.warmup": 2}).x == Cosine(2, 0.5)


def test_the_first_keys_for_an_entry_of_a_default_choose_its_class_as_they_do_for_a_field():
    cls = holding(dict[str, Huber | Focal], factory=lambda: {"a": Huber()})
    assert cfgutil.load(cls, {"x.a": {"gamma": 3}}).x == {"a": Focal(3)}
    assert cfgutil.load(cls, {"x.a.gamma": 3}, {"x.a": "Focal"}).x == {"a": Focal(3)}
    assert problems_of(cfgutil.load, cls, {"x.a.delta": 2}, {"x.a.gamma": 3}).keys() == {"x.a.gamma"}
