"""What is worth saying about one metric: its last, lowest and highest value, and its shape."""

import itertools
import math
import sys
from array import array
from collections.abc import Sequence
from typing import Any

import cfgutil
from cfgutil._metrics.plain import as_float
from cfgutil._run.read.metric_table import Curve
from cfgutil._run.store.row_format import MediaFile

_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "_.-~=+*#"
_NOT_FINITE = "!"
_LONGEST_TEXT = 60


def last_value(curve: Curve) -> bool | int | float | str:
    """An image, a histogram or a tensor is given as the name of its kind."""
    value = curve.values[-1]
    if isinstance(value, int | float | str):
        return value
    kind = value.kind if isinstance(value, MediaFile) else "histogram"
    return f"<{kind}>"


def format_metric_cell(value: Any) -> str:
    text = cfgutil.format_metric(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."


def numeric(curve: Curve) -> Curve:
    """The points whose values are numbers."""
    if isinstance(curve.values, array):
        return curve
    is_number = [isinstance(value, int | float) for value in curve.values]
    return Curve._make(list(itertools.compress(column, is_number)) for column in curve)


def floats(numbers: Sequence[float]) -> Sequence[float]:
    return numbers if isinstance(numbers, array) else array("d", map(as_float, numbers))


def extremes(numbers: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    """The lowest and the highest, leaving NaN out."""
    if math.isnan(sum(floats(numbers))):
        numbers = [number for number in numbers if not math.isnan(as_float(number))]
    return (min(numbers), max(numbers)) if numbers else (None, None)


def sparkline(numbers: Sequence[float], width: int) -> str:
    """A bar for the mean of each of up to `width` equal stretches, and `!` for one that is not finite."""
    numbers = floats(numbers)
    count = min(width, len(numbers))
    bounds = [len(numbers) * i // count for i in range(count + 1)] if count else []
    means = [sum(numbers[start:end]) / (end - start) for start, end in itertools.pairwise(bounds)]
    finite = list(filter(math.isfinite, means))
    # The values are halved, because the difference of two large floats may overflow.
    low = min(finite, default=0) / 2
    high = max(finite, default=0) / 2
    bars = _BARS if (sys.stdout.encoding or "utf").lower().startswith("utf") else _ASCII_BARS
    is_flat = math.isclose(low, high, rel_tol=1e-9)

    def bar(mean: float) -> str:
        height = 0.4 if is_flat else (mean / 2 - low) / (high - low)
        return bars[round(height * (len(bars) - 1))]

    return "".join(bar(mean) if math.isfinite(mean) else _NOT_FINITE for mean in means)
