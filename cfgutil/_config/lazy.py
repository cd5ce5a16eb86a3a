"""A ConfigDict's `FieldReference`s follow what later layers change, as they do under stock `config_flags`."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._config import patches
from cfgutil._config.builder import Builder
from cfgutil._config.layers import Layer, merged
from cfgutil._config.report import Report
from cfgutil._schema import paths
from cfgutil._schema.foreign import computed, is_configdict
from cfgutil._schema.given import ABSENT, DEFAULT, Given
from cfgutil._schema.node import Node
from cfgutil._schema.paths import Keys
from cfgutil._schema.values import same
from cfgutil._support.extras import loaded


def followed(root: Node, start: Given | None, layers: Sequence[Layer], report: Report) -> list[Layer]:
    """The layers, with one more after each ConfigDict: the values in it that now come out differently."""
    result: list[Layer] = []
    for number, layer in enumerate(layers):
        result.append(layer)
        later = layers[number + 1 :]
        references = dict(_references(layer[0].value, ())) if later and layer else {}
        if references:
            scratch = Report(report.title)
            reader = Builder(root, merged(root, start, [*result, *later], scratch), scratch)
            changes = dict(_changes(reader, references, layer[0].origin))
            result.append(list(_recomputed(references, changes, layer[0].origin, report)) if changes else [])
    return result


def _references(value: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, loaded("ml_collections", "FieldReference")):
        yield keys, value
        if is_configdict(inner := computed(value)):
            yield from _references(inner, keys)
    elif is_configdict(value):
        for key, item in value.items(preserve_field_references=True):
            yield from _references(item, (*keys, key))
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from _references(item, (*keys, index))


def _changes(reader: Builder, references: dict[Keys, Any], origin: str) -> Iterator[tuple[Keys, Any]]:
    """The values that other layers have put where the ConfigDict has a reference."""
    for keys, reference in references.items():
        spot, found = reader.finder.find(keys)
        if not found or spot.given.origin in (origin, DEFAULT, "") or is_configdict(computed(reference)):
            continue
        if (value := reader.attempt(spot.node, spot.given, spot.at)) is not ABSENT:
            yield keys, value


def _recomputed(
    references: dict[Keys, Any], changes: dict[Keys, Any], origin: str, report: Report
) -> Iterator[Given]:
    values = {keys: computed(reference) for keys, reference in references.items()}
    # The values themselves need no copy, and some, such as a mesh of devices, cannot have one.
    twins = copy.deepcopy(
        references, {id(value): value for value in values.values() if not is_configdict(value)}
    )
    for keys, value in changes.items():
        twins[keys].set(value, type_safe=False)
    for keys, twin in twins.items():
        given = Given(None, origin)
        try:
            given.value = computed(twin)
        except Exception as error:
            report.fail((paths.under(None, keys), given), f"could not be computed again: {error}")
        else:
            if not is_configdict(given.value) and not same(given.value, values[keys]):
                yield patches.nested(keys, given)
