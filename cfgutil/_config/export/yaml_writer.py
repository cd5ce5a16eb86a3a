"""Plain data as YAML that this project, YAML 1.1 and YAML 1.2 all read the same way.

PyYAML's emitter has no comments, which hold the origins of values, and quotes only by the rules of YAML 1.1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._config.export.views import is_branch
from cfgutil._config.sources.files.bases import RESERVED
from cfgutil._schema.given import NOT_GIVEN, Keys
from cfgutil._schema.syntax import inline
from cfgutil._support.text import printable

Comment = Callable[[Keys], str]

_LONGEST_KEY = 200  # YAML wants a key that is much longer than this to be announced with `?`.


def write_yaml(data: dict[Any, Any], comment: Comment | None = None) -> str:
    """`comment` says what follows the value at these keys."""
    lines = list(_mapping(data, ())) or [("{}", None)]
    width = max((len(text) for text, keys in lines if keys and len(text) <= 48), default=0)
    written = []
    for text, keys in lines:
        if comment and keys and keys[0] not in RESERVED:
            written.append(f"{text:<{width}}  # {printable(comment(keys))}")
        else:
            written.append(text)
    return "\n".join(written) + "\n"


def _mapping(data: dict[Any, Any], above: Keys) -> Iterator[tuple[str, Keys | None]]:
    for key, value in data.items():
        name, keys = inline.write(key), (*above, key)
        if len(name) > _LONGEST_KEY:
            yield f"? {name}", None
            name = ""
        if is_branch(value):
            yield f"{name}:", None
            yield from ((f"  {text}", leaf) for text, leaf in _block(value, keys))
        else:
            yield f"{name}: {_inline(value)}", keys


def _block(data: Any, above: Keys) -> Iterator[tuple[str, Keys | None]]:
    if isinstance(data, dict):
        yield from _mapping(data, above)
        return
    for index, item in enumerate(data):
        keys = (*above, index)
        lines = _block(item, keys) if is_branch(item) else [(_inline(item), keys)]
        for number, (text, leaf) in enumerate(lines):
            yield f"{'  ' if number else '- '}{text}", leaf


def _inline(value: Any) -> str:
    return NOT_GIVEN if value == NOT_GIVEN else inline.write(value)
