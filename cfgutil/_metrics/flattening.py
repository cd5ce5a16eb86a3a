"""Nested dicts, NamedTuples and dataclasses of metrics as one dict, with names such as `train/loss`."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cfgutil._metrics.row import Media
from cfgutil._support.extras import loaded

_DEEPEST = 100


def is_mapping(kind: type) -> bool:
    """A ConfigDict counts, without being a Mapping."""
    return issubclass(kind, (Mapping, loaded("ml_collections", "ConfigDict")))


def is_record(kind: type) -> bool:
    """Whether the class is a NamedTuple or a dataclass."""
    return dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def _is_nested(kind: type) -> bool:
    # A record may also be one value: a number with a unit, a wrapped array, or one of our media.
    is_one_value = hasattr(kind, "__float__") or hasattr(kind, "item") or issubclass(kind, Media)
    return is_mapping(kind) or (is_record(kind) and not is_one_value)


is_nested: Callable[[type], bool] = functools.lru_cache(maxsize=256)(_is_nested)
"""Whether values of this class hold further metrics."""


def entries(nested: Any) -> Iterable[tuple[Any, Any]]:
    """The names and values of a mapping or a record."""
    if type(nested) is dict or is_mapping(type(nested)) or not is_record(type(nested)):
        items: Iterable[tuple[Any, Any]] = nested.items()
        return items
    is_dataclass = dataclasses.is_dataclass(nested)
    names = [field.name for field in dataclasses.fields(nested)] if is_dataclass else nested._fields
    return [(name, getattr(nested, name)) for name in names if hasattr(nested, name)]


def flatten(
    metrics: Any, opens: Callable[[type], bool] = is_nested, prefix: str = "", parents: tuple[int, ...] = ()
) -> dict[str, Any]:
    """Join nested names with `/`. A dict that contains itself is kept as a value, so that this ends."""
    flat = {}
    parents = (*parents, id(metrics))
    for key, value in entries(metrics):
        # Not an f-string, which would give the name of a str Enum's member and not its value.
        name = prefix + (key if isinstance(key, str) else str(key))
        if opens(type(value)) and id(value) not in parents and len(parents) < _DEEPEST:
            flat.update(flatten(value, opens, f"{name}/", parents))
        else:
            flat[name] = value
    return flat
