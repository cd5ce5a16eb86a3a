"""The build stage: from a resolved tree to a config. It checks each value and constructs each section.

Each node compiles once to a closure. A value that does not fit raises, and whatever holds it makes a note,
goes on with its other parts, and then raises all its notes together.
"""

from __future__ import annotations

import functools
from typing import Any

from cfgutil._config.engine.build.containers import dict_reader, list_reader, read_edited
from cfgutil._config.engine.build.sections import section_reader
from cfgutil._config.engine.build.trouble import (
    FAILURES,
    Goal,
    OutOfBounds,
    Reader,
    Trouble,
    as_trouble,
    local_note,
    only_warn,
    read_or_note,
)
from cfgutil._config.engine.build.unions import union_reader
from cfgutil._config.engine.report import Note
from cfgutil._config.engine.tree import Alternatives, Draft, Edited, Failed, Place, Replacing, meaning
from cfgutil._schema.compile import ANY
from cfgutil._schema.copying import copy_of
from cfgutil._schema.foreign import entries_of, is_configdict
from cfgutil._schema.given import ABSENT, DEFAULT, NOWHERE, BareList, Given, Kept, Patch, Text
from cfgutil._schema.nodes.anything import Anything, ByExample, Like
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.nodes.unions import Union
from cfgutil._schema.syntax.scalars import NONES
from cfgutil._support.caching import cached


def build(root: Node, tree: Given, strict: bool = True, goal: Goal = "config") -> tuple[object, list[Note]]:
    """The config, and the notes on it. If one of those is fatal, the config is of no use."""
    readers = _readers(strict, goal)
    try:
        return readers.of(root)(tree), []
    except FAILURES as error:
        trouble = as_trouble(error, root, tree, readers)
        return trouble.value, trouble.notes


def build_part(place: Place, given: Given, strict: bool) -> tuple[object, list[Note]]:
    """The value that `given` has at one place of a config, and the fatal notes on it."""
    readers = _readers(strict, "part")
    trouble = read_or_note(place.node, given, readers)
    if place.field and trouble.notes:
        from cfgutil._config.engine.build.fields import review_field

        trouble = review_field(place.field, given, trouble, readers)
    for note in trouble.under(*place.keys):
        note.is_placed = True
        if place.secret:
            note.mask()
    return trouble.value, [note for note in trouble.notes if note.is_fatal(strict)]


class _Readers:
    """Compiles nodes to readers."""

    def __init__(self, strict: bool, goal: Goal) -> None:
        self.strict = strict
        self.goal = goal
        self.of = cached(self._of)
        self.of_plain = cached(self._of_plain)

    def strictly(self) -> _Readers:
        return _readers(True, self.goal)

    def plain(self, value: object) -> object:
        """`value` with the text in it read as YAML would read it, as far as that can be done."""
        return read_or_note(ANY, value, self).value

    def _of(self, node: Node) -> Reader:
        """The reader of anything that a tree may hold."""
        read_plain, exact = self.of_plain(node), node.exact

        def read(value: object) -> object:
            if type(value) is Kept:
                return copy_of(value.value)
            if isinstance(value, Given):
                if type(value) in (Edited, Replacing):
                    return self._read_change(node, value)
                value = _meaning_of(node, value) if type(value) is Text else value.value
                if value is ABSENT:
                    raise Trouble([local_note(f"is missing; give {node.expected}", "missing")], ABSENT)
                if type(value) is Failed:
                    if node is not ANY or value.data is ABSENT:
                        raise Trouble(list(value.notes), self.plain(value.data))
                    value = value.data
            return value if type(value) in exact else read_plain(value)

        return read

    def _of_plain(self, node: Node) -> Reader:
        """The reader of a value that is not itself a `Given`."""
        read: Reader = node.convert
        if isinstance(node, Section):
            read = section_reader(node, self)
        elif isinstance(node, ListOf):
            read = list_reader(node, self)
        elif isinstance(node, DictOf):
            read = dict_reader(node, self)
        elif isinstance(node, Union):
            read = union_reader(node, self)
        elif isinstance(node, Anything):
            read = functools.partial(self._read_anything, node)
        elif isinstance(node, Like):
            read = functools.partial(self._read_like, node)
        elif node.wants_plain_data:
            read = functools.partial(self._read_plain_data, node)
        return functools.partial(_read_within_bounds, node, read) if node.bounds else read

    def _read_change(self, node: Node, change: Any) -> object:
        if type(change) is Edited:
            return read_edited(change, node, self)
        from cfgutil._config.engine.build.configdicts import read_replacement

        return read_replacement(change, node, self)

    def _read_anything(self, node: Anything, value: Any) -> object:
        if isinstance(value, Alternatives):
            return self.of(ANY)(next(iter(value.values())))
        if isinstance(value, Draft):
            given = {name: item for name, item in value.given.items() if not _is_default(item)}
            value = {**value.tag, **given, **value.extra}
        if type(value) in (list, tuple, BareList):
            return self.of_plain(node.as_list)(value)
        if type(node) is ByExample and is_configdict(value):
            return self._read_change(node, Edited(entries_of(value), NOWHERE, Given(value, NOWHERE)))
        if type(value) in (dict, Patch) or is_configdict(value):
            return self.of_plain(node.as_dict)(value)
        return set(value) if type(value) is set else value

    def _read_like(self, node: Like, value: object) -> object:
        if isinstance(value, str) and value in NONES:
            return None
        return self.of_plain(node.like if isinstance(value, (str, BareList)) else ANY)(value)

    def _read_plain_data(self, node: Node, value: object) -> object:
        if node.holds(value):
            return value
        unfolded = node.unfold(Text(value)) if isinstance(value, str) else None
        data = read_or_note(ANY, unfolded or value, self)
        if not only_warn(data.notes):
            raise data
        return node.convert(data.value)


_readers = cached(_Readers)


def _meaning_of(node: Node, text: Text) -> object:
    value = meaning(node, text)
    other = node.other_reading(text.value) if value is text.value and not text.is_quoted else ""
    if other:
        message = (
            f"is taken as text, though other tools read {value} as {other}; write that, or put it in quotes"
        )
        note = local_note(message, "warning")
        note.masked = "is taken as text, though other tools would not; put it in quotes"
        raise Trouble([note], value)
    return value


def _is_default(value: object) -> bool:
    return isinstance(value, Given) and value.origin is DEFAULT


def _read_within_bounds(node: Node, read: Reader, value: object) -> object:
    try:
        result, notes = read(value), []
    except Trouble as trouble:
        result, notes = trouble.value, trouble.notes
    for bound in node.bounds:
        if only_warn(notes) and not bound.admits(result):
            raise OutOfBounds(bound.wanted, result)
    if notes:
        raise Trouble(notes, result)
    return result
