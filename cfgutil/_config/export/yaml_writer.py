"""Plain data as YAML that this project, YAML 1.1 and YAML 1.2 all read the same way.

PyYAML's emitter has no comments, which hold the origins of values, and quotes only by the rules of YAML 1.1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._schema.given import Keys
from cfgutil._schema.nodes.node import Unnamed
from cfgutil._schema.syntax import inline
from cfgutil._support.text import printable

Comment = Callable[[Keys], str]

_LONGEST_KEY = 200  # YAML wants a key that is much longer than this to be announced with `?`.


def write_yaml(data: dict[Any, Any], comment: Comment | None = None) -> str:
    """`comment` says what follows the value at these keys. What is `Unnamed` becomes a comment itself."""
    lines = list(_mapping(data, ()))
    if _is_all_comments(data):
        lines.append(("{}", None))
    width = max((len(text) for text, keys in lines if keys and len(text) <= 48), default=0)
    written = []
    for text, keys in lines:
        written.append(f"{text:<{width}}  # {printable(comment(keys))}" if comment and keys else text)
    return "\n".join(written) + "\n"


def _mapping(data: dict[Any, Any], above: Keys) -> Iterator[tuple[str, Keys | None]]:
    for key, value in data.items():
        name, keys = inline.write(key), (*above, key)
        if isinstance(value, Unnamed):
            yield f"# {name}: a {printable(type(value.value).__name__)}, which has no spelling", None
            continue
        if len(name) > _LONGEST_KEY:
            yield f"? {name}", None
            name = ""
        if _is_block(value):
            yield f"{name}:", None
            yield from ((f"  {text}", leaf) for text, leaf in _block(value, keys))
        else:
            yield f"{name}: {inline.write(_without_unnamed(value))}", keys
            if isinstance(value, dict):  # It is empty, or all of its entries are comments.
                yield from ((f"  {text}", None) for text, _ in _mapping(value, keys))


def _block(data: Any, above: Keys) -> Iterator[tuple[str, Keys | None]]:
    if isinstance(data, dict):
        yield from _mapping(data, above)
        return
    for index, item in enumerate(data):
        keys = (*above, index)
        lines = _block(item, keys) if _is_block(item) else [(inline.write(_without_unnamed(item)), keys)]
        for number, (text, leaf) in enumerate(lines):
            yield f"{'  ' if number else '- '}{text}", leaf


def _is_block(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) or _is_block(item) for item in value)
    return isinstance(value, dict) and not _is_all_comments(value)


def _is_all_comments(data: dict[Any, Any]) -> bool:
    return all(isinstance(value, Unnamed) for value in data.values())


def _without_unnamed(value: Any) -> Any:
    return {} if isinstance(value, dict) else value
