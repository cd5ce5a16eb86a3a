"""What a field holds before any layer gives it anything, as the bottom of its stack."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.engine.report import Note
from cfgutil._config.engine.tree import Failed
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.classes.kind import Values
from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT, DEFAULT, Given, Kept, Keys, Patch
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.schema import Field, Schema
from cfgutil._support.caching import cached
from cfgutil._support.text import describe_error


def default_of(field: Field, keys: Keys) -> Sequence[Given]:
    if field.factory is None:
        return _declared_default(field)
    try:
        return as_default(field.node, field.factory())
    except Exception as error:
        return [Given(Failed(Note(keys, f"its default_factory failed: {describe_error(error)}")), DEFAULT)]


@cached
def split_defaults(schema: Schema) -> tuple[Values, list[Field]]:
    """The defaults that are constants, and the other fields that the merge must see to."""
    constants, others = {}, []
    for name, field in schema.fields.items():
        if field.may_be_left_out:
            continue
        if field.value is None or (field.value is not ABSENT and not field.node.has_sections):
            constants[name] = field.value
        else:
            others.append(field)
    return constants, others


@cached
def _declared_default(field: Field) -> Sequence[Given]:
    if field.default_schema:
        return [Given(field.default_schema, DEFAULT)]
    if field.implied_schema():
        return [Given(Patch(), DEFAULT)]  # A section with no default is as if it were given empty.
    return as_default(field.node, field.value)


def as_default(node: Node, value: object) -> Sequence[Given]:
    """`value` as a default. In an instance, a marker such as `tyro.MISSING` leaves its field to be given."""
    if value is ABSENT or means_no_default(value):
        return [_no_default(node)]
    patch = _patch_for(node, value)
    return [Kept(value, DEFAULT)] if patch is None else [Kept(value, DEFAULT), Given(patch, DEFAULT)]


def _no_default(node: Node) -> Given:
    return Kept(None, DEFAULT) if node.is_optional else Given(ABSENT, DEFAULT)


def _patch_for(node: Node, value: object) -> Patch | None:
    """The patch that takes the markers out of an instance, and opens each section that has an oversight."""
    if not node.as_section or not is_config_object(value):
        return None
    schema, patch = node.as_section.schema_of(type(value)), Patch()
    values = schema.values(value)
    for name, field in schema.stored.items():
        item = values.get(name)
        if means_no_default(item):
            patch[name] = _no_default(field.node)
        elif field.node.as_section:
            inner = _patch_for(field.node, item)
            if inner is not None:
                patch[name] = inner
    return patch if patch or schema.oversights else None
