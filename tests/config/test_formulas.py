"""A loaded config's references follow a later change, as they would if its sources were loaded again."""

import gc
import weakref
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import attrs
import pydantic
import pytest

import cfgutil
from cfgutil import sweep
from cfgutil._config.flags.argv import split_flag
from cfgutil._config.flags.command_line import CommandLine, Setting
from cfgutil._config.load import Template
from cfgutil._config.stages import layer_of
from cfgutil.sweep._engines import pickler
from cfgutil.sweep._search.draws import Draws


@dataclass
class Adam:
    lr: float = 0.1
    wd: float = 0.0
    frozen: list[str] = field(default_factory=list)


@dataclass
class Sgd:
    lr: float = 0.2
    frozen: list[str] = field(default_factory=list)


@dataclass
class Train:
    batch: int = 64
    seed: int = 0
    kind: str = "adam"
    name: str = "a"
    out: str = ""
    started: Annotated[str, cfgutil.Incidental] = ""
    tags: list[str] = field(default_factory=list)
    more_tags: list[str] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    optim: Adam | Sgd = field(default_factory=Adam)
    other: Adam | Sgd | None = None
    groups: list[Adam] = field(default_factory=list)


FLAGS = [
    ["optim.lr=${calc:${batch} / 640}"],
    ["optim.lr=${calc:${batch} / 640}", "out=lr${optim.lr}", "name=${out}!"],
    ["tags=[${name}, b]", "tags+=${seed}"],
    ["tags+=${name}"],
    ["tags=[x]", "more_tags=${tags}", "more_tags+=y"],
    ["sizes.a=${batch}", "sizes.b=2"],
    ["seed=${oc.select:sizes.b,5}"],
    ["other=${optim}"],
    ["config={other: '${optim}'}", "other.wd=${seed}", "other.frozen+=head"],
    ["optim._type_=${kind}", "optim.frozen+=head"],
    ["groups=[{lr: '${optim.lr}'}, {lr: 3}]"],
    ["optim=optim.yaml"],
]
CHANGES = [
    {},
    {"batch": 128},
    {"seed": 3, "name": "b"},
    {"optim.lr": 0.5},
    {"optim": {"_type_": "sgd"}},
    {"kind": "sgd"},
    {"tags": ["z"]},
    {"sizes.b": 9},
    {"other.lr": 7},
    {"groups.0.wd": 1},
]


def as_flags(settings):
    return [f"--{each}" if each.startswith("config") else f"--config.{each}" for each in settings]


def outcome(work, *arguments):
    try:
        return work(*arguments)
    except cfgutil.ConfigError:
        return "refused"


@pytest.mark.parametrize("settings", FLAGS, ids=" ".join)
def test_changes_to_a_loaded_config_give_what_loading_them_with_its_sources_gives(write, settings):
    write("wd: ${seed}\nlr: 0.3", "optim.yaml")
    line = CommandLine("config", Train, references=True)
    given = line.sources([Setting(*split_flag(flag)) for flag in as_flags(settings)], [])

    def from_the_class(*changes):
        template = Template(Train, changes)
        template.layers[:0] = [layer_of(template.root, source) for source in given]
        return template.load().config

    cfg = cfgutil.parse_args(Train, as_flags(settings))
    assert cfg == from_the_class()
    for first in CHANGES:
        once = outcome(cfgutil.override, cfg, first)
        assert once == outcome(from_the_class, first), first
        for second in CHANGES if once != "refused" else ():
            twice = outcome(cfgutil.override, once, second)
            assert twice == outcome(from_the_class, first, second), (first, second)


@pytest.fixture
def cfg(write):
    return cfgutil.load(Train, write("optim: {lr: '${calc:${batch} / 640}'}"))


def test_it_follows_by_every_way_of_changing_a_config(cfg):
    [trial] = sweep.trials(cfg, [{"batch": 128}])
    [from_a_source] = sweep.trials(Train, [{"batch": 128}], sources=[cfg])
    by_flag = cfgutil.parse_args(cfg, ["--config.batch=128"])
    assert trial.config == from_a_source.config == by_flag == Train(batch=128, optim=Adam(lr=0.2))
    for batch in (128, 320):
        cfgutil.update_dataclass(cfg, {"batch": batch})
        assert cfg.optim.lr == batch / 640


def test_a_value_that_was_given_or_assigned_since_stays(cfg):
    assert cfgutil.override(cfgutil.override(cfg, {"optim.lr": 0.1}), {"batch": 128}).optim.lr == 0.1
    cfg.optim.lr = 0.7
    assert cfgutil.override(cfg, {"batch": 128}).optim.lr == 0.7
    cfg.optim = Sgd(lr=0.1)
    assert cfgutil.override(cfg, {"batch": 128}).optim == Sgd(lr=0.1)


def test_what_no_change_bears_on_is_not_worked_out_again(write, monkeypatch):
    monkeypatch.setenv("DATA", "/data")
    cfg = cfgutil.load(Train, write("out: ${env:DATA}/${name}\nstarted: ${name}-${now:%f}"))
    monkeypatch.delenv("DATA")
    assert cfgutil.diff(cfg, changed := cfgutil.override(cfg, {"seed": 1})) == {"seed": (0, 1)}
    assert changed.started == cfg.started


def test_to_args_pins_a_value_that_would_follow(cfg):
    wanted = Train(batch=128, optim=Adam(lr=0.1))
    flags = cfgutil.to_args(wanted, base=cfg)
    assert flags == ["--config.batch=128", "--config.optim.lr=0.1"]
    assert cfgutil.parse_args(cfg, flags) == wanted
    assert cfgutil.to_args(cfgutil.override(cfg, {"seed": 1}), base=cfg) == ["--config.seed=1"]


def test_a_search_takes_them_along_to_its_jobs(write):
    cfg = cfgutil.load(Train, write("optim: {lr: '${calc:${batch} / 640}'}\nother: ${optim}"))
    draws = Draws(sweep.search({"batch": [64, 128]}, trials=2, metric="loss"), cfg, ())
    sent = pickler.loads(pickler.dumps(draws, copies_main=False))
    assert sent.draws().trial({"batch": 128}).config == Train(batch=128, optim=Adam(0.2), other=Adam(0.2))


class Model(pydantic.BaseModel):
    a: int = 1
    b: int = 0


@attrs.frozen
class Attrs:
    a: int = 1
    b: int = 0


@dataclass(slots=True, frozen=True)
class Slots:
    a: int = 1
    b: int = 0


class Named(NamedTuple):
    a: int = 1
    b: int = 0


@pytest.mark.parametrize("cls", [Model, Attrs, Slots, Named])
def test_it_follows_in_every_kind_of_class(write, cls):
    assert cfgutil.override(cfgutil.load(cls, write("b: ${a}")), {"a": 5}) == cls(a=5, b=5)


def test_they_do_not_keep_a_config_alive(write):
    alive = weakref.ref(cfgutil.load(Train, write("seed: ${batch}")))
    gc.collect()
    assert alive() is None
