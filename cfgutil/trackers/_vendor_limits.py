"""Fitting names and values to what a vendor accepts."""

import functools
import hashlib
import json
import math
import re
from typing import Any

from cfgutil._metrics.row import Histogram
from cfgutil._support.text import encodable

_MARK = re.compile(r"--[0-9a-f]{8}\Z")
# Beside the square of the mean, a smaller variance than this is mostly the rounding of float64.
_RESOLUTION = 1e-13


@functools.lru_cache(maxsize=4096)
def legal_name(name: str, *, refused: str = r"(?!)", limit: int = 250) -> str:
    """Return `name` if the vendor takes it: it fits `limit`, and the pattern `refused` is not found in it.

    Otherwise what is refused becomes `_` and a hash of the name is added, so that different names
    stay different, in whatever order they come and after a restart.
    """
    if 0 < len(name) <= limit and not re.search(refused, name) and not _MARK.search(name):
        return name
    mark = "--" + hashlib.sha256(name.encode()).hexdigest()[:8]
    return re.sub(refused, "_", name)[: limit - len(mark)] + mark


def as_text(setting: Any) -> str:
    """A config's value as text. A path may hold undecodable bytes, which no vendor can store."""
    text = json.dumps(setting, ensure_ascii=False) if isinstance(setting, list | dict) else str(setting)
    return encodable(text)


def as_simple(setting: Any) -> bool | int | float | str:
    """A config's value as a number if a browser's JSON holds that exactly, and as text if not."""
    if isinstance(setting, float):
        return setting if math.isfinite(setting) else str(setting)
    if isinstance(setting, int) and abs(setting) <= 2**53:
        return setting
    return as_text(setting)


def statistics(name: str, histogram: Histogram) -> dict[str, float]:
    """Four curves that stand in for a histogram, where the vendor can draw none."""
    count = sum(histogram.counts)
    if not count:
        return {}
    mean = histogram.sum / count
    return {
        f"{name}.min": histogram.edges[0],
        f"{name}.max": histogram.edges[-1],
        f"{name}.mean": mean,
        f"{name}.std": _deviation(histogram, mean, count),
    }


def _deviation(histogram: Histogram, mean: float, count: int) -> float:
    variance = histogram.sum_squares / count - mean * mean
    if math.isfinite(variance) and variance > _RESOLUTION * mean * mean:
        return math.sqrt(variance)
    # The squares have overflowed, or rounding has left nothing of their difference. The bins still tell.
    bins = len(histogram.counts)
    middle = sum(index * size for index, size in enumerate(histogram.counts)) / count
    spread = sum((index - middle) ** 2 * size for index, size in enumerate(histogram.counts)) / count
    return math.sqrt(spread) * (histogram.edges[-1] / bins - histogram.edges[0] / bins)
