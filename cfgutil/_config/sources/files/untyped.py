"""What files hold, as plain data, where there is no class to go by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._config.engine.data import Failed
from cfgutil._schema.given import ABSENT, NOT_GIVEN, TAG, BareKey, Keys, Text
from cfgutil._schema.syntax import paths
from cfgutil._schema.syntax.scalars import infer


def merged_plainly(mappings: Sequence[object]) -> tuple[dict[Any, Any], list[str]]:
    """The mappings merged as sections are, and the paths at which a class could decide otherwise."""
    data, *later = list(map(as_plain, mappings)) or [{}]
    guesses = [path for changes in later for path in _update(data, changes, ())]
    return data, list(dict.fromkeys(guesses))


def as_plain(value: Any) -> Any:
    """References stay text. A value that a run has left out is its note, which tells runs apart."""
    if isinstance(value, Text):
        is_text = value.is_quoted or "$${" in value.value
        return value.value.replace("$${", "${") if is_text else infer(value.value)
    if isinstance(value, dict):
        keys = (infer(str(key)) if isinstance(key, BareKey) else key for key in value)
        return dict(zip(keys, map(as_plain, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(as_plain, value))
    if isinstance(value, Failed):
        return value.written
    if value is ABSENT:
        return NOT_GIVEN
    return value.isoformat() if hasattr(value, "isoformat") else value


def _update(data: dict[Any, Any], changes: dict[Any, Any], keys: Keys) -> Iterator[str]:
    """Merge as sections do, and yield each path at which a class could decide otherwise."""
    dotted = {paths.head_of(key) for key in data if paths.head_of(key) != key}
    for key, value in changes.items():
        old, here, head = data.get(key), (*keys, key), paths.head_of(key)
        if isinstance(value, dict) and isinstance(old, dict) and value.get(TAG) in (None, old.get(TAG)):
            if old.keys() - value.keys():  # A section keeps the other keys, and a dict drops them.
                yield paths.join(here)
            yield from _update(old, value, here)
            continue
        # A variant's name, or a blank, may leave a section as it is. A dotted key may be a path, or not.
        if (old and isinstance(old, dict)) or key in dotted:
            yield paths.join(here)
        elif head != key and head in data and (keys or not _is_leaf(data, key)):
            yield paths.join((*keys, head))
        data[key] = value


def _is_leaf(data: Any, path: str) -> bool:
    """Whether the path leads through mappings to a single value, or to a key that they lack."""
    for key in path.split("."):
        if not isinstance(data, dict) or not key.isidentifier():
            return False
        data = data.get(key, {})
    return not (data and isinstance(data, dict))
