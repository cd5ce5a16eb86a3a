"""Keeping the values of `Secret` fields out of messages and of the record of a command line."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cfgutil._config.outline import nodes_along
from cfgutil._schema import paths
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.fields import Schema
from cfgutil._schema.node import Hidden, Node
from cfgutil._schema.values import assemble, is_instance
from cfgutil._support.text import MASK


def scrubbed(message: str, schema: Schema, values: Mapping[str, Any]) -> str:
    """`message`, which the user's own code wrote, without the secrets among a section's `values`."""
    instance = assemble(schema.cls, {name: values[name] for name in schema.stored if name in values})
    return _without(message, _texts(ANY.dump(instance)))


def is_secret(cfg: Any, key: str) -> bool:
    """Whether the path `key` of a config or its class is a secret, lies under one, or leads to one."""
    try:
        steps = list(nodes_along(root_of(cfg), paths.split(key)))
    except ValueError:
        return False
    return any(node.secret for nodes in steps for node in nodes) or any(map(leads_to_secret, steps[-1]))


def mask_argv(argv: Sequence[str], cfg: Any) -> list[str]:
    """`argv` without the values of flags that give secrets of `cfg`, whatever name the config's flag has."""
    if not is_instance(cfg):
        return list(argv)
    masked, hide_next = [], False
    for argument in argv:
        name, has_value, value = argument.partition("=")
        gives_secret = name.startswith("-") and any(is_secret(cfg, path) for path in _paths_in(name))
        if hide_next:
            masked.append(MASK)
        elif gives_secret and has_value and not _names_a_variant(cfg, name, value):
            masked.append(f"{name}={MASK}")
        else:
            masked.append(argument)
        hide_next = gives_secret and not has_value and not hide_next
    return masked


def _paths_in(flag: str) -> list[str]:
    """The flag's own name may hold dots, and the config may be a section of that flag's class."""
    keys = flag.rstrip("+").split(".")
    return [".".join(keys[n:]) for n in range(1, len(keys))]


def _names_a_variant(cfg: Any, flag: str, value: str) -> bool:
    """That is the one value that is safe to show for a section that has a secret."""
    nodes = [node for step in nodes_along(root_of(cfg), flag.split(".")[1:]) for node in step]
    section = nodes[-1].as_section if nodes else None
    return bool(section and section.find(value)) and not any(node.secret for node in nodes)


def leads_to_secret(start: Node) -> bool:
    seen, unseen = set(), [start]
    while unseen:
        if (node := unseen.pop()).secret:
            return True
        seen.add(node)
        schemas = node.as_section.variants() if node.as_section else []
        inner = [field.node for schema in schemas for field in schema.fields.values()]
        inner += [
            node.as_entries and node.as_entries.member,
            *(node.as_items.members if node.as_items else ()),
        ]
        unseen += [each for each in inner if each and each not in seen]
    return False


def _texts(data: Any, hidden: bool = False) -> Iterator[str]:
    if isinstance(data, Hidden):
        yield from _texts(ANY.dump(data.value), True)
    elif isinstance(data, (dict, list)):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _texts(part, hidden)
    elif hidden and isinstance(data, (str, int, float)) and not isinstance(data, bool):
        yield from (str(data), repr(data).strip("'\""), " ".join(str(data).split()))


def _without(message: str, secrets: Iterator[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, MASK)
    return message
