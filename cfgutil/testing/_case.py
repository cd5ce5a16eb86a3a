"""A point as one test sees it: an id, the needs, and the arguments."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from cfgutil._points import Point
from cfgutil.testing._ids import ids
from cfgutil.testing._named import NamedDistribution, NamedObject
from cfgutil.testing._needs import KEYS, Needs


@dataclasses.dataclass(frozen=True)
class Case:
    id: str
    needs: Needs
    values: Point
    """The test's arguments, before a `NamedObject` or `NamedDistribution` among them is unwrapped."""

    def arguments(self) -> Point:
        return {key: _unwrap(value) for key, value in self.values.items()}


def cases(test: Callable[..., Any], points: list[Point]) -> list[Case]:
    """Match `points` to the parameters of `test`."""
    try:
        return _match(inspect.signature(test), points)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{test.__qualname__}: {error}") from None


def _match(signature: inspect.Signature, points: list[Point]) -> list[Case]:
    named = {
        name: parameter
        for name, parameter in signature.parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }
    stated = [_with_needs(point) for point in points]
    # A need, such as `num_workers`, is passed only to a test that has a parameter of that name.
    keys = dict.fromkeys(key for point in stated for key in point if key in named or key not in KEYS)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    unknown = [key for key in keys if key not in named]
    if unknown and not takes_any:
        raise ValueError(f"the points set {', '.join(unknown)}, which the test does not take")
    required = [key for key in keys if key in named and named[key].default is inspect.Parameter.empty]
    return [
        Case(text, _needs(point), _values(point, keys, required, text))
        for text, point in zip(ids(points), stated, strict=True)
    ]


def _values(point: Point, keys: dict[str, None], required: list[str], case_id: str) -> Point:
    values = {key: point[key] for key in keys if key in point}
    for key in required:
        if key not in values and key not in KEYS:
            raise ValueError(f"the point {case_id} does not set {key} as others do; give {key} a default")
        values.setdefault(key, getattr(Needs, key, None))
    return values


def _with_needs(point: Point) -> Point:
    """Return the point with the needs of its distributions among its keys."""
    if not _distributions(point):
        return point
    needs = _needs(point)
    return {key: getattr(needs, key) for key in KEYS} | point


def _needs(point: Point) -> Needs:
    own = {key: _unwrap(point[key]) for key in KEYS if key in point}
    distributions = _distributions(point)
    if not distributions:
        return Needs(**own)
    needs = _joint_needs(distributions)
    for key, value in own.items():
        if value != getattr(needs, key):
            names = " and ".join(map(repr, distributions))
            raise ValueError(f"{key}={value} contradicts {names}, which has {key}={getattr(needs, key)}")
    return needs


def _joint_needs(distributions: list[NamedDistribution]) -> Needs:
    """Each need may be left at its default by a distribution, but those that state it must agree."""
    joint: Point = {}
    for field in dataclasses.fields(Needs):
        values = {getattr(each._needs, field.name) for each in distributions} - {field.default}
        if len(values) > 1:
            raise ValueError(
                f"{' and '.join(map(repr, distributions))} contradict each other in {field.name}"
            )
        joint[field.name] = values.pop() if values else field.default
    return Needs(**joint)


def _distributions(point: Point) -> list[NamedDistribution]:
    return [value for value in point.values() if isinstance(value, NamedDistribution)]


def _unwrap(value: Any) -> Any:
    if isinstance(value, NamedDistribution):
        return value._make()
    return value.obj if isinstance(value, NamedObject) else value
