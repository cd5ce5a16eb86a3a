"""The record of a config: plain data, a file that loads back, and where each value came from."""

from __future__ import annotations

import os
from typing import Any

from cfgutil._config.build import built, start_for
from cfgutil._config.builder import Builder
from cfgutil._config.compare import differences
from cfgutil._config.defaults import Trail
from cfgutil._config.files import read_plain, storage
from cfgutil._config.files.bases import RESERVED
from cfgutil._config.files.document import escape_marker
from cfgutil._config.files.yaml_writer import write_yaml
from cfgutil._config.layers import layers_of
from cfgutil._config.references import escape
from cfgutil._config.report import Report
from cfgutil._config.views import Faithful, View, dumped, flattened, is_default, leaves, mapped, path_of
from cfgutil._schema.compile import root_of
from cfgutil._schema.given import ABSENT, DEFAULT, TAG, Draft
from cfgutil._schema.node import Hidden, Unnamed
from cfgutil._schema.paths import Keys
from cfgutil._schema.problems import ConfigError, Problem, warn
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
    root = root_of(cls)
    report = Report(root.name)
    cfg, builder = built(root, start_for(root, cls), layers_of(sources, report), report)
    return {path_of(keys): _origin(builder, keys) for keys, _ in leaves(_WithSecrets().plain(dumped(cfg)))}


def to_yaml(cfg: Any, builder: Builder | None = None) -> str:
    """As `save` writes it, but a value with no spelling is a comment. A builder adds origins."""
    view = _Saved()
    data = _escaped(view.plain(dumped(cfg)))
    for problem in view.problems("it is left out of the recorded config"):
        warn(str(problem))
    return write_yaml(data, (lambda keys: _origin(builder, keys)) if builder else None)


def changes_since(path: str | os.PathLike[str], cfg: Any) -> dict[str, tuple[Any, Any]]:
    """How `cfg` differs from a file that `to_yaml` wrote. A new field at its default is no difference."""
    saved = read_plain(path)
    return differences(flattened(saved), flattened(_Since(saved).plain(dumped(cfg))))


class _WithSecrets(View):
    def entry(self, data: Any, keys: Keys, trail: Trail) -> Any:
        return None if isinstance(data, Hidden) else super().entry(data, keys, trail)


class _Saved(Faithful):
    """A mapping may have keys that mean something else at the top of a file. Those have no spelling."""

    def entry(self, data: Any, keys: Keys, trail: Trail) -> Any:
        is_reserved = len(keys) == 1 and keys[0] in RESERVED
        return super().entry(Unnamed(data) if is_reserved else data, keys, trail)


class _Since(_Saved):
    as_is = frozenset()

    def __init__(self, saved: dict[Any, Any]) -> None:
        super().__init__()
        self._saved = {keys[:n] for keys, _ in leaves(saved) for n in range(1, len(keys) + 1)}

    def entry(self, data: Any, keys: Keys, trail: Trail) -> Any:
        if keys not in self._saved and is_default(data, trail):
            return ABSENT
        value = super().entry(data, keys, trail)
        return ABSENT if isinstance(value, Unnamed) else value


def _origin(builder: Builder, keys: Keys) -> str:
    spot, _ = builder.finder.find(keys)
    is_tag = keys[-1] == TAG and type(spot.opened) is Draft
    return (spot.opened.chosen_by if is_tag else spot.given.origin) or DEFAULT


def _escaped(data: Any) -> Any:
    return mapped(data, lambda text: escape_marker(escape(text)))


def _as_json(data: Any) -> str:
    import json

    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return encodable(text)  # That spells a lone surrogate as JSON does.
