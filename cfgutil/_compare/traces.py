"""Curves as NumPy arrays: against steps, time or another metric, and averaged over a group's runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cfgutil._run.read.stored_run import StoredRun
from cfgutil._run.store.columns.curve import Curve


class Trace(NamedTuple):
    """One metric of one run. Its three arrays are in the order of the steps."""

    steps: Any
    x: Any
    values: Any


class Band(NamedTuple):
    """One metric of a group, at each x where any of its runs has a point."""

    x: Any
    mean: Any
    std: Any
    """The sample standard deviation, and NaN where there are fewer than two runs."""

    count: Any


def over_steps(curve: Curve) -> Trace:
    """Of the points that are numbers, as all traces are."""
    numbers = curve.numeric()
    steps = numbers.steps.astype(float)
    return Trace(steps, steps, numbers.values)


def over_time(curve: Curve, start: float) -> Trace:
    numbers = curve.numeric()
    return over_steps(numbers)._replace(x=numbers.times - start)


def start_of(run: StoredRun) -> float:
    """When the run logged its first point."""
    return min(float(curve.times[0]) for _, curve in run.each_curve(run.digests()))


def over_metric(curve: Curve, other: Curve) -> Trace:
    """`other` is interpolated between its steps. Points before its first or after its last are left out."""
    trace, axis = over_steps(curve), over_steps(other)
    x = _at(trace.steps, axis.steps, axis.values)
    is_placed = np.isfinite(x)
    return Trace(trace.steps[is_placed], x[is_placed], trace.values[is_placed])


def band(traces: Sequence[Trace]) -> Band:
    """Each trace is interpolated between its own points, and counts nowhere beyond them, nor where it is NaN.

    The sums are Welford's, so that only one trace is on the common grid at a time.
    """
    # Seeds mostly share their steps, and then nothing has to be merged or interpolated.
    others = [trace.x for trace in traces if not np.array_equal(trace.x, traces[0].x)]
    x = np.unique(np.concatenate([traces[0].x, *others]))
    count, mean, squares = np.zeros(len(x), int), np.zeros(len(x)), np.zeros(len(x))
    for trace in traces:
        values = trace.values if np.array_equal(trace.x, x) else _at(x, trace.x, trace.values)
        has = np.isfinite(values)
        count += has
        with np.errstate(all="ignore"):
            before = values - mean
            np.add(mean, before / count, out=mean, where=has)
            np.add(squares, before * (values - mean), out=squares, where=has)
    std = np.sqrt(np.where(count > 1, squares, np.nan) / np.maximum(count - 1, 1))
    return Band(x, np.where(count > 0, mean, np.nan), std, count)


def _at(wanted: Any, x: Any, values: Any) -> Any:
    """The values at `wanted`, and NaN outside `x`, which never falls. Of equal x's the last counts."""
    if not len(x):
        return np.full(len(wanted), np.nan)
    is_last = np.append(x[1:] != x[:-1], True)
    finite = np.where(np.isfinite(values), values, np.nan)
    return np.interp(wanted, x[is_last], finite[is_last], left=np.nan, right=np.nan)
