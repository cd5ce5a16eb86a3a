"""From a config back to the flags that give it."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any

from cfgutil._config.engine.build import build
from cfgutil._config.engine.merge import merge
from cfgutil._config.engine.report import Report
from cfgutil._config.export.views import Faithful, dumped, map_text
from cfgutil._config.load import checked_instance
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, TAG, Keys, Text
from cfgutil._schema.nodes.node import Hidden, Node
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.syntax import inline, paths, scalars
from cfgutil._schema.syntax.references import escape


def to_args(cfg: Any, name: str = "config") -> list[str]:
    """The flags that turn the defaults of the config's class into `cfg`, without its secrets.

    Each is one argument, so pass the list through `shlex.join` for a shell.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.to_args(Train(lr=0.5))
    ['--config.lr=0.5']
    """
    defaults = root_of(checked_instance(cfg, "to_args")).roots[0].defaults()
    view = Faithful()
    flags = flags_between(defaults, cfg, name, view)
    view.refuse_unnamed(cfg)
    return flags


def flags_between(old: object, new: object, name: str, view: Faithful) -> list[str]:
    """The flags that turn `old` into `new`. What cannot be written is left out, and listed in `view`."""
    changes = _changes(dumped(old), dumped(new), (), view)
    return [f"--{name}.{paths.join(keys)}={text}" for keys, text in changes]


def _changes(old: Fields, new: Fields, above: Keys, view: Faithful) -> Iterator[tuple[Keys, str]]:
    for name, data in new.items():
        if name == TAG or isinstance(data, Hidden):
            continue
        field, before, keys = new.schema.fields.get(name), old.get(name, ABSENT), (*above, name)
        if isinstance(data, Fields) and field and field.node.as_section:
            if not isinstance(before, Fields) or before.schema is not data.schema:
                yield keys, data.section.tag_of(data.schema)
                before = _fresh(data, field.shown_default())
            yield from _changes(before, data, keys, view)
        elif not same(before, data) or _key_orders(before) != _key_orders(data):
            unnamed = len(view.unnamed)
            plain = view.plain(data, keys)
            if len(view.unnamed) == unnamed:
                yield keys, _text(field.node if field else ANY, plain)


def _fresh(data: Fields, default: object) -> Fields:
    """What a section holds just after a flag has named its class."""
    return data.section.dump_fields(default if type(default) is data.schema.cls else data.schema.defaults())


def _key_orders(data: object) -> list[Any]:
    if isinstance(data, dict):
        return [list(data), *map(_key_orders, data.values())]
    return list(map(_key_orders, data)) if isinstance(data, list) else []


def _text(node: Node, data: object) -> str:
    """Text goes without quotes wherever its field reads it back so."""
    if data is None:
        return "None" if _reads_as(node, "None", None) else "null"
    if isinstance(data, str):
        return escape(data if _reads_as(node, data, data) else scalars.quote(data))
    if isinstance(data, float) and node.placeholder is float:
        return repr(data)
    return inline.write(map_text(data, escape))


def _reads_as(node: Node, text: str, data: object) -> bool:
    value, notes = build(node, merge(node, [Text(text, is_flag=True)], Report()))
    if notes:  # It is a default that passes as it is, or quotes would not help.
        return not node.holds(data)
    read = ANY.dump_as(node, value)
    if read != data and isinstance(value, enum.Enum) and not node.holds(data):
        read = value.value  # A pydantic model may hold an Enum's value in its place.
    return bool(read == data) and type(read) is type(data)
