"""A ConfigDict's `FieldReference`s follow what later layers change, as they do under stock `config_flags`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cfgutil._config.engine.build import build_part
from cfgutil._config.engine.report import Report
from cfgutil._config.engine.tree import Place
from cfgutil._config.sources.layers import Layer
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import computed, is_configdict
from cfgutil._schema.given import DEFAULT, Given, Keys, Origin, patch_at
from cfgutil._support.extras import loaded

TreeOf = Callable[[Sequence[Layer]], Place]


def followed(layers: Sequence[Layer], tree_of: TreeOf, report: Report) -> list[Layer]:
    """The layers, with one more after each ConfigDict: the values in it that now come out differently."""
    result: list[Layer] = []
    for number, layer in enumerate(layers, 1):
        result.append(layer)
        later = layers[number:]
        references = dict(_references(layer.mappings[0].value, ())) if later and layer.mappings else {}
        if references:
            origin = layer.mappings[0].origin
            changes = dict(_changes(tree_of([*result, *later]), references, origin))
            if changes:
                result.append(Layer(list(_recomputed(references, changes, origin, report))))
    return result


def _references(value: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, loaded("ml_collections", "FieldReference")):
        yield keys, value
        inner = computed(value)
        if is_configdict(inner):
            yield from _references(inner, keys)
    elif is_configdict(value):
        for key, item in value.items(preserve_field_references=True):
            yield from _references(item, (*keys, key))
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from _references(item, (*keys, index))


def _changes(top: Place, references: dict[Keys, Any], origin: Origin) -> Iterator[tuple[Keys, object]]:
    """The values that other layers have put where the ConfigDict has a reference."""
    for keys, reference in references.items():
        places = top.path_to(keys)
        place = places[-1]
        if len(places) <= len(keys) or place.given.origin in (origin, DEFAULT):
            continue
        value, problems = build_part(place, place.given, strict=True)
        if not problems and not is_configdict(computed(reference)):
            yield keys, value


def _recomputed(
    references: dict[Keys, Any], changes: dict[Keys, object], origin: Origin, report: Report
) -> Iterator[Given]:
    values = {keys: computed(reference) for keys, reference in references.items()}
    # The values themselves need no copy, and some, such as a mesh of devices, cannot have one.
    uncopied = {id(value): value for value in values.values() if not is_configdict(value)}
    twins = copy.deepcopy(references, uncopied)
    for keys, value in changes.items():
        twins[keys].set(value, type_safe=False)
    for keys, twin in twins.items():
        try:
            value = computed(twin)
        except Exception as error:
            report.fail(keys, f"could not be computed again: {error}", origin)
            continue
        if not is_configdict(value) and not same(value, values[keys]):
            yield patch_at(keys, Given(value, origin))
