"""Updating a config in place, where None means "not given"."""

from __future__ import annotations

import functools
import types
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from cfgutil._config.engine.build.sections import unknown_keys
from cfgutil._config.engine.data import Draft, Source
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.places import Place
from cfgutil._config.formulas import formulas_of, keep_formulas
from cfgutil._config.load import checked_instance, load_layers
from cfgutil._config.report import report
from cfgutil._config.sources import object_source
from cfgutil._config.stages import Merged, layer_of
from cfgutil._schema.classes import is_config_object, kind_of, values_of
from cfgutil._schema.compile import root_of
from cfgutil._schema.copying import copy_of, state_of, store
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, MAX_DEPTH, TAG, Patch
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Schema
from cfgutil._support.identities import ByIdentity

_BLANKS: ByIdentity[None] = ByIdentity()
"""The results of `dataclass_with_none`."""

T = TypeVar("T")


def update_dataclass(obj: Any, updates: Any, *, strict: bool = True) -> None:
    """Merge a mapping, a ConfigDict or the result of `dataclass_with_none` into `obj`, skipping each None.

    On any error `obj` is untouched.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> saved = Train(steps=5)
    >>> cfgutil.update_dataclass(saved, {"steps": None, "lr": 0.5})
    >>> saved
    Train(steps=5, lr=0.5)
    """
    root = root_of(checked_instance(obj, "update_dataclass"))
    if _is_frozen(obj):
        message = "it is frozen, so it cannot change in place; use cfgutil.override for a copy"
        raise ConfigError(root.name, [Problem("", message)])
    [given] = object_source(updates).values
    patch = _instance_patch(root, given, False) if is_config_object(given) else _patch(given)
    layers = [layer_of(root, Source("python", "", patch or Patch()))]
    if obj in _BLANKS:
        merged, findings = Merged(root, obj, layers, strict), list(layers[0].findings)
        updated = _filled(merged.top, obj, findings, strict)
        report(merged.top, merged.layers, findings, (), strict)
        if _is_filled_in(root.schema_of(type(obj)), updated):
            updated = _constructed(root, updated)
    else:
        updated = load_layers(root, obj, layers, strict=strict).config
    if type(updated) is not type(obj):
        message = "an object cannot change its class in place; use cfgutil.override"
        raise ConfigError(root.name, [Problem(TAG, message)])
    for holder, name, value in list(_assignments(obj, updated)):
        if value is ABSENT:
            object.__delattr__(holder, name)
        else:
            store(holder, name, value)
    keep_formulas(obj, formulas_of(updated))


def dataclass_with_none(cls: type[T]) -> T:
    """An instance whose leaves are all None, to be filled in and given to `update_dataclass`.

    `__post_init__` does not run, here or while the instance is only partly filled in.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.dataclass_with_none(Train)
    Train(steps=None, lr=None)
    """
    root = root_of(cls)
    return cast("T", _blank(root.sole or root.variants()[0], ()))


def _blank(schema: Schema, within: tuple[Schema, ...]) -> object:
    within = (*within, schema)
    computed = [name for name in schema.computed if not isinstance(getattr(schema.cls, name, None), property)]
    values: dict[str, object] = dict.fromkeys(computed)
    for name, field in schema.stored.items():
        inner = field.node.sole if type(field.node) is Section else None
        values[name] = _blank(inner, within) if inner and inner not in within else None
    instance = schema.kind.assemble(values)
    _BLANKS[instance] = None
    return instance


def _filled(place: Place, old: object, findings: list[Finding], strict: bool) -> object:
    """A copy of a blank instance with the values that are given. Its class's code does not run."""
    draft, section = place.value, place.node.as_section
    if old not in _BLANKS or type(draft) is not Draft or type(old) is not draft.schema.cls or not section:
        value, found = place.build(strict)
        findings += found
        return value
    findings += unknown_keys(section, draft, place.keys)
    filled = copy_of(old)
    for name in draft.keys() & draft.schema.stored.keys():
        field, inner = draft.schema.fields[name], getattr(old, name)
        child = Place(field.node, draft[name], place, name, field, inner)
        store(filled, name, _filled(child, inner, findings, strict))
    return filled


def _is_filled_in(schema: Schema, instance: object) -> bool:
    """Whether each leaf that cannot be None has a value. With no such leaf there is no telling."""
    needed = list(_needed(schema, instance))
    return bool(needed) and all(value is not None for value in needed)


def _needed(schema: Schema, instance: object) -> Iterator[object]:
    for name, field in schema.stored.items():
        value, section = getattr(instance, name), field.node.as_section
        if section and is_config_object(value):
            yield from _needed(section.schema_of(type(value)), value)
        elif not field.node.nullable:
            yield value


def _constructed(root: Section, filled: object) -> object:
    """A blank instance that is filled in whole becomes a config, as if its values were loaded."""
    source = Source("python", "", _instance_patch(root, filled, False, keeps_none=True) or Patch())
    return load_layers(root, ABSENT, [layer_of(root, source)]).config


def _patch(value: object, room: int = MAX_DEPTH) -> object:
    """`value` with each mapping as a patch of what is not None. A mapping of only None is None itself."""
    if not is_mapping(value) or is_config_object(value) or not room:
        return value
    entries = ((key, _patch(item, room - 1)) for key, item in entries_of(value).items())
    patch = Patch({key: item for key, item in entries if item is not None})
    return patch if patch or not len(value) else None


def _instance_patch(
    section: Section, instance: object, tagged: bool, keeps_none: bool = False
) -> Patch | None:
    schema = section.schema_of(type(instance))
    patch = Patch({TAG: schema.cls} if tagged and schema is not section.sole else {})
    for name, value in schema.values(instance).items():
        inner = schema.fields[name].node.as_section if name in schema.fields else None
        if inner and is_config_object(value):
            given: object = _instance_patch(inner, value, True, keeps_none)
        else:
            given = value if keeps_none else _patch(value)
        if given is not None or (keeps_none and value is None):
            patch[name] = given
    return patch or None


def _assignments(old: object, new: object) -> Iterator[tuple[object, str, object]]:
    """What to set so that `old` equals `new`. Sections stay the objects that they are, unless frozen."""
    before, after, fields = state_of(old), state_of(new), values_of(new)
    for name, value in after.items():
        current = before.get(name, ABSENT)
        is_section = name in fields and is_config_object(value) and type(current) is type(value)
        if is_section and not _is_frozen(value):
            yield from _assignments(current, value)
        elif not _is_copy(value, current):
            yield old, name, value
    for name in before.keys() - after.keys():
        # The class has the value: the default of a computed field, or the way to compute a property again.
        if name in fields or _is_cached_property(type(old), name):
            yield old, name, ABSENT


def _is_cached_property(cls: type, name: str) -> bool:
    """attrs turns a `cached_property` into a slot, which `__getattr__` fills."""
    member = getattr(cls, name, None)
    is_cached_in_slot = isinstance(member, types.MemberDescriptorType) and hasattr(cls, "__getattr__")
    return is_cached_in_slot or isinstance(member, functools.cached_property)


def _is_copy(value: object, current: object) -> bool:
    """What an update has only copied stays the object that it was, for whoever else holds it."""
    return type(value) is type(current) and copy_of(current) is not current and same(current, value)


def _is_frozen(instance: object) -> bool:
    kind = kind_of(type(instance))
    return kind is not None and kind.is_frozen()
