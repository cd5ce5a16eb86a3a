"""Walking through nested dicts, lists and tuples."""

from collections.abc import Iterable, Iterator
from typing import Any


def children(data: Any) -> Iterable[tuple[Any, Any]]:
    """The entries of a dict, or the items of a list or tuple by their indices. Anything else has none."""
    if isinstance(data, dict):
        return data.items()
    return enumerate(data) if isinstance(data, (list, tuple)) else ()


def walk(data: object) -> Iterator[Any]:
    """`data`, and all that is nested in it."""
    yield data
    for _, child in children(data):
        yield from walk(child)
