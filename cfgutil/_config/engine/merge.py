"""The second stage: one layer's data is laid over another's. It looks only at what both of them have.

It checks no value and knows no default. What it cannot finish without one, or without the value of something
that was deferred, it leaves as a `Stack`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cfgutil._config.engine.data import (
    Deferred,
    Draft,
    EditedDict,
    Failed,
    Stack,
    Typed,
    is_need,
    new_draft,
    parts_of,
)
from cfgutil._config.engine.examples import as_replacement
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.origins import first_origin
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import is_array, is_configdict, is_mapping
from cfgutil._schema.given import ABSENT, Append, BareList, Kept, Patch, Text, as_text
from cfgutil._schema.nodes.anything import ByExample
from cfgutil._schema.nodes.containers import DictOf, ListOf, is_list_like
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.syntax.scalars import YAML_NULLS, read_digits
from cfgutil._support.text import did_you_mean
from cfgutil._support.trees import children


def merge_all(node: Node, values: Iterable[object]) -> object:
    merged: object = ABSENT
    for value in values:
        merged = merge(node, merged, value)
    return merged


def merge(node: Node, old: Any, new: Any) -> object:
    """`new` on top of `old`. Neither is changed."""
    if new is ABSENT:
        return old
    if type(new) is Stack:
        return merge_all(node, [old, *new])
    if old is ABSENT or not _is_change(new):
        return new
    if type(new) is Deferred or is_need(old):
        return _stacked(old, new)
    if type(new) is Draft:
        return _merge_section(node, old, new)
    if type(old) is Failed:
        return unchanged(node, old)
    return _edit(node, old.value if type(old) is Typed else old, new)


def _is_change(value: object) -> bool:
    """Whether a value keeps some of what lies under it."""
    if type(value) is Draft:
        return value.base is ABSENT and not value.restarts
    return type(value) in (Patch, Append, Deferred)


def _stacked(old: object, new: object) -> Stack:
    """A later preset, file or reference for a section takes the place of an earlier one. Single keys stay."""
    stack = Stack(old if type(old) is Stack else [old])
    if _is_deferred_name(new):
        stack = Stack(value for value in stack if not _is_deferred_name(value))
    stack.append(new)
    return stack


def _is_deferred_name(value: object) -> bool:
    return type(value) is Deferred and type(value.written) is Text


def _merge_section(node: Node, old: Any, new: Draft) -> object:
    if type(old) is Kept and node.as_section and node.as_section.class_of(old.value) is new.schema:
        old = new_draft(new.schema, old.value)
    if type(old) is Draft and old.schema is new.schema:
        merged = old.copy()
        for name, value in new.items():
            merged[name] = merge(new.schema.node_of(name), old[name], value) if name in old else value
        merged.named_by = new.named_by or old.named_by
        merged.strays = {**old.strays, **new.strays}
        return merged
    if new.named_by is None and _is_mistake(node, old):
        return unchanged(node, old)
    merged = new.copy()
    merged.restarts = True
    return merged


def _is_mistake(node: Node, old: object) -> bool:
    """Whether a value that cannot be changed in part, such as a misspelt class, must stay to be reported."""
    if type(old) is Failed:
        return True
    if old is None or type(old) in (Kept, Draft):
        return False
    return node.only is not None and not node.holds(old)  # In a union, the change may be for another member.


def unchanged(node: Node, mistake: object) -> Failed:
    """A mistake that a change was meant for. The change is lost, so no converter may accept the mistake."""
    lost = Finding((), "cannot be changed in part, since it has no such parts; give it whole", "consequence")
    if type(mistake) is Failed:
        return Failed(*mistake.findings, lost, written=mistake.written)
    return Failed(lost, written=Typed(node, mistake))


def _edit(node: Node, old: Any, edit: Any) -> object:
    """A list or dict with a patch or an addition. Where there is none yet, the edit starts one."""
    is_kept = type(old) is Kept
    held = old.value if is_kept else _contents(node, old)
    if node.as_list is None and node.as_dict is None and _is_container(old.value if is_kept else old):
        node = ANY  # In `list[str] | list[list[str]]`, an item need not be of the first list's type.
    if node.as_dict and is_mapping(held) and type(held) is not Draft and type(edit) is Patch:
        return _patch_dict(node.as_dict, _opened(node.as_dict, held, is_kept), edit)
    if node.as_list and is_list_like(held):
        items = _opened(node.as_list, held, is_kept)
        return _patch_list(node.as_list, items, edit) if type(edit) is Patch else _extended(items, edit)
    if not is_kept and (node.as_list or node.as_dict) and _is_mistake(node, held):
        return unchanged(node, old)
    if type(edit) is Append:
        if held is not None:
            return _failed("holds a single value, so there is no list to add to; give it whole")
        return _extended(BareList(), edit)
    if node.as_list is None and node.as_dict is None:
        return _patch_dict(ANY.as_dict, {}, edit)  # The build will report that this is no dict.
    if held is not None and not isinstance(held, (Text, str, int, float, Draft)):
        return _failed(f"holds an instance of {type(held).__name__}, which has no entries; give it whole")
    if node.as_list and (node.as_dict is None or _starts_at_zero(edit)):
        return _patch_list(node.as_list, BareList(), edit)
    return _patch_dict(node.as_dict or ANY.as_dict, {}, edit)


def container_for(node: Node, old: Any, mapping: Any) -> Node:
    """In a union of a list and a dict, the one that `mapping` is for if it is laid over `old`."""
    if node.as_list is None or node.as_dict is None:
        return node
    held = old.value if type(old) in (Kept, Typed) else old
    held = held if type(old) is Kept else _contents(node, held)
    is_list = is_list_like(held) if _is_container(held) else _starts_at_zero(mapping)
    return node.as_list if is_list and type(mapping) is Patch else node.as_dict


def _starts_at_zero(patch: Any) -> bool:
    return str(next(iter(patch), "")) == "0"


def _is_container(value: object) -> bool:
    return type(value) is not Draft and (is_mapping(value) or is_list_like(value))


def _contents(node: Node, value: Any) -> object:
    """The list, dict or None that an array or text stands for. Any other value is returned as it is."""
    if is_array(value) and value.ndim > 0:
        return value.tolist()
    if type(value) is Text and value.value in YAML_NULLS and not (value.is_quoted or value.is_flag):
        return None
    try:
        return node.unfold(as_text(value)) if isinstance(value, (str, Text)) else value
    except Mismatch:
        return value


def _opened(node: ListOf | DictOf, container: Any, is_kept: bool) -> Any:
    """The container's parts. Those of a default stay unchecked."""
    is_own_class = isinstance(container, node.cls) or (is_configdict(container) and _is_by_example(node))
    parts = parts_of(container, keeps_class=is_kept or is_own_class)
    if is_kept and type(parts) is EditedDict:
        parts.is_default = True
    if is_kept:
        for key, part in list(children(parts)):
            parts[key] = Kept(part)
    return parts


def _is_by_example(node: ListOf | DictOf) -> bool:
    return type(node) is DictOf and type(node.entry) is ByExample


def _patch_dict(node: DictOf, entries: dict[Any, Any], patch: Patch) -> object:
    written = {node.find_key(key): key for key in entries}
    if _is_by_example(node) and not entries:
        entries = entries if type(entries) is EditedDict else EditedDict()
        entries.was_empty = True
    is_closed = _is_by_example(node) and not getattr(entries, "was_empty", False)
    for key, value in patch.items():
        found = node.find_key(key)
        if found in written:
            entries[written[found]] = _merge_part(node.entry, entries, written[found], value)
        elif is_closed:
            hint = did_you_mean(found, map(str, written)) or "; to add keys, give the whole dict"
            entries[found] = Failed(Finding((), f"is no key of this ConfigDict{hint}", "unknown"))
        else:
            entries[found] = value
    return entries


def _patch_list(node: ListOf, items: list[Any], patch: Patch) -> object:
    for key, value in patch.items():
        index: Any = read_digits(key) if isinstance(key, str) else key
        count = len(items)
        is_in_range = type(index) is int and -count <= index <= count and not node.is_unordered
        item = node.item(index + count if index < 0 else index) if is_in_range else None
        if item is None:
            return Failed(Finding((key,), _why_no_item(node, count), origin=first_origin(value)))
        if index == count:
            items.append(value)
        else:
            items[index] = _merge_part(item, items, index, value)
    return items


def _merge_part(node: Node, parts: Any, key: object, value: object) -> object:
    if type(node) is ByExample and not _is_change(value) and type(value) is not Stack:
        return as_replacement(parts, key, value)
    return merge(node, parts[key], value)


def _extended(items: list[Any], append: Any) -> object:
    items.extend(append.items)
    return items


def _why_no_item(node: ListOf, count: int) -> str:
    if node.is_unordered:
        return "a set has no order; add to it with +=, or give it whole"
    if not count:
        return "no such item; the list is empty, and its first item would be [0]"
    return f"no such item; the last is [{count - 1}]"


def _failed(message: str) -> Failed:
    return Failed(Finding((), message))
