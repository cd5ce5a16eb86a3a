"""Reading single values and values of no declared type, and saying why one does not fit."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.build.containers import read_dict, read_list
from cfgutil._config.engine.data import EditedDict, EditedList, parts_of
from cfgutil._config.engine.examples import is_ambiguous
from cfgutil._config.engine.findings import Finding
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import ABSENT, BareList, Keys, Patch, Text
from cfgutil._schema.nodes.anything import Anything, ByExample, Like, Unknown
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.syntax import scalars
from cfgutil._support.credentials import names_credential
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK, shown

if TYPE_CHECKING:
    from cfgutil._config.engine.build import Builder

_LISTS = (list, tuple, BareList, EditedList)
_DICTS = (dict, Patch, EditedDict)


def meaning(node: Node, text: Text) -> object:
    """What `text` is to its type, before it is converted. Raises `Mismatch`."""
    unfolded = node.unfold(text)
    if unfolded is not text:
        return unfolded
    value = text.value if text.is_quoted else node.infer(text)
    if type(node) is Unknown and value is not None:
        raise node.refusal()
    if isinstance(node, Anything) and value is text.value and is_ambiguous(text):
        other = "null" if value == "None" else str(scalars.read_bool(text.value)).lower()
        raise Mismatch(
            message=f'has no type, so {value} has two meanings; write {other}, or "{value}" for the text'
        )
    return value


def read_leaf(builder: Builder, node: Node, value: object, keys: Keys) -> object:
    if not node.wants_plain_data or node.holds(value):
        return node.convert(value)
    unfolded = node.unfold(Text(value)) if isinstance(value, str) else value
    return node.convert(builder.plain(value if type(unfolded) is Text else unfolded))


def read_anything(builder: Builder, node: Anything, value: Any, keys: Keys) -> object:
    if type(node) is Unknown and (isinstance(value, str) or type(value) in _DICTS or is_configdict(value)):
        raise node.refusal()
    if type(value) in _LISTS:
        return read_list(builder, node.as_list, value, keys)
    if type(node) is ByExample and is_configdict(value):
        return read_dict(builder, node.as_dict, parts_of(value, keeps_class=True), keys)
    if type(value) in _DICTS or is_configdict(value):
        return read_dict(builder, node.as_dict, value, keys)
    return set(value) if type(value) is set else value


def read_like(builder: Builder, node: Like, value: object, keys: Keys) -> object:
    if isinstance(value, str) and value in scalars.NONES:
        return None
    is_written = isinstance(value, str) or (isinstance(value, list) and node.like.wants_plain_data)
    return builder.convert(node.like if is_written else ANY, value, keys)


def mismatch(node: Node, value: object, data: object, error: Mismatch, keys: Keys) -> Finding:
    """The finding for a `value` that does not fit `node`. `data` is the value as plain data."""
    from cfgutil._schema.secrets import leads_to_secret

    if error.message:
        finding = Finding(keys, error.message, "mismatch")
        finding.masked = error.message.replace(data, MASK) if type(data) is str and data else error.message
        return finding
    if error.got is not ABSENT:
        got = shown(error.got)
    elif is_config_object(data):
        got = f"an instance of {type(data).__name__}"
    else:
        got = shown(SECRETS.masked_data(value.value if type(value) is Text else data))
    # A word that was typed for a section is a misspelt class. Anything else there may be its secret.
    is_typed_word = got.strip("'").isidentifier() and not (type(value) is Text and value.origin.is_reused)
    has_credential = any(map(names_credential, re.findall(r"[\w-]+(?=:)", got)))
    if has_credential or (not is_typed_word and leads_to_secret(node)):
        got = MASK
    expected = error.wanted or node.expected
    start = f"expected {expected}; got" if ", " in expected else f"expected {expected}, got"
    finding = Finding(keys, f"{start} {got}{error.hint}", "mismatch")
    finding.masked = f"{start} {MASK}"
    return finding
