"""Which class a mapping asks for: by a tag, or where there is no class yet, by its keys."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cfgutil._schema.given import ABSENT, HYDRA_TAG, TAG
from cfgutil._schema.nodes.sections import Section, heads_of
from cfgutil._schema.schema import Schema
from cfgutil._support.text import did_you_mean, shown

_DRACCUS_TAG = "type"


class UnknownClass(Exception):
    def __init__(self, key: str, message: str) -> None:
        self.key = key
        self.message = message


def read_tag(
    section: Section, current: Schema | None, entries: Mapping[Any, Any], value_of: Callable[[str], object]
) -> tuple[str, Schema] | None:
    """The key of `entries` that names a class, and that class. Raises `UnknownClass`."""
    candidates = [current] if current else section.variants()
    for key in (TAG, _DRACCUS_TAG):
        if key not in entries or any(schema.knows(key) for schema in candidates):
            continue
        name = value_of(key)
        if name is None or name is ABSENT:
            continue
        schema = section.find(name, current)
        if schema is None:
            hint = did_you_mean(name, section.names())
            raise UnknownClass(key, f"expected {_choices(section)}; got {shown(name)}{hint}")
        return key, schema
    target = _by_target(section, value_of(HYDRA_TAG)) if HYDRA_TAG in entries else None
    if target:
        return HYDRA_TAG, target
    for key, choices in section.tag_fields().items():
        if key not in entries:
            continue
        value = value_of(key)
        for choice, schema in choices:
            if choice.find(value) is not ABSENT:
                return key, schema
        is_a_tag = current is None or any(schema is current for _, schema in choices)
        if is_a_tag and value is not None and value is not ABSENT:
            options = ", ".join(name for choice, _ in choices for name in choice.names)
            raise UnknownClass(key, f"expected one of {options}; got {shown(value)}")
    return None


def _by_target(section: Section, target: object) -> Schema | None:
    """Hydra names a class by its import path, which may be the default of a field. Nothing is imported."""
    if not isinstance(target, str):
        return None
    declaring = [schema for schema in section.variants() if HYDRA_TAG in schema.fields]
    if declaring:
        matching = [schema for schema in declaring if schema.fields[HYDRA_TAG].value == target]
        return matching[0] if len(matching) == 1 else None
    parts = target.split(".")
    builders = [schema for schema in section.variants() if _name_built_by(schema) == parts[-1]]
    if len(builders) == 1:
        return builders[0]
    return next(filter(None, (section.find(".".join(parts[cut:])) for cut in range(len(parts)))), None)


def _name_built_by(schema: Schema) -> str | None:
    """The name of the function or class that a `Builds` class calls."""
    target = getattr(schema.cls, "_builds_target", None)
    return getattr(target.source, "__name__", None) if target else None


def takes_keys(schema: Schema, keys: Sequence[object]) -> bool:
    is_open = schema.from_dict is not None or schema.kind.unknown_keys != "refuse"
    return is_open or all(map(schema.knows, heads_of(keys)))


def most_basic(schemas: list[Schema]) -> list[Schema]:
    """Those that are no subclass of another."""
    classes = {schema.cls for schema in schemas}
    return [schema for schema in schemas if classes.isdisjoint(schema.cls.__mro__[1:])]


def why_undecided(section: Section, keys: Sequence[object]) -> str:
    fitting = section.fitting(keys)
    if fitting:
        return f"could be {' or '.join(map(section.tag_of, fitting))}; choose one with {TAG}"
    known = {name for schema in section.variants() for name in schema.fields}
    hints = (did_you_mean(key, known) for key in keys if key not in known)
    listed = ", ".join(map(str, keys[:10]))
    return f"expected {_choices(section)}; none has the keys {listed}{next(filter(None, hints), '')}"


def _choices(section: Section) -> str:
    return f"one of {', '.join(section.names())}"
