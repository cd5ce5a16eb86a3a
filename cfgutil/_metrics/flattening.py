"""Nested dicts, NamedTuples and dataclasses of metrics as one dict, with names such as `train/loss`."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cfgutil._metrics.row import Media
from cfgutil._support.extras import loaded

_DEEPEST = 100
# In an outline, these stand around the keys of a nested value.
_OPEN, _CLOSE = object(), object()

Entries = Callable[[Any], Iterable[tuple[Any, Any]]]


def is_mapping_class(kind: type) -> bool:
    """A ConfigDict counts, without being a Mapping."""
    return issubclass(kind, (Mapping, loaded("ml_collections", "ConfigDict")))


def is_record_class(kind: type) -> bool:
    """Whether the class is a NamedTuple or a dataclass."""
    return dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def _is_nested(kind: type) -> bool:
    # A record may also be one value: a number with a unit, a wrapped array, or one of our media.
    is_one_value = hasattr(kind, "__float__") or hasattr(kind, "item") or issubclass(kind, Media)
    return is_mapping_class(kind) or (is_record_class(kind) and not is_one_value)


is_nested: Callable[[type], bool] = functools.lru_cache(maxsize=256)(_is_nested)
"""Whether values of this class hold further metrics."""


def entries(nested: Any) -> Iterable[tuple[Any, Any]]:
    """The names and values of a mapping or a record."""
    if type(nested) is dict or is_mapping_class(type(nested)) or not is_record_class(type(nested)):
        items: Iterable[tuple[Any, Any]] = nested.items()
        return items
    is_dataclass = dataclasses.is_dataclass(nested)
    names = [field.name for field in dataclasses.fields(nested)] if is_dataclass else nested._fields
    return [(name, getattr(nested, name)) for name in names if hasattr(nested, name)]


def flatten(metrics: Any, opens: Callable[[type], bool] = is_nested) -> dict[str, Any]:
    """Join nested names with `/`. A dict that contains itself is kept as a value, so that this ends."""
    return dict(zip(*named_leaves(metrics, opens), strict=True))


def named_leaves(
    metrics: Any, opens: Callable[[type], bool] = is_nested, entries: Entries = entries
) -> tuple[tuple[str, ...], list[Any]]:
    """The flat names and their values.

    Joining names is most of the work, and every step has the same. So the walk only notes an outline of the
    keys, and the names are remembered for each outline.
    """
    walk = _Walk(opens, entries)
    walk.enter(metrics, (id(metrics),))
    return _names(tuple(walk.outline)), walk.leaves


class _Walk:
    def __init__(self, opens: Callable[[type], bool], entries: Entries) -> None:
        self.outline: list[Any] = []
        self.leaves: list[Any] = []
        self._opens = opens
        self._entries = entries
        self._leaf_kind: type = float
        """The class of the last leaf, which the next one most likely has too."""

    def enter(self, nested: Any, parents: tuple[int, ...]) -> None:
        outline = self.outline
        for key, value in nested.items() if type(nested) is dict else self._entries(nested):
            outline.append(key if isinstance(key, str) else str(key))
            kind = type(value)
            if kind is self._leaf_kind:
                self.leaves.append(value)
            elif kind is not dict and not self._opens(kind):
                self.leaves.append(value)
                self._leaf_kind = kind
            elif id(value) in parents or len(parents) >= _DEEPEST:
                self.leaves.append(value)
            else:
                outline.append(_OPEN)
                self.enter(value, (*parents, id(value)))
                outline.append(_CLOSE)


@functools.lru_cache(maxsize=64)
def _names(outline: tuple[Any, ...]) -> tuple[str, ...]:
    names: list[str] = []
    prefixes = [""]
    for mark in outline:
        if mark is _OPEN:
            prefixes.append(names.pop() + "/")
        elif mark is _CLOSE:
            prefixes.pop()
        else:
            # Not an f-string, which would give the name of a str Enum's member and not its value.
            names.append(prefixes[-1] + mark)
    return tuple(names)
