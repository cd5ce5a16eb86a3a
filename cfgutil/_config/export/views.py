"""A config as nested data: what its nodes dump, and the same as plain data."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.errors import NotAConfig
from cfgutil._schema.foreign import as_source, is_mapping
from cfgutil._schema.given import ABSENT, TAG, Keys
from cfgutil._schema.nodes.node import Hidden, Node, Unnamed
from cfgutil._schema.nodes.sections import Fields, Section
from cfgutil._schema.options import moves_in, nodes_along
from cfgutil._schema.syntax import paths
from cfgutil._support.trees import children


class Index(int):
    """Among the keys of a value, a position in a list, as opposed to an int that is the key of a dict."""


def recordable(source: object) -> object:
    """Anything that `load` takes as a source, as a config object, a ConfigDict or a mapping."""
    source = as_source(source)
    if not isinstance(source, (str, os.PathLike)):
        return source
    from cfgutil._config.sources.named import read_untyped

    return read_untyped(source)


def dumped(source: object) -> Any:
    """What the nodes make of a config."""
    cfg = recordable(source)
    if not is_config_class(type(cfg)) and not is_mapping(cfg):
        what = f"the class {cfg.__name__}" if isinstance(cfg, type) else f"a {type(cfg).__name__}"
        raise NotAConfig(f"expected a dataclass instance, a ConfigDict or a mapping, got {what}")
    data = root_of(cfg).dump(cfg) if is_config_class(type(cfg)) else ANY.as_dict.dump(cfg)
    if isinstance(data, Unnamed):
        raise NotAConfig("the keys of a config must be text or numbers")
    return data


def plain(data: Any) -> Any:
    """A dump as plain data, without its marked secrets. What has no spelling shows its type's name."""
    if isinstance(data, Fields) and TAG in data:
        data = data | {TAG: data.section.tag_of(data.schema)}
    if isinstance(data, dict):
        given = {key: item for key, item in data.items() if item is not ABSENT}
        return {key: plain(item) for key, item in given.items() if not isinstance(item, Hidden)}
    if isinstance(data, list):
        return list(map(plain, data))
    if isinstance(data, Unnamed) and data.alias:
        return data.alias
    if isinstance(data, (Unnamed, Hidden)):
        return type(data.value).__name__
    return data


def nested(values: Iterable[tuple[Keys, Any]]) -> dict[Any, Any]:
    """Values by their keys, as dicts and lists. ABSENT leaves a key out, and makes an item None."""
    top: dict[Any, Any] = {}
    parents: dict[Keys, Any] = {(): top}

    def parent_of(keys: Keys) -> Any:
        above = keys[:-1]
        if above not in parents:
            parents[above] = [] if type(keys[-1]) is Index else {}
            _put(parent_of(above), above[-1], parents[above])
        return parents[above]

    for keys, value in values:
        _put(parent_of(keys), keys[-1], value)
    return top


def _put(parent: Any, key: Any, value: Any) -> None:
    if type(key) is Index:
        parent[key:] = [None if value is ABSENT else value]
    elif value is not ABSENT:
        parent[key] = value


def flattened(data: dict[Any, Any]) -> dict[str, Any]:
    """Plain data with one dotted key for each leaf."""
    return {path_of(keys): value for keys, value in _flat(data, ())}


def _flat(data: Any, above: Keys) -> Iterator[tuple[Keys, Any]]:
    for key, item in children(data):
        keys = (*above, key)
        yield from _flat(item, keys) if is_branch(item) else [(keys, item)]


def is_branch(data: object) -> bool:
    """Whether data is more than one leaf: it is a dict that has entries, or a list that holds a dict."""
    if isinstance(data, list):
        return any(isinstance(item, dict) or is_branch(item) for item in data)
    return isinstance(data, dict) and bool(data)


def path_of(keys: Keys) -> str:
    """The keys at the top of a mapping may be paths already, so they stay as they are."""
    path = str(keys[0])
    for key in keys[1:]:
        path = paths.child(path, key)
    return path


def todays_keys(root: Section, written: Keys) -> Keys:
    """A path as a dump has it: without aliases or old names, and in a nested named tuple by position."""
    for old, places in moves_in(root).items():
        if written[: len(old)] == old and not all(nodes_along(root, old)):
            written = places[0] + written[len(old) :]
    keys = list(written)
    holders: list[list[Node]] = [[root], *nodes_along(root, keys[:-1])]
    for depth, (key, nodes) in enumerate(zip(written, holders, strict=True)):
        schemas = [schema for node in nodes if node.as_section for schema in node.as_section.variants()]
        for schema in sorted(schemas, key=lambda each: key in each.fields):
            if field := schema.field(key):
                is_by_position = depth > 0 and schema.kind.shape == "tuple"
                keys[depth] = list(schema.fields).index(field.name) if is_by_position else field.name
    return tuple(keys)


def is_under(path: str, sections: Iterable[str]) -> bool:
    return any(path == each or path.startswith((f"{each}.", f"{each}[")) for each in sections)


def is_incidental(cfg: object, path: str) -> bool:
    """Whether a path of a config or class is marked `Incidental`, or lies under such a field."""
    is_typed = is_config_class(cfg) or is_config_class(type(cfg))
    return is_typed and _is_incidental(root_of(cfg), path)


@functools.lru_cache(maxsize=4096)
def _is_incidental(root: Any, path: str) -> bool:
    try:
        steps = list(nodes_along(root, paths.split(path)))
    except ValueError:
        return False
    return any(nodes and all(node.incidental for node in nodes) for nodes in steps)


def map_text(data: Any, change: Callable[[str], str]) -> Any:
    """Plain data with each str value changed."""
    if isinstance(data, dict):
        return {key: map_text(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [map_text(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
