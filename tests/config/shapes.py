"""Small configs, and ways to make and break more of them, that these tests share."""

import copy
import dataclasses
import enum
import functools
import typing
from dataclasses import dataclass, field

import attrs
import pydantic
import pytest
from typing_extensions import TypedDict

import cfgutil

REQUIRED = dataclasses.MISSING
Json = dict[str, "Json"] | list["Json"] | int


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


_SETTINGS = {"arbitrary_types_allowed": True}

# Each maker takes a name, the fields as (name, annotation, default or REQUIRED), and `frozen` and `slots`.


def _field(make, default, keyword="default_factory"):
    return make() if default is REQUIRED else make(**{keyword: functools.partial(copy.deepcopy, default)})


def _dataclass(name, fields, **options):
    declared = [(key, annotation, _field(field, default)) for key, annotation, default in fields]
    return dataclasses.make_dataclass(name, declared, kw_only=True, **options)


def _with_instance_defaults(name, fields, **options):
    """As in `optim: Optim = Optim()`, wherever `dataclass` allows that."""
    declared = [
        (key, annotation, field(default=default) if type(default).__hash__ else _field(field, default))
        for key, annotation, default in fields
    ]
    return dataclasses.make_dataclass(name, declared, kw_only=True, **options)


def _with_post_init(name, fields, **options):
    def derive(self):
        object.__setattr__(self, "derived", [type(getattr(self, key)).__name__ for key, _, _ in fields])

    bases, namespace = (_dataclass(f"{name}Base", fields, **options),), {"__post_init__": derive}
    derived = [("derived", list[str], field(init=False))]
    return dataclasses.make_dataclass(name, derived, bases=bases, namespace=namespace, **options)


def _model(name, fields, frozen, slots):
    declared = {key: (annotation, _field(pydantic.Field, default)) for key, annotation, default in fields}
    return pydantic.create_model(name, __config__=_SETTINGS | {"frozen": frozen}, **declared)


def _pydantic_dataclass(name, fields, frozen, slots):
    return pydantic.dataclasses.dataclass(
        _dataclass(name, fields, frozen=frozen), frozen=frozen, kw_only=True, config=_SETTINGS
    )


def _attrs(name, fields, **options):
    declared = {
        key: _field(functools.partial(attrs.field, type=annotation), default, "factory")
        for key, annotation, default in fields
    }
    return attrs.make_class(name, declared, kw_only=True, **options)


def _named_tuple(name, fields, **options):
    return typing.NamedTuple(name, [(key, annotation) for key, annotation, _ in fields])


def _typed_dict(name, fields, **options):
    return TypedDict(name, {key: annotation for key, annotation, _ in fields})


OBJECT_MAKERS = (_dataclass, _with_instance_defaults, _with_post_init, _model, _pydantic_dataclass, _attrs)
RECORD_MAKERS = (_named_tuple, _typed_dict)


def flags(cls, *settings):
    return cfgutil.parse_args(cls, [f"--config.{setting}" for setting in settings])


def reloaded(cfg, folder):
    cfgutil.save(cfg, folder / "c.yaml")
    return cfgutil.load(type(cfg), folder / "c.yaml")


def problems_of(function, *args, **kwargs):
    """The messages, by path, of the `ConfigError` that the call must raise."""
    with pytest.raises(cfgutil.ConfigError) as caught:
        function(*args, **kwargs)
    return {problem.path: problem.message for problem in caught.value.problems}


def assert_same(actual, expected):
    """Equal, and of the same types all the way down, which `==` does not ask of 1, 1.0 and True."""
    assert actual == expected
    assert repr(actual) == repr(expected)


def warned(function, *args, **kwargs):
    """The call's result, and the one `ConfigWarning` that it must issue."""
    with pytest.warns(cfgutil.ConfigWarning) as caught:
        result = function(*args, **kwargs)
    [warning] = caught
    return result, str(warning.message)
