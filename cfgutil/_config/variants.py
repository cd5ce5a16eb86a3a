"""Which class a mapping asks for: by a tag, or where there is no class yet, by its keys."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cfgutil._schema.fields import Schema
from cfgutil._schema.foreign import entries_of
from cfgutil._schema.given import ABSENT, TAG, Draft, Given, as_given
from cfgutil._schema.problems import did_you_mean, shown
from cfgutil._schema.sections import Section

_DRACCUS_TAG = "type"


class UnknownClass(Exception):
    def __init__(self, key: str, message: str) -> None:
        self.key, self.message = key, message


def read_tag(
    section: Section, current: Schema | None, entries: Mapping[Any, Any], resolve: Callable[[Given], Given]
) -> tuple[str, Schema] | None:
    """The key that names a class, and that class. Raises `UnknownClass`."""
    for key in (TAG, _DRACCUS_TAG):
        tag = resolve(as_given(entries.get(key), ""))
        if tag.value is None or tag.value is ABSENT:
            continue
        schema = section.find(tag.value, current)
        if schema and not schema.knows(key) and not (current and current.knows(key)):
            return key, schema
        if key == TAG or not any(variant.knows(key) for variant in section.variants()):
            got = shown(tag.value) + hint_for(section, tag.value)
            raise UnknownClass(key, f"expected {_choices(section)}; got {got}")
    for key, choices in section.tag_fields().items():
        if key in entries:
            value = resolve(as_given(entries[key], "")).value
            if found := [schema for choice, schema in choices if choice.find(value) is not ABSENT]:
                return key, found[0]
            if value is not None and value is not ABSENT and current in (None, *(s for _, s in choices)):
                options = ", ".join(spelling for choice, _ in choices for spelling in choice.spellings)
                raise UnknownClass(key, f"expected one of {options}; got {shown(value)}")
    return None


def fitting(section: Section, keys: Iterable[Any]) -> list[Schema]:
    """The variants that have all of these keys."""
    heads = {re.split(r"[.\[]", key)[0] if isinstance(key, str) else key for key in keys} - {TAG}
    return [schema for schema in section.variants() if all(map(schema.knows, heads))]


def logged_keys(draft: Draft) -> list[Any]:
    return list(dict.fromkeys(key for given in draft.log for key in entries_of(given.value)))


def why_undecided(section: Section, draft: Draft) -> str:
    keys = logged_keys(draft)
    if fits := fitting(section, keys):
        return f"could be {' or '.join(map(section.tag_of, fits))}; choose one with {TAG}"
    known = {name for schema in section.variants() for name in schema.fields}
    hints = (did_you_mean(key, known) for key in keys if key not in known)
    listed = ", ".join(map(str, keys[:10]))
    return f"expected {_choices(section)}; none has the keys {listed}{next(filter(None, hints), '')}"


def hint_for(section: Section, name: Any) -> str:
    return did_you_mean(name, map(section.tag_of, section.variants()))


def _choices(section: Section) -> str:
    return f"one of {', '.join(map(section.tag_of, section.variants()))}"
