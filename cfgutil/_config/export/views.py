"""A config as plain data. Saved files, flags, diffs and fingerprints are all made from these views."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from typing import Any

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError, NotAConfig, Problem
from cfgutil._schema.foreign import as_source, is_mapping
from cfgutil._schema.given import ABSENT, TAG, Keys
from cfgutil._schema.nodes.node import PLAIN, ArrayData, Hidden, PartlyIncidental, Unnamed
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.schema import Default
from cfgutil._schema.syntax import paths
from cfgutil._support.known_secrets import SECRETS


def recordable(source: object) -> object:
    """Anything that `load` takes as a source, as a config object, a ConfigDict or a mapping."""
    source = as_source(source)
    if not isinstance(source, (str, os.PathLike)):
        return source
    from cfgutil._config.sources.files import read_untyped

    return read_untyped(source)


def dumped(cfg: object) -> Any:
    """What the nodes make of a config."""
    data = _dump(recordable(cfg))
    if SECRETS.is_declared:
        from cfgutil._schema.secrets import remember_dumped

        remember_dumped(data)
    return data


def _dump(cfg: object) -> Any:
    if is_config_class(type(cfg)):
        return root_of(cfg).dump(cfg)
    if not is_mapping(cfg):
        what = f"the class {cfg.__name__}" if isinstance(cfg, type) else f"a {type(cfg).__name__}"
        raise NotAConfig(f"expected a dataclass instance, a ConfigDict or a mapping, got {what}")
    data = ANY.as_dict.dump(cfg)
    if isinstance(data, Unnamed):
        raise NotAConfig("the keys of a config must be text or numbers")
    return data


class View:
    """Turns a dump into plain data, with no secrets. A value that cannot be written shows its type's name."""

    as_is = PLAIN
    """Values of these classes stay as they are, and no method is asked about them."""

    has_incidental = True
    """Whether the fields that are marked `Incidental` are in the view."""

    def plain(self, data: Any, keys: Keys = (), default: Default | None = None) -> Any:
        if type(data) is Fields:
            return self.section(data, keys, default)
        if not self.has_incidental and isinstance(data, PartlyIncidental):
            data = data.essential
        if isinstance(data, dict):
            return self.entries(data, keys)
        return self.items(data, keys) if isinstance(data, list) else self.single(data, keys)

    def section(self, data: Fields, keys: Keys, default: Default | None) -> dict[str, Any]:
        result, schema, as_is = dict(data), data.schema, self.as_is
        left_out = () if self.has_incidental else schema.incidental
        for name in left_out:
            result.pop(name, None)
        for name, item in data.items():
            if type(item) not in as_is and name != TAG and name not in left_out:
                field = schema.fields.get(name)
                inner = Default(default, schema, field) if field else None
                result[name] = self.entry(item, (*keys, name), inner)
                if result[name] is ABSENT:
                    del result[name]
        tag = self.tag(data, default) if TAG in data or data.section.may_vary() else None
        return {TAG: tag} | result | {TAG: tag} if tag else result

    def entries(self, data: dict[Any, Any], keys: Keys) -> dict[Any, Any]:
        entries = ((key, self.entry(item, (*keys, key), None)) for key, item in data.items())
        return {key: item for key, item in entries if item is not ABSENT}

    def items(self, data: list[Any], keys: Keys) -> list[Any]:
        items = list(data)
        for index, item in enumerate(data):
            if type(item) not in self.as_is:
                items[index] = self.plain(item, (*keys, index))
        return items

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        """What stands for a field or for an entry of a dict, or ABSENT to leave it out."""
        return ABSENT if isinstance(data, Hidden) else self.plain(data, keys, default)

    def single(self, data: Any, keys: Keys) -> Any:
        if isinstance(data, (Unnamed, Hidden)):
            return type(data.value).__name__
        return str(data) if isinstance(data, str) else data

    def tag(self, fields: Fields, default: Default | None) -> str | None:
        is_needed = TAG in fields or fields.section.needs_tag(fields.schema, default)
        return fields.section.tag_of(fields.schema) if is_needed else None


class Faithful(View):
    """A view that loads back. A value that cannot be written is left out if it is the default.

    Otherwise it is listed in `unnamed`, and the nearest field or entry around it is an `Unnamed`.

    Arrays and the objects of pydantic and attrs are *late additions*: older records do not have them. One
    that `is_optional` is left out while it is the default.
    """

    excluded: Collection[Keys] = ()
    """The paths, with each key as text, that have no say in whether a value is the default."""

    def __init__(self) -> None:
        self.unnamed: list[tuple[Keys, Any]] = []
        self._optional = 0  # How many optional late additions have been met, and not left out.
        self.is_in_late_addition = False

    def is_optional(self, data: Fields | ArrayData) -> bool:
        """Under `Any` it would load back as a dict or list, so the default itself serves better."""
        return not data.is_typed

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        unnamed, optional = len(self.unnamed), self._optional
        value = ABSENT if type(data) is Hidden else self.plain(data, keys, default)
        if len(self.unnamed) == unnamed and self._optional == optional:
            return value
        if self.is_default(data, keys, default):
            del self.unnamed[unnamed:]
            self._optional = optional
            return ABSENT
        return Unnamed(self.unnamed[-1][1]) if _has_unnamed(value) else value

    def section(self, data: Fields, keys: Keys, default: Default | None) -> dict[str, Any]:
        if not data.schema.kind.is_late_addition or self.is_in_late_addition:
            return super().section(data, keys, default)
        self.is_in_late_addition = True
        result = super().section(data, keys, default)
        self.is_in_late_addition = False
        if self.is_optional(data):
            self._optional += 1
        return result

    def items(self, data: list[Any], keys: Keys) -> list[Any]:
        if isinstance(data, ArrayData) and not self.is_in_late_addition and self.is_optional(data):
            self._optional += 1
        return super().items(data, keys)

    def single(self, data: Any, keys: Keys) -> Any:
        if isinstance(data, Unnamed):
            self.unnamed.append((keys, data.value))
        return super().single(data, keys) if isinstance(data, Hidden) else data

    def is_default(self, data: object, keys: Keys, default: Default | None) -> bool:
        """Whether the dump of a field is that of its default, secrets aside."""
        if default is None:
            return False
        view = _Without(self.excluded)
        view.has_incidental = self.has_incidental
        return same(view.plain(data, keys), view.plain(ANY.dump_as(default.field.node, default.made()), keys))

    def problems(self, otherwise: str) -> list[Problem]:
        return [
            Problem(paths.join(keys), f"a {type(value).__name__} has no name or spelling; {otherwise}")
            for keys, value in self.unnamed
        ]

    def refuse_unnamed(self, cfg: object) -> None:
        if self.unnamed:
            advice = "use a function or class that can be imported, or teach its type with register_type"
            raise ConfigError(type(cfg).__name__, self.problems(advice))


def _has_unnamed(items: object) -> bool:
    return isinstance(items, Unnamed) or (isinstance(items, list) and any(map(_has_unnamed, items)))


class _Without(View):
    """No secrets, and None at each excluded path."""

    as_is = frozenset()

    def __init__(self, excluded: Collection[Keys]) -> None:
        self._excluded = excluded

    def plain(self, data: Any, keys: Keys = (), default: Default | None = None) -> Any:
        return None if tuple(map(str, keys)) in self._excluded else super().plain(data, keys, default)

    def single(self, data: Any, keys: Keys) -> Any:
        return data


def leaves(data: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Each leaf of plain data, by its keys. A list is one leaf, unless it holds sections or dicts."""
    if isinstance(data, dict) and (data or not keys):
        for key, item in data.items():
            yield from leaves(item, (*keys, key))
    elif _holds_mappings(data):
        for index, item in enumerate(data):
            yield from leaves(item, (*keys, index))
    else:
        yield keys, data


def flattened(data: dict[Any, Any]) -> dict[str, Any]:
    return {path_of(keys): value for keys, value in leaves(data)}


def path_of(keys: Keys) -> str:
    """The keys at the top of a mapping may be paths already, so they stay as they are."""
    path = str(keys[0])
    for key in keys[1:]:
        path = paths.child(path, key)
    return path


def map_text(data: Any, change: Callable[[str], str]) -> Any:
    """Plain data with each str value changed."""
    if isinstance(data, dict):
        return {key: map_text(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [map_text(item, change) for item in data]
    return change(data) if isinstance(data, str) else data


def whole(number: float) -> float:
    """A whole float as an int, since `1` and `1.0` are the same setting."""
    return int(number) if number.is_integer() else number


def _holds_mappings(data: Any) -> bool:
    return isinstance(data, list) and any(isinstance(item, dict) or _holds_mappings(item) for item in data)
