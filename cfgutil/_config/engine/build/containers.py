"""The readers of lists and dicts."""

from __future__ import annotations

from typing import Any

from cfgutil._config.engine.build.trouble import (
    FAILURES,
    Reader,
    Readers,
    Trouble,
    as_trouble,
    local_note,
    only_warn,
    read_or_note,
)
from cfgutil._config.engine.report import Note
from cfgutil._config.engine.tree import Edited
from cfgutil._schema.copying import refilled
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import NOWHERE, BareKey, BareList, Given, Patch, Text
from cfgutil._schema.nodes.containers import LISTS, DictOf, ListOf
from cfgutil._schema.nodes.node import PLAIN, Mismatch, Node
from cfgutil._support.text import describe_error, shown

_PLAIN_LISTS = (BareList, set, frozenset)


def list_reader(node: ListOf, readers: Readers) -> Reader:
    of_items = [(readers.of(item), readers.of_plain(item)) for item in node.items]
    exact = PLAIN.intersection(*(item.exact for item in node.items))
    fixed, kept_classes, make = node.fixed, node.kept_classes, node.make

    def read(value: Any) -> object:
        if type(value) is not list and type(value) is not tuple:
            if type(value) not in _PLAIN_LISTS and isinstance(value, LISTS) and isinstance(value, node.cls):
                return read_edited(Edited(list(value), NOWHERE, Given(value, NOWHERE)), node, readers)
            value = node.unpack(value)
        if fixed and len(value) != len(of_items):
            raise Mismatch(f", which has {len(value)}")
        container = type(value) if type(value) in kept_classes else make
        if exact.issuperset(map(type, value)):
            return container(value)
        items: list[object] = []
        notes: list[Note] = []
        for item in value:
            place = len(items) if fixed else 0
            read_given, read_plain = of_items[place]
            try:
                items.append(read_given(item) if isinstance(item, Given) else read_plain(item))
            except FAILURES as error:
                trouble = as_trouble(error, node.items[place], item, readers)
                notes += trouble.under(len(items))
                items.append(trouble.value)
        try:
            result = container(items)
        except TypeError:
            raise Mismatch("; the items of a set must be hashable") from None
        if notes:
            raise Trouble(notes, result)
        return result

    return read


def dict_reader(node: DictOf, readers: Readers) -> Reader:
    read_entry, exact_keys, exact_entries = readers.of(node.entry), node.key.exact, node.entry.exact

    def read(value: Any) -> object:
        if type(value) not in (dict, Patch) and isinstance(value, node.cls) and not is_configdict(value):
            return read_edited(Edited(dict(value), NOWHERE, Given(value, NOWHERE)), node, readers)  # type: ignore[call-overload]
        entries: dict[object, object] = {}
        notes: list[Note] = []
        for written, item in (value if type(value) is dict else node.unpack(value)).items():
            key = written if type(written) in exact_keys else read_key(written, notes)
            if key in entries:
                notes.append(local_note(f"the key {shown(key)} is repeated", keys=(written,)))
            try:
                entries[key] = item if type(item) in exact_entries else read_entry(item)
            except FAILURES as error:
                trouble = as_trouble(error, node.entry, item, readers)
                notes += trouble.under(written)
                entries[key] = trouble.value
        result = entries if node.make is dict else make(entries)
        if notes:
            raise Trouble(notes, result)
        return result

    def read_key(written: object, notes: list[Note]) -> object:
        key = read_or_note(node.key, Text(str(written)) if type(written) is BareKey else written, readers)
        notes += key.under(written)
        return written if key.value.__hash__ is None else key.value

    def make(entries: dict[object, object]) -> object:
        try:
            return node.make(entries)
        except Exception as error:  # A ConfigDict, say, refuses a dot in a key.
            raise Mismatch(f"; {error}") from None

    return read


def read_edited(edited: Edited, node: Node, readers: Readers) -> object:
    """Read the parts as those of a plain container, and put them into one like the base."""
    result = read_or_note(node, edited.value, readers)
    base = edited.base.value
    if only_warn(result.notes):
        try:
            result.value = _like_base(edited, result.value)
        except Exception as error:
            message = (
                f"is no {type(base).__name__} any more, since making one failed: {describe_error(error)}"
            )
            result.notes.append(local_note(message, "warning"))
    if result.notes:
        raise result
    return result.value


def _like_base(edited: Edited, parts: object) -> object:
    if not is_configdict(edited.base.value):
        return refilled(edited.base.value, parts)
    from cfgutil._config.engine.build.configdicts import edited_configdict

    return edited_configdict(edited, parts)
