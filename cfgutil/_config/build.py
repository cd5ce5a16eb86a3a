"""The front door: a class or an instance, and sources, give a checked config."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from cfgutil._config.builder import Builder
from cfgutil._config.defaults import as_default
from cfgutil._config.layers import Layer, layer_of, layers_of, merged
from cfgutil._config.report import Report
from cfgutil._schema.compile import root_of
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import DEFAULT, MAX_DEPTH, Given, Kept
from cfgutil._schema.node import Node
from cfgutil._schema.problems import WrongKind
from cfgutil._schema.values import is_instance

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
    return Template(cls, sources, strict=strict, references=references).build()  # type: ignore[no-any-return]


def override(cfg: T, *sources: Any) -> T:
    """A copy of `cfg` with these changes. It shares nothing mutable with `cfg`.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.override(Train(steps=5), {"lr": 0.5})
    Train(steps=5, lr=0.5)
    """
    root = root_of(checked_instance(cfg, "override"))
    report = Report(root.name)
    return build(root, Kept(cfg, DEFAULT), layers_of(sources, report), report)  # type: ignore[no-any-return]


def dataclass_from_config(cls: type[T], config: Any, *, strict: bool = True) -> T:
    """Build a checked `cls` from a ConfigDict, a FrozenConfigDict or a mapping.

    >>> import cfgutil, dataclasses, ml_collections
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.dataclass_from_config(Train, ml_collections.ConfigDict({"lr": 0.5}))
    Train(steps=100, lr=0.5)
    """
    root = root_of(cls)
    return build(root, start_for(root, cls), [layer_of(config, "")], Report(root.name, strict))  # type: ignore[no-any-return]


class Template:
    """A base and sources, read once, that any number of configs are then built from."""

    def __init__(
        self, base: Any, sources: Sequence[Any] = (), *, strict: bool = True, references: bool = True
    ) -> None:
        self.root = root_of(base)
        self._report = Report(self.root.name, strict)
        self._start = start_for(self.root, base)
        self._layers = layers_of(sources, self._report, references)

    def build(self, point: Any = None, origin: str = "") -> Any:
        """The config, with the mapping `point` as one more layer."""
        last = [] if point is None else [layer_of(point, origin or "point")]
        return build(self.root, self._start, [*self._layers, *last], self._report.copy())


def start_for(root: Node, base: Any) -> Given | None:
    return as_default(root, base) if is_instance(base) else None


def build(root: Node, start: Given | None, layers: Sequence[Layer], report: Report) -> Any:
    return built(root, start, layers, report)[0]


def built(root: Node, start: Given | None, layers: Sequence[Layer], report: Report) -> tuple[Any, Builder]:
    """The config, and its builder, which knows where each value came from. Raises `ConfigError`."""
    try:
        if len(layers) > 1 and any(layer and is_configdict(layer[0].value) for layer in layers[:-1]):
            from cfgutil._config.lazy import followed

            layers = followed(root, start, layers, report)
        builder = Builder(root, merged(root, start, layers, report), report)
        return builder.build(), builder
    except RecursionError:
        report.problems.clear()
        report.fail(None, f"the values hold themselves, or go more than {MAX_DEPTH} levels deep")
        report.give_up()


def checked_instance(cfg: T, function: str) -> T:
    if not is_instance(cfg):
        what = (
            f"the class {cfg.__name__}; use load for that"
            if isinstance(cfg, type)
            else f"a {type(cfg).__name__}"
        )
        raise WrongKind(f"{function} takes a dataclass instance, got {what}")
    return cfg
