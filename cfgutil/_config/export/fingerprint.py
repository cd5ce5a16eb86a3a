"""A hash of a config's values."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from cfgutil._config.export.leaves import Leaf, identity_of, leaves
from cfgutil._config.export.views import dumped, todays_keys
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import Keys
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.options import nodes_along
from cfgutil._schema.syntax import paths
from cfgutil._support.text import did_you_mean


def fingerprint(cfg: Any, *, exclude: Iterable[str] = ()) -> str:
    """The SHA-256 of the config's values, without secrets, `Incidental` fields and the paths in `exclude`.

    It is the same in every process and every version of Python.

    >>> import cfgutil
    >>> cfgutil.fingerprint({"lr": 1, "seed": 0}, exclude=["seed"]) == cfgutil.fingerprint({"lr": 1.0})
    True
    """
    dump = dumped(cfg)
    found = leaves(dump)
    identity = identity_of(found)
    for path in [exclude] if isinstance(exclude, str) else exclude:
        _drop(identity, _excluded_keys(dump, path, found))
    return compute_hash(json.dumps(identity, sort_keys=True, separators=(",", ":"), check_circular=False))


def compute_hash(string: str) -> str:
    """The SHA-256 hex digest of the text's UTF-8.

    >>> import cfgutil
    >>> cfgutil.compute_hash("abc")[:8]
    'ba7816bf'
    """
    return hashlib.sha256(string.encode("utf-8", "surrogatepass")).hexdigest()


def _drop(data: Any, keys: Keys) -> None:
    """An item of a list becomes None, so that the others keep their places."""
    key, rest = keys[0], keys[1:]
    if isinstance(data, list) and key in map(str, range(len(data))):
        key = int(key)
    elif not isinstance(data, dict) or key not in data:
        return
    if rest:
        _drop(data[key], rest)
    elif isinstance(data, list):
        data[key] = None
    else:
        del data[key]


def _excluded_keys(dump: Any, path: str, found: list[Leaf]) -> Keys:
    """A typo would quietly change the fingerprint. A path in another variant is no typo."""
    try:
        keys = tuple(map(str, paths.split(path)))
    except ValueError as error:
        raise ConfigError("exclude", [Problem(path, str(error))]) from None
    if not isinstance(dump, Fields):
        return keys
    keys = tuple(map(str, todays_keys(dump.section, keys)))
    is_held = any(tuple(map(str, leaf.keys[: len(keys)])) == keys for leaf in found)
    if not is_held and not all(nodes_along(dump.section, keys)) and keys[-1] not in _computed(dump, keys):
        hint = did_you_mean(path, [leaf.path for leaf in found])
        raise ConfigError(
            dump.schema.cls.__name__, [Problem(path, f"there is no such field to exclude{hint}")]
        )
    return keys


def _computed(data: Any, keys: Keys) -> frozenset[str]:
    for key in keys[:-1]:
        data = data.get(key) if isinstance(data, dict) else None
    return data.schema.computed if isinstance(data, Fields) else frozenset()
