"""A `ConfigDict` field keeps the checks of ml_collections, whose types are those of the values."""

from __future__ import annotations

from typing import Any

from ml_collections import ConfigDict, FrozenConfigDict

from cfgutil._config.engine.build.trouble import Readers, Trouble, local_note, read_or_note
from cfgutil._config.engine.tree import Edited, Replacing
from cfgutil._schema.compile import node_for
from cfgutil._schema.copying import copy_of
from cfgutil._schema.foreign import as_python, is_mapping
from cfgutil._schema.given import BareList, Given, Kept, Text
from cfgutil._schema.nodes.anything import in_quotes
from cfgutil._schema.nodes.containers import unfold_list
from cfgutil._schema.nodes.jax_types import node_of_default
from cfgutil._schema.nodes.node import Mismatch, Node


def read_replacement(replacing: Replacing, node: Node, readers: Readers) -> object:
    given = replacing.text or Given(replacing.value, replacing.origin)
    result = _as_type_of(readers.plain(replacing.example), given, node, readers.strictly())
    if result.notes:
        raise result
    return result.value


def edited_configdict(edited: Edited, entries: Any) -> object:
    """A default is copied and assigned to, so that its references follow. Any other is made anew."""
    base: Any = edited.base.value
    if type(edited.base) is not Kept:
        return ConfigDict(entries, allow_dotted_keys=True)
    twin = base.as_configdict() if isinstance(base, FrozenConfigDict) else copy_of(base)
    with twin.unlocked(), twin.ignore_type():
        _assign(twin, edited, entries)
    return type(base)(twin) if isinstance(base, FrozenConfigDict) else twin


def _assign(config: ConfigDict, edited: Given, entries: Any) -> None:
    parts: Any = edited.value
    for key, part in parts.items():
        if isinstance(part, Edited) and isinstance(config.get(key), ConfigDict):
            _assign(config[key], part, entries[key])
        elif type(part) is not Kept or key not in config:
            config[key] = entries[key]


def _as_type_of(example: object, given: Given, untyped: Node, readers: Readers) -> Trouble:
    example = as_python(example)
    cls: type = type(example)
    as_any = read_or_note(untyped, given, readers)
    is_text = isinstance(given.value, str)
    if example is None or (as_any.value is None and not (is_text and isinstance(example, str))):
        return as_any
    if _is_quoted_in_flag(given):
        return as_any if isinstance(example, str) else _changed(example, as_any.value)
    if isinstance(example, str) and isinstance(given, Text) and given.origin.kind != "flag":
        # A file has quotes to ask for a str. As text, its `false` would be true.
        return _unless_alike(example, Trouble([], as_any.value))
    if type(example) in (list, tuple):
        return _as_items_of(example, given, untyped, readers) or _unless_alike(example, as_any)
    node = node_of_default(example) or node_for(cls)
    if node.as_section or node.as_list or node.as_dict:
        return _unless_alike(example, as_any)
    typed = read_or_note(node, given, readers)
    if not typed.notes:
        return typed
    if not is_text or type(example) not in (int, float):
        return _unless_alike(example, as_any)
    number = read_or_note(node_for(float), given, readers)
    return typed if number.notes else _changed(example, number.value)


def _as_items_of(example: Any, given: Given, untyped: Node, readers: Readers) -> Trouble | None:
    """The list that text stands for, if any. As in ml_collections, only its bare words need a type."""
    try:
        items = (unfold_list(given) or given).value if isinstance(given, Text) else given.value
    except Mismatch:
        return None
    if type(items) is not BareList:
        return None
    read = [read_or_note(untyped, item, readers) for item in items]
    words = [index for index, item in enumerate(read) if _is_word(items[index], item.value)]
    kinds = set(map(type, example))
    if words and kinds == {str}:
        read = [_as_type_of("", item, untyped, readers) for item in items]
    elif kinds and kinds <= {int, float}:
        for index in words:
            read[index] = _as_type_of(example[0], items[index], untyped, readers)
    notes = [note for index, item in enumerate(read) for note in item.under(index)]
    return Trouble(notes, type(example)(item.value for item in read))


def _is_word(item: Given, value: object) -> bool:
    return isinstance(item, Text) and not item.is_quoted and isinstance(value, str)


def _is_quoted_in_flag(given: Given) -> bool:
    if not isinstance(given, Text) or given.origin.kind != "flag":
        return False
    return given.is_quoted or in_quotes(given) is not None


def _unless_alike(example: object, result: Trouble) -> Trouble:
    value = result.value
    kinds = (is_mapping, callable, lambda each: isinstance(each, (list, tuple)))
    is_alike = isinstance(value, type(example)) or any(test(value) and test(example) for test in kinds)
    return result if is_alike or result.notes else _changed(example, value)


def _changed(example: object, value: object) -> Trouble:
    old, new = type(example).__name__, type(value).__name__
    message = f"changes from {old} to {new}, which ml_collections would refuse; give a value of type {old}"
    return Trouble([local_note(message, "warning")], value)
