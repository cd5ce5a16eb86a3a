"""The front door: a class or an instance, and sources, give a checked config."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from cfgutil._config.engine.data import Layer
from cfgutil._config.formulas import keep_formulas
from cfgutil._config.report import report
from cfgutil._config.sources import environment_sources, object_source, read_sources
from cfgutil._config.stages import Loaded, layer_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import NotAConfig, Problem
from cfgutil._schema.given import ABSENT
from cfgutil._schema.nodes.sections import Section
from cfgutil._support.known_secrets import SECRETS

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
    """A copy of `cfg` with these changes, which its references follow. It shares nothing mutable with `cfg`.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.override(Train(steps=5), {"lr": 0.5})
    Train(steps=5, lr=0.5)
    """
    return cast("T", Template(checked_instance(cfg, "override"), sources).load().config)


def dataclass_from_config(cls: type[T], config: Any, *, strict: bool = True) -> T:
    """Build a checked `cls` from a ConfigDict, a FrozenConfigDict or a mapping.

    >>> import cfgutil, dataclasses, ml_collections
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.dataclass_from_config(Train, ml_collections.ConfigDict({"lr": 0.5}))
    Train(steps=100, lr=0.5)
    """
    template = Template(cls, strict=strict)
    template.layers.append(layer_of(template.root, object_source(config)))
    return cast("T", template.load().config)


class Template:
    """A class or instance and sources, read once, that any number of configs are then loaded from."""

    def __init__(
        self, base: object, sources: Sequence[object] = (), *, strict: bool = True, references: bool = True
    ) -> None:
        self.root = root_of(base)
        self.instance = base if is_config_class(type(base)) else ABSENT
        self.problems: list[Problem] = []
        self._strict = strict
        lowest = environment_sources(self.root) if self.instance is ABSENT else []
        given = read_sources(sources, self.root, self.problems, references)
        self.layers: list[Layer] = [layer_of(self.root, source) for source in (*lowest, *given)]

    def load(self, point: object = None, origin: str = "") -> Loaded:
        """The config, with the mapping `point` as one more layer. Raises `ConfigError`."""
        more = [] if point is None else [layer_of(self.root, object_source(point, origin))]
        layers = self.layers + more
        if any(layer.source.kind == "tree" for layer in layers):
            from cfgutil._config.sources.hydra_trees import with_trees_composed

            sources = with_trees_composed([layer.source for layer in layers], self.root)
            layers = [layer_of(self.root, source) for source in sources]
        return load_layers(self.root, self.instance, layers, self.problems, self._strict)


def load_layers(
    root: Section,
    base: object,
    layers: Sequence[Layer],
    problems: Sequence[Problem] = (),
    strict: bool = True,
) -> Loaded:
    """The config that the layers give on top of `base`. Raises `ConfigError`, with `problems` too."""
    loaded = Loaded(root, base, layers, strict)
    has_run = any(layer.source.kind == "run" for layer in loaded.merged.layers)
    if has_run and strict and not any(finding.is_fatal() for finding in loaded.findings):
        from cfgutil._config.run_checks import altered_in_runs

        loaded.findings += altered_in_runs(loaded)
    if problems or loaded.findings:
        report(loaded.merged.top, loaded.merged.layers, loaded.findings, problems, strict)
    if loaded.formulas:
        keep_formulas(loaded.config, loaded.formulas)
    if SECRETS.is_declared:
        from cfgutil._schema.secrets import remember_secrets

        remember_secrets(root, loaded.config)
    return loaded


def checked_instance(cfg: T, function: str) -> T:
    if isinstance(cfg, type):
        raise NotAConfig(
            f"{function} takes a dataclass instance, got the class {cfg.__name__}; use load for that"
        )
    if not is_config_class(type(cfg)):
        raise NotAConfig(f"{function} takes a dataclass instance, got a {type(cfg).__name__}")
    return cfg
