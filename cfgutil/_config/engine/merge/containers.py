"""Changing single entries of a list or dict, and keeping the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from cfgutil._config.engine.report import Report
from cfgutil._schema.compile import ANY
from cfgutil._schema.given import BareList, Given, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.containers import DictOf, ListOf, unfold_brackets
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.syntax.scalars import read_digits

Merge = Callable[[Node, Sequence[Given], Keys], Given]


class OpenList:
    """A list that is being merged. It has a stack for each item."""

    def __init__(self, node: ListOf, whole: Given, items: Iterable[object] = ()) -> None:
        self._node = node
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
            items.append(merge(self._node.item(index) or ANY, stack, (*keys, index)))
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
        self._stacks = {key: [whole.part(item)] for key, item in entries.items()}
        self._written: dict[object, object] = {}  # How each key of the built dict is written in `_stacks`.
        self.origin: Origin = whole.origin

    def patch(self, patch: Patch, change: Given, keys: Keys, report: Report) -> None:
        self.origin = change.origin
        self._written = self._written or {self._node.find_key(key): key for key in self._stacks}
        for key, value in patch.items():
            found = self._node.find_key(key)
            written = self._written.setdefault(found, found)
            self._stacks.setdefault(written, []).append(change.part(value))

    def close(self, keys: Keys, merge: Merge) -> Given:
        entries = {}
        for key, stack in self._stacks.items():
            entries[key] = merge(self._node.entry, stack, (*keys, key))
        return Given(entries, self.origin)


def _items_to_add(item: Node | None, text: Text) -> list[Given]:
    """`+=c` adds one item and `+=[c,d]` two, but to a list of lists, `+=[c,d]` adds one."""
    try:
        items = unfold_brackets(text).value
    except Mismatch:
        return [text]
    if not isinstance(items, list) or not text.value:
        return [text]
    holds_lists = item is not None and item.takes_list and item.only is item and item is not ANY
    return [text] if holds_lists and not all(isinstance(each.value, list) for each in items) else items
