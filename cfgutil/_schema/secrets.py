"""Finding the `Secret` fields of a class, and keeping their values out of messages."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from cfgutil._schema.classes.kind import Unbuilt, Values
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.nodes.node import PLAIN, Hidden, Node, Unnamed
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.options import nodes_along
from cfgutil._schema.schema import Field, Schema
from cfgutil._schema.syntax import paths
from cfgutil._support.credentials import names_credential
from cfgutil._support.known_secrets import LONG, SECRETS
from cfgutil._support.text import MASK
from cfgutil._support.trees import children


def is_secret(cfg: object, path: str) -> bool:
    """Whether a path of a config or of its class is a secret, lies under one, or leads to one."""
    try:
        steps = list(nodes_along(root_of(cfg), paths.split(path)))
    except ValueError:
        return False
    return any(node.secret for nodes in steps for node in nodes) or any(map(leads_to_secret, steps[-1]))


def is_unmarked_secret(key: object, data: object) -> bool:
    """Whether a dump is a secret by the name of its field or key, or by its class."""
    if isinstance(data, Unnamed):
        return hasattr(type(data.value), "get_secret_value")
    if not names_credential(key):
        return False
    items = data if type(data) is list else [data]
    return all(item is None or (isinstance(item, str) and item not in SECRETS.public) for item in items)


def leads_to_secret(start: Node) -> bool:
    seen, unseen = set(), [start]
    while unseen:
        node = unseen.pop()
        if node.secret:
            return True
        seen.add(node)
        unseen += (inner for inner in _inner_nodes(node) if inner not in seen)
    return False


def _inner_nodes(node: Node) -> Iterator[Node]:
    if node.as_section:
        for schema in node.as_section.variants():
            yield from (field.node for field in schema.fields.values())
    if node.as_dict:
        yield node.as_dict.entry
    if node.as_list:
        yield from node.as_list.items


def scrubbed(message: str, schema: Schema, values: Values) -> str:
    """`message`, which the user's own code wrote, without the secrets among a section's `values`."""
    for secret in sorted(filter(None, _secrets_in(schema, values)), key=len, reverse=True):
        message = message.replace(secret, MASK)
    return message


def remember_secrets(root: Node, config: object) -> None:
    """Let runs mask the config's secrets. A config that cannot be dumped must still load."""
    with contextlib.suppress(Exception):
        remember_dumped(root.dump(config))


def remember_dumped(data: object, name: object = None) -> None:
    """Let the process know the secrets of a dump, which is the value of the field or key `name`."""
    if not isinstance(data, (dict, list)):
        secret = Hidden(data) if type(data) is str and is_unmarked_secret(name, data) else data
        SECRETS.add(_texts(secret, False))
        if isinstance(secret, Hidden) and isinstance(secret.value, (str, int)):
            SECRETS.add_field(name, secret.value)
        return
    fields: dict[Any, Field] = data.schema.fields if isinstance(data, Fields) else {}
    for key, item in children(data):
        field = fields.get(key)
        if field and field.is_public:
            SECRETS.add_public(item)
        may_be_secret = type(item) not in PLAIN or names_credential(key)
        if may_be_secret and not (field and _is_placeholder(field, item)):
            remember_dumped(item, key)


def _is_placeholder(field: Field, item: object) -> bool:
    """A short default, such as "local", is no secret, and other fields may well have the same value."""
    value = item.value if isinstance(item, Hidden) else item
    return type(value) in (str, int) and value == field.value and len(str(value)) < LONG


def _secrets_in(schema: Schema, values: Values) -> Iterator[str]:
    for name, field in schema.fields.items():
        value = values.get(name, field.value)
        is_hidden = field.node.secret or is_unmarked_secret(name, value)
        yield from _texts(ANY.dump_as(field.node, value), is_hidden)
        for unbuilt in _unbuilt_in(value):
            yield from _secrets_in(root_of(unbuilt.kind.cls).roots[0], unbuilt)


def _unbuilt_in(value: object) -> Iterator[Unbuilt]:
    """The outermost ones."""
    if isinstance(value, Unbuilt):
        yield value
    else:
        for _, part in children(value):
            yield from _unbuilt_in(part)


def _texts(data: object, is_hidden: bool) -> Iterator[str]:
    """Each way in which a message might quote the secrets in a dump."""
    if isinstance(data, Hidden):
        inner = ANY.dump(data.value)
        if isinstance(inner, Hidden):  # A named tuple is hidden whole for the sake of some of its items.
            schema = root_of(inner.value).roots[0]
            yield from _secrets_in(schema, schema.values(inner.value))
        else:
            yield from _texts(inner, True)
    elif isinstance(data, Unnamed) and hasattr(type(data.value), "get_secret_value"):
        holder: Any = data.value
        yield from _texts(holder.get_secret_value(), True)
    elif isinstance(data, (dict, list)):
        for _, part in children(data):
            yield from _texts(part, is_hidden)
    elif is_hidden and isinstance(data, (str, int, float)) and not isinstance(data, bool):
        yield from (str(data), repr(data).strip("'\""), " ".join(str(data).split()))
