"""One place in the merged data, with its type and its default. Only needs and references look at places."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from cfgutil._config.engine.build import build
from cfgutil._config.engine.build.defaults import FailedDefault, base_of, default_of
from cfgutil._config.engine.build.instances import Unrecoverable, arguments_of
from cfgutil._config.engine.data import Draft, Typed, new_draft, parts_of
from cfgutil._config.engine.findings import Finding
from cfgutil._schema.classes.kind import Unbuilt, Values
from cfgutil._schema.compile import ANY, node_for
from cfgutil._schema.copying import copy_of
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, Kept, Keys, Text, as_text
from cfgutil._schema.nodes.containers import is_list_like
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.schema import Field, Schema
from cfgutil._schema.syntax.scalars import read_digits


class Place:
    """`inherited` is what an instance further up has here. It takes the place of the field's default."""

    def __init__(
        self,
        node: Node,
        value: object,
        parent: Place | None = None,
        key: object = None,
        field: Field | None = None,
        inherited: object = ABSENT,
    ) -> None:
        self.node = node
        self.value: Any = value
        self.given = value  # The value as it was put here, before any of its parts was replaced.
        self.parent = parent
        self.keys: Keys = (*parent.keys, key) if parent else ()
        self.field = field
        self.inherited = inherited
        self.is_secret: bool = node.secret or (parent is not None and parent.is_secret)
        self.is_incidental: bool = node.incidental or (parent is not None and parent.is_incidental)
        self._children: dict[object, Place] = {}
        self._owns_value = False

    def set(self, value: object) -> None:
        """Put another value here. What holds it is copied first, since a layer may be used again."""
        self.value = self.given = value
        self._children, self._owns_value = {}, False
        vars(self).pop("_inheritance", None)
        if self.parent:
            self.parent._own_value()[self.keys[-1]] = value

    def at(self, keys: Keys) -> Place | None:
        place: Place | None = self
        for key in keys:
            place = place.child(key) if place else None
        return place

    def child(self, key: object) -> Place | None:
        """The place of a field, an entry or an item. `key` may be spelt in any way that a path allows."""
        held, schema = self._held(), self._schema()
        if schema:
            field = schema.field(key)
            key = field.name if field else key
        elif is_mapping(held) and key not in held and self.node.as_dict:
            find_key = self.node.as_dict.find_key
            key = next((name for name in entries_of(held) if find_key(name) == find_key(key)), key)
        elif is_list_like(held):
            index = read_digits(key) if isinstance(key, str) else key
            key = index + len(held) if type(index) is int and index < 0 else index
        if key not in self._children:
            child = self._field_place(schema, key) if schema else self._part_place(held, key)
            if child is None:
                return None
            self._children[key] = child
        return self._children[key]

    @functools.cached_property
    def default(self) -> object:
        """What is here if no layer gives anything, as data."""
        if self.inherited is not ABSENT:
            return Kept(self.inherited)
        return default_of(self.field) if self.field else ABSENT

    def fill(self) -> None:
        """Take the default, if nothing is given. What a factory has made is kept, so that it runs once."""
        if self.value is not ABSENT:
            return
        is_made = self.field is not None and self.inherited is ABSENT and self.field.value is ABSENT
        if is_made and self.default is not ABSENT:
            self.set(self.default)
        else:
            self.value = self.default

    def build(self, strict: bool) -> tuple[object, list[Finding]]:
        """The value here, which has no needs, apart from the rest of the config."""
        value, findings = build(self.node, self.value, strict, self.inherited, self.field, self.keys)
        if type(value) is Unbuilt:
            with contextlib.suppress(Exception):  # Its parent will meet the same error, and report it.
                return value.kind.construct(copy_of(value)), findings
        return value, findings

    def _own_value(self) -> Any:
        if not self._owns_value:
            is_draft = type(self.value) is Draft
            self.value = self.value.copy() if is_draft else parts_of(self.value, keeps_class=True)
            self._owns_value = True
            if self.parent:
                self.parent._own_value()[self.keys[-1]] = self.value
        return self.value

    def _held(self) -> Any:
        value = self.value.value if type(self.value) in (Kept, Typed) else self.value
        if isinstance(value, (str, Text)) and type(self.value) is not Kept:
            with contextlib.suppress(Mismatch):
                return self.node.unfold(as_text(value))
        return value

    def _schema(self) -> Schema | None:
        if type(self.value) is Draft:
            return self.value.schema
        if isinstance(self.value, list) and self.node.as_list:  # Only the build may make a named tuple of it.
            return None
        section = self.node.as_section or node_for(self._held().__class__).as_section
        return section.class_of(self._held()) if section else None

    def _field_place(self, schema: Schema, key: Any) -> Place | None:
        draft = self.value if type(self.value) is Draft else new_draft(schema)
        inherited = self._inheritance.get(key, ABSENT)
        if key not in draft and key not in schema.fields and inherited is ABSENT:
            return None
        return Place(
            schema.node_of(key), draft.get(key, ABSENT), self, key, schema.fields.get(key), inherited
        )

    def _part_place(self, held: Any, key: Any) -> Place | None:
        if is_mapping(held) and key in held:
            value = entries_of(held)[key]
            node = self.node.as_dict.entry if self.node.as_dict else ANY
        elif isinstance(held, (list, tuple)) and type(key) is int and 0 <= key < len(held):
            value = held[key]
            node = (self.node.as_list and self.node.as_list.item(key)) or ANY
        else:
            return None
        return Place(node, Kept(value) if type(self.value) is Kept else value, self, key)

    @functools.cached_property
    def _inheritance(self) -> Values:
        """What this section's base gives to its fields."""
        schema: Any = self._schema()
        if type(self.value) is not Draft:
            held = self._held()
            return held if isinstance(held, dict) else schema.arguments(held)
        try:
            base = base_of(self.value, self.field, self.inherited)
        except FailedDefault:  # The build will meet it too, and report it.
            return {}
        if base is ABSENT:
            return {}
        self._own_value().base = base
        try:
            return arguments_of(schema, base, self.value)
        except Unrecoverable:  # The build will meet it too, and report it.
            return dict(schema.arguments(base))
