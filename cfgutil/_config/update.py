"""Updating a config in place, where None means "not given"."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, TypeVar

from cfgutil._config.build import build, checked_instance
from cfgutil._config.layers import layer_of
from cfgutil._config.report import Report
from cfgutil._config.rerun import mark_blank
from cfgutil._schema.compile import root_of
from cfgutil._schema.fields import Schema
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, DEFAULT, MAX_DEPTH, TAG, Given, Kept, Patch
from cfgutil._schema.sections import Section
from cfgutil._schema.values import assemble, clone, is_instance, same, state_of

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
    report = Report(root.name, strict)
    if _is_frozen(obj):
        report.fail(None, "it is frozen, so it cannot change in place; use cfgutil.override for a copy")
        report.give_up()
    [given] = layer_of(updates, "")
    patch = _from_instance(root, updates, False) if is_instance(updates) else _given(given.value, MAX_DEPTH)
    updated = build(root, Kept(obj, DEFAULT), [[Given(patch or Patch(), "")]], report)
    if type(updated) is not type(obj):
        report.fail((None, TAG), "an object cannot change its class in place; use cfgutil.override")
        report.give_up()
    for holder, name, value in list(_assignments(obj, updated)):
        if value is ABSENT:
            object.__delattr__(holder, name)
        else:
            object.__setattr__(holder, name, value)


def dataclass_with_none(cls: type[T]) -> T:
    """An instance whose leaves are all None, to be filled in and given to `update_dataclass`.

    `__post_init__` does not run, here or while the instance is only partly filled in.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.dataclass_with_none(Train)
    Train(steps=None, lr=None)
    """
    root = root_of(cls)
    return _blank(root.sole or root.variants()[0], ())  # type: ignore[no-any-return]


def _blank(schema: Schema, within: tuple[Schema, ...]) -> Any:
    state: dict[str, Any] = dict.fromkeys(schema.ignored)
    for name, field in schema.stored.items():
        section = field.node if isinstance(field.node, Section) else None
        is_nested = section and section.sole and section.sole not in (*within, schema)
        state[name] = _blank(section.sole, (*within, schema)) if is_nested else None  # type: ignore[union-attr, arg-type]
    mark_blank(instance := assemble(schema.cls, state))
    return instance


def _given(value: Any, room: int) -> Any:
    """`value` with each mapping as a patch of what is not None. One of None alone is None itself."""
    if not is_mapping(value) or is_instance(value) or not room:
        return value
    entries = ((key, _given(item, room - 1)) for key, item in entries_of(value).items())
    patch = Patch({key: item for key, item in entries if item is not None})
    return patch if patch or not len(value) else None


def _from_instance(section: Section, instance: Any, tag: bool = True) -> Patch | None:
    schema = section.schema_of(type(instance))
    patch = Patch({TAG: schema.cls} if tag and schema is not section.sole else {})
    for name, field in schema.stored.items():
        value, inner = getattr(instance, name, None), field.node.as_section
        given = _from_instance(inner, value) if inner and is_instance(value) else _given(value, MAX_DEPTH)
        if given is not None:
            patch[name] = given
    return patch or None


def _assignments(old: Any, new: Any) -> Iterator[tuple[Any, str, Any]]:
    """What to set so that `old` equals `new`. Sections stay the objects that they are, unless frozen."""
    before, after = state_of(old), state_of(new)
    for name, value in after.items():
        current = before.get(name, ABSENT)
        is_section = name in old.__dataclass_fields__ and is_instance(value) and type(current) is type(value)
        if is_section and not _is_frozen(value):
            yield from _assignments(current, value)
        elif not _is_copy(value, current):
            yield old, name, value
    for name in before.keys() - after.keys():
        if isinstance(getattr(type(old), name, None), functools.cached_property):
            yield old, name, ABSENT


def _is_copy(value: Any, current: Any) -> bool:
    """What an update has only copied stays the object that it was, for whoever else holds it."""
    return type(value) is type(current) and clone(current) is not current and same(current, value)


def _is_frozen(instance: Any) -> bool:
    return bool(instance.__dataclass_params__.frozen)
