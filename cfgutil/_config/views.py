"""A config as plain data. Saved files, flags, diffs and fingerprints are all made from these views."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._config.defaults import Trail, default_at, overrules_default
from cfgutil._schema import paths
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import ABSENT, TAG
from cfgutil._schema.node import PLAIN, Hidden, Unnamed
from cfgutil._schema.paths import Keys
from cfgutil._schema.problems import ConfigError, Problem, WrongKind
from cfgutil._schema.sections import Fields
from cfgutil._schema.values import is_instance, same


def dumped(cfg: Any) -> Any:
    """What the nodes make of a dataclass instance, a ConfigDict or a mapping."""
    if is_instance(cfg):
        return root_of(cfg).dump(cfg)
    if not is_mapping(cfg):
        what = f"the class {cfg.__name__}" if isinstance(cfg, type) else f"a {type(cfg).__name__}"
        raise WrongKind(f"expected a dataclass instance, a ConfigDict or a mapping, got {what}")
    data = ANY.as_entries.dump(cfg)
    if isinstance(data, Unnamed):
        raise WrongKind("the keys of a config must be text or numbers")
    return data


class View:
    """Turns a dump into plain data, with no secrets. A value with no spelling is shown by its type's name."""

    as_is = PLAIN
    """Values of these classes stay as they are, and no method is asked about them."""

    def plain(self, data: Any, keys: Keys = (), trail: Trail = None) -> Any:
        if type(data) is Fields:
            return self._section(data, keys, trail)
        if isinstance(data, dict):
            return self.entries(data, keys)
        return self.items(data, keys) if isinstance(data, list) else self.single(data, keys)

    def entries(self, data: dict[Any, Any], keys: Keys) -> dict[Any, Any]:
        entries = ((key, self.entry(item, (*keys, key), None)) for key, item in data.items())
        return {key: item for key, item in entries if item is not ABSENT}

    def items(self, data: list[Any], keys: Keys) -> list[Any]:
        return [
            item if type(item) in self.as_is else self.plain(item, (*keys, n)) for n, item in enumerate(data)
        ]

    def entry(self, data: Any, keys: Keys, trail: Trail) -> Any:
        """What stands for a field or for an entry of a dict, or ABSENT to leave it out."""
        return ABSENT if isinstance(data, Hidden) else self.plain(data, keys, trail)

    def single(self, data: Any, keys: Keys) -> Any:
        if isinstance(data, Unnamed):
            return type(data.value).__name__
        return str(data) if isinstance(data, str) else data

    def tag(self, fields: Fields, trail: Trail) -> str | None:
        section = fields.section
        is_needed = TAG in fields or overrules_default(section, fields.schema.cls, trail)
        return section.tag_of(fields.schema) if is_needed else None

    def _section(self, data: Fields, keys: Keys, trail: Trail) -> dict[str, Any]:
        result, schema, as_is = dict(data), data.schema, self.as_is
        for name, item in data.items():
            if type(item) not in as_is and name != TAG:
                result[name] = self.entry(item, (*keys, name), (trail, schema, schema.fields[name]))
                if result[name] is ABSENT:
                    del result[name]
        if (TAG in data or data.section.subclasses()) and (tag := self.tag(data, trail)):
            return {TAG: tag} | result | {TAG: tag}
        return result


class Faithful(View):
    """A view that loads back. A value with no spelling is left out if it is the default.

    Otherwise it is listed in `unnamed`, and the nearest field or entry around it is an `Unnamed`.
    """

    def __init__(self) -> None:
        self.unnamed: list[tuple[Keys, Any]] = []

    def entry(self, data: Any, keys: Keys, trail: Trail) -> Any:
        before = len(self.unnamed)
        value = ABSENT if type(data) is Hidden else self.plain(data, keys, trail)
        if len(self.unnamed) == before:
            return value
        if is_default(data, trail):
            del self.unnamed[before:]
            return ABSENT
        return Unnamed(self.unnamed[-1][1]) if _has_unnamed(value) else value

    def single(self, data: Any, keys: Keys) -> Any:
        if isinstance(data, Unnamed):
            self.unnamed.append((keys, data.value))
        return data

    def problems(self, otherwise: str) -> list[Problem]:
        return [
            Problem(paths.join(keys), f"a {type(value).__name__} has no name or spelling; {otherwise}")
            for keys, value in self.unnamed
        ]

    def refuse_unnamed(self, cfg: Any) -> None:
        if self.unnamed:
            advice = "use a function or class that can be imported, or teach its type with register_type"
            raise ConfigError(type(cfg).__name__, self.problems(advice))


def _has_unnamed(items: Any) -> bool:
    return isinstance(items, Unnamed) or (isinstance(items, list) and any(map(_has_unnamed, items)))


def is_default(data: Any, trail: Trail) -> bool:
    """Whether the dump of a field is that of its default."""
    return isinstance(trail, tuple) and same(data, ANY.dump_as(trail[2].node, default_at(trail)))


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


def mapped(data: Any, change: Callable[[str], str]) -> Any:
    """Plain data with each str value changed."""
    if isinstance(data, dict):
        return {key: mapped(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [mapped(item, change) for item in data]
    return change(data) if isinstance(data, str) else data


def _holds_mappings(data: Any) -> bool:
    return isinstance(data, list) and any(isinstance(item, dict) or _holds_mappings(item) for item in data)
