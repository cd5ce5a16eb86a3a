"""A run's metrics over its steps."""

import itertools
from array import array
from collections.abc import Sequence

from cfgutil._metrics.plain import as_float
from cfgutil._run.read.metric_table import Curve


def numeric(curve: Curve) -> Curve:
    """The points whose values are numbers."""
    return only(curve, (int, float))


def only(curve: Curve, types: tuple[type, ...]) -> Curve:
    if isinstance(curve.values, array):
        return curve
    is_kept = [isinstance(value, types) for value in curve.values]
    return Curve._make(list(itertools.compress(column, is_kept)) for column in curve)


def floats(numbers: Sequence[float]) -> Sequence[float]:
    return numbers if isinstance(numbers, array) else array("d", map(as_float, numbers))
