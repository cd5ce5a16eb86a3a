"""Counting what references expand to, so that a small file cannot fill the memory."""

from __future__ import annotations

from cfgutil._schema.classes import is_config_object, values_of
from cfgutil._schema.given import MAX_DEPTH, MAX_TEXT, MAX_VALUES, Keys


class TooLarge(Exception):
    """References are past a limit, and there is no point in going on."""

    def __init__(self, keys: Keys, message: str) -> None:
        self.keys = keys
        self.message = message


class Size:
    """How many values, how much text and how many levels something has."""

    __slots__ = ("characters", "depth", "values")

    def __init__(self, values: int = 0, characters: int = 0, depth: int = 0) -> None:
        self.values = values
        self.characters = characters
        self.depth = depth


class Expansion:
    """The total over one config."""

    def __init__(self) -> None:
        self._total = Size()
        # The size of each container that has been measured, by its id. Holding it keeps the id its own.
        self._sizes: dict[int, tuple[object, Size]] = {}

    def count(self, keys: Keys, value: object) -> None:
        """Count a value that a reference puts at `keys`. Raises `TooLarge`."""
        size, total = self._size_of(value, MAX_DEPTH), self._total
        total.values += size.values
        total.characters += size.characters
        if total.values > MAX_VALUES:
            raise TooLarge(keys, f"references expand to more than {MAX_VALUES:,} values")
        if total.characters > MAX_TEXT:
            raise TooLarge(keys, "references expand to more than 16 MiB of text")
        if len(keys) + size.depth > MAX_DEPTH:
            raise TooLarge(keys, f"references expand to more than {MAX_DEPTH} levels")

    def _size_of(self, value: object, room: int) -> Size:
        if id(value) in self._sizes:
            return self._sizes[id(value)][1]
        parts = values_of(value) if is_config_object(value) else value
        if not isinstance(parts, (dict, list, tuple, set, frozenset)) or room < 0:
            return Size(1, len(value) if isinstance(value, str) else 0)
        size = Size(1)
        for part in parts.values() if isinstance(parts, dict) else parts:
            inner = self._size_of(part, room - 1)
            size.values += inner.values
            size.characters += inner.characters
            size.depth = max(size.depth, inner.depth)
        size.depth += 1
        self._sizes[id(value)] = value, size
        return size
