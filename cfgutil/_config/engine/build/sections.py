"""Building a section: its arguments are what is given, checked, and what its default has for the rest."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.build.construction import construct, is_way_to_write
from cfgutil._config.engine.build.conversion import Conversion, uses_from_dict
from cfgutil._config.engine.build.defaults import FailedDefault, about_kept, about_slips, base_of, default_of
from cfgutil._config.engine.build.instances import Unrecoverable, arguments_of
from cfgutil._config.engine.data import Draft, new_draft
from cfgutil._config.engine.findings import Finding
from cfgutil._schema.classes.kind import Values
from cfgutil._schema.compile import ANY
from cfgutil._schema.copying import copy_of
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, BareKey, BareList, Kept, Keys, Patch, Text
from cfgutil._schema.nodes.containers import is_list_like
from cfgutil._schema.nodes.node import PLAIN, Mismatch, Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Field
from cfgutil._schema.signatures import annotations_of
from cfgutil._schema.syntax import scalars
from cfgutil._support.text import MASK, did_you_mean, shown, spelt

if TYPE_CHECKING:
    from cfgutil._config.engine.build import Builder

_NOTHING: Values = {}


def build_section(
    builder: Builder, node: Node, draft: Draft, keys: Keys, field: Field | None, inherited: object
) -> object:
    schema, section, since = draft.schema, node.as_section, len(builder.findings)
    if section is None or not (schema is section.sole or _is_offered(section, draft, field)):
        builder.findings.append(Finding(keys, f"expected {node.expected}, got a {schema.cls.__name__}"))
        return builder.plain(draft)
    try:
        base = base_of(draft, field, inherited)
        if not draft and type(base) is schema.cls and (draft.base is base or not section.is_built_by_parent):
            return _kept(builder, node, base, keys)
        kept = _NOTHING if base is ABSENT else arguments_of(schema, base, draft)
    except (FailedDefault, Unrecoverable) as error:
        builder.findings.append(Finding(keys, str(error)))
        return None
    arguments = dict(draft)
    if draft.strays or schema.computed or schema.kind.keeps_unknown_keys or schema.kind.shape == "dict":
        arguments = _with_extras(builder, section, draft, kept, keys)
    for name, inner in schema.fields.items():
        value = arguments.get(name, ABSENT)
        if type(value) in inner.exact and (type(value) is not str or MASK not in value):
            continue
        here = (*keys, name)
        if type(value) is str and value in inner.by_text:
            arguments[name] = inner.by_text[value]
        elif type(value) is Draft:
            arguments[name] = build_section(builder, inner.node, value, here, inner, kept.get(name, ABSENT))
        elif value is not ABSENT:
            arguments[name] = read_field(builder, inner, value, here, kept.get(name, ABSENT))
        elif name in kept and not inner.is_marker(kept[name]):
            arguments[name] = _kept(builder, inner.node, kept[name], here)
        elif name in kept or not (inner.is_left_to_class or uses_from_dict(draft, keys)):
            default = ABSENT if name in kept else default_of(inner)
            arguments[name] = read_field(builder, inner, default, here, ABSENT)
        else:
            arguments.pop(name, None)
    if schema.slips:
        given = {*draft, *(name for name in kept if schema.is_set(name, kept[name]))}
        builder.findings += about_slips(schema, given, keys)
    if schema.kind.converts or (schema.from_dict and uses_from_dict(draft, keys)):
        has_its_class = draft.named_by is not None or schema.is_class_of(inherited)
        return Conversion(builder, draft, keys, since).instance(section, arguments, has_its_class)
    return construct(builder, draft, arguments, kept, keys, since)


def _is_offered(section: Section, draft: Draft, field: Field | None) -> bool:
    """In a union of lists, an item may be a section of another member. A default may be of any class."""
    is_default = draft.base is not ABSENT or (field is not None and field.default_schema is draft.schema)
    return is_default or section.offers(draft.schema)


def read_field(builder: Builder, field: Field, value: object, keys: Keys, inherited: object) -> object:
    """Beside what its type allows, a field takes its own default. It may also have choices."""
    if type(value) is Draft:
        return build_section(builder, field.node, value, keys, field, inherited)
    if type(value) is Kept:
        return _kept(builder, field.node, value.value, keys)
    since = len(builder.findings)
    result = builder.read(field.node, value, keys)
    if len(builder.findings) > since or field.prefers_default:
        # A result that has findings may equal the default only because an unknown key was left out.
        valid = ABSENT if len(builder.findings) > since else result
        for default in (inherited, field.default_if_any()):
            if default is not ABSENT and value is not ABSENT and _is_default(builder, value, valid, default):
                del builder.findings[since:]
                return copy_of(default)
    elif field.choices is not None and result is not None and not same(result, field.value):
        builder.findings += _not_among(list(field.choices), result, keys)
    return result


def _is_default(builder: Builder, value: object, result: Any, default: Any) -> bool:
    has_its_items = {type(result), type(default)} <= {list, tuple} and same(list(result), list(default))
    return has_its_items or is_way_to_write(builder, value, default)


def read_other(builder: Builder, section: Section, value: Any, keys: Keys) -> object:
    """A value that is no draft: an instance of a class that has no fields, a list, or a mistake."""
    schema = section.roots[0]
    if section.takes_list and isinstance(value, (list, tuple)) and schema.takes_positions(len(value)):
        draft = new_draft(schema)
        draft.update(zip(schema.fields, value, strict=False))
        return build_section(builder, section, draft, keys, None, ABSENT)
    # A class such as jaxtyping's `PyTree` holds plain data, whose text has yet to be read.
    is_data = type(value) in (dict, Patch, list, BareList) and not section.variants()
    if section.holds(builder.plain(value) if is_data else value) and not section.takes_dict:
        return builder.read(ANY, value, keys)
    if isinstance(value, str):
        section.unfold(Text(value))  # Malformed brackets raise a mismatch that says more.
    raise Mismatch(hint_for(section, value))


def hint_for(section: Section, value: Any) -> str:
    if section.takes_list and is_list_like(value):
        return f", which has {len(value)}"
    if isinstance(value, dict) and not section.variants() and annotations_of(section.roots[0].cls):
        return f"; to give its fields, decorate {section.name} with @dataclass"
    if not isinstance(value, str):
        return ""
    if re.match(r"\w+:[^\s/]", value):
        return "; in YAML, put a space after the colon"
    if section.presets():
        from cfgutil._schema.presets import about_presets

        return about_presets(value, section.presets(), section.names())
    if section.may_vary() and section.variants():
        return did_you_mean(value, section.names())
    if section.takes_list:
        return "; write a list in brackets"
    return did_you_mean(value, section.names()) or "; to read it from text, teach its type with register_type"


def _kept(builder: Builder, node: Node, value: object, keys: Keys) -> object:
    if type(value) in PLAIN:
        return value
    if node.as_section:
        builder.findings += about_kept(node, value, keys)
    return copy_of(value)


def _with_extras(builder: Builder, section: Section, draft: Draft, kept: Values, keys: Keys) -> Values:
    """The draft, with the keys that are no fields read. Unless the class keeps those, they are unknown."""
    schema = draft.schema
    values: dict[Any, Any] = {key: copy_of(value) for key, value in kept.items() if not schema.knows(key)}
    for key, value in draft.items():
        if key in schema.fields:
            values[key] = value
        elif not schema.knows(key) and value is not ABSENT:
            name = scalars.infer(key) if type(key) is BareKey else key
            is_taken = schema.kind.keeps_unknown_keys
            values[name] = builder.read(ANY, value, (*keys, key)) if is_taken else builder.plain(value)
    builder.findings += unknown_keys(section, draft, keys)
    return values


def unknown_keys(section: Section, draft: Draft, keys: Keys) -> Iterator[Finding]:
    for path in () if draft.schema.kind.keeps_unknown_keys else draft.strays:
        finding = Finding((*keys, *path), "unknown key", "unknown")
        finding.unknown_in = section, draft.schema, len(keys)
        yield finding


def _not_among(choices: list[Any], value: object, keys: Keys) -> Iterator[Finding]:
    """As with argparse, the choices of a list are those of its items."""
    names = list(map(spelt, choices))
    items = value if isinstance(value, (list, tuple, set)) and str(value) not in names else [value]
    for item in items:
        forms = [item, item.name, item.value] if isinstance(item, enum.Enum) else [item]
        if not any(same(form, choice) or str(form) in names for form in forms for choice in choices):
            start = f"is not among its choices, {', '.join(names)}"
            finding = Finding(keys, f"{start}; got {shown(item)}{did_you_mean(item, names)}", "mismatch")
            finding.masked = start
            yield finding
