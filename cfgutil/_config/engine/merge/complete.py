"""Recognising plain data that is already as the merge would leave it, so that it is passed on whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._schema.classes.kind import Values
from cfgutil._schema.foreign import entries_of, is_all_none, is_configdict
from cfgutil._schema.given import ABSENT, Given
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Schema
from cfgutil._support.caching import cached

_Test = Callable[[Any], bool]


def is_complete(node: Node, given: Given) -> bool:
    """Whether each section in `given` is a dict of exactly its fields, with no class to choose."""
    return given.origin.kind in ("python", "script") and _test_for(node)(given.value)


def as_dicts(node: Node, given: Given) -> Given:
    """`given` with dicts for the ConfigDicts of its sections, so that it may be complete."""
    return Given(_as_dicts(node, given.value), given.origin)


def _as_dicts(node: Node, value: object) -> object:
    only = node.only
    if isinstance(only, ListOf) and not only.fixed and type(value) is list:
        return [_as_dicts(only.items[0], item) for item in value]
    if type(only) is not Section or not only.sole or only.may_vary() or not is_configdict(value):
        return value
    entries: Any = entries_of(value)
    if type(None) in map(type, entries.values()) and any(_unset_names(only.sole, entries)):
        return value
    for name, inner in _nested_in(only.sole):
        if is_unset(inner, entries.get(name, ABSENT)):
            return value
        if name in entries:
            entries[name] = _as_dicts(inner, entries[name])
    return entries


def _unset_names(schema: Schema, entries: Values) -> Iterator[str]:
    for name, value in entries.items():
        if value is None and name in schema.fields and not schema.fields[name].node.nullable:
            yield name


def is_unset(node: Node, value: object) -> bool:
    """A ConfigDict must hold a key to offer it as a flag, so its None may mean "not given"."""
    if not node.nullable:
        return value is None
    return node.as_section is not None and not node.takes_dict and is_all_none(value)


@cached
def _nested_in(schema: Schema) -> list[tuple[str, Node]]:
    return [(name, field.node) for name, field in schema.fields.items() if field.node.has_sections]


@cached
def _test_for(node: Node) -> _Test:
    only = node.only
    if only is not node and only is not None:
        test = _test_for(only)
        return lambda value: value is None or test(value)
    if isinstance(node, ListOf) and not node.fixed:
        test = _test_for(node.items[0])
        return lambda value: type(value) in (list, tuple) and all(map(test, value))
    if isinstance(node, DictOf):
        test = _test_for(node.entry)
        return lambda value: type(value) is dict and all(map(test, value.values()))
    if type(node) is Section and node.sole and _is_only_its_fields(node.sole):
        return _section_test(node, node.sole)
    return lambda value: False


def _is_only_its_fields(schema: Schema) -> bool:
    """Otherwise a dict of all its fields does not hide all that lies under it."""
    return schema.kind.shape == "object" and schema.kind.unknown_keys == "refuse" and not schema.from_dict


def _section_test(section: Section, schema: Schema) -> _Test:
    has_all, count, may_vary = frozenset(schema.fields).issuperset, len(schema.fields), section.may_vary
    nested: list[tuple[str, _Test]] | None = None

    def test(value: Any) -> bool:
        nonlocal nested
        if type(value) is not dict or len(value) != count or not has_all(value) or may_vary():
            return False
        if nested is None:  # A class may hold itself, so this cannot be done beforehand.
            nested = [(name, _test_for(node)) for name, node in _nested_in(schema)]
        for name, is_complete in nested:  # noqa: SIM110 (`all` would double the time of the whole test)
            if not is_complete(value[name]):
                return False
        return True

    return test
