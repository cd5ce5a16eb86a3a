"""Which class a mapping asks for: by a tag, or where there is no class yet, by its keys."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cfgutil._schema.given import ABSENT, TAG
from cfgutil._schema.nodes.sections import Section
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
