"""Nodes for lists, tuples, sets and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import repeat
from typing import Any

from cfgutil._schema import inline
from cfgutil._schema.foreign import entries_of, is_array, is_mapping
from cfgutil._schema.given import Bare, Given, Listed, Text
from cfgutil._schema.node import PLAIN, Json, Mismatch, Node, Reading, Unnamed
from cfgutil._schema.paths import At
from cfgutil._support.text import shown

Dump = Callable[[Node, Any], Any]


def unfold_brackets(text: Text) -> Given:
    try:
        return inline.parse(text)
    except ValueError as error:
        raise Mismatch(f"; {error}") from None


def unfold_list(text: Text) -> Given | None:
    """One bare word is a list only in a flag. In a file it is more likely a slip."""
    is_list = text.flag or "," in text.value or inline.is_bracketed(text.value)
    return unfold_brackets(text) if is_list else None


class Items(Node):
    """A list, tuple or set of `members[0]`, or if `fixed` a tuple with one member for each place.

    `cls` is the declared class. Where that is abstract, a value keeps its own class, and text becomes `make`.
    """

    def __init__(
        self, cls: type, make: Callable[[list[Any]], Any], members: Sequence[Node], fixed: bool, dump: Dump
    ) -> None:
        self._cls, self._make, self.members, self._fixed, self._dump = cls, make, members, fixed, dump
        self._own = {kind for kind in (list, tuple, set, frozenset) if issubclass(kind, cls)}
        self.unordered = issubclass(cls, Set)
        self.as_items = self
        self._exact = PLAIN.intersection(*(member.exact for member in members))
        self._holds_sections = all(getattr(member, "sole", None) and not member.bounds for member in members)
        self._verbatim = PLAIN.intersection(*(member.verbatim for member in members))
        self.secret = any(member.secret for member in members)
        self.placeholder = tuple if make is tuple else object
        inside = ", ".join(member.name for member in members)
        self.name = f"({inside})" if fixed else f"list of {inside}"
        self.expected = f"{len(members)} items ({inside})" if fixed else f"a {self.name}"

    def member(self, index: int) -> Node | None:
        if self._fixed:
            return self.members[index] if -len(self.members) <= index < len(self.members) else None
        return self.members[0]

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if type(value) is not list and type(value) is not tuple:
            value = self._listed(value)
        if self._fixed and len(value) != len(self.members):
            raise Mismatch(f", which has {len(value)}")
        items = list(value)
        if not self._exact.issuperset(map(type, items)):
            for index, item in enumerate(value):
                read = reader.section if type(item) is dict and self._holds_sections else reader.read
                items[index] = read(self.members[index if self._fixed else 0], item, (at, index))
        try:
            return type(value)(items) if type(value) in self._own else self._make(items)
        except TypeError:
            raise Mismatch("; the items of a set must be hashable") from None

    def holds(self, value: Any) -> bool:
        if not isinstance(value, self._cls) or isinstance(value, (str, bytes, Mapping, Listed)):
            return False
        if not isinstance(value, (Sequence, Set)) or (self._fixed and len(value) != len(self.members)):
            return False
        return all(member.holds(item) for member, item in zip(self._members_for(value), value, strict=True))

    def can_dump(self, value: Any) -> bool:
        """Each item that is not as declared is dumped by its own class, so only the outside has to fit."""
        if type(value) is list or type(value) is tuple:
            return not self._fixed or len(value) == len(self.members)
        return self.holds(value)

    def dump(self, value: Any) -> Any:
        if self._verbatim.issuperset(map(type, value)):
            items = list(value)
        else:
            items = list(map(self._dump, self._members_for(value), value))
        return (
            items
            if type(value) in (list, tuple) or not isinstance(value, Set)
            else sorted(items, key=_in_order)
        )

    def json_schema(self, definitions: Any) -> Json:
        members = [definitions.value(member) for member in self.members]
        if not self._fixed:
            return {"type": "array", "items": members[0]}
        schema = {"type": "array", "minItems": len(members), "maxItems": len(members)}
        return schema | {"prefixItems": members} if members else schema

    def unfold(self, text: Text) -> Given | None:
        return unfold_list(text)

    def _members_for(self, items: Any) -> Iterable[Node]:
        return self.members if self._fixed else repeat(self.members[0], len(items))

    def _listed(self, value: Any) -> Any:
        if isinstance(value, str):
            unfolded = self.unfold(Text(value, "", final=True))
            if unfolded is None:
                raise Mismatch("; write a list in brackets")
            value = unfolded.value
        if is_array(value) and getattr(value, "ndim", 0) > 0:
            return value.tolist()
        if isinstance(value, Set) and not (self.unordered or type(value) in self._own):
            raise Mismatch("; a set has no order")
        if isinstance(value, bytes) or not isinstance(value, (Sequence, Set)):
            raise Mismatch
        return value


def _in_order(item: Any) -> tuple[int, Any]:
    """An order for a set's items that is the same in every process: numbers, then text, then the rest."""
    if isinstance(item, (int, float)):
        return 0, item
    return (1, item) if isinstance(item, str) else (2, repr(item))


class Entries(Node):
    """A dict, or another mapping that `make` builds from one."""

    def __init__(self, make: Callable[[dict[Any, Any]], Any], key: Node, member: Node, dump: Dump) -> None:
        self._make, self.key, self.member, self._dump = make, key, member, dump
        self.as_entries = self
        self.secret = member.secret
        self.name = f"dict of {key.name} to {member.name}"
        self.expected = f"a {self.name}"

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        entries: dict[Any, Any] = {}
        keys, member = self.key.exact, self.member
        for given, item in (value if type(value) is dict else self._mapped(value)).items():
            key = given if type(given) in keys else self._read_key(given, item, at, reader)
            if key in entries:
                reader.fail((at, given), f"the key {shown(key)} is repeated")
            entries[key] = item if type(item) in member.exact else reader.read(member, item, (at, given))
        return entries if self._make is dict else self._make(entries)

    def holds(self, value: Any) -> bool:
        return is_mapping(value) and all(
            self.key.holds(key) and self.member.holds(item) for key, item in entries_of(value).items()
        )

    def can_dump(self, value: Any) -> bool:
        return is_mapping(value)

    def dump(self, value: Any) -> Any:
        entries = entries_of(value)
        if self.key.verbatim.issuperset(map(type, entries)) and self.member.verbatim.issuperset(
            map(type, entries.values())
        ):
            return dict(entries)
        keys = [self._dump(self.key, key) for key in entries]
        keys = [inline.write(key) if isinstance(key, list) else key for key in keys]
        if not all(key is None or isinstance(key, (str, int, float)) for key in keys):
            return Unnamed(value)
        return dict(zip(keys, map(self._dump, repeat(self.member), entries.values()), strict=True))

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "object", "additionalProperties": definitions.value(self.member)}

    def unfold(self, text: Text) -> Given | None:
        return unfold_brackets(text) if text.value.lstrip().startswith("{") else None

    def _mapped(self, value: Any) -> Mapping[Any, Any]:
        if isinstance(value, str) and (unfolded := self.unfold(Text(value, "", final=True))):
            value = unfolded.value
        if not is_mapping(value):
            raise Mismatch
        return entries_of(value)

    def _read_key(self, key: Any, item: Any, at: At, reader: Reading) -> Any:
        at = ((at, key), item) if isinstance(item, Given) else (at, key)
        read = reader.read(self.key, as_key(key, item.origin if isinstance(item, Given) else ""), at)
        return read if read.__hash__ is not None else key


def as_key(key: Any, origin: str = "") -> Any:
    """A key, ready for the node of a dict's keys to read."""
    return Text(str(key), origin, final=True) if isinstance(key, Bare) else key
