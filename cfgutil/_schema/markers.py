"""What may stand inside `Annotated`: our own markers, and the bounds of `annotated_types`."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cfgutil._schema.node import Json, Node


class Renamed:
    """Marks a field whose old keys are still read, with a warning.

    >>> import cfgutil, dataclasses, typing
    >>> @dataclasses.dataclass
    ... class Optim:
    ...     lr: typing.Annotated[float, cfgutil.Renamed("learning_rate")] = 0.1
    >>> cfgutil.load(Optim, {"learning_rate": 0.5})
    Optim(lr=0.5)
    """

    def __init__(self, *old_names: str) -> None:
        if not old_names or not all(isinstance(name, str) for name in old_names):
            raise TypeError('Renamed takes the old names of the field, as in Renamed("learning_rate")')
        self._old_names = old_names

    def __repr__(self) -> str:
        return f"Renamed({', '.join(map(repr, self._old_names))})"


class Secret:
    """Marks a field that is masked in help, errors and diffs, and left out of everything that is recorded.

    >>> import cfgutil, dataclasses, typing
    >>> @dataclasses.dataclass
    ... class Hub:
    ...     token: typing.Annotated[str, cfgutil.Secret] = ""
    ...     repo: str = "models"
    >>> cfgutil.to_dict(Hub(token="abc"))
    {'repo': 'models'}
    """


class Bound:
    """One limit on a value. `wanted` follows the word "expected"."""

    def __init__(self, test: Callable[[Any], object], wanted: str, keywords: Json) -> None:
        self._test, self.wanted, self.keywords = test, wanted, keywords

    def admits(self, value: Any) -> bool:
        try:
            return value is None or bool(self._test(value))
        except (TypeError, ValueError):  # Another member of a union, such as the "auto" beside an int.
            return True


_LIMITS: dict[str, tuple[Callable[[Any, Any], object], str, tuple[str, ...]]] = {
    "gt": (operator.gt, "a value above {}", ("exclusiveMinimum",)),
    "ge": (operator.ge, "at least {}", ("minimum",)),
    "lt": (operator.lt, "a value below {}", ("exclusiveMaximum",)),
    "le": (operator.le, "at most {}", ("maximum",)),
    "multiple_of": (lambda value, step: value % step == 0, "a multiple of {}", ("multipleOf",)),
    "min_length": (lambda value, n: len(value) >= n, "a length of at least {}", ("minItems", "minLength")),
    "max_length": (lambda value, n: len(value) <= n, "a length of at most {}", ("maxItems", "maxLength")),
}


def marked(node: Node, extras: Iterable[Any]) -> Node:
    """A copy of `node` that carries the markers among `extras`. Other people's extras are ignored."""
    extras = list(extras)
    old_names = tuple(name for extra in extras if isinstance(extra, Renamed) for name in extra._old_names)
    secret = any(extra is Secret or isinstance(extra, Secret) for extra in extras)
    bounds = tuple(_bounds(extras))
    if not (old_names or secret or bounds):
        return node
    twin = copy.copy(node)
    for role in ("as_section", "as_items", "as_entries"):
        if getattr(node, role) is node:
            setattr(twin, role, twin)
    twin.old_names += old_names
    twin.secret |= secret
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
            if test := getattr(extra, "func", None):
                yield Bound(test, f"a value that passes {getattr(test, '__name__', 'its predicate')}", {})


def _bound(kind: str, limit: Any) -> Bound:
    test, wanted, keywords = _LIMITS[kind]
    in_json = dict.fromkeys(keywords, limit) if isinstance(limit, (int, float)) else {}
    return Bound(lambda value: test(value, limit), wanted.format(limit), in_json)
