"""Nodes for a `NamedTuple` and a `TypedDict`: sections that are also given, and saved, as containers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import Text
from cfgutil._schema.nodes.containers import DictOf, ListOf, unfold_list
from cfgutil._schema.nodes.node import Dump, Hidden, Json, Node, PartlyIncidental
from cfgutil._schema.nodes.sections import Section
from cfgutil._support.known_secrets import SECRETS

if TYPE_CHECKING:
    from cfgutil._schema.nodes.node import Definitions
    from cfgutil._schema.schema import Schema


class _Items(PartlyIncidental, list[Any]):
    def __init__(self, items: list[Any], schema: Schema) -> None:
        super().__init__(items)
        pairs = zip(schema.fields, items, strict=True)
        self.essential = [None if name in schema.incidental else item for name, item in pairs]


class _Entries(PartlyIncidental, dict[Any, Any]):
    def __init__(self, entries: dict[Any, Any], schema: Schema) -> None:
        super().__init__(entries)
        self.essential = {name: item for name, item in entries.items() if name not in schema.incidental}


class PartlyHidden(Hidden):
    """In a dump, a named tuple that has a secret item. A list has no way to leave an item out."""

    def __init__(self, value: object, items: list[Any], schema: Schema) -> None:
        super().__init__(value)
        pairs = zip(schema.fields.values(), items, strict=True)
        self.essential = [
            None if field.node.secret or field.node.incidental else item for field, item in pairs
        ]


class TupleSection(Section):
    takes_list = True

    @property
    def expected(self) -> str:  # type: ignore[override]
        return self._by_position().expected

    def unfold(self, text: Text) -> object:
        unfolded = super().unfold(text)
        return unfold_list(text) if unfolded is text else unfolded

    def can_dump(self, value: object) -> bool:
        return self.holds(value) or self._by_position().can_dump(value)

    def dump(self, value: Any) -> Any:
        positions, schema = self._by_position(), self.roots[0]
        items = positions.dump(value)
        _remember_public(schema, dict(zip(schema.fields, items, strict=True)))
        if positions.secret:
            return PartlyHidden(value, items, schema)
        return _Items(items, schema) if schema.incidental else items

    def json_schema(self, definitions: Definitions) -> Json:
        schema = self.roots[0]
        by_name = definitions.reference(schema, self)
        required = sum(not field.has_default for field in schema.fields.values())
        items = [{"$ref": f"{by_name['$ref']}/properties/{name}"} for name in schema.fields]
        by_position = {"type": "array", "minItems": required, "maxItems": len(items)}
        return {"anyOf": [by_position | {"prefixItems": items} if items else by_position, by_name]}

    def _by_position(self) -> ListOf:
        nodes = [field.node for field in self.roots[0].fields.values()]
        return ListOf(tuple, tuple, nodes, self._dump, fixed=True)


class DictSection(Section):
    takes_dict = True

    def __init__(self, schema: Schema, schema_for: Callable[[type], Schema], dump: Dump, untyped: DictOf):
        super().__init__([schema], schema_for, dump)
        self._untyped = untyped

    def holds(self, value: object) -> bool:
        return is_mapping(value)

    def can_dump(self, value: object) -> bool:
        return is_mapping(value)

    def dump(self, value: object) -> Any:
        """Values are dumped by their own classes, as in any dict. Fingerprints rest on that."""
        dumped = self._untyped.dump(value)
        if not isinstance(dumped, dict):
            return dumped
        _remember_public(self.roots[0], dumped)
        for name, item in entries_of(value).items():
            node = self._node_of(name)
            if node.secret:
                dumped[name] = Hidden(item)
            elif node.has_sections and _holds_dicts(node):
                dumped[name] = self._dump(node, item)
        return _Entries(dumped, self.roots[0]) if self.roots[0].incidental else dumped

    def _node_of(self, key: str) -> Node:
        field = self.roots[0].fields.get(key)
        return field.node if field else self._untyped.entry


def _remember_public(schema: Schema, dumped: dict[str, Any]) -> None:
    """The dump is a plain list or dict, which no longer says what its class has marked."""
    for name, field in schema.fields.items():
        if field.is_public:
            SECRETS.add_public(dumped.get(name))


def _holds_dicts(node: Node) -> bool:
    """A dict does not know its `TypedDict`, so only its node can tell which of its keys are marked."""
    return node.takes_dict or (node.as_list is not None and any(map(_holds_dicts, node.as_list.items)))
