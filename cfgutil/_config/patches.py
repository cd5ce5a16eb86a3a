"""Changing one entry of a list or dict, and keeping the rest."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence, Set
from typing import Any

from cfgutil._config.report import Report
from cfgutil._schema import inline, words
from cfgutil._schema.containers import Entries
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, Bare, Given, Kept, Listed, Patch, Text
from cfgutil._schema.node import Mismatch, Node
from cfgutil._schema.paths import At

Merge = Callable[[Node, Given | None, Given, At], Given]


def nested(keys: Sequence[Any], given: Given) -> Given:
    """`given` at the end of these keys."""
    for key in reversed(keys):
        given = Given(Patch({key: given}), given.origin)
    return given


def beside(old: Given | None, new: Given) -> Given:
    """Merge under a key that the class does not have, where there is no type to go by."""
    if old is None or type(new.value) is not Patch or not isinstance(old.value, dict):
        return new
    entries = type(old.value)(old.value)
    for key, value in new.value.items():
        entries[key] = beside(entries.get(key) and _wrapped(entries[key], old), _wrapped(value, new))
    return Given(entries, new.origin)


def opened(node: Node, old: Given) -> dict[Any, Given] | list[Given] | None:
    """A copy of the dict or list in `old`, with each part a `Given`. None if there is neither."""
    value = old.value
    if node.as_entries and is_mapping(value):
        entries = entries_of(value).items()
        return {key_in(node.as_entries, key): _wrapped(item, old) for key, item in entries}
    if node.as_items and isinstance(value, (Sequence, Set)) and not isinstance(value, (str, bytes)):
        return (list if type(value) is list else Listed)(_wrapped(item, old) for item in value)
    return None


def patched(
    node: Node, old: Given | None, into: Any, new: Given, at: At, report: Report, merge: Merge
) -> Any:
    """The list or dict `into`, which was opened from `old`, with the entries of a patch."""
    if into is None:
        is_list = node.as_items and (node.as_entries is None or str(next(iter(new.value), "")) == "0")
        into = Listed() if is_list else {}
        if old and _holds_something(old) and not isinstance(old.value, (str, int, float)):
            report.fail(
                (at, new),
                f"holds an instance of {type(old.value).__name__}, which has no entries; give it whole",
            )
    for key, value in new.value.items():
        given = _wrapped(value, new)
        if isinstance(into, dict):
            name = key_in(node.as_entries, key)
            into[name] = merge(node.as_entries.member, into.get(name), given, (at, key))
        elif (index := index_in(node, into, key, room=1)) is None:
            report.fail(((at, key), given), _why_no_index(node, into))
        else:
            before = into[index] if index < len(into) else None
            into[index : index + 1] = [merge(node.as_items.member(index), before, given, (at, index))]
    return _like(old, into)


def added(node: Node, old: Given | None, into: Any, new: Given, at: At, report: Report) -> Any:
    """The list `into`, which was opened from `old`, with what `+=` adds."""
    if into is None:
        into = Listed()
        if _holds_something(old):
            report.fail((at, new), "holds a single value, so there is no list to add to; give it whole")
    into += _additions(node.as_items.member(0), new.value.text)
    return _like(old, into)


def key_in(entries: Entries, key: Any) -> Any:
    """`key` as the dict will have it, so that `1` finds 1 and `red` finds `Color.RED`."""
    if type(key) in entries.key.exact:
        return key
    if isinstance(key, Bare) and entries.key.as_entries:
        return words.infer(key)
    with contextlib.suppress(Mismatch, AttributeError):  # Only a single value can be read with no reader.
        return entries.key.read(key, None, None)  # type: ignore[arg-type]
    return key


def index_in(node: Node, items: list[Any], key: Any, room: int = 0) -> int | None:
    """The place in `items` that `key` names. With `room`, that may be the one after the last."""
    index = words.read_digits(key) if isinstance(key, str) else key
    if type(index) is not int or node.as_items.unordered or not -len(items) <= index < len(items) + room:
        return None
    index += len(items) * (index < 0)
    return index if node.as_items.member(index) else None


def _wrapped(value: Any, within: Given) -> Given:
    if isinstance(value, Given):
        return value
    return Kept(value, within.origin) if type(within) is Kept else Given(value, within.origin)


def _holds_something(old: Given | None) -> bool:
    return old is not None and old.value is not None and old.value is not ABSENT


def _like(old: Given | None, container: Any) -> Any:
    return tuple(container) if old and isinstance(old.value, tuple) else container


def _why_no_index(node: Node, items: list[Any]) -> str:
    if node.as_items.unordered:
        return "a set has no order; add to it with +=, or give it whole"
    if not items:
        return "no such item; the list is empty, and its first item would be [0]"
    return f"no such item; the last is [{len(items) - 1}]"


def _additions(member: Node | None, text: Text) -> list[Given]:
    """`+=c` adds one item and `+=[c,d]` two, but to a list of lists, `+=[c,d]` adds one."""
    try:
        items = inline.parse(text).value
    except ValueError:
        return [text]
    if not isinstance(items, list) or not text.value:
        return [text]
    holds_lists = member is not None and member.as_items is member
    return [text] if holds_lists and not all(isinstance(item.value, list) for item in items) else items
