"""Updating a config in place, where None means "not given"."""

from __future__ import annotations

import functools
import types
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from cfgutil._config.engine.build.post_init import mark_blank
from cfgutil._config.load import checked_instance
from cfgutil._config.road import assemble
from cfgutil._config.sources.layers import Layer, layer_of
from cfgutil._schema.classes import is_config_object, kind_of, values_of
from cfgutil._schema.compile import root_of
from cfgutil._schema.copying import copy_of, state_of, store
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, DEFAULT, MAX_DEPTH, TAG, Given, Kept, Patch
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Schema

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
    [given] = layer_of(updates).mappings
    patch = _instance_patch(root, updates, False) if is_config_object(updates) else _patch(given.value)
    layer = Layer([Given(patch or Patch(), given.origin)])
    updated = assemble(root, [Kept(obj, DEFAULT)], [layer], strict=strict).config
    if type(updated) is not type(obj):
        message = "an object cannot change its class in place; use cfgutil.override"
        raise ConfigError(root.name, [Problem(TAG, message)])
    for holder, name, value in list(_assignments(obj, updated)):
        if value is ABSENT:
            object.__delattr__(holder, name)
        else:
            store(holder, name, value)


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
    mark_blank(instance)
    return instance


def _patch(value: object, room: int = MAX_DEPTH) -> object:
    """`value` with each mapping as a patch of what is not None. A mapping of only None is None itself."""
    if not is_mapping(value) or is_config_object(value) or not room:
        return value
    entries = ((key, _patch(item, room - 1)) for key, item in entries_of(value).items())
    patch = Patch({key: item for key, item in entries if item is not None})
    return patch if patch or not len(value) else None


def _instance_patch(section: Section, instance: object, tagged: bool = True) -> Patch | None:
    schema = section.schema_of(type(instance))
    patch = Patch({TAG: schema.cls} if tagged and schema is not section.sole else {})
    for name, value in schema.values(instance).items():
        inner = schema.fields[name].node.as_section if name in schema.fields else None
        given = _instance_patch(inner, value) if inner and is_config_object(value) else _patch(value)
        if given is not None:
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
