"""Where a value came from. Nothing carries that along: the layers are asked afterwards, last first."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._config.engine.data import Deferred, Draft, Failed, Layer, Source, Stack, Typed, find_all
from cfgutil._schema.classes import is_config_class, values_of
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, TAG, Kept, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.containers import is_list_like
from cfgutil._schema.syntax import paths
from cfgutil._support.text import spelt


def origin_of(merged: object, layers: Sequence[Layer], keys: Keys) -> Origin | None:
    """The origin of what the merged data has at `keys`, or None if that is a default."""
    value = value_at(merged, keys)
    if value is ABSENT:
        return None
    if type(value) is Failed and type(value.written) is Typed:
        value = value.written.value
    if type(value) is Text and value.origin.name:
        return value.origin
    layer, _ = next(givers(layers, keys), (None, None))
    return written_at(layer.source, keys) if layer else None


def first_origin(value: object) -> Origin | None:
    """The origin of the first text in a value as it is written. Values from Python have none."""
    while type(value) is Patch and value:
        value = next(iter(value.values()))
    return next((found.origin for _, found in find_all(value) if type(found) is Text), None)


def givers(layers: Sequence[Layer], keys: Keys) -> Iterator[tuple[Layer, object]]:
    """The layers that give a value at `keys`, last first, each with that value."""
    for layer in reversed(layers):
        if keys[: len(layer.keys)] == layer.keys:
            value = value_at(layer.data, keys[len(layer.keys) :])
            if value is not ABSENT:
                yield layer, value


def value_at(data: Any, keys: Keys) -> object:
    """What normalised or plain data has at `keys`, or ABSENT. Text stands for all that is written in it."""
    if type(data) is Stack:
        found = (value_at(each, keys) for each in reversed(data))
        return next((value for value in found if value is not ABSENT), ABSENT)
    if not keys or type(data) is Text:
        return data
    if type(data) in (Kept, Typed):
        return value_at(data.value, keys)
    if type(data) is Draft and keys[0] == TAG:
        return Text("", data.named_by) if data.named_by else ABSENT
    part = _part(data, keys[0])
    if part is ABSENT and type(data) is Draft:
        part = _part(data.base, keys[0])
    return ABSENT if part is ABSENT else value_at(part, keys[1:])


def _part(data: Any, key: Any) -> object:
    if type(data) is Deferred:
        return ABSENT
    if is_mapping(data):
        entries = entries_of(data)
        if key in entries:
            return entries[key]
        return next((item for name, item in entries.items() if spelt(name) == spelt(key)), ABSENT)
    if is_list_like(data) and isinstance(key, int):
        return list(data)[key] if key < len(data) else ABSENT
    return values_of(data).get(key, ABSENT) if is_config_class(type(data)) else ABSENT


def written_at(source: Source, keys: Keys) -> Origin:
    """The line or the flag in `source` that is nearest to `keys`."""
    origins = _origins_by_path(source) if source.origins else {}
    path = tuple(map(spelt, keys[len(source.keys) :]))
    nearest = (origins.get(path[:length]) for length in range(len(path), 0, -1))
    return next(filter(None, nearest), Origin(source.name))


@functools.lru_cache(maxsize=8)
def _origins_by_path(source: Source) -> dict[Keys, Origin]:
    """A dotted key is the origin of the sections on its way too, unless those have keys of their own."""
    exact = {
        tuple(spelt(step) for key in keys for step in paths.steps_of(key)): origin
        for keys, origin in source.origins.items()
    }
    return {path[:length]: origin for path, origin in exact.items() for length in range(len(path))} | exact
