"""From a config back to the flags that give it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from cfgutil._config.build import checked_instance
from cfgutil._config.builder import Builder
from cfgutil._config.defaults import Trail, default_at
from cfgutil._config.references import escape
from cfgutil._config.report import Report
from cfgutil._config.views import Faithful, dumped, mapped
from cfgutil._schema import inline, words
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.given import ABSENT, TAG, Text
from cfgutil._schema.node import Hidden, Node
from cfgutil._schema.paths import Keys
from cfgutil._schema.sections import Fields
from cfgutil._schema.values import same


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


def flags_between(old: Any, new: Any, name: str, view: Faithful) -> list[str]:
    """The flags that turn `old` into `new`. What has no spelling is left out, and listed in `view`."""
    changes = _changes(dumped(old), dumped(new), (), None, view)
    return [f"--{name}.{'.'.join(keys)}={text}" for keys, text in changes]


def _changes(
    old: Fields, new: Fields, above: Keys, trail: Trail, view: Faithful
) -> Iterator[tuple[Keys, str]]:
    for name, data in new.items():
        if name == TAG or isinstance(data, Hidden):
            continue
        field, before, keys = new.schema.fields[name], old.get(name, ABSENT), (*above, name)
        here = (trail, new.schema, field)
        if isinstance(data, Fields) and field.node.as_section:
            if not isinstance(before, Fields) or before.schema is not data.schema:
                yield keys, data.section.tag_of(data.schema)
                before = _fresh(data, default_at((None, new.schema, field)))
            yield from _changes(before, data, keys, here, view)
        elif not same(before, data) or _key_orders(before) != _key_orders(data):
            unnamed = len(view.unnamed)
            plain = view.plain(data, keys)
            if len(view.unnamed) == unnamed:
                yield keys, _text(field.node, plain)


def _fresh(data: Fields, default: Any) -> Fields:
    """What a section holds just after a flag has named its class."""
    return data.section.dump(default if type(default) is data.schema.cls else data.schema.defaults())


def _key_orders(data: Any) -> list[Any]:
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return [list(data) if isinstance(data, dict) else None, *map(_key_orders, parts)]


def _text(node: Node, data: Any) -> str:
    """Text goes without quotes wherever its field reads it back so."""
    if data is None:
        return "None" if _reads_as(node, "None", None) else "null"
    if isinstance(data, str):
        return escape(data if _reads_as(node, data, data) else words.quote(data))
    if isinstance(data, float) and node.placeholder is float:
        return repr(data)
    return inline.write(mapped(data, escape))


def _reads_as(node: Node, text: str, data: Any) -> bool:
    given = Text(text, "", flag=True, final=True)
    value = Builder(node, given, Report("")).attempt(node, given, None)
    if value is ABSENT:  # It is a default that passes as it is, or no spelling would do.
        return not node.holds(data)
    read = ANY.dump_as(node, value)
    return bool(read == data) and type(read) is type(data)
