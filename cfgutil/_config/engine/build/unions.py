"""Reading a union, whose members are tried in the order that its node gives."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.build.sections import hint_for
from cfgutil._schema.foreign import as_python, is_mapping
from cfgutil._schema.given import Keys, Text
from cfgutil._schema.nodes.node import PLAIN, Mismatch, Node
from cfgutil._schema.nodes.unions import Union

if TYPE_CHECKING:
    from cfgutil._config.engine.build import Builder


def read_union(builder: Builder, node: Union, value: Any, keys: Keys) -> object:
    if type(value) in node.exact_members:
        return value
    if value is None:
        raise Mismatch
    if isinstance(value, str):
        return _read_str(builder, node, value, keys)
    if node.only:
        return builder.convert(node.only, value, keys)
    if type(value) is Text:
        return _read_text(builder, node, value, keys)
    if type(as_python(value)) in PLAIN:
        value = as_python(value)
    is_container = (
        is_mapping(value) or isinstance(value, list) or (node.has_sections and type(value) is tuple)
    )
    members = node.containers_for(value) if is_container else []
    if len(members) == 1:  # Its own message says more than "no member fits".
        return builder.read(members[0], value, keys)
    return _first_fit(builder, dict.fromkeys([*members, *node.members_for_value(value)]), value, keys)


def _read_str(builder: Builder, node: Union, value: str, keys: Keys) -> object:
    holders = node.members_for_str(value)
    if holders:
        return _first_fit(builder, holders, value, keys)
    if not node.means_none(value):
        return builder.convert(node, Text(value), keys)
    try:  # In quotes it is None only if it can be nothing else.
        return _first_fit(builder, node.others, value, keys)
    except Mismatch:
        return None


def _read_text(builder: Builder, node: Union, text: Text, keys: Keys) -> object:
    members = list(node.members_for_text(text.value))
    try:
        return _first_fit(builder, members, text, keys)
    except Mismatch:
        if members and members[-1].is_untyped:  # It has no type, and its own message says more.
            return builder.convert(members[-1], text, keys)
        if "," in text.value and node.as_list:
            raise Mismatch("; write a list in brackets") from None
        if node.as_section and node.as_section.presets():
            raise Mismatch(hint_for(node.as_section, text.value)) from None
        raise


def _first_fit(builder: Builder, members: Iterable[Node], value: object, keys: Keys) -> object:
    for member in members:
        result, findings = builder.attempt(member, value, keys)
        if not any(finding.is_fatal() for finding in findings):
            builder.findings += findings
            return result
    raise Mismatch
