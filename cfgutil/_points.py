"""Points: the dicts of values that sweeps and parametrised tests are both made from."""

import enum
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, MappingView, Set
from typing import Any

from cfgutil._support.floats import as_written

Point = dict[str, Any]
Points = Iterable[Mapping[str, Any]]


def combine(axes: Mapping[str, Any] | None = None, /, **more: Any) -> list[Point]:
    """Return the product of the axes, the last one varying fastest.

    A list, a range or a 1-D array is an axis. Anything else, a str or a tuple too, is one value.

    >>> combine({"optim.lr": [0.1, 0.01]}, betas=(0.9, 0.99))
    [{'optim.lr': 0.1, 'betas': (0.9, 0.99)}, {'optim.lr': 0.01, 'betas': (0.9, 0.99)}]
    """
    given = read_axes(axes, more)
    columns = [value if isinstance(value, list) else [value] for value in given.values()]
    return [dict(zip(given, row, strict=True)) for row in itertools.product(*columns)]


def paired(axes: Mapping[str, Any] | None = None, /, **more: Any) -> list[Point]:
    """Return the axes side by side. They must be equally long. A single value goes into every point.

    >>> paired(width=[64, 128], depth=[2, 4])
    [{'width': 64, 'depth': 2}, {'width': 128, 'depth': 4}]
    """
    given = read_axes(axes, more)
    lengths = {key: len(value) for key, value in given.items() if isinstance(value, list)}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{key} has {length}" for key, length in lengths.items())
        raise ValueError(f"paired axes must be of equal length, but {listed}")
    count = max(lengths.values(), default=1)
    columns = {key: value if key in lengths else [value] * count for key, value in given.items()}
    return [{key: column[row] for key, column in columns.items()} for row in range(count)]


def times(*sweeps: Points) -> list[Point]:
    """Return the product of sweeps that have no key in common.

    >>> times(paired(width=[64, 128], depth=[2, 4]), combine(seed=0))
    [{'width': 64, 'depth': 2, 'seed': 0}, {'width': 128, 'depth': 4, 'seed': 0}]
    """
    factors = [read_points(sweep) for sweep in sweeps]
    owners: dict[str, int] = {}
    for number, factor in enumerate(factors, 1):
        for key in itertools.chain.from_iterable(factor):
            if owners.setdefault(key, number) != number:
                raise ValueError(
                    f"{key!r} is set by both sweep {owners[key]} and sweep {number}; keep it in one of them"
                )
    return [_joined(points) for points in itertools.product(*factors)]


def concat(*sweeps: Points) -> list[Point]:
    """Return the sweeps one after the other.

    >>> concat([{}], combine(dropout=[0.1, 0.2]))
    [{}, {'dropout': 0.1}, {'dropout': 0.2}]
    """
    return [point for sweep in sweeps for point in read_points(sweep)]


def read_points(points: Points) -> list[Point]:
    """Check that a user's sweep is a list of dicts, and return a copy of it."""
    if hasattr(points, "items") or isinstance(points, str) or not isinstance(points, Iterable):
        raise TypeError(
            f"expected a list of points, got {type(points).__name__}; combine(axes) makes one from a dict"
        )
    return [_read_dict(point, f"point {number}") for number, point in enumerate(points, 1)]


def label(value: Any) -> str:
    """A short text for a value, for the name of a trial or the id of a test.

    It is the same in every process, unlike a repr, which may hold an address or a set's order.
    """
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, list | tuple):
        return ",".join(map(label, value)) or "empty"
    if isinstance(value, dict):
        return ",".join(f"{label(key)}:{label(item)}" for key, item in value.items()) or "empty"
    if isinstance(value, os.PathLike):
        return str(os.path.basename(value))
    if value is None or isinstance(value, str | int | float | complex) or _is_numpy_scalar(value):
        return str(value)
    return str(getattr(value, "__name__", type(value).__name__)).strip("<>")


def _is_numpy_scalar(value: Any) -> bool:
    """Whether the value is a NumPy scalar or dtype. Both have the shape `()`."""
    return type(value).__module__.startswith("numpy") and getattr(value, "shape", None) == ()


def _joined(points: Iterable[Point]) -> Point:
    return {key: value for point in points for key, value in point.items()}


def _read_dict(mapping: Any, what: str) -> Point:
    if not hasattr(mapping, "items"):  # A ConfigDict is not a Mapping.
        raise TypeError(f"{what} must be a dict, got {type(mapping).__name__}")
    copy = dict(mapping.items())
    for key in copy:
        if not isinstance(key, str):
            raise TypeError(f"the keys of {what} must be str, got {key!r}")
    return copy


def read_axes(axes: Mapping[str, Any] | None, more: Point) -> Point:
    """Return each axis as a list, and each single value as it is."""
    given = {} if axes is None else _read_dict(axes, "the axes")
    repeated = [key for key in more if key in given]
    if repeated:
        raise ValueError(f"{repeated[0]!r} is given both in the dict of axes and as a keyword")
    return {key: _read_axis(key, value) for key, value in (given | more).items()}


def _read_axis(key: str, value: Any) -> Any:
    if isinstance(value, Set):
        raise TypeError(f"{key} is a set, which has no order; pass sorted(...) to sweep over it")
    if isinstance(value, Iterator | MappingView):
        raise TypeError(f"{key} is a {type(value).__name__} object; pass list(...) to sweep over it")
    if isinstance(value, range):
        return list(value)
    if getattr(value, "ndim", None) == 1 and hasattr(value, "tolist"):
        return as_written(value)
    return value
