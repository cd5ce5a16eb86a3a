"""Counting what references expand to, so that a small file cannot fill the memory."""

from __future__ import annotations

from typing import Any

from cfgutil._config.merge import has_reference
from cfgutil._config.report import Report
from cfgutil._schema import paths
from cfgutil._schema.given import MAX_DEPTH, MAX_TEXT, MAX_VALUES, Given
from cfgutil._schema.paths import At
from cfgutil._schema.values import is_instance, state_of


class Size:
    """How many values, how much text and how many levels something expands to."""

    def __init__(self, values: int = 0, characters: int = 0, depth: int = 0) -> None:
        self.values, self.characters, self.depth = values, characters, depth

    def add(self, other: Size) -> None:
        self.values += other.values
        self.characters += other.characters
        self.depth = max(self.depth, other.depth)


class Expansion:
    """The total over one build. Past a limit, it gives the build up."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._counted: dict[tuple[Any, ...], Size] = {}
        self._total = Size()

    def count(self, at: At, size: Size) -> None:
        """A place that is read twice, as a target and as itself, counts once."""
        place = tuple(paths.keys_of(at))
        counted = self._counted.setdefault(place, Size())
        more = Size(max(size.values - counted.values, 0), max(size.characters - counted.characters, 0))
        counted.add(more)
        self._total.add(more)
        for is_past, limit in (
            (self._total.values > MAX_VALUES, f"{MAX_VALUES:,} values"),
            (self._total.characters > MAX_TEXT, "16 MiB of text"),
            (len(place) + size.depth > MAX_DEPTH, f"{MAX_DEPTH} levels"),
        ):
            if is_past:
                self._report.fail(at, f"references expand to more than {limit}")
                self._report.give_up()


def size_of(value: Any, room: int = MAX_DEPTH) -> Size:
    """The size of what is written, without what its references add."""
    if isinstance(value, Given):
        return Size() if has_reference(value) else size_of(value.value, room)
    if is_instance(value):
        value = state_of(value)
    if not isinstance(value, (dict, list, tuple, set, frozenset)) or room < 0:
        return Size(1, len(value) if isinstance(value, str) else 0)
    size = Size(1)
    for part in value.values() if isinstance(value, dict) else value:
        size.add(size_of(part, room - 1))
    size.depth += 1
    return size
