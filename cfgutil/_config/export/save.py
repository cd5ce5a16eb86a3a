"""The record of a config: plain data, a file that loads back, and where each value came from."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

from cfgutil._config.export.contents import Contents, refuse_unwritable
from cfgutil._config.export.leaves import Leaf, leaves_of
from cfgutil._config.export.read_back import check_file
from cfgutil._config.export.views import flattened, map_text, nested, plain, recordable
from cfgutil._config.export.yaml_writer import write_yaml
from cfgutil._config.load import Template
from cfgutil._config.sources.files import storage
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, Keys
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK, encodable


def to_dict(cfg: Any, *, flat: bool = False) -> dict[str, Any]:
    """Plain data that `json` can write, without secrets. With `flat`, there is one dotted key for each leaf.

    >>> import cfgutil, dataclasses
    >>> Optim = dataclasses.make_dataclass("Optim", [("betas", tuple[float, float], (0.9, 0.95))])
    >>> Train = dataclasses.make_dataclass("Train", [("optim", Optim)])
    >>> cfgutil.to_dict(Train(Optim()), flat=True)
    {'optim.betas': [0.9, 0.95]}
    """
    data = SECRETS.masked_settings(nested((leaf.keys, _public(leaf)) for leaf in leaves_of(cfg)))
    return flattened(data) if flat else data


def _public(leaf: Leaf) -> Any:
    if leaf.is_secret or (leaf.is_masked and leaf.identity == MASK):
        return ABSENT
    return leaf.identity if leaf.is_masked else map_text(plain(leaf.data), str)


def shown_settings(leaves: list[Leaf]) -> dict[str, Any]:
    """Each leaf by its path, as a tracker gets it. A value with no spelling is described."""
    found = (leaf for leaf in leaves if not leaf.is_secret and leaf.data is not ABSENT)
    return {leaf.path: leaf.shown for leaf in found}


def save(cfg: Any, path: str | os.PathLike[str]) -> None:
    """Write YAML or JSON that `load` reads back, or raise if it would not. A failure leaves the old file.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> cfgutil.save(Train(lr=3e-4), "config.yaml")
    >>> cfgutil.load(Train, "config.yaml")
    Train(lr=0.0003)
    """
    cfg, name = recordable(cfg), os.fspath(path)
    extension = storage.extension_of(name)
    if extension not in (".yaml", ".yml", ".json"):
        problem = Problem("", "a config is saved as YAML or JSON; end the name in .yaml, .yml or .json", name)
        raise ConfigError(type(cfg).__name__, [problem])
    contents = Contents(leaves_of(cfg))
    refuse_unwritable(cfg, contents.missing)
    data = contents.as_file(notes_defaults=False)
    text = _as_json(data) if extension == ".json" else write_yaml(data)
    check_file(cfg, name, text)
    storage.write_text(name, text)


def explain(cls: Any, *sources: Any) -> dict[str, str]:
    """Where each leaf of `load(cls, *sources)` comes from: "default", "base.yaml:12" or "source 2".

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.explain(Train, {"lr": 0.5})
    {'steps': 'default', 'lr': 'source 1'}
    """
    loaded = Template(cls, sources).load()
    return {
        leaf.path: loaded.origin(leaf.keys) for leaf in leaves_of(loaded.config) if leaf.data is not ABSENT
    }


def to_yaml(cfg: object, origin: Callable[[Keys], str] | None = None) -> str:
    """Any config as a run records it. With `origin` it is for people, and has a comment for each value."""
    data = Contents(leaves_of(cfg)).as_file(notes_defaults=origin is None)
    return write_yaml(data, origin)


def _as_json(data: Any) -> str:
    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return encodable(text)  # That escapes a lone surrogate as JSON does.
