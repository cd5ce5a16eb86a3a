"""The front door: a class or an instance, and sources, give a checked config."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from cfgutil._config.engine.merge.defaults import as_default
from cfgutil._config.road import Loaded, assemble
from cfgutil._config.sources.layers import layer_of, layers_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import NotAConfig, Problem
from cfgutil._schema.given import DEFAULT, Given, Kept
from cfgutil._schema.nodes.sections import Section

T = TypeVar("T")


def load(cls: type[T], *sources: Any, strict: bool = True, references: bool = True) -> T:
    """Build a checked `cls` from files, mappings, ConfigDicts and instances. Later sources win.

    With `strict=False`, unknown keys are dropped and ill-typed values kept, each with a warning.
    With `references=False`, `${...}` in a file is just text.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.load(Train, {"steps": 5, "lr": 1}, {"lr": "3e-4"})
    Train(steps=5, lr=0.0003)
    """
    return cast("T", Template(cls, sources, strict=strict, references=references).load().config)


def override(cfg: T, *sources: Any) -> T:
    """A copy of `cfg` with these changes. It shares nothing mutable with `cfg`.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.override(Train(steps=5), {"lr": 0.5})
    Train(steps=5, lr=0.5)
    """
    root = root_of(checked_instance(cfg, "override"))
    problems: list[Problem] = []
    layers = layers_of(sources, root, problems)
    return cast("T", assemble(root, [Kept(cfg, DEFAULT)], layers, problems).config)


def dataclass_from_config(cls: type[T], config: Any, *, strict: bool = True) -> T:
    """Build a checked `cls` from a ConfigDict, a FrozenConfigDict or a mapping.

    >>> import cfgutil, dataclasses, ml_collections
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.dataclass_from_config(Train, ml_collections.ConfigDict({"lr": 0.5}))
    Train(steps=100, lr=0.5)
    """
    root = root_of(cls)
    return cast("T", assemble(root, default_for(root, cls), [layer_of(config)], strict=strict).config)


class Template:
    """A class or instance and sources, read once, that any number of configs are then loaded from."""

    def __init__(
        self, base: object, sources: Sequence[object] = (), *, strict: bool = True, references: bool = True
    ) -> None:
        self.root = root_of(base)
        self._strict = strict
        self._problems: list[Problem] = []
        self._default = default_for(self.root, base)
        self._layers = layers_of(sources, self.root, self._problems, references)

    def load(self, point: object = None, origin: str = "") -> Loaded:
        """The config, with the mapping `point` as one more layer."""
        layers = self._layers if point is None else [*self._layers, layer_of(point, origin)]
        return assemble(self.root, self._default, layers, self._problems, self._strict)


def default_for(root: Section, base: object) -> Sequence[Given]:
    """What lies under the layers: an instance's values, or nothing if `base` is a class."""
    return as_default(root, base) if is_config_class(type(base)) else ()


def checked_instance(cfg: T, function: str) -> T:
    if isinstance(cfg, type):
        raise NotAConfig(
            f"{function} takes a dataclass instance, got the class {cfg.__name__}; use load for that"
        )
    if not is_config_class(type(cfg)):
        raise NotAConfig(f"{function} takes a dataclass instance, got a {type(cfg).__name__}")
    return cfg
