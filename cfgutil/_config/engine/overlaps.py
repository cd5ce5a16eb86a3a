"""One source that gives a value twice. Where it is unclear which is meant, that is an error."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.engine.data import Source
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.origins import first_origin, value_at
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.compile import ANY
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import ABSENT, NOWHERE, TAG, Append, Patch, Text
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.syntax.scalars import read_digits

_MOST_COMPARED = 100


def replaces(node: Node, value: object) -> bool:
    """Whether a value takes the place of what is there, and is no change to a part of it."""
    if type(value) in (Patch, Append):
        return False
    return node.as_section is None or not is_mapping(value) or is_config_object(value)


def why_not_both(node: Node, earlier: Sequence[object], value: object, source: Source) -> Finding | None:
    """The problem, if there is one, with `value` after the `earlier` values that its source has there."""
    found = (_about_pair(node, old, value, source) for old in reversed(earlier[-_MOST_COMPARED:]))
    return next(filter(None, found), None)


def _about_pair(node: Node, old: object, value: object, source: Source) -> Finding | None:
    if type(value) is Patch and node.as_section is None:
        return _about_parts(node, old, value, source)
    first, second = first_origin(old) or NOWHERE, first_origin(value) or NOWHERE
    if any(_is_path(a) and _is_single(node, b) for a, b in ((old, value), (value, old))):
        message = "is given both a single value and a path under it; keep one"
        return Finding((), message, origin=second if second.name else None)
    if not replaces(node, value) or first.is_reused or _is_same(old, value):
        return None
    if source.kind == "flags":
        if first.name != second.name or not (_is_one_item(node, old) and _is_one_item(node, value)):
            return None
        flag = second.name
        message = f"is given more than once; for a list write {flag}=a,b, or add with {flag}+=b"
        return Finding((), message, origin=second)
    # In Python, `{**settings, "optim.lr": 1}` is an ordinary way to change a value.
    is_in_one_file = source.kind in ("file", "run") and first.name in ("", second.name or source.name)
    if is_in_one_file or type(old) is Patch:
        where = f", first on line {first.line}" if first.line else ""
        return Finding((), f"is set twice{where}; keep one", origin=second if second.name else None)
    return None


def _about_parts(node: Node, old: object, patch: Patch, source: Source) -> Finding | None:
    """A path into a list or dict that the same source gives too."""
    for key, value in patch.items():
        index = read_digits(key) if isinstance(old, list) and isinstance(key, str) else None
        held = value_at(old, (key if index is None else index,)) if isinstance(old, (dict, list)) else ABSENT
        part = node.part(key) or ANY
        finding = (
            None if held is ABSENT else _about_pair(ANY if part.as_section else part, held, value, source)
        )
        if finding:
            return finding.under((key,))
    return None


def _is_same(old: object, new: object) -> bool:
    return old.value == new.value if type(old) is Text and type(new) is Text else same(old, new)


def _is_path(value: object) -> bool:
    """A tag names a class on purpose, so it may follow a single value."""
    return type(value) is Patch and TAG not in value


def _is_single(node: Node, value: object) -> bool:
    """Whether this is a number or a word for a field such as `float | Schedule`."""
    return node.as_section is not None and node.only is None and isinstance(value, (Text, str, int, float))


def _is_one_item(node: Node, value: object) -> bool:
    """The lists of absl and argparse collect the items of a repeated flag, so that may be what is meant."""
    is_list = node.only is not None and node.only.takes_list and not node.only.takes_dict
    if not is_list or type(value) is not Text or value.value in ("", "None"):
        return False
    return not any(mark in value.value for mark in ",([{")
