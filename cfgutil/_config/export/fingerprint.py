"""A hash of a config's values."""

from __future__ import annotations

import copy
import hashlib
import json
from collections.abc import Iterable
from typing import Any

from cfgutil._config.export.views import Faithful, View, dumped, leaves, path_of, whole
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, TAG, Keys
from cfgutil._schema.nodes.node import ArrayData, Node
from cfgutil._schema.nodes.sections import Fields, short_name
from cfgutil._schema.options import nodes_along
from cfgutil._schema.schema import Default
from cfgutil._schema.syntax import paths
from cfgutil._support.text import did_you_mean


def fingerprint(cfg: Any, *, exclude: Iterable[str] = ()) -> str:
    """The SHA-256 of the config's values, without secrets, `Incidental` fields and the paths in `exclude`.

    It is the same in every process and every release.

    >>> import cfgutil
    >>> cfgutil.fingerprint({"lr": 1, "seed": 0}, exclude=["seed"]) == cfgutil.fingerprint({"lr": 1.0})
    True
    """
    data = dumped(cfg)
    excluded = [exclude] if isinstance(exclude, str) else exclude
    view = _Canonical({_saved_keys(data, path): path for path in excluded})
    canonical = view.plain(data)
    view.refuse_unmet(cfg, data)
    view.refuse_unnamed(cfg)
    return compute_hash(json.dumps(canonical, sort_keys=True, separators=(",", ":"), check_circular=False))


def compute_hash(string: str) -> str:
    """The SHA-256 hex digest of the text's UTF-8.

    >>> import cfgutil
    >>> cfgutil.compute_hash("abc")[:8]
    'ba7816bf'
    """
    return hashlib.sha256(string.encode("utf-8", "surrogatepass")).hexdigest()


class _Canonical(Faithful):
    """Each whole float is an int, and each key is text."""

    has_incidental = False

    def __init__(self, excluded: dict[Keys, str]) -> None:
        super().__init__()
        self.excluded = excluded
        self._unmet = dict(excluded)
        if self.excluded:
            self.as_is = frozenset()

    def is_optional(self, data: Fields | ArrayData) -> bool:
        """Fingerprints that were taken without late additions must stay as they are."""
        return True

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        if self.excluded and self._excludes(keys):
            return ABSENT
        return whole(data) if type(data) is float else Faithful.entry(self, data, keys, default)

    def section(self, data: Fields, keys: Keys, default: Default | None) -> dict[str, Any]:
        fields = super().section(data, keys, default)
        for name, item in fields.items():
            if type(item) is float:
                fields[name] = whole(item)
        return fields

    def entries(self, data: dict[Any, Any], keys: Keys) -> dict[Any, Any]:
        as_text = {key if isinstance(key, str) else json.dumps(key): item for key, item in data.items()}
        return super().entries(as_text, keys)

    def items(self, data: list[Any], keys: Keys) -> list[Any]:
        if self.excluded:
            data = copy.copy(data)
            data[:] = [None if self._excludes((*keys, index)) else item for index, item in enumerate(data)]
        return [whole(item) if type(item) is float else item for item in super().items(data, keys)]

    def single(self, data: Any, keys: Keys) -> Any:
        return whole(data) if type(data) is float else super().single(data, keys)

    def _excludes(self, keys: Keys) -> bool:
        as_text = tuple(map(str, keys))
        self._unmet.pop(as_text, None)
        return as_text in self.excluded

    def tag(self, fields: Fields, default: Default | None) -> str | None:
        """Neither the default nor what else is imported has a say, since both may change."""
        if TAG not in fields:
            return None
        name = short_name(fields.schema.cls)
        is_shared = sum(short_name(root.cls) == name for root in fields.section.roots) > 1
        return fields.section.tag_of(fields.schema) if is_shared else name

    def refuse_unmet(self, cfg: Any, data: Any) -> None:
        """A typo in `exclude` would quietly change the fingerprint. A path in another variant is no typo."""
        if not self._unmet or not isinstance(data, Fields):
            return
        known = [path_of(keys) for keys, _ in leaves(View().plain(data))]
        problems = [
            Problem(path, f"there is no such field to exclude{did_you_mean(path, known)}")
            for keys, path in self._unmet.items()
            if not all(nodes_along(data.section, keys)) and keys[-1] not in _computed(data, keys)
        ]
        if problems:
            raise ConfigError(type(cfg).__name__, problems)


def _computed(data: Any, keys: Keys) -> frozenset[str]:
    for key in keys[:-1]:
        data = data.get(key) if isinstance(data, dict) else None
    return data.schema.computed if isinstance(data, Fields) else frozenset()


def _saved_keys(data: Any, path: str) -> Keys:
    """An alias is saved as its field's name, and a field of a nested named tuple as its position."""
    keys = list(_as_text(path))
    if not isinstance(data, Fields):
        return tuple(keys)
    holders: list[list[Node]] = [[data.section], *nodes_along(data.section, keys[:-1])]
    for depth, (key, nodes) in enumerate(zip(keys, holders, strict=False)):
        schemas = [schema for node in nodes if node.as_section for schema in node.as_section.variants()]
        schema = next((each for each in schemas if key in each.fields or key in each.aliases), None)
        if schema:
            name = key if key in schema.fields else schema.aliases[key]
            is_by_position = depth > 0 and schema.kind.shape == "tuple"
            keys[depth] = str(list(schema.fields).index(name)) if is_by_position else name
    return tuple(keys)


def _as_text(path: str) -> tuple[str, ...]:
    try:
        return tuple(map(str, paths.split(path)))
    except ValueError as error:
        raise ConfigError("exclude", [Problem(path, str(error))]) from None
