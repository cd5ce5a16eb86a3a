"""An answer depends on the input alone: not on earlier calls, the number of sources, or who reads a flag."""

import dataclasses
import functools
from dataclasses import dataclass, field

import pytest
from absl import flags as absl_flags
from ml_collections import ConfigDict

import cfgutil
from tests.config.shapes import Train


class Percent:
    def __set_name__(self, owner, name):
        self.name = f"_{name}"

    def __get__(self, instance, owner=None):
        return 50 if instance is None else getattr(instance, self.name)

    def __set__(self, instance, value):
        object.__setattr__(instance, self.name, value / 100)


def with_descriptor(**options):
    return dataclasses.make_dataclass("S", [("rate", float, Percent()), ("n", int, 0)], **options)


def with_property():
    rate = property(lambda self: self.stored, lambda self, value: vars(self).update(stored=value / 100))
    base = dataclasses.make_dataclass("Base", [("rate", float, 50), ("n", int, 0)])
    return type("S", (base,), {"rate": rate})


def with_setattr():
    def set_attribute(self, name, value):
        vars(self)[name] = value / 100 if name == "rate" else value

    fields = [("rate", float, 50), ("n", int, 0)]
    return dataclasses.make_dataclass("S", fields, namespace={"__setattr__": set_attribute})


@pytest.mark.parametrize("changes", [{}, {"seed": 1}, {"x.n": 1}], ids=str)
@pytest.mark.parametrize(
    "make", [with_descriptor, functools.partial(with_descriptor, frozen=True), with_property, with_setattr]
)
def test_a_setter_is_not_applied_to_its_own_result(make, changes):
    section = make()
    cls = dataclasses.make_dataclass("C", [("x", section), ("seed", int, 0)])
    for _ in range(2):
        assert cfgutil.override(cls(section()), changes).x.rate == 0.5
        assert cfgutil.override(cls(section()), changes, {"x.rate": 20}).x.rate == 0.2
        assert cfgutil.load(cls, changes).x.rate == 0.5


@pytest.mark.parametrize("changes", [{}, {"seed": 1}, {"x.width": 3}], ids=str)
@pytest.mark.parametrize("decorator", [property, functools.cached_property])
def test_a_computed_field_may_become_a_property(decorator, changes):
    @dataclass
    class Base:
        width: int = 2
        hidden: int = field(init=False)

    class Derived(Base):
        @decorator
        def hidden(self):
            return 4 * self.width

    cfg = dataclasses.make_dataclass("C", [("x", Base), ("seed", int, 0)])(Derived())
    for _ in range(2):
        assert cfg.x.hidden == 8
        assert cfgutil.override(cfg, changes).x.hidden == 4 * changes.get("x.width", 2)


@pytest.mark.slow
def test_a_linen_module_is_a_configdict_before_and_after_an_override():
    import flax.linen as nn

    class Block(nn.Module):
        width: int = 2

    cfg = dataclasses.make_dataclass("C", [("block", Block), ("seed", int, 0)])(Block())
    for changes in ({}, {"seed": 1}, {"block.width": 3}, {}):
        assert cfgutil.config_from_dataclass(cfg).block == ConfigDict({"width": 2})
        cfgutil.override(cfg, changes)


@dataclass
class Chain:
    link: "Chain | None" = None
    links: "list[Chain]" = field(default_factory=list)


@pytest.mark.parametrize("depth", [10, 45, 99, 101, 150, 200, 2000])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: {"link": inner},
        lambda inner: {"link": inner, "links": []},
        lambda inner: {"links": [inner]},
    ],
    ids=["partial", "complete", "lists"],
)
def test_a_deep_config_gets_one_answer_from_any_number_of_sources(wrap, depth):
    def loads(*sources):
        try:
            return isinstance(cfgutil.load(Chain, *sources), Chain)
        except cfgutil.ConfigError:
            return False

    data = functools.reduce(lambda inner, _: wrap(inner), range(depth), {"link": None, "links": []})
    answers = {loads(data), loads(data, {}), loads({}, data), loads(data, data), loads(data)}
    assert answers == {True} if depth < 50 else len(answers) == 1


@pytest.mark.parametrize(
    "line",
    [
        *("--config.name --x", "--config.name -x", "--config.name --config.amp", "--config.name"),
        *("--print_config", "--print_config=t", "--print_config=0", "--print_config=maybe"),
        *("--noprint_config", "--print_config --noprint_config", "--noprint_config=1"),
        *("--", "--config.steps=1 --", "--config.name --", "-config.steps=2", "--config.steps -3"),
        *("--noconfig.amp", "--config.amp=f", "--noconfig.amp=1", "--noconfig.steps", "--config.name="),
        *("--config.tags+=b", "--config.nope=1", "--config"),
    ],
)
def test_absl_and_parse_args_read_a_command_line_alike(line, capsys):
    def by_absl():
        values = absl_flags.FlagValues()
        holder = cfgutil.DEFINE_dataclass("config", Train, flag_values=values)
        values(["program", *line.split()])
        return holder.value

    def outcome(parse):
        try:
            return parse()
        except (ValueError, absl_flags.Error):
            return "refused"
        except SystemExit as stop:
            return stop.code, capsys.readouterr().out

    assert outcome(by_absl) == outcome(lambda: cfgutil.parse_args(Train, line.split()))
