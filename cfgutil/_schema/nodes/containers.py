"""Nodes for lists, tuples, sets and dicts."""

from __future__ import annotations

import collections
import functools
import inspect
from collections import abc
from collections.abc import Callable, Iterable, KeysView, Mapping, Sequence, Set
from itertools import repeat
from typing import TYPE_CHECKING, Any

from cfgutil._schema.copying import refilled
from cfgutil._schema.foreign import entries_of, is_array, is_mapping
from cfgutil._schema.given import BareKey, BareList, Text
from cfgutil._schema.nodes.node import PLAIN, Dump, Json, Mismatch, Node, Unnamed
from cfgutil._schema.syntax import scalars
from cfgutil._support.floats import as_written

if TYPE_CHECKING:
    from cfgutil._schema.nodes.node import Definitions

LISTS = (list, tuple, set, frozenset, collections.deque)


def unfold_brackets(text: Text) -> object:
    from cfgutil._schema.syntax import inline

    try:
        return inline.parse(text)
    except ValueError as error:
        raise Mismatch(f"; {error}") from None


def unfold_list(text: Text) -> object:
    """One bare word is a list only in a flag. In a file it is more likely a mistake."""
    is_list = text.is_flag or "," in text.value or scalars.is_bracketed(text.value)
    return unfold_brackets(text) if is_list else text


def unfold_mapping(text: Text) -> object:
    return unfold_brackets(text) if text.value.lstrip().startswith("{") else text


def items_to_add(item: Node, text: Text) -> list[object]:
    """`+=c` adds one item and `+=[c,d]` two, but to a list of lists, `+=[c,d]` adds one."""
    try:
        items = unfold_brackets(text)
    except Mismatch:
        return [text]
    if not isinstance(items, list) or not text.value:
        return [text]
    holds_lists = item.only is not None and item.only.takes_list and not item.only.takes_dict
    return [text] if holds_lists and not all(isinstance(each, list) for each in items) else items


def is_list_like(value: object) -> bool:
    return isinstance(value, (Sequence, Set)) and not isinstance(value, (str, bytes))


class ListOf(Node):
    """A list, tuple or set of `items[0]`, or if `fixed` a tuple with a node for each place.

    `cls` is the declared class. If that is abstract, a value keeps its own class, and `a,b` becomes `make`.
    """

    takes_list = True

    def __init__(
        self, cls: type, make: Callable[[Any], Any], items: Sequence[Node], dump: Dump, *, fixed: bool = False
    ) -> None:
        self.cls = cls
        self._dump = dump
        self._verbatim_items = PLAIN.intersection(*(item.verbatim for item in items))
        # Each text is looked at, since it may hold a mask in place of a secret.
        self.exact_items = PLAIN.intersection(*(item.exact for item in items)) - {str}
        self.make = make
        self.items = items
        self.fixed = fixed
        self.as_list = self
        self.kept_classes = {kind for kind in (list, tuple, set, frozenset) if issubclass(kind, cls)}
        self.is_unordered = issubclass(cls, Set)
        self.has_sections = any(item.has_sections for item in items)
        self.secret = any(item.secret for item in items)
        self.incidental = bool(items) and all(item.incidental for item in items)
        self.placeholder = tuple if make is tuple else object
        inside = ", ".join(item.name for item in items)
        self.name = f"({inside})" if fixed else f"list of {inside}"
        self.expected = f"{len(items)} items ({inside})" if fixed else f"a {self.name}"

    def item(self, index: int) -> Node | None:
        if self.fixed:
            return self.items[index] if -len(self.items) <= index < len(self.items) else None
        return self.items[0]

    def unpack(self, value: Any) -> Sequence[object] | Set[object]:
        """The items of a value that is no list or tuple. Raises `Mismatch`."""
        if isinstance(value, str):
            value = self.unfold(Text(value))
            if type(value) is Text:
                raise Mismatch("; write a list in brackets")
        if is_array(value) and getattr(value, "ndim", 0) > 0:
            value = as_written(value)
        has_no_order = isinstance(value, Set) and not isinstance(value, KeysView)
        if has_no_order and not (self.is_unordered or type(value) in self.kept_classes):
            raise Mismatch("; a set has no order")
        if not is_list_like(value):
            raise Mismatch
        return value  # type: ignore[no-any-return]

    def unfold(self, text: Text) -> object:
        return unfold_list(text)

    def holds(self, value: Any) -> bool:
        if not is_list_like(value) or not isinstance(value, self.cls):
            return False
        if isinstance(value, (Mapping, BareList)) or not self._has_room_for(value):
            return False
        return all(node.holds(item) for node, item in zip(self.nodes_for(value), value, strict=True))  # type: ignore[call-overload]

    def can_dump(self, value: object) -> bool:
        """Each item that is not as declared is dumped by its own class, so only the outside has to fit."""
        if type(value) is list or type(value) is tuple:
            return self._has_room_for(value)
        return self.holds(value)

    def dump(self, value: Any) -> list[Any]:
        if self._verbatim_items.issuperset(map(type, value)):
            items = list(value)
        else:
            items = list(map(self._dump, self.nodes_for(value), value))
        if type(value) not in (list, tuple) and isinstance(value, Set):
            items.sort(key=_stable_order)
        return items

    def json_schema(self, definitions: Definitions) -> Json:
        items = [definitions.value(item) for item in self.items]
        if not self.fixed:
            return {"type": "array", "items": items[0]}
        schema = {"type": "array", "minItems": len(items), "maxItems": len(items)}
        return schema | {"prefixItems": items} if items else schema

    def _has_room_for(self, value: Any) -> bool:
        return not self.fixed or len(value) == len(self.items)

    def nodes_for(self, value: Any) -> Iterable[Node]:
        return self.items if self.fixed else repeat(self.items[0], len(value))


def _stable_order(item: object) -> tuple[int, Any]:
    """An order for a set's items that is the same in every process: numbers, then text, then the rest."""
    if isinstance(item, (int, float)):
        return 0, item
    return (1, item) if isinstance(item, str) else (2, repr(item))


class DictOf(Node):
    """A dict, or another mapping of the class `cls`, which `make` builds from a dict."""

    takes_dict = True

    def __init__(self, cls: type, make: Callable[[Any], Any], key: Node, entry: Node, dump: Dump) -> None:
        self._dump = dump
        self.cls = cls
        self.make = make
        self.key = key
        self.entry = entry
        self.as_dict = self
        self.has_sections = entry.has_sections
        self.secret = entry.secret
        self.incidental = entry.incidental
        self.name = f"dict of {key.name} to {entry.name}"
        self.expected = f"a {self.name}"

    def unpack(self, value: object) -> Mapping[Any, object]:
        """The entries of a value that is no dict. Raises `Mismatch`."""
        mapping = self.unfold(Text(value)) if isinstance(value, str) else value
        if not is_mapping(mapping):
            raise Mismatch
        return entries_of(mapping)

    def find_key(self, key: object) -> object:
        """`key` as the dict will have it, so that `1` finds 1 and `red` finds `Color.RED`."""
        if type(key) in self.key.exact:
            return key
        if isinstance(key, BareKey) and self.key.as_dict:
            return scalars.infer(key)
        for member in self.key.members:
            if not (member.as_list or member.as_dict or member.as_section):
                try:
                    return member.convert(key)
                except Mismatch:
                    continue
        return key

    def unfold(self, text: Text) -> object:
        return unfold_mapping(text)

    def holds(self, value: object) -> bool:
        if not is_mapping(value):
            return False
        return all(self.key.holds(key) and self.entry.holds(item) for key, item in entries_of(value).items())

    def can_dump(self, value: object) -> bool:
        return is_mapping(value)

    def dump(self, value: object) -> dict[Any, Any] | Unnamed:
        entries = entries_of(value)
        has_plain_keys = self.key.verbatim.issuperset(map(type, entries))
        if has_plain_keys and self.entry.verbatim.issuperset(map(type, entries.values())):
            return dict(entries)
        keys = list(map(self._dump_key, entries))
        if not all(key is None or isinstance(key, (str, int, float)) for key in keys):
            return Unnamed(value)
        return dict(zip(keys, map(self._dump, repeat(self.entry), entries.values()), strict=True))

    def json_schema(self, definitions: Definitions) -> Json:
        return {"type": "object", "additionalProperties": definitions.value(self.entry)}

    def _dump_key(self, key: object) -> object:
        from cfgutil._schema.syntax import inline

        dumped = self._dump(self.key, key)
        return inline.write(dumped) if isinstance(dumped, list) else dumped


def list_maker(cls: type, default: object, factory: object) -> type | None:
    """The class that `a,b` becomes. Where `cls` is abstract, the field's default decides."""
    is_plain_subclass = issubclass(cls, list) and cls.__init__ is list.__init__
    if cls in LISTS or is_plain_subclass:
        return cls
    if cls in (abc.Set, abc.MutableSet):
        return frozenset if isinstance(default, frozenset) else set
    if cls in (abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable, abc.Reversible):
        return tuple if isinstance(default, tuple) or factory is tuple else list
    return None


def dict_maker(cls: type) -> Callable[[Any], object]:
    if cls is collections.defaultdict:
        return functools.partial(cls, None)
    return dict if inspect.isabstract(cls) else cls


def follow_default(node: ListOf | DictOf, default: object, factory: object) -> None:
    """Give what the node makes all that the default has beside its parts, such as a `maxlen`."""
    if node.cls in (collections.defaultdict, collections.deque) and callable(factory):
        node.make = functools.partial(_like_result_of, factory, node.cls, node.make)
    elif isinstance(node, ListOf) and node.make is tuple and isinstance(default, tuple) and default:
        # An empty tuple is only Python's way to write an empty default. One with items asks for tuples.
        node.kept_classes -= {list}
    elif node.cls is Mapping and isinstance(default, Mapping):
        node.make = functools.partial(refilled, default)


def _like_result_of(
    factory: Callable[[], object], cls: type, make: Callable[[Any], object], parts: Any
) -> object:
    default = factory()
    return refilled(default, parts) if isinstance(default, cls) else make(parts)
