"""Knowing something of an object that may be frozen, unhashable, or equal to others."""

import weakref
from typing import Generic, TypeVar

T = TypeVar("T")


class ByIdentity(Generic[T]):
    """An entry goes when its object does. One with no weak references stays, so that its id is not reused."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[object, T]] = {}

    def __contains__(self, instance: object) -> bool:
        return id(instance) in self._entries

    def get(self, instance: object) -> T | None:
        entry = self._entries.get(id(instance))
        return entry[1] if entry else None

    def __setitem__(self, instance: object, value: T) -> None:
        key = id(instance)
        try:
            holder: object = weakref.ref(instance, lambda _: self._entries.pop(key, None))
        except TypeError:
            holder = instance
        self._entries[key] = holder, value
