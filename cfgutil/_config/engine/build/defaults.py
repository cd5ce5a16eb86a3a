"""What a field or a section holds where no layer gives it anything."""

from __future__ import annotations

from collections.abc import Container, Iterator

from cfgutil._config.engine.data import Deferred, Draft, Failed, Stack, new_draft
from cfgutil._config.engine.examples import is_ambiguous
from cfgutil._config.engine.findings import Finding, missing
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT, Absent, Append, Kept, Keys, Patch, Text
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.schema import Field, Schema
from cfgutil._support.text import describe_error

_LEANING_ON_A_DEFAULT = frozenset({Absent, Append, Deferred, Patch, Stack})


class FailedDefault(Exception):
    """A default is of no use, as when its factory has raised."""


def default_of(field: Field) -> object:
    """A field's default as data: `Kept`, a draft of a section's own defaults, `Failed` or ABSENT."""
    schema = field.implied_schema()
    if schema:
        return new_draft(schema)
    try:
        value = field.default()
    except Exception as error:
        return Failed(Finding((), f"its default_factory failed: {describe_error(error)}"))
    if value is not ABSENT and not means_no_default(value):
        return Kept(value)
    return Kept(None) if field.is_none_by_default else ABSENT


def base_of(draft: Draft, field: Field | None, inherited: object) -> object:
    """The instance that gives what the draft lacks, or ABSENT if the class's own defaults do."""
    if draft.base is not ABSENT:
        return draft.base
    if inherited is not ABSENT and not draft.restarts:
        if draft.schema.is_class_of(inherited):
            return inherited
        if is_config_object(inherited) and not (draft.named_by or gives_everything(draft)):
            raise FailedDefault(_about_other_class(draft, inherited))
    if field is None or not field.has_default or gives_everything(draft):
        return ABSENT
    default = default_of(field)
    # Whoever names the class can do without a default of an unknown class.
    if type(default) is Failed and draft.named_by is None:
        raise FailedDefault(default.findings[0].message)
    value = default.value if type(default) is Kept else ABSENT
    if is_config_object(value) and not (draft.schema.is_class_of(value) or draft.restarts or draft.named_by):
        raise FailedDefault(_about_other_class(draft, value))
    return value if draft.schema.is_class_of(value) else ABSENT


def _about_other_class(draft: Draft, value: object) -> str:
    declared, held = draft.schema.cls.__name__, type(value).__name__
    return f"is declared as {declared} but holds a {held}; add {held} to its annotation"


def gives_everything(draft: Draft) -> bool:
    """Whether a draft needs no default, so that no factory has to run."""
    schema = draft.schema
    if draft.keys() != schema.fields.keys() or schema.kind.keeps_unknown_keys or schema.prefers_defaults:
        return False
    for name, value in draft.items():
        kind = type(value)
        if kind in _LEANING_ON_A_DEFAULT or (kind is Draft and not gives_everything(value)):
            return False
        if kind is Text and schema.fields[name].node.is_untyped and is_ambiguous(value):
            return False
    return True


def about_kept(node: Node, value: object, keys: Keys) -> Iterator[Finding]:
    """The fields that a default instance marks as required, and the slips in its classes."""
    schema = node.as_section.class_of(value) if node.as_section else None
    if schema is None:
        return
    values = value if isinstance(value, dict) else schema.values(value)
    if schema.slips:
        yield from about_slips(schema, {name for name in values if schema.is_set(name, values[name])}, keys)
    for name, field in schema.stored.items():
        item = values.get(name)
        if field.is_marker(item):
            yield missing(field.node, (*keys, name))
        elif field.node.as_section:
            yield from about_kept(field.node, item, (*keys, name))


def about_slips(schema: Schema, given: Container[str], keys: Keys) -> list[Finding]:
    slips = schema.slips.items()
    return [Finding((*keys, name), text, "warning") for name, text in slips if name not in given]
