"""Running `__post_init__` on values that have been through it before."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from cfgutil._config.report import Report
from cfgutil._schema import paths
from cfgutil._schema.fields import Schema
from cfgutil._schema.given import ABSENT, Draft
from cfgutil._schema.paths import At
from cfgutil._schema.values import assemble, clone, is_instance, same, state_of

_BLANKS: dict[int, Any] = {}


def construct_again(
    schema: Schema, base: Any, values: dict[str, Any], given: Mapping[str, Any], at: At, report: Report
) -> Any:
    """The instance `base` with new `values`, of which the layers gave those in `given`."""
    if id(base) in _BLANKS and not _is_complete(schema, _assembled(schema, base, values)):
        return _assembled(schema, base, values)
    result = schema.cls(**values)
    altered = list(_altered(base, result, given, ()))
    if altered and (probe := _probe(schema, base, values)) is not None:
        always = set(_altered(base, probe, {}, ()))
        for keys in filter(always.__contains__, altered):
            _restore(result, base, keys)
            report.warn(
                paths.under(at, keys),
                f"keeps its value, which {schema.cls.__name__}.__post_init__ would alter every time it runs; "
                "compute derived values in fields with init=False",
            )
    return result


def mark_blank(instance: Any) -> None:
    """Keep `__post_init__` from running on this instance while it is only partly filled in."""
    try:
        _BLANKS[id(instance)] = weakref.finalize(instance, _BLANKS.pop, id(instance), None)
    except TypeError:  # A class with slots. Holding the instance keeps its id from being used again.
        _BLANKS[id(instance)] = instance


def _is_complete(schema: Schema, instance: Any) -> bool:
    """Whether each leaf that cannot be None has a value. With no such leaf there is no telling."""
    needed = list(_needed(schema, instance))
    return bool(needed) and all(value is not None for value in needed)


def _needed(schema: Schema, instance: Any) -> Iterator[Any]:
    for name, field in schema.stored.items():
        value, section = getattr(instance, name), field.node.as_section
        if section and is_instance(value):
            yield from _needed(section.schema_of(type(value)), value)
        elif not field.node.nullable:
            yield value


def _assembled(schema: Schema, base: Any, values: dict[str, Any]) -> Any:
    stored = {name: values[name] for name in schema.stored if name in values}
    return assemble(schema.cls, clone(state_of(base)) | stored)


def _probe(schema: Schema, base: Any, values: dict[str, Any]) -> Any:
    """What the class makes of `base` with no change at all, or None if it raises."""
    unchanged = {name: clone(getattr(base, name, value)) for name, value in values.items()}
    try:
        return schema.cls(**unchanged)
    except Exception:
        return None


def _altered(
    before: Any, after: Any, given: Mapping[str, Any], keys: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    """The fields that differ though no layer gave them."""
    for name in (field.name for field in dataclasses.fields(before) if field.init):
        old, new = getattr(before, name, ABSENT), getattr(after, name, ABSENT)
        inner = given[name].value if name in given else {}
        if name in given and type(inner) is not Draft:
            continue
        if is_instance(old) and type(old) is type(new):
            yield from _altered(old, new, inner, (*keys, name))
        elif name not in given and not same(old, new):
            yield (*keys, name)


def _restore(result: Any, base: Any, keys: tuple[str, ...]) -> None:
    for key in keys[:-1]:
        result, base = getattr(result, key), getattr(base, key)
    object.__setattr__(result, keys[-1], clone(getattr(base, keys[-1])))
