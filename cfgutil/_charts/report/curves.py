"""Curves for the page: thinned so that no spike is lost, and packed as arrays of numbers."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cfgutil._compare.traces import Trace, band

_MOST_NAN_MARKS = 20


def of_run(trace: Trace, most_points: int) -> dict[str, Any]:
    return {"arrays": _thinned(trace.x, trace.values, most_points), "nans": _nan_steps([trace])}


def of_group(traces: Sequence[Trace], most_points: int) -> dict[str, Any]:
    x, mean, std, count = band(traces)
    return {"arrays": _thinned(x, mean, most_points, std=std, count=count), "nans": _nan_steps(traces)}


def packed(values: Any) -> tuple[str, str]:
    """The type and the bytes of an array, at four bytes a number unless a chart could show the difference."""
    values = np.asarray(values, float)
    finite = values[np.isfinite(values)]
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.abs(finite.astype("f4") - finite)
        if (values.astype("u4") == values).all():
            kind = "u4"
        elif not len(finite) or (error <= np.minimum(1e-6 * np.abs(finite), 1e-5 * np.ptp(finite))).all():
            kind = "f8" if (finite % 1 == 0).all() and error.any() else "f4"  # Steps stay exact.
        else:
            kind = "f8"
    return kind, base64.b64encode(values.astype(f"<{kind}").tobytes()).decode()


def _thinned(x: Any, values: Any, most_points: int, **more: Any) -> dict[str, Any]:
    finite = np.isfinite(values)
    arrays = {"x": x, "y": values if finite.all() else np.where(finite, values, np.nan), **more}
    if len(x) > most_points:
        kept = _extremes(arrays["y"], most_points // 2)
        arrays = {name: array[kept] for name, array in arrays.items()}
        # The extremes of noise say little of its mean, so the page smooths the means between kept points.
        starts = np.insert(kept[:-1] + 1, 0, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = np.add.reduceat(np.where(finite, values, 0), starts)
            arrays["mean"] = np.where(finite[kept], sums / np.add.reduceat(finite, starts), np.nan)
    return {name: packed(array) for name, array in arrays.items()}


def _extremes(values: Any, stretches: int) -> Any:
    """The indices of the first and the last value, and of the lowest and the highest of each stretch."""
    length = math.ceil(len(values) / stretches)
    table = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    starts = np.arange(0, table.size, length)
    # NaN loses against any number here, so it is kept only where a whole stretch is NaN.
    lowest = np.fmin(table, np.inf).argmin(axis=1)
    highest = np.fmax(table, -np.inf).argmax(axis=1)
    is_kept = np.zeros(len(values), bool)
    is_kept[np.concatenate([[0, -1], starts + lowest, starts + highest])] = True
    return np.flatnonzero(is_kept)


def _nan_steps(traces: Sequence[Trace]) -> list[float]:
    """Where a curve stops being finite. Of many such steps, some are picked evenly."""
    steps: list[float] = []
    for trace in traces:
        finite = np.isfinite(trace.values)
        onsets = trace.x[~finite & np.insert(finite[:-1], 0, True)]
        steps += onsets[:: len(onsets) // _MOST_NAN_MARKS + 1].tolist()
    return steps
