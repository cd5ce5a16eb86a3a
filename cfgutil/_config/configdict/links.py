"""A ConfigDict's links follow what later layers change, as they do under stock `config_flags`.

A link is a `FieldReference`, or one ConfigDict that stands in two places.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ml_collections import ConfigDict, FieldReference, FrozenConfigDict

from cfgutil._config.engine.data import Failed, Layer, Source
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.normalise import normalise
from cfgutil._config.engine.origins import givers, value_at
from cfgutil._config.engine.places import Place
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import computed
from cfgutil._schema.given import ABSENT, Keys, patch_at

_Slots = dict[Keys, tuple[Any, Any]]
"""For each path in a ConfigDict, what holds it and what is stored there, which may be a reference."""


def with_recomputed(given: Sequence[Layer], top: Place, layers: Sequence[Layer]) -> list[Layer]:
    """The `given` layers, with each ConfigDict followed by those of its values that now come out differently.

    `layers` also has the presets, each just before the given layer that has named it.
    """
    result: list[Layer] = []
    start = 0
    for layer in given:
        end = layers.index(layer, start) + 1
        result.append(layer)
        for source in dict.fromkeys(each.source for each in layers[start:end]):
            if isinstance(source.values[0], ConfigDict):
                patches = _Links(source, top, layers).patches()
                result += (normalise(top.node, Source("python", source.name, each)) for each in patches)
        start = end
    return result


class _Links:
    def __init__(self, source: Source, top: Place, layers: Sequence[Layer]) -> None:
        self._source = source
        self._top = top
        self._layers = layers
        self._slots = dict(_slots(source.values[0], ()))

    def patches(self) -> Iterator[object]:
        changes = dict(self._changes())
        for keys, value in _after(self._source.values[0], changes) if changes else ():
            if not self._is_given_later(keys):
                yield patch_at((*self._source.keys, *keys), value)

    def _changes(self) -> Iterator[tuple[Keys, object]]:
        """The values that later layers have put at linked paths, and the keys that they have added there."""
        slots, linked = self._slots, _linked(self._slots)
        shared = dict.fromkeys(keys[:-1] for keys in linked if not isinstance(slots[keys][1], FieldReference))
        beside = [(*keys, key) for keys in shared for key in self._keys_at(keys)]
        for keys in dict.fromkeys([*linked, *beside]):
            place = self._top.at((*self._source.keys, *keys)) if self._is_given_later(keys) else None
            if place and not (keys in slots and isinstance(_value(slots[keys][1]), ConfigDict)):
                value, findings = place.build(strict=True)
                if not findings:
                    yield keys, value

    def _keys_at(self, keys: Keys) -> list[object]:
        merged = value_at(self._top.value, (*self._source.keys, *keys))
        return list(merged) if isinstance(merged, dict) else []

    def _is_given_later(self, keys: Keys) -> bool:
        for layer, _ in givers(self._layers, (*self._source.keys, *keys)):
            own = [index for index, each in enumerate(self._layers) if each.source is self._source]
            return self._layers.index(layer) > own[-1]
        return False


def _slots(holder: Any, keys: Keys) -> Iterator[tuple[Keys, tuple[Any, Any]]]:
    is_list = isinstance(holder, (list, tuple))
    for key, stored in enumerate(holder) if is_list else holder.items(preserve_field_references=True):
        yield (*keys, key), (holder, stored)
        try:
            value = _value(stored)
        except Exception:  # Whoever reads this slot meets the same error, and reports it.
            continue
        if isinstance(value, (ConfigDict, list, tuple)) and not isinstance(value, FrozenConfigDict):
            yield from _slots(value, (*keys, key))


def _value(stored: object) -> Any:
    return computed(stored) if isinstance(stored, FieldReference) else stored


def _linked(slots: _Slots) -> list[Keys]:
    """The paths at which a change may show somewhere else too."""
    uses = Counter((id(holder), keys[-1]) for keys, (holder, _) in slots.items())
    return [
        keys
        for keys, (holder, stored) in slots.items()
        if isinstance(stored, FieldReference)
        or (isinstance(holder, ConfigDict) and uses[id(holder), keys[-1]] > 1)
    ]


def _after(config: Any, changes: dict[Keys, object]) -> Iterator[tuple[Keys, object]]:
    """The values of `config` that are others once it has these changes."""
    values = {keys: _value(stored) for keys, (_, stored) in _slots(config, ())}
    # The leaves need no copy, and some, such as a mesh of devices, cannot have one.
    uncopied = {
        id(value): value for value in values.values() if not isinstance(value, (ConfigDict, list, tuple))
    }
    twin = copy.deepcopy(config, uncopied)
    slots = dict(_slots(twin, ()))
    for keys, value in changes.items():
        holder, stored = slots.get(keys) or (_value(slots[keys[:-1]][1]), None)
        if isinstance(stored, FieldReference):
            stored.set(value, type_safe=False)
        else:
            with holder.unlocked(), holder.ignore_type():
                holder[keys[-1]] = value
    for keys, (holder, stored) in _slots(twin, ()):
        is_slot = isinstance(stored, FieldReference) or isinstance(holder, ConfigDict)
        if not is_slot:
            continue
        try:
            value = _value(stored)
        except Exception as error:
            yield keys, Failed(Finding((), f"could not be computed again: {error}"))
            continue
        if not _holds_links(value) and not same(value, values.get(keys, ABSENT)):
            yield keys, value


def _holds_links(value: object) -> bool:
    """The parts of such a value are looked at one by one."""
    if isinstance(value, (list, tuple)):
        return any(map(_holds_links, value))
    return isinstance(value, (ConfigDict, FieldReference))
