"""A ConfigDict's links follow what later layers change, as they do under stock `config_flags`.

A link is a `FieldReference`, or one ConfigDict that stands in two places.
"""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ml_collections import ConfigDict, FieldReference, FrozenConfigDict

from cfgutil._config.engine.build import build_part
from cfgutil._config.engine.report import Report
from cfgutil._config.engine.tree import Place
from cfgutil._config.sources.layers import Layer
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import computed
from cfgutil._schema.given import ABSENT, DEFAULT, Given, Keys, Origin, patch_at

TreeOf = Callable[[Sequence[Layer]], Place]

_Slots = dict[Keys, tuple[Any, Any]]
"""For each path in a ConfigDict, what holds it and what is stored there, which may be a reference."""


def followed(layers: Sequence[Layer], tree_of: TreeOf, report: Report) -> list[Layer]:
    """The layers, with one more after each ConfigDict: the values in it that now come out differently."""
    result: list[Layer] = []
    for number, layer in enumerate(layers, 1):
        result.append(layer)
        later = layers[number:]
        if later and layer.mappings:
            changes = recomputed(layer.mappings[0], functools.partial(tree_of, [*result, *later]), report)
            result += [Layer(changes)] if changes else []
    return result


def recomputed(mapping: Given, place_of: Callable[[], Place], report: Report) -> list[Given]:
    """What comes out differently in a ConfigDict, whose merged values are at the place that is given."""
    config, origin = mapping.value, mapping.origin
    slots = dict(_slots(config, ())) if isinstance(config, ConfigDict) else {}
    linked = _linked(slots)
    changes = dict(_changes(place_of(), slots, linked, origin)) if linked else {}
    return list(_patches(config, changes, Origin(origin.kind, origin.name), report)) if changes else []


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


def _changes(top: Place, slots: _Slots, linked: list[Keys], origin: Origin) -> Iterator[tuple[Keys, object]]:
    """The values that other layers have put at those paths, and the keys that they have added beside them."""
    parents = dict.fromkeys(keys[:-1] for keys in linked if not isinstance(slots[keys][1], FieldReference))
    added = [(*keys, key) for keys in parents for key in _parts_at(top, keys) if (*keys, key) not in slots]
    for keys in linked + added:
        places = top.path_to(keys)
        place = places[-1]
        if len(places) <= len(keys) or place.given.origin in (origin, DEFAULT):
            continue
        value, problems = build_part(place, place.given, strict=True)
        if not problems and not (keys in slots and isinstance(_value(slots[keys][1]), ConfigDict)):
            yield keys, value


def _parts_at(top: Place, keys: Keys) -> Sequence[object]:
    places = top.path_to(keys)
    return list(places[-1].parts) if len(places) > len(keys) else []


def _patches(config: Any, changes: dict[Keys, object], origin: Origin, report: Report) -> Iterator[Given]:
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
        if not is_slot or (keys in changes and keys not in values):  # A later layer adds that key itself.
            continue
        try:
            value = _value(stored)
        except Exception as error:
            report.fail(keys, f"could not be computed again: {error}", origin)
            continue
        if not _holds_links(value) and not same(value, values.get(keys, ABSENT)):
            yield patch_at(keys, Given(value, origin))


def _holds_links(value: object) -> bool:
    """The parts of such a value are looked at one by one."""
    if isinstance(value, (list, tuple)):
        return any(map(_holds_links, value))
    return isinstance(value, (ConfigDict, FieldReference))
