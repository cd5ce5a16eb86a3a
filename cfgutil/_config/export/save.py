"""The record of a config: plain data, a file that loads back, and where each value came from."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from cfgutil._config.export.read_back import warn_if_file_differs
from cfgutil._config.export.views import (
    Faithful,
    View,
    dumped,
    flattened,
    leaves,
    map_text,
    path_of,
    recordable,
)
from cfgutil._config.export.yaml_writer import write_yaml
from cfgutil._config.load import Template
from cfgutil._config.sources.files import storage
from cfgutil._config.sources.files.bases import PARTIALS, RESERVED
from cfgutil._config.sources.files.document import escape_marker
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.given import Keys
from cfgutil._schema.nodes.node import Hidden, Unnamed
from cfgutil._schema.schema import Default
from cfgutil._schema.syntax import paths
from cfgutil._schema.syntax.references import escape
from cfgutil._support.known_secrets import SECRETS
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
    """Write YAML or JSON that `load` reads back, or warn that it will not. A failure leaves the old file.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> cfgutil.save(Train(lr=3e-4), "config.yaml")
    >>> cfgutil.load(Train, "config.yaml")
    Train(lr=0.0003)
    """
    cfg, name, view = recordable(cfg), os.fspath(path), _Saved()
    extension = storage.extension_of(name)
    if extension not in (".yaml", ".yml", ".json"):
        problem = Problem("", "a config is saved as YAML or JSON; end the name in .yaml, .yml or .json", name)
        raise ConfigError(type(cfg).__name__, [problem])
    data = _escaped(view.plain(dumped(cfg)))
    view.refuse_unnamed(cfg)
    text = _as_json(data) if extension == ".json" else write_yaml(data)
    storage.write_text(name, text)
    warn_if_file_differs(cfg, name, text)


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


def to_yaml(cfg: object, origin: Callable[[Keys], str] | None = None, *, masks: bool = False) -> str:
    """As `save` writes it, but a value that cannot be written is a comment, and so is each origin.

    With `masks`, a secret is also masked where it stands in a field that is not marked as one.
    """
    text, left_out = record_of(cfg, origin, masks=masks)
    for problem in left_out:
        warn(str(problem))
    return text


def record_of(
    cfg: object, origin: Callable[[Keys], str] | None = None, *, masks: bool
) -> tuple[str, list[Problem]]:
    """The text of `to_yaml`, and what it leaves out. A partial is noted, so that a restart can compare it."""
    view, dump = _Saved(), dumped(cfg)
    data = view.plain(dump)
    if view.has_met_partial and origin is None:
        from cfgutil._config.export.partials import partials_in

        changed = {paths.join(keys) for keys, _ in view.unnamed}
        calls = partials_in(dump).items()
        data[PARTIALS] = {path: {"call": call, "is_default": path not in changed} for path, call in calls}
        view.unnamed = [each for each in view.unnamed if not isinstance(each[1], functools.partial)]
    if masks:
        data = SECRETS.masked_data(data)
    return write_yaml(_escaped(data), origin), view.problems("it is left out of the recorded config")


class _WithSecrets(View):
    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        return None if isinstance(data, Hidden) else super().entry(data, keys, default)


class _Saved(Faithful):
    """A mapping may have keys that mean something else at the top of a file. Those cannot be written."""

    has_met_partial = False

    def single(self, data: Any, keys: Keys) -> Any:
        self.has_met_partial |= isinstance(data, Unnamed) and isinstance(data.value, functools.partial)
        return super().single(data, keys)

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        is_reserved = len(keys) == 1 and keys[0] in RESERVED
        return super().entry(Unnamed(data) if is_reserved else data, keys, default)


def _escaped(data: Any) -> Any:
    return map_text(data, lambda text: escape_marker(escape(text)))


def _as_json(data: Any) -> str:
    import json

    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return encodable(text)  # That escapes a lone surrogate as JSON does.
