"""The reader of a union, which tries its members in the order that the node gives."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cfgutil._config.engine.build.sections import hint_for
from cfgutil._config.engine.build.trouble import Reader, Readers, Trouble, as_trouble, only_warn, read_or_note
from cfgutil._config.engine.tree import Alternatives, Draft, meaning
from cfgutil._schema.foreign import as_python, is_mapping
from cfgutil._schema.given import Text
from cfgutil._schema.nodes.node import PLAIN, Mismatch, Node
from cfgutil._schema.nodes.unions import Union


def union_reader(node: Union, readers: Readers) -> Reader:
    exact, only = node.exact_members, node.only
    read_only = readers.of_plain(only) if only else None

    def read(value: Any) -> object:
        if type(value) in exact:
            return value
        if value is None:
            raise Mismatch
        if isinstance(value, str):
            return read_str(value)
        if only and read_only:
            return read_only(only.infer(value) if type(value) is Text else value)
        if type(value) is Text:
            return _read_text(node, value, readers)
        return _read_value(node, value, readers)

    def read_str(value: str) -> object:
        holders = node.members_for_str(value)
        if holders:
            return _first_fit(holders, value, readers)
        if not node.means_none(value):
            return read(meaning(node, Text(value)))
        try:  # In quotes it is None only if it can be nothing else.
            return _first_fit(node.others, value, readers)
        except Mismatch:
            return None

    return read


def _read_text(node: Union, text: Text, readers: Readers) -> object:
    try:
        return _first_fit(node.members_for_text(text.value), text, readers)
    except Mismatch:
        if "," in text.value and node.as_list:
            raise Mismatch("; write a list in brackets") from None
        if node.as_section and node.as_section.presets():
            raise Mismatch(hint_for(node.as_section, text.value)) from None
        raise


def _read_value(node: Union, value: object, readers: Readers) -> object:
    if isinstance(value, Draft) and node.as_section:
        return readers.of(node.as_section)(value)
    if isinstance(value, Alternatives):
        return _best_alternative(value, readers)
    if type(as_python(value)) in PLAIN:
        value = as_python(value)
    is_container = (
        is_mapping(value) or isinstance(value, list) or (node.has_sections and type(value) is tuple)
    )
    containers = node.containers_for(value) if is_container else []
    if len(containers) == 1:
        try:
            return readers.of(containers[0])(value)
        except Mismatch as error:  # Its own message says more than "no member fits".
            raise as_trouble(error, containers[0], value, readers) from None
    # The merge has made a draft of any mapping that is meant for a section.
    members = [each for each in node.members_for_value(value) if each.holds(value) or not each.as_section]
    return _first_fit(members, value, readers)


def _first_fit(members: Iterable[Node], value: object, readers: Readers) -> object:
    for member in members:
        attempt = read_or_note(member, value, readers.strictly())
        if only_warn(attempt.notes):
            return _result(attempt)
    raise Mismatch


def _best_alternative(alternatives: Alternatives, readers: Readers) -> object:
    """The first member that fits with nothing to remark, or else the first that fits with warnings."""
    fitting = []
    for member, given in alternatives.items():
        attempt = read_or_note(member, given, readers.strictly())
        if not attempt.notes:
            return attempt.value
        if only_warn(attempt.notes):
            fitting.append(attempt)
    if not fitting:
        raise Mismatch
    return _result(fitting[0])


def _result(attempt: Trouble) -> object:
    if attempt.notes:
        raise attempt
    return attempt.value
