"""The classes that another config could have built in the place of one `Builds` value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from cfgutil._schema.compile import known_schemas, root_of
from cfgutil._schema.nodes.node import Node

T = TypeVar("T")


def alternatives_to(cls: type[T], base: type[T]) -> Iterator[type[T]]:
    """What the fields that allow `cls` allow, and the fields of those classes in turn.

    A value does not know its field, so those of every class that has been loaded or saved count. Where there
    is none, as in a program that makes its configs by hand, any subclass of `base` could stand there.
    """
    fields = (field for schema in known_schemas() for field in schema.fields.values())
    allowed = (set(_classes_in(field.node)) for field in fields)
    choices = [classes for classes in allowed if cls in classes]
    found = list(set().union(*choices) or _classes_in(root_of(base)))
    for each in found:
        if issubclass(each, base):
            yield each
            inner = root_of(each).schema_of(each).fields.values()
            found += {other for field in inner for other in _classes_in(field.node)}.difference(found)


def _classes_in(node: Node) -> Iterator[type]:
    """The config classes of a field, in its lists and dicts too."""
    if node.as_section:
        yield from (schema.cls for schema in node.as_section.variants())
    parts = [*(node.as_list.items if node.as_list else ()), *([node.as_dict.entry] if node.as_dict else ())]
    for part in parts:
        if not part.is_untyped:
            yield from _classes_in(part)
