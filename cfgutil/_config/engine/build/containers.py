"""Reading lists and dicts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.data import EditedDict, EditedList, Failed, parts_of
from cfgutil._config.engine.findings import Finding
from cfgutil._schema.copying import copy_of, refilled
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import BareKey, BareList, Kept, Keys, Patch, Text
from cfgutil._schema.nodes.containers import LISTS, DictOf, ListOf
from cfgutil._schema.nodes.node import Mismatch
from cfgutil._support.text import describe_error, shown

if TYPE_CHECKING:
    from cfgutil._config.engine.build import Builder


def read_list(builder: Builder, node: ListOf, value: Any, keys: Keys) -> object:
    if type(value) not in (list, tuple, BareList, EditedList):
        is_special = isinstance(value, LISTS) and isinstance(value, node.cls) and type(value) not in LISTS[:4]
        value = parts_of(value, keeps_class=True) if is_special else node.unpack(value)
    if node.fixed and len(value) != len(node.items):
        raise Mismatch(f", which has {len(value)}")
    items = value
    if not node.exact_items.issuperset(map(type, value)):
        pairs = enumerate(zip(node.nodes_for(value), value, strict=True))
        items = [builder.read(inner, item, (*keys, index)) for index, (inner, item) in pairs]
    if type(value) is EditedList:
        return _like(value.like, items)
    try:
        return (type(value) if type(value) in node.kept_classes else node.make)(items)
    except TypeError:
        raise Mismatch("; the items of a set must be hashable") from None


def read_dict(builder: Builder, node: DictOf, value: Any, keys: Keys) -> object:
    if type(value) not in (dict, Patch, EditedDict):
        is_special = isinstance(value, node.cls) and not is_configdict(value)
        value = parts_of(value, keeps_class=True) if is_special else node.unpack(value)
    entries: dict[object, object] = {}
    for written, item in value.items():
        key = written if type(written) in node.key.exact else _read_key(builder, node, written, keys)
        if key in entries:
            builder.findings.append(Finding((*keys, written), f"the key {shown(key)} is repeated"))
        is_exact = type(item) in node.entry.exact and type(item) is not str
        entries[key] = item if is_exact else builder.read(node.entry, item, (*keys, written))
        if type(item) is Failed and item.findings[0].level == "unknown":
            del entries[key]
    if type(value) is EditedDict and is_configdict(value.like):
        return _edited_configdict(value, entries)
    if type(value) is EditedDict and value.like is not None:
        return _like(value.like, entries)
    try:
        return entries if node.make is dict else node.make(entries)
    except Exception as error:  # A ConfigDict, say, refuses a dot in a key.
        raise Mismatch(f"; {error}") from None


def _read_key(builder: Builder, node: DictOf, written: object, keys: Keys) -> object:
    key = builder.read(
        node.key, Text(str(written)) if type(written) is BareKey else written, (*keys, written)
    )
    return written if key.__hash__ is None else key


def _like(container: object, parts: object) -> object:
    try:
        return refilled(container, parts)
    except Exception as error:
        reason = f"making another {type(container).__name__} failed: {describe_error(error)}"
        raise Mismatch(message=f"cannot be changed in part, since {reason}; give it whole") from None


def _edited_configdict(edited: EditedDict, entries: dict[Any, Any]) -> object:
    """A default is copied and assigned to, so that its references follow. Any other is made anew."""
    from ml_collections import ConfigDict, FrozenConfigDict

    is_frozen = isinstance(edited.like, FrozenConfigDict)
    if not edited.is_default:
        config = ConfigDict(entries, allow_dotted_keys=True)
    else:
        config = edited.like.as_configdict() if is_frozen else copy_of(edited.like)
        with config.unlocked(), config.ignore_type():
            _assign(config, edited, entries)
    return type(edited.like)(config) if is_frozen and edited.is_default else config


def _assign(config: Any, edited: EditedDict, entries: Any) -> None:
    for key, part in edited.items():
        if type(part) is EditedDict and is_configdict(config.get(key)):
            _assign(config[key], part, entries[key])
        elif key in entries and (type(part) is not Kept or key not in config):
            config[key] = entries[key]
