"""The paths that a class offers, in all of its variants. Flags, help and suggestions are made from these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._config.defaults import Trail, default_at
from cfgutil._schema.fields import Field, Schema
from cfgutil._schema.names import FRAMEWORKS, package_of
from cfgutil._schema.node import Node
from cfgutil._schema.sections import Section
from cfgutil._schema.values import is_instance


class Place:
    """A field at a path. `owners` are the variants that have it, if not all of them do."""

    __slots__ = ("field", "owners", "path", "schema", "secret", "spellings", "trail")

    def __init__(self, path: str, schema: Schema, field: Field, above: Place | None, top: Trail) -> None:
        self.path, self.schema, self.field = path, schema, field
        self.trail: Trail = (above.trail if above else top, schema, field)
        self.secret: bool = field.node.secret or (above is not None and above.secret)
        self.owners: Sequence[Schema] = ()
        prefixes = [f"{each}." for each in above.spellings] if above else [""]
        self.spellings: list[str] = [
            prefix + name for prefix in prefixes for name in (field.name, *field.node.old_names)
        ]
        """The path, and then those that `Renamed` still allows."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Place:
        return self


def places(root: Node, top: Trail = None) -> dict[str, Place]:
    """Every field outside lists and dicts, sections too. A class that holds itself is entered once."""
    found: dict[str, Place] = {}

    def enter(section: Section, above: Place | None, within: tuple[Schema, ...]) -> None:
        schemas, within = _offered(section, above), (*within, *section.roots)
        for schema in schemas:
            for name, field in schema.fields.items():
                place = Place(f"{above.path}.{name}" if above else name, schema, field, above, top)
                if found.setdefault(place.path, place) is place and len(schemas) > 1:
                    owners = [other for other in schemas if name in other.fields]
                    place.owners = owners if len(owners) < len(schemas) else ()
                if (inner := field.node.as_section) and not any(root in within for root in inner.roots):
                    enter(inner, place, within)

    enter(root.as_section, None, ())
    return found


def _offered(section: Section, above: Place | None) -> list[Schema]:
    """The variants to list, the default first. A framework's base, such as `nn.Module`, has too many."""
    if section.sole and (above is None or not section.may_vary()):
        return [section.sole]
    default = default_at(above.trail) if above else None
    first = [section.schema_of(type(default))] if is_instance(default) else []
    is_framework = any(package_of(root.cls) in FRAMEWORKS for root in section.roots)
    rest = [section.sole] if is_framework else section.variants()
    return list(dict.fromkeys(filter(None, (*first, *rest))))


def nodes_along(root: Node, keys: Sequence[Any]) -> Iterator[list[Node]]:
    """For each of the keys in turn, the nodes that it may lead to, in any variant."""
    nodes = [root]
    for key in keys:
        nodes = list(dict.fromkeys(inner for node in nodes for inner in _under(node, key)))
        yield nodes


def _under(node: Node, key: Any) -> Iterator[Node]:
    if node.as_section:
        for schema in node.as_section.variants():
            if field := schema.fields.get(schema.renamed.get(key, key)):
                yield field.node
    if node.as_entries:
        yield node.as_entries.member
    if node.as_items and str(key).lstrip("-").isdecimal() and len(str(key)) < 10:
        yield from filter(None, [node.as_items.member(int(key))])
