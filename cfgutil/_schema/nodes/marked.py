"""Giving a node what stands in its `Annotated`: our own markers, and the bounds of `annotated_types`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cfgutil._schema.markers import Incidental, Renamed, Secret
from cfgutil._schema.nodes.node import Json, Node
from cfgutil._support.known_secrets import SECRETS


class Bound:
    """One limit on a value. `wanted` follows the word "expected"."""

    def __init__(self, test: Callable[[Any], object], wanted: str, keywords: Json) -> None:
        self._test, self.wanted, self.keywords = test, wanted, keywords

    def admits(self, value: Any) -> bool:
        try:
            return value is None or bool(self._test(value))
        except (TypeError, ValueError):  # The bound is for another member of a union, as with `int | str`.
            return True


def _is_multiple(value: Any, step: Any) -> bool:
    """Floats are inexact: `0.3 % 0.1` is nearly 0.1."""
    rest = abs(value % step)
    return rest == 0 or (isinstance(rest, float) and min(rest, abs(step) - rest) < abs(step) * 1e-9)


_LIMITS: dict[str, tuple[Callable[[Any, Any], object], str, tuple[str, ...]]] = {
    "gt": (operator.gt, "a value above {}", ("exclusiveMinimum",)),
    "ge": (operator.ge, "at least {}", ("minimum",)),
    "lt": (operator.lt, "a value below {}", ("exclusiveMaximum",)),
    "le": (operator.le, "at most {}", ("maximum",)),
    "multiple_of": (_is_multiple, "a multiple of {}", ("multipleOf",)),
    "min_length": (lambda value, n: len(value) >= n, "a length of at least {}", ("minItems", "minLength")),
    "max_length": (lambda value, n: len(value) <= n, "a length of at most {}", ("maxItems", "maxLength")),
}


def marked(node: Node, extras: Iterable[Any]) -> Node:
    """A copy of `node` that carries the markers among `extras`. Other people's extras are ignored."""
    extras = list(extras)
    old = [name for extra in extras if isinstance(extra, Renamed) for name in extra._old_names]
    incidental = any(extra is Incidental or isinstance(extra, Incidental) for extra in extras)
    secret = any(extra is Secret or isinstance(extra, Secret) for extra in extras)
    bounds = tuple(_bounds(extras))
    if not (old or secret or incidental or bounds):
        return node
    twin = node.twin()
    twin.old_names += tuple(name for name in old if "." not in name)
    twin.old_paths += tuple(name.removeprefix(".") for name in old if "." in name)
    twin.incidental |= incidental
    twin.secret |= secret
    SECRETS.is_declared |= secret
    twin.bounds += bounds
    if bounds:
        twin.exact = frozenset()
    return twin


def _bounds(extras: Iterable[Any]) -> Iterator[Bound]:
    for extra in extras:
        if getattr(extra, "__is_annotated_types_grouped_metadata__", False) is True:
            yield from _bounds(extra)
        elif any(base.__module__ == "annotated_types" for base in type(extra).__mro__):
            yield from (_bound(kind, getattr(extra, kind)) for kind in _LIMITS if hasattr(extra, kind))
            test = getattr(extra, "func", None)
            if test:
                yield Bound(test, f"a value that passes {getattr(test, '__name__', 'its predicate')}", {})


def _bound(kind: str, limit: Any) -> Bound:
    test, wanted, keywords = _LIMITS[kind]
    in_json = dict.fromkeys(keywords, limit) if isinstance(limit, (int, float)) else {}
    return Bound(lambda value: test(value, limit), wanted.format(limit), in_json)
