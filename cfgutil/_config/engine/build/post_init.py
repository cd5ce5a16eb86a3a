"""Constructing a changed instance again, when its values have been through the class's code before."""

from __future__ import annotations

import dis
import types
import weakref
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cfgutil._config.engine.build.trouble import local_note
from cfgutil._config.engine.report import Note
from cfgutil._config.engine.tree import Draft
from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.classes.kind import Values
from cfgutil._schema.compile import node_for
from cfgutil._schema.copying import copy_of, state_of, store
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, Given, Keys
from cfgutil._schema.schema import Schema
from cfgutil._support.caching import cached

_BLANKS: dict[int, object] = {}
"""The results of `dataclass_with_none` that are alive, by their ids."""


def reconstruct(draft: Draft, arguments: Values, notes: list[Note]) -> object:
    """The draft's base, with these arguments. A field that the class always alters keeps its value."""
    schema = draft.schema
    base = draft.base.value if draft.base else None
    if id(base) in _BLANKS:
        filled = copy_of(base)
        for name in schema.stored:
            object.__setattr__(filled, name, arguments[name])
        if not _is_filled_in(schema, filled):
            return filled
    result = schema.kind.reconstruct(base, arguments, draft.given)
    notes += _stale(draft, base, arguments, result)
    altered = list(_altered(base, result, draft.given, ()))
    probe = _unchanged(schema, base, arguments) if altered else None
    if probe is None:
        return result
    always_altered = set(_altered(base, probe, {}, ()))
    for path in filter(always_altered.__contains__, altered):
        is_by_post_init = _restore(result, base, probe, path) and hasattr(schema.cls, "__post_init__")
        if is_by_post_init:
            message = (
                f"keeps its value, which {schema.cls.__name__}.__post_init__ would alter every time it runs; "
                "compute derived values in fields with init=False"
            )
            notes.append(local_note(message, "warning", path))
    return result


def mark_blank(instance: object) -> None:
    """Keep `__post_init__` from running on this instance while it is only partly filled in."""
    try:
        _BLANKS[id(instance)] = weakref.finalize(instance, _BLANKS.pop, id(instance), None)
    except TypeError:  # A class with slots. Holding the instance keeps its id from being used again.
        _BLANKS[id(instance)] = instance


def may_alter_fields(schema: Schema) -> bool:
    """Whether constructing the class may change a value that it is given."""
    if not schema.kind.runs_code:
        return False
    converts = any(field.declared.converts for field in schema.fields.values())
    return converts or schema.kind.checks_types or not _assigned_by(schema.cls).isdisjoint(schema.stored)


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


def _stale(draft: Draft, base: object, arguments: Values, result: object) -> Iterator[Note]:
    """The fields that the class once filled in, and would now fill in differently."""
    schema, old, current = draft.schema, draft.kept, draft.schema.values(result)
    unfilled = {}
    for name in _filled_by_class(schema).intersection(old).difference(draft.given):
        default = schema.fields[name].value
        if not same(old[name], default) and same(old[name], current.get(name)):
            unfilled[name] = default
    after = _filled_in(schema, base, arguments | unfilled, [*unfilled, *draft.given]) if unfilled else {}
    changed = [name for name in sorted(unfilled) if not same(after.get(name, current[name]), current[name])]
    before = _filled_in(schema, base, arguments | old | unfilled, unfilled) if changed else {}
    for name in changed:
        if name in before and same(before[name], old[name]):
            message = (
                f"keeps the value that {schema.cls.__name__} computed before this change; set it too, "
                "or make it a field with init=False"
            )
            yield local_note(message, "warning", (name,))


@cached
def _filled_by_class(schema: Schema) -> frozenset[str]:
    """The fields that a method may set, and those whose factory is given the other values."""
    assigned = _assigned_by(schema.cls)
    names = set()
    for name, field in schema.stored.items():
        is_derived = field.may_be_left_out and not field.has_default and not field.default_schema
        if is_derived or (name in assigned and field.value is not ABSENT):
            names.add(name)
    return frozenset(names)


def _filled_in(schema: Schema, base: object, arguments: Values, changed: Collection[str]) -> Values:
    given = {name: value for name, value in arguments.items() if value is not ABSENT}
    try:
        return schema.values(schema.kind.reconstruct(base, copy_of(given), changed))
    except Exception:  # The class needs those values to be given, so it does not compute them.
        return {}


@cached
def _assigned_by(cls: type) -> frozenset[str]:
    """The names that the class's own methods may set. Any other field is not worth another construction."""
    names: set[object] = set()
    for base in cls.__mro__:
        members = vars(base).items() if is_config_class(base) else ()
        for name, member in members:
            code = getattr(getattr(member, "__func__", member), "__code__", None)
            if isinstance(code, types.CodeType) and (name[:2] != "__" or name.endswith("post_init__")):
                steps = dis.get_instructions(code)
                names |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
                names |= set(code.co_consts)
    return frozenset(name for name in names if isinstance(name, str))


def _unchanged(schema: Schema, base: object, arguments: Values) -> object:
    """What the class makes of `base` with no change at all, or None if it raises."""
    try:
        return schema.kind.reconstruct(base, copy_of(arguments | schema.values(base)), ())
    except Exception:
        return None


def _altered(before: Any, after: object, given: Mapping[str, object], keys: Keys) -> Iterator[Keys]:
    """The fields that differ though no layer gave them."""
    section = node_for(before.__class__).as_section
    if section is None:  # It is a registered type, and so a leaf.
        yield from [] if same(before, after) else [keys]
        return
    new_values = section.roots[0].values(after)
    for name, old in section.roots[0].values(before).items():
        new, entry = new_values.get(name, ABSENT), given.get(name)
        inner = entry.value if isinstance(entry, Given) else None
        if name in given and not isinstance(inner, Draft):
            continue
        if is_config_object(old) and type(old) is type(new):
            yield from _altered(old, new, inner.given if isinstance(inner, Draft) else {}, (*keys, name))
        elif name not in given and not same(old, new):
            yield (*keys, name)


def _restore(result: Any, base: Any, probe: Any, keys: Keys) -> bool:
    """Put a field's old value back. Returns False if it is a descriptor, whose setter did the altering."""
    for key in keys[:-1]:
        result, base, probe = getattr(result, key), getattr(base, key), getattr(probe, key)
    old, again = state_of(base), state_of(probe)
    if keys[-1] in old:
        store(result, keys[-1], copy_of(old[keys[-1]]))
        return True
    # Only the descriptor knows under which name it stores the value. It is one that changed with no cause.
    current = state_of(result)
    for name, value in old.items():
        if not same(value, again.get(name)) and same(current.get(name), again.get(name)):
            store(result, name, copy_of(value))
    return False
