"""Dotted paths, such as `optim.lr`, `groups[1].lr` and `scales["a.b"]`, to keys and back."""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from cfgutil._schema.given import MAX_DEPTH, BareKey
from cfgutil._schema.syntax.scalars import QUOTED, key_from, quote, unquote

K = TypeVar("K")

_STEP = rf"""(?:^|\.)([^.\[\]]+)|\[\s*(?:({QUOTED})|([^\[\]"']+?))\s*\]"""


def split(path: str) -> tuple[str, ...]:
    """The keys of a path. Raises ValueError if it is not one."""
    keys = path.split(".", MAX_DEPTH + 1)
    if not all(map(str.isidentifier, keys)):
        keys = _split_any(path)
    if len(keys) > MAX_DEPTH:
        raise ValueError(f"the path is more than {MAX_DEPTH} levels deep")
    return tuple(keys)


@functools.lru_cache(maxsize=1024)
def split_first(path: str) -> tuple[str, tuple[str, ...]]:
    """The first key of a path, and the rest. A sweep gives the same few paths again and again."""
    first, *rest = split(path)
    return first, tuple(rest)


def steps_of(key: object) -> tuple[Any, ...]:
    """The keys of a path. Anything that is no path is one key."""
    try:
        return split(key) if isinstance(key, str) else (key,)
    except ValueError:
        return (key,)


def head_of(key: K) -> K | str:
    """What stands before the first dot or bracket. A key that is no text is its own head."""
    return key.partition(".")[0].partition("[")[0] if isinstance(key, str) else key


def _split_any(path: str) -> list[str]:
    keys: list[str] = []
    step, position = re.compile(_STEP), 0
    while (position < len(path) or not keys) and len(keys) <= MAX_DEPTH:
        found = step.match(path, position)
        if not found or path.startswith("."):
            raise ValueError('not a path; write one like optim.lr, groups[1].lr or scales["a.b"]')
        name, quoted, index = found.groups()
        keys.append(unquote(quoted) if quoted else key_from(name or index))
        position = found.end()
    return keys


def join(keys: Iterable[Any]) -> str:
    path = ""
    for key in keys:
        path = child(path, key)
    return path


def child(path: str, key: Any) -> str:
    """The path of `key` under `path`."""
    if isinstance(key, enum.Enum):
        key = key.name
    if not isinstance(key, str) or (isinstance(key, BareKey) and key.isdigit()):
        return f"{path}[{key}]"
    if key.isidentifier() or re.fullmatch(r"[\w/:@-]+", key):
        return f"{path}.{key}" if path else str(key)
    return f"{path}[{quote(key)}]"
