"""Changing single entries of a list or dict, and keeping the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from cfgutil._config.engine.report import Report
from cfgutil._config.engine.tree import Edited, Replacing
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import DEFAULT, Append, BareList, Given, Kept, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.anything import ByExample
from cfgutil._schema.nodes.containers import LISTS, DictOf, ListOf, unfold_brackets
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.syntax.scalars import read_digits
from cfgutil._support.text import did_you_mean

Merge = Callable[[Node, Sequence[Given], Keys], Given]


class OpenList:
    """A list that is being merged. It has a stack for each item."""

    def __init__(self, node: ListOf, whole: Given, items: Iterable[object] = ()) -> None:
        self._node = node
        self._whole = whole
        self._stacks = [[whole.part(item)] for item in items]
        self._make: Callable[[list[Given]], object] = BareList
        if type(whole.value) is list:
            self._make = list
        elif isinstance(whole.value, tuple):
            self._make = tuple
        self.origin: Origin = whole.origin

    def patch(self, patch: Patch, change: Given, keys: Keys, report: Report) -> None:
        self.origin = change.origin
        for key, value in patch.items():
            given, index = change.part(value), self._index(key)
            if index is None:
                report.fail((*keys, key), self._why_no_item(), given.origin)
            elif index == len(self._stacks):
                self._stacks.append([given])
            else:
                self._stacks[index].append(given)

    def append(self, text: Text) -> None:
        self.origin = text.origin
        self._stacks += [[item] for item in _items_to_add(self._node.item(0), text)]

    def close(self, keys: Keys, merge: Merge) -> Given:
        items = []
        for index, stack in enumerate(self._stacks):
            node = self._node.item(index) or ANY
            items.append(_against_example(node, merge(node, stack, (*keys, index)), stack, stack[0]))
        base = self._whole.value
        is_special = isinstance(base, LISTS) and type(base) not in (list, tuple, BareList)
        if is_special and (type(self._whole) is Kept or isinstance(base, self._node.cls)):
            return Edited(self._make(items), self.origin, self._whole)
        return Given(self._make(items), self.origin)

    def _index(self, key: object) -> int | None:
        """The item that `key` names, which may be the one after the last."""
        index, count = read_digits(key) if isinstance(key, str) else key, len(self._stacks)
        if type(index) is not int or self._node.is_unordered or not -count <= index <= count:
            return None
        if index < 0:
            index += count
        return index if self._node.item(index) else None

    def _why_no_item(self) -> str:
        if self._node.is_unordered:
            return "a set has no order; add to it with +=, or give it whole"
        if not self._stacks:
            return "no such item; the list is empty, and its first item would be [0]"
        return f"no such item; the last is [{len(self._stacks) - 1}]"


class OpenDict:
    """A dict that is being merged. It has a stack for each key."""

    def __init__(self, node: DictOf, whole: Given, entries: Mapping[Any, object]) -> None:
        self._node = node
        self._whole = whole
        self._known = entries
        self._stacks = {key: [whole.part(item)] for key, item in entries.items()}
        self._written: dict[object, object] = {}  # How each key of the built dict is written in `_stacks`.
        self.origin: Origin = whole.origin

    def has_entries(self) -> bool:
        return bool(self._stacks)

    def patch(self, patch: Patch, change: Given, keys: Keys, report: Report) -> None:
        self.origin = change.origin
        self._written = self._written or {self._node.find_key(key): key for key in self._stacks}
        for key, value in patch.items():
            found = self._node.find_key(key)
            written = self._written.setdefault(found, found)
            given = change.part(value)
            # In an empty ConfigDict there is no key that could have been misspelt.
            if written not in self._stacks and self._known and type(self._node.entry) is ByExample:
                hint = did_you_mean(written, map(str, self._known))
                report.warn((*keys, written), f"is a new key in a ConfigDict{hint}", given.origin)
            self._stacks.setdefault(written, []).append(given)

    def close(self, keys: Keys, merge: Merge) -> Given:
        entries = {}
        for key, stack in self._stacks.items():
            entries[key] = merge(self._node.entry, stack, (*keys, key))
            if key in self._known and len(stack) > 1:
                entries[key] = _against_example(self._node.entry, entries[key], stack, self._example(key))
        return (
            Edited(entries, self.origin, self._whole) if self._keeps_class() else Given(entries, self.origin)
        )

    def _example(self, key: object) -> Given:
        """The first value of a key. A placeholder has none, but it has a type."""
        first, base = self._stacks[key][0], self._whole.value
        cls = base.get_type(key) if first.value is None and is_configdict(base) else None  # type: ignore[attr-defined]
        return Kept(cls(), DEFAULT) if cls and cls in (bool, int, float, str, tuple, list) else first

    def _keeps_class(self) -> bool:
        """A ConfigDict that a layer gives is only the form of its source, unless the field is one."""
        base = self._whole.value
        if base is None or type(base) in (dict, Patch):
            return False
        if type(self._whole) is Kept:
            return True
        if is_configdict(base):
            return type(self._node.entry) is ByExample and self._node.cls is dict
        return isinstance(base, self._node.cls)


def _against_example(node: Node, merged: Given, stack: Sequence[Given], example: Given) -> Given:
    """In a ConfigDict, a value that replaces another is handed on with it. A reference has its own type."""
    if type(node) is not ByExample or len(stack) == 1 or (isinstance(merged, Text) and merged.has_reference):
        return merged
    is_edit = type(stack[-1].value) in (Patch, Append) and not isinstance(example.value, (str, int, float))
    return merged if is_edit else Replacing(merged, example)


def _items_to_add(item: Node | None, text: Text) -> list[Given]:
    """`+=c` adds one item and `+=[c,d]` two, but to a list of lists, `+=[c,d]` adds one."""
    try:
        items = unfold_brackets(text).value
    except Mismatch:
        return [text]
    if not isinstance(items, list) or not text.value:
        return [text]
    only = item.only if item else None
    holds_lists = only is not None and only.takes_list and not only.takes_dict
    return [text] if holds_lists and not all(isinstance(each.value, list) for each in items) else items
