"""The tree that the merge makes, the resolve stage completes and the build reads, and places in it.

A tree is a `Given`. Inside it are plain data, more `Given`s, and the types below.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

from cfgutil._config.engine.report import Note
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.classes.kind import Values
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, DEFAULT, Given, Kept, Keys, Origin, Text
from cfgutil._schema.nodes.containers import is_list_like
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.schema import Field, Schema
from cfgutil._schema.syntax.scalars import read_digits


class Draft:
    """A merged section: its class, the values to check, and the values to keep as they are."""

    base: Given | None = None
    """The instance that the kept values come from."""

    uses_from_dict = False

    complete: Complete | None = None
    """The complete mapping that the given values come from, unless `origins` has them."""

    tag: Mapping[object, Given] = {}
    """The entry that named the class, if it is no field."""

    unknown: Mapping[Keys, Origin] = {}
    """The keys that are no fields, each with the rest of its path."""

    extra: Mapping[object, Given] = {}
    """Their values, and those given for fields that the class computes."""

    def __init__(self, schema: Schema, chosen_by: Origin) -> None:
        self.schema = schema
        self.chosen_by = chosen_by
        self.given: Values = {}
        self.origins: dict[str, Origin] = {}  # Those of plain data in `given`, unless it is `chosen_by`.
        self.kept: Values = {}

    def entry(self, name: str) -> Given | None:
        if name in self.given:
            value = self.given[name]
            if self.complete and name not in self.origins and not isinstance(value, Given):
                return self.complete.part(value)
            return value if isinstance(value, Given) else Given(value, self.origins.get(name, self.chosen_by))
        if name in self.kept:
            return Kept(self.kept[name], self.base.origin if self.base else DEFAULT)
        return None


class Complete(Given):
    """Plain data that has every field of every section in it. It needs no merge, and no default."""

    __slots__ = ()

    def part(self, value: object) -> Given:
        return Complete(value, self.origin)


class Edited(Given):
    """The parts of a container of a class of its own, such as a `defaultdict`, after a change to `base`."""

    __slots__ = ("base",)

    def __init__(self, value: object, origin: Origin, base: Given) -> None:
        super().__init__(value, origin)
        self.base = base


class Replacing(Given):
    """What takes the place of `example` in a ConfigDict, and is to be read as the type of that."""

    __slots__ = ("example", "text")

    def __init__(self, given: Given, example: Given) -> None:
        super().__init__(given.value, given.origin)
        self.text = given if isinstance(given, Text) else None
        self.example = example


class Alternatives(dict[Node, Given]):
    """A list or mapping, merged once for each member of a union that might take it."""

    __slots__ = ()


class Pending:
    """A merge that needs the value of a reference. Given that value, `resume` finishes it."""

    def __init__(self, reference: Text, resume: Callable[[Given], Given]) -> None:
        self.reference = reference
        self.resume = resume


class Failed:
    """In place of a value, why there is none. The build reports it along with all the other problems."""

    def __init__(self, *notes: Note, data: object = ABSENT) -> None:
        self.notes = notes
        self.data = data  # What was given, for whoever takes it with no type.


class Place:
    """One value of a tree, with its type. Only references, problems and `explain` need places."""

    def __init__(
        self, node: Node, given: Given, keys: Keys = (), field: Field | None = None, secret: bool = False
    ) -> None:
        self.node = node
        self.given = given
        self.keys = keys
        self.field = field
        self.secret = secret or node.secret

    def replace(self, given: Given) -> None:
        self.given = given
        vars(self).pop("parts", None)

    def path_to(self, keys: Keys) -> list[Place]:
        """This place and those on the way to `keys`, as far as there are any."""
        places = [self]
        for key in keys:
            child = places[-1].child(key)
            if child is None:
                break
            places.append(child)
        return places

    def child(self, key: object) -> Place | None:
        value, parts = self.given.value, self.parts
        if isinstance(value, Alternatives):
            children = (alternative.child(key) for alternative in parts.values())
            return next(filter(None, children), None)
        if key in parts:
            return parts[key]
        schema = self._schema()
        if schema:
            field = schema.field(key)
            return self._field(field) if field else None
        if self.node.as_dict and is_mapping(self._unfolded().value):
            find_key = self.node.as_dict.find_key
            return next((part for name, part in parts.items() if find_key(name) == find_key(key)), None)
        index = read_digits(key) if isinstance(key, str) else key
        if type(index) is not int or self.node.as_list is None or self.node.as_list.is_unordered:
            return None
        return parts.get(index + len(parts) if index < 0 else index)

    @functools.cached_property
    def parts(self) -> dict[object, Place]:
        """The fields of a section, the entries of a dict, or the items of a list."""
        given, schema = self._unfolded(), self._schema()
        value: Any = given.value
        if isinstance(value, Alternatives):
            return {node: Place(node, each, self.keys, None, self.secret) for node, each in value.items()}
        if schema:
            return self._fields(schema, given)
        if is_mapping(value):
            node = (self.node.as_dict or ANY.as_dict).entry
            return {key: self._part(node, given.part(item), key) for key, item in entries_of(value).items()}
        if is_list_like(value):
            item_node = (self.node.as_list or ANY.as_list).item
            return {n: self._part(item_node(n) or ANY, given.part(item), n) for n, item in enumerate(value)}
        return {}

    def _schema(self) -> Schema | None:
        value, section = self.given.value, self.node.as_section
        if isinstance(value, Draft):
            return value.schema
        if section and is_config_class(type(value)):
            return section.schema_of(type(value))
        is_only_a_section = section is not None and self.node.only is section
        return section.sole if section and is_only_a_section and type(value) is dict else None

    def _fields(self, schema: Schema, given: Given) -> dict[object, Place]:
        value = given.value
        entries: dict[Any, Given | None]
        if isinstance(value, Draft):
            entries = {name: value.entry(name) for name in schema.fields}
            entries.update(value.extra)
        else:
            values = value if isinstance(value, dict) else schema.arguments(value)
            entries = {name: given.part(item) for name, item in values.items()}
        parts: dict[object, Place] = {}
        for name, entry in entries.items():
            field = schema.fields.get(name)
            if entry:
                parts[name] = self._part(field.node if field else ANY, entry, name, field)
        return parts

    def _field(self, field: Field) -> Place | None:
        """A default that the class would fill in is made now and kept, so that its factory runs only once."""
        draft = self.given.value
        if field.name not in self.parts and (isinstance(draft, Draft) or field.declared.role == "argument"):
            try:
                default = field.made_default()
            except Exception:  # The class will meet the same error, and that is reported.
                return None
            if default is not ABSENT:
                if isinstance(draft, Draft):
                    draft.kept[field.name] = default
                self.parts[field.name] = self._part(field.node, Kept(default, DEFAULT), field.name, field)
        return self.parts.get(field.name)

    def _part(self, node: Node, given: Given, key: object, field: Field | None = None) -> Place:
        return Place(node, given, (*self.keys, key), field, self.secret)

    def _unfolded(self) -> Given:
        with contextlib.suppress(Mismatch):
            return unfolded(self.node, self.given)
        return self.given


def meaning(node: Node, text: Text) -> object:
    """What `text` is to its type, before it is converted. Raises `Mismatch`."""
    structure = node.unfold(text)
    if structure:
        return structure.value
    return text.value if text.is_quoted else node.infer(text)


def unfolded(node: Node, given: Given) -> Given:
    """`given` as a list or mapping, if it is text that stands for one. Raises `Mismatch`."""
    if isinstance(given, Kept) or not isinstance(given.value, str):
        return given
    text = given if isinstance(given, Text) else Text(given.value, given.origin, is_quoted=True)
    return node.unfold(text) or given
