"""Which class a mapping asks for: by a tag, or where there is no class yet, by its keys."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from cfgutil._schema.fields import Schema
from cfgutil._schema.foreign import entries_of
from cfgutil._schema.given import ABSENT, TAG, Draft, Given, as_given
from cfgutil._schema.sections import Section
from cfgutil._support.text import did_you_mean, shown

_DRACCUS_TAG = "type"


class UnknownClass(Exception):
    def __init__(self, key: str, message: str) -> None:
        self.key, self.message = key, message


def read_tag(
    section: Section, current: Schema | None, entries: Mapping[Any, Any], resolve: Callable[[Given], Given]
) -> tuple[str, Schema] | None:
    """The key that names a class, and that class. Raises `UnknownClass`."""
    candidates = [current] if current else section.variants()
    for key in (TAG, _DRACCUS_TAG):
        if key not in entries or any(schema.knows(key) for schema in candidates):
            continue
        name = resolve(as_given(entries[key], "")).value
        if name is not None and name is not ABSENT:
            if schema := section.find(name, current):
                return key, schema
            raise UnknownClass(
                key, f"expected {_choices(section)}; got {shown(name)}{hint_for(section, name)}"
            )
    for key, choices in section.tag_fields().items():
        if key in entries:
            value = resolve(as_given(entries[key], "")).value
            if found := [schema for choice, schema in choices if choice.find(value) is not ABSENT]:
                return key, found[0]
            if value is not None and value is not ABSENT and current in (None, *(s for _, s in choices)):
                options = ", ".join(spelling for choice, _ in choices for spelling in choice.spellings)
                raise UnknownClass(key, f"expected one of {options}; got {shown(value)}")
    return None


def logged_keys(draft: Draft) -> list[Any]:
    return list(dict.fromkeys(key for given in draft.log for key in entries_of(given.value)))


def why_undecided(section: Section, draft: Draft) -> str:
    keys = logged_keys(draft)
    if fits := section.fitting(keys):
        return f"could be {' or '.join(map(section.tag_of, fits))}; choose one with {TAG}"
    known = {name for schema in section.variants() for name in schema.fields}
    hints = (did_you_mean(key, known) for key in keys if key not in known)
    listed = ", ".join(map(str, keys[:10]))
    return f"expected {_choices(section)}; none has the keys {listed}{next(filter(None, hints), '')}"


def hint_for(section: Section, name: Any) -> str:
    if not section.variants():
        return "; to read it from text, teach its type with register_type" if isinstance(name, str) else ""
    return did_you_mean(name, section.names())


def _choices(section: Section) -> str:
    return f"one of {', '.join(section.names())}"
