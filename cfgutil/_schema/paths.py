"""Dotted paths, such as `optim.lr`, `groups[1].lr` and `scales["a.b"]`, to keys and back."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable
from typing import Any

from cfgutil._schema.given import MAX_DEPTH, Bare, Given
from cfgutil._schema.words import QUOTED, key_from, quote, unquote

Keys = tuple[Any, ...]

At = tuple[Any, Any] | None
"""Where a walk is: (where its parent was, a key or the `Given` it entered), or None at the top.

A pair costs next to nothing, so walks keep these, and spell a path only for a problem.
"""

_STEP = rf"""(?:^|\.)([^.\[\]]+)|\[\s*(?:({QUOTED})|([^\[\]"']+?))\s*\]"""


def split(path: str) -> list[str]:
    """The keys of a path. Raises ValueError if it is not one."""
    keys = path.split(".", MAX_DEPTH + 1)
    if not all(map(str.isidentifier, keys)):
        keys = _split_any(path)
    if len(keys) > MAX_DEPTH:
        raise ValueError(f"the path is more than {MAX_DEPTH} levels deep")
    return keys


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
    if not isinstance(key, str) or (isinstance(key, Bare) and key.isdigit()):
        return f"{path}[{key}]"
    if key.isidentifier() or re.fullmatch(r"[\w/:@-]+", key):
        return f"{path}.{key}" if path else str(key)
    return f"{path}[{quote(key)}]"


def under(at: At, keys: Iterable[Any]) -> At:
    for key in keys:
        at = (at, key)
    return at


def keys_of(at: At) -> list[Any]:
    return [step for step in reversed(_steps(at)) if not isinstance(step, Given)]


def origin_of(at: At) -> str:
    return next((step.origin for step in _steps(at) if isinstance(step, Given) and step.origin), "")


def _steps(at: At) -> list[Any]:
    steps = []
    while at is not None:
        at, step = at
        steps.append(step)
    return steps
