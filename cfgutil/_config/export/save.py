"""The record of a config: plain data, a file that loads back, and where each value came from."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from cfgutil._config.export.diff import differences
from cfgutil._config.export.views import Faithful, View, dumped, flattened, leaves, map_text, path_of
from cfgutil._config.export.yaml_writer import write_yaml
from cfgutil._config.load import Template
from cfgutil._config.sources.files import read_plain, storage
from cfgutil._config.sources.files.bases import RESERVED
from cfgutil._config.sources.files.document import escape_marker
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.given import ABSENT, Keys
from cfgutil._schema.nodes.node import ArrayData, Hidden, Unnamed
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.schema import Default
from cfgutil._schema.syntax import paths
from cfgutil._schema.syntax.references import escape
from cfgutil._support.text import encodable


def to_dict(cfg: Any, *, flat: bool = False) -> dict[str, Any]:
    """Plain data that `json` can write, without secrets. With `flat`, there is one dotted key for each leaf.

    >>> import cfgutil, dataclasses
    >>> Optim = dataclasses.make_dataclass("Optim", [("betas", tuple[float, float], (0.9, 0.95))])
    >>> Train = dataclasses.make_dataclass("Train", [("optim", Optim)])
    >>> cfgutil.to_dict(Train(Optim()), flat=True)
    {'optim.betas': [0.9, 0.95]}
    """
    data: dict[str, Any] = View().plain(dumped(cfg))
    return flattened(data) if flat else data


def save(cfg: Any, path: str | os.PathLike[str]) -> None:
    """Write YAML or JSON that `load` reads back. If that fails, the old file is still whole.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> cfgutil.save(Train(lr=3e-4), "config.yaml")
    >>> cfgutil.load(Train, "config.yaml")
    Train(lr=0.0003)
    """
    name, view = os.fspath(path), _Saved()
    extension = storage.extension_of(name)
    if extension not in (".yaml", ".yml", ".json"):
        problem = Problem("", "a config is saved as YAML or JSON; end the name in .yaml, .yml or .json", name)
        raise ConfigError(type(cfg).__name__, [problem])
    data = _escaped(view.plain(dumped(cfg)))
    view.refuse_unnamed(cfg)
    storage.write_text(name, _as_json(data) if extension == ".json" else write_yaml(data))


def explain(cls: Any, *sources: Any) -> dict[str, str]:
    """Where each leaf of `load(cls, *sources)` comes from: "default", "base.yaml:12" or "source 2".

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.explain(Train, {"lr": 0.5})
    {'steps': 'default', 'lr': 'source 1'}
    """
    loaded = Template(cls, sources).load()
    data = _WithSecrets().plain(dumped(loaded.config))
    return {path_of(keys): loaded.origin(keys) for keys, _ in leaves(data)}


def to_yaml(cfg: object, origin: Callable[[Keys], str] | None = None) -> str:
    """As `save` writes it, but a value that cannot be written is a comment, and so is each origin."""
    view = _Saved()
    data = _escaped(view.plain(dumped(cfg)))
    for problem in view.problems("it is left out of the recorded config"):
        warn(str(problem))
    return write_yaml(data, origin)


def changes_since(path: str | os.PathLike[str], cfg: object) -> dict[str, tuple[Any, Any]]:
    """How `cfg` differs from a file that `to_yaml` wrote. A new field at its default is no difference."""
    saved = read_plain(path)
    view = _Since(saved)
    changes = differences(flattened(saved), flattened(view.plain(dumped(cfg))))
    if view.unchecked:
        names = ", ".join(view.unchecked)
        warn(f"{os.fspath(path)} has no record of {names}, so a change there cannot be noticed")
    return changes


class _WithSecrets(View):
    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        return None if isinstance(data, Hidden) else super().entry(data, keys, default)


class _Saved(Faithful):
    """A mapping may have keys that mean something else at the top of a file. Those cannot be written."""

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        is_reserved = len(keys) == 1 and keys[0] in RESERVED
        return super().entry(Unnamed(data) if is_reserved else data, keys, default)


class _Since(_Saved):
    """Leaves out what an older file cannot be expected to have: new defaults, and late additions."""

    as_is = frozenset()

    def __init__(self, saved: dict[Any, Any]) -> None:
        super().__init__()
        self._saved = {keys[:n] for keys, _ in leaves(saved) for n in range(1, len(keys) + 1)}
        self.unchecked: list[str] = []

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        value = super().entry(data, keys, default)
        if value is ABSENT or isinstance(value, Unnamed):
            return ABSENT
        if keys in self._saved:
            return value
        if _is_late_addition(data) and not self.is_in_late_addition:
            self.unchecked.append(paths.join(keys))
            return ABSENT
        return ABSENT if self.is_default(data, keys, default) else value


def _is_late_addition(data: object) -> bool:
    if isinstance(data, Fields):
        return data.schema.kind.is_late_addition
    return isinstance(data, ArrayData) or (isinstance(data, list) and any(map(_is_late_addition, data)))


def _escaped(data: Any) -> Any:
    return map_text(data, lambda text: escape_marker(escape(text)))


def _as_json(data: Any) -> str:
    import json

    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return encodable(text)  # That escapes a lone surrogate as JSON does.
