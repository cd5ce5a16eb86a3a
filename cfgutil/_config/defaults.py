"""What a field holds before any layer gives it anything."""

from __future__ import annotations

from typing import Any

from cfgutil._schema.fields import Field, Schema
from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT, DEFAULT, Draft, Given, Kept
from cfgutil._schema.node import Node
from cfgutil._schema.sections import Section
from cfgutil._schema.values import is_instance

Trail = tuple[Any, Schema, Field] | Kept | None
"""The fields that lead to a value: (the parent's trail, its class, the field).

At the top it is None, or the instance that stands for the defaults. A list or dict starts afresh.
"""


class Failed(Given):
    """In place of a default, what its factory raised."""

    __slots__ = ()


def start_of(field: Field, base: Given | None) -> Given:
    """The field's value in the instance `base`, or else its default. The value is ABSENT if it has none."""
    if base is not None and (value := getattr(base.value, field.name, ABSENT)) is not ABSENT:
        return Kept(value, base.origin)
    if schema := field.implied_schema():
        return Given(Draft(schema), "")
    try:
        return as_default(field.node, field.default())
    except Exception as error:
        return Failed(error, "")


def as_default(node: Node, value: Any) -> Given:
    """`value` as a start. In an instance, a marker such as `tyro.MISSING` leaves its field to be given."""
    if value is ABSENT or means_no_default(value):
        return Kept(None, DEFAULT) if node.is_optional else Given(ABSENT, "")
    kept = Kept(value, DEFAULT)
    if node.as_section is None or not is_instance(value):
        return kept
    draft = Draft(node.as_section.schema_of(type(value)), kept)
    for name, field in draft.schema.stored.items():
        item = getattr(value, name, None)
        if means_no_default(item) or is_instance(item):
            start = as_default(field.node, item)
            if start.value is not item:
                draft[name] = start
    return Given(draft, "") if draft else kept


def default_at(trail: Trail) -> Any:
    """What a config has there if nobody sets it. A default further up, if it is an instance, has its say."""
    if not isinstance(trail, tuple):
        return ABSENT if trail is None else trail.value
    value = _inherited(trail)
    return (
        trail[2].default_view() if value is None else ABSENT if means_no_default(value.value) else value.value
    )


def _inherited(trail: tuple[Trail, Schema, Field]) -> Kept | None:
    """The field's value in an instance that is a default further up, if there is one."""
    above, schema, field = trail
    parent = above
    if isinstance(above, tuple):
        parent = _inherited(above) or (Kept(above[2].default(), DEFAULT) if above[2].has_value else None)
    if isinstance(parent, Kept) and type(parent.value) is schema.cls and field.stored:
        return Kept(getattr(parent.value, field.name, ABSENT), DEFAULT)
    return None


def overrules_default(section: Section, cls: type, trail: Trail) -> bool:
    """Whether even the annotated class `cls` needs a tag, because the default is of a subclass."""
    return section.may_vary() and is_instance(default := default_at(trail)) and type(default) is not cls
