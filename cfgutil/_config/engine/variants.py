"""Which class a layer's mappings are for: the one that a tag names, the current one, or the one that fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cfgutil._config.engine.data import Draft, Failed
from cfgutil._config.engine.findings import Finding
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, HYDRA_TAG, NOWHERE, TAG, Kept, Origin, Patch, Text, as_text
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section, heads_of, most_basic
from cfgutil._schema.schema import Schema
from cfgutil._support.text import did_you_mean, shown

_DRACCUS_TAG = "type"
_Entries = Mapping[Any, Any]


class Variant(NamedTuple):
    """The class that was chosen for a section, and how."""

    schema: Schema
    origin: Origin | None = None  # That of the tag, if one has named the class.
    tag_keys: tuple[str, ...] = (TAG,)  # The keys that only name a class, and are no fields.
    remark: str = ""  # A warning for whoever made the choice.


def tag_keys(section: Section) -> list[str]:
    """The keys whose values may choose the class."""
    is_field = any(schema.knows(_DRACCUS_TAG) for schema in section.variants())
    return [TAG, HYDRA_TAG, *(() if is_field else [_DRACCUS_TAG]), *section.tag_fields()]


def joined(mappings: Sequence[Any]) -> dict[Any, Any]:
    return {key: value for mapping in mappings for key, value in entries_of(mapping).items()}


def choose(node: Node, mappings: Sequence[Any], under: object, may_switch: bool) -> Variant | Failed | None:
    """The class for mappings that lie on `under`. None means that they are for a dict or list instead.

    With `may_switch`, keys that the current class lacks may choose another one.
    """
    section = node.as_section
    if section is None:
        return None
    entries, current = joined(mappings), _class_of(section, under)
    is_patch = all(type(mapping) is Patch for mapping in mappings)
    if _is_for_container(node, entries, is_patch, under, current) or not (current or section.variants()):
        return None
    for key in tag_keys(section):
        if type(entries.get(key)) is Failed:  # It was a reference that has no value.
            return Failed(*(finding.under((key,)) for finding in entries[key].findings))
    named = _by_tag(section, current, entries)
    if named:
        return named
    if current is None and section.sole:
        current = section.sole
    if current and (not may_switch or _takes(current, entries)):
        return Variant(current)
    fitting = most_basic(section.fitting(entries))
    if section.is_built_by_parent:  # pydantic knows nothing of subclasses.
        fitting = [schema for schema in fitting if schema in section.roots]
    complete = [schema for schema in fitting if schema.has_required(entries)]
    if len(fitting) > 1 and (section.is_built_by_parent or fitting[0].kind.shape == "dict"):
        fitting = complete[:1]  # As pydantic chooses.
    elif complete and not current:
        fitting = complete
    if len(fitting) != 1:
        return Variant(current) if current else _undecided(section, entries, fitting)
    tag = section.tag_of(fitting[0])
    return Variant(
        fitting[0],
        remark=f"is taken for {tag}, since only that has these keys; name the class too" if current else "",
    )


def _class_of(section: Section, under: object) -> Schema | None:
    if type(under) is Draft:
        return under.schema
    return section.class_of(under.value) if type(under) is Kept else None


def _takes(schema: Schema, entries: _Entries) -> bool:
    is_open = schema.from_dict is not None or schema.kind.keeps_unknown_keys
    return is_open or all(map(schema.knows, heads_of(entries)))


def _by_tag(section: Section, current: Schema | None, entries: _Entries) -> Variant | Failed | None:
    candidates = [current] if current else section.variants()
    for key in (TAG, _DRACCUS_TAG):
        name = _written(entries.get(key))
        if name is None or any(schema.knows(key) for schema in candidates) or key in section.tag_fields():
            continue
        schema, origin = section.find(name, current), _origin_of(entries[key])
        if schema is None:
            hint = did_you_mean(name, section.names())
            return _unknown_class(key, f"{_one_of(section.names())}; got {shown(name)}{hint}", entries)
        is_old = section.renamed_to(name) is schema
        remark = f"the class {name} is now called {section.tag_of(schema)}" if is_old else ""
        return Variant(schema, origin, (TAG, key), remark)
    target = _by_target(section, _written(entries.get(HYDRA_TAG)))
    if target:
        return Variant(target, _origin_of(entries[HYDRA_TAG]), (TAG, HYDRA_TAG))
    return _by_literal(section, current, entries)


def _by_literal(section: Section, current: Schema | None, entries: _Entries) -> Variant | Failed | None:
    for key, choices in section.tag_fields().items():
        value = _written(entries.get(key))
        if value is None:
            continue
        for literal, schema in choices:
            if literal.find(value) is not ABSENT:
                inherits = current and key in current.fields and current.fields[key].node.name == literal.name
                return Variant(current if current and inherits else schema, _origin_of(entries[key]))
        if current is None or any(schema is current for _, schema in choices):
            names = [name for literal, _ in choices for name in literal.names]
            return _unknown_class(key, f"{_one_of(names)}; got {shown(value)}", entries)
    return None


def _by_target(section: Section, target: object) -> Schema | None:
    """Hydra names a class by its import path, which may be the default of a field. Nothing is imported."""
    if not isinstance(target, str):
        return None
    declaring = [schema for schema in section.variants() if HYDRA_TAG in schema.fields]
    if declaring:
        matching = most_basic([schema for schema in declaring if schema.fields[HYDRA_TAG].value == target])
        return matching[0] if len(matching) == 1 else None
    parts = target.split(".")
    builders = most_basic([schema for schema in section.variants() if _name_built_by(schema) == parts[-1]])
    if len(builders) == 1:
        return builders[0]
    return next(filter(None, (section.find(".".join(parts[cut:])) for cut in range(len(parts)))), None)


def _name_built_by(schema: Schema) -> str | None:
    """The name of the function or class that a `Builds` class calls."""
    target = getattr(schema.cls, "_builds_target", None)
    return getattr(target.source, "__name__", None) if target else None


def _is_for_container(
    node: Node, entries: _Entries, is_patch: bool, under: object, current: Schema | None
) -> bool:
    """In a union of a section and a dict or list, whether the entries are meant for that dict or list."""
    held = under.value if type(under) is Kept else under
    if TAG in entries:
        return False
    if node.as_dict is None:
        return is_patch and node.as_list is not None and current is None and isinstance(held, (list, tuple))
    is_any = node.is_untyped
    if is_patch and current is None and is_mapping(held) and len(held) and not is_any:
        return True
    if current and (is_patch or all(map(current.knows, entries))):
        return False
    fits_the_dict = not is_any and all(_has_shape(node.as_dict.entry, value) for value in entries.values())
    return fits_the_dict or not (entries and node.as_section and node.as_section.fitting(entries))


def _has_shape(node: Node, value: object) -> bool:
    """Whether a value is a mapping, a list or a single value, as `node` needs."""
    if is_mapping(value):
        return node.takes_dict or node.as_section is not None
    if isinstance(value, (list, tuple)):
        return node.takes_list
    section = node.as_section
    if section is None or node.only is not section or not isinstance(value, (Text, str, int, float)):
        return True
    text = as_text(value) if isinstance(value, (Text, str)) else Text("")
    return "{" in text.value or section.unfold(text) is not text


def _undecided(section: Section, entries: _Entries, fitting: list[Schema]) -> Failed:
    if fitting:
        message = f"could be {' or '.join(map(section.tag_of, fitting))}; choose one with {TAG}"
    else:
        known = {name for schema in section.variants() for name in schema.fields}
        hint = next(filter(None, (did_you_mean(key, known) for key in entries if key not in known)), "")
        keys = ", ".join(map(str, list(entries)[:10]))
        message = f"{_one_of(section.names())}; none has the keys {keys}{hint}"
    return Failed(Finding((), message, "undecided"), written=entries)


def _unknown_class(key: str, message: str, entries: _Entries) -> Failed:
    origin = _origin_of(entries[key])
    return Failed(Finding((key,), message, "undecided", origin if origin.name else None), written=entries)


def _one_of(names: Sequence[str]) -> str:
    return f"expected one of {', '.join(names)}"


def _written(tag: object) -> object:
    if type(tag) is Text:
        return None if tag.is_blank else tag.value
    return None if tag is ABSENT else tag


def _origin_of(tag: object) -> Origin:
    return tag.origin if type(tag) is Text else NOWHERE
