"""The `${...}` that gave a config its values is kept beside it, so that those values follow a change."""

from __future__ import annotations

import copyreg
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cfgutil._config.engine.data import Draft, Layer, Source, new_draft
from cfgutil._config.engine.merge import merge
from cfgutil._config.engine.origins import first_origin, value_at
from cfgutil._config.engine.places import Place
from cfgutil._schema.compile import root_of
from cfgutil._schema.copying import copy_of
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, Kept, Keys
from cfgutil._schema.schema import Schema
from cfgutil._support.identities import ByIdentity


class Formula(NamedTuple):
    """A field as it was written, with references to other values."""

    keys: Keys
    layer: Layer
    """What gives the field again, and nothing else."""
    targets: set[Keys]
    result: Sequence[object] = ()
    """What the config held there when it was loaded."""


_FORMULAS: ByIdentity[list[Formula]] = ByIdentity()


def formula_at(field: Place) -> Formula:
    layer = Layer(Source("file", str(first_origin(field.given) or "")), ())
    # A section's keys go onto what lay under them before, and not onto their own result.
    under = Kept(None if field.inherited is ABSENT else field.inherited)
    layer.data, place = merge(field.node, under, field.given), field
    while place.parent:
        draft = new_draft(place.parent.value.schema)
        draft[place.keys[-1]] = layer.data
        layer.data, place = draft, place.parent
    return Formula(field.keys, layer, set())


def keep_formulas(config: object, formulas: Iterable[Formula]) -> None:
    kept = [each._replace(result=copy_of(_result(config, each.keys))) for each in formulas]
    if kept or config in _FORMULAS:
        _FORMULAS[config] = kept


def formulas_of(config: object) -> list[Formula]:
    """A field that has been assigned to since the loading has its formula no more."""
    return [each for each in _FORMULAS.get(config) or () if same(each.result, _result(config, each.keys))]


def with_formulas(base: object, layers: Sequence[Layer]) -> tuple[list[Layer], list[Formula]]:
    """The layers, with the formulas of an instance under them that they bear on. The others come second."""
    start, instance = 0, base
    for number, layer in enumerate(layers, 1):
        if layer.source.values and layer.source.values[0] in _FORMULAS:
            start, instance = number, layer.source.values[0]
    formulas = formulas_of(instance)
    stale: dict[Keys, Layer] = {}
    changes = list(layers[start:])
    for change in changes:  # What is computed again is a change too, and joins the list.
        for keys, layer, targets, _ in formulas:
            if keys not in stale and any(_may_change(change.data, each) for each in (keys, *targets)):
                stale[keys] = layer
                changes.append(layer)
    untouched = [each for each in formulas if each.keys not in stale]
    return [*layers[:start], *stale.values(), *layers[start:]], untouched


def following(old: object, new: object) -> set[Keys]:
    """The fields of `old` that would be computed again if it were given the values of `new`."""
    return {
        formula.keys
        for formula in formulas_of(old)
        if not all(same(value_at(old, keys), value_at(new, keys)) for keys in formula.targets)
    }


def _may_change(data: Any, keys: Keys) -> bool:
    for key in keys:
        if type(data) is not Draft or data.base is not ABSENT or data.named_by:
            break
        data = data.get(key, ABSENT)
    return data is not ABSENT


def _result(config: object, keys: Keys) -> list[object]:
    """The classes on the way to a field, and its value."""
    return [*(type(value_at(config, keys[:depth])) for depth in range(len(keys))), value_at(config, keys)]


def _schema_of(cls: type) -> Schema:
    return root_of(cls).roots[0]


# A search takes its base's formulas to SLURM's jobs, which compile the classes for themselves.
copyreg.pickle(Schema, lambda schema: (_schema_of, (schema.cls,)))
