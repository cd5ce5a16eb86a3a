"""Drawing curves with matplotlib: a panel for each metric, and one legend below them all."""

import io
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cfgutil._cli.curves import floats
from cfgutil._console.logs import logger
from cfgutil._run.read.metric_table import Curve
from cfgutil._support.text import printable

Runs = Sequence[tuple[str, dict[str, Curve]]]

_PANEL_INCHES = (4.6, 3.2)
_LEGEND_INCHES_A_LINE = 0.2
_LEGEND_INCHES_A_LETTER = 0.075
_DASHES = ("solid", "dashed", "dotted", "dashdot", (0, (8, 2)))
_NAN_MARK: dict[str, Any] = {"marker": "X", "markersize": 9, "markeredgecolor": "white", "linestyle": "none"}
# An axis that reaches further overflows in matplotlib's own arithmetic.
_LARGEST = 1e150


def render(runs: Runs, metrics: list[str], file_format: str, *, log: bool, smooth: float) -> bytes:
    """`runs` holds each run's label and its curves."""
    buffer = io.BytesIO()
    # Names must not be read as TeX. A long and noisy curve overflows the renderer unless drawn in chunks.
    with rc_context({"text.usetex": False, "svg.fonttype": "none", "agg.path.chunksize": 10_000}):
        _draw(runs, metrics, log=log, smooth=smooth).savefig(buffer, format=file_format)
    return buffer.getvalue()


def _draw(runs: Runs, metrics: list[str], *, log: bool, smooth: float) -> Figure:
    figure = Figure(layout="constrained", dpi=120)
    columns = len(metrics) if len(metrics) <= 3 else math.ceil(math.sqrt(len(metrics)))
    rows = math.ceil(len(metrics) / columns)
    # Smoothing covers the same number of steps in every curve, so a rarely logged metric does not lag.
    densest = min(_spacing(curve) for _, curves in runs for curve in curves.values())
    has_nan = False
    for place, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(rows, columns, place)
        curves = {number: own[metric] for number, (_, own) in enumerate(runs) if metric in own}
        _set_up(axes, metric, log=log and _has_positive(metric, curves.values()))
        for number, curve in curves.items():
            weight = smooth ** (_spacing(curve) / densest)
            has_nan |= _draw_curve(axes, curve, _style(number), weight)
    keys = [(printable(label), Line2D([], [], **_style(number))) for number, (label, _) in enumerate(runs)]
    if has_nan:
        keys.append(("became NaN or infinite", Line2D([], [], color="black", **_NAN_MARK)))
    _add_legend(figure, keys, max(6.4, _PANEL_INCHES[0] * columns), _PANEL_INCHES[1] * rows)
    return figure


def _spacing(curve: Curve) -> float:
    """The usual number of steps between two points. For a single point it is huge."""
    gaps = np.diff(np.unique(np.array(curve.steps, float)))
    return float(np.median(gaps)) if len(gaps) else _LARGEST


def _style(number: int) -> dict[str, Any]:
    return {"color": colormaps["tab10"](number % 10), "linestyle": _DASHES[number // 10 % len(_DASHES)]}


def _has_positive(metric: str, curves: Iterable[Curve]) -> bool:
    if any(0 < value <= _LARGEST for curve in curves for value in curve.values):
        return True
    logger.warning("%s has no positive value, so its axis is linear", metric)
    return False


def _set_up(axes: Axes, metric: str, *, log: bool) -> None:
    axes.set_title(printable(metric), parse_math=False, fontsize="medium")
    axes.set_xlabel("step")
    axes.xaxis.get_major_locator().set_params(integer=True, nbins=6)  # type: ignore[call-arg]
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if log:
        axes.set_yscale("log", nonpositive="mask")


def _draw_curve(axes: Axes, curve: Curve, style: dict[str, Any], smooth: float) -> bool:
    """Return whether the curve has a value that is not finite."""
    steps = np.array(curve.steps, float)
    raw = np.array(floats(curve.values), float)
    finite = np.isfinite(raw)
    raw = np.where(finite, raw.clip(-_LARGEST, _LARGEST), np.nan)
    values = _smoothed(raw, smooth) if smooth else raw
    if smooth:
        axes.plot(steps, raw, color=style["color"], alpha=0.15, linewidth=0.8)
    beside = np.pad(finite, 1)
    alone = finite & ~beside[:-2] & ~beside[2:]  # A point with no neighbour makes no line.
    axes.plot(steps, values, linewidth=1.4, marker="." if alone.any() else "", markevery=alone, **style)
    follows_finite = np.insert(finite[:-1], 0, True)
    onsets = np.flatnonzero(~finite & follows_finite)
    _mark_nan(axes, steps, values, onsets, style["color"])
    return not finite.all()


def _mark_nan(axes: Axes, steps: Any, values: Any, onsets: Any, color: Any) -> None:
    """Draw a cross wherever the curve stops being finite, at its last value, and a line at the first."""
    if len(onsets):
        axes.axvline(steps[onsets[0]], color=color, linewidth=0.8, linestyle="dotted")
        after_a_value = onsets[onsets > 0]
        axes.plot(steps[after_a_value], values[after_a_value - 1], color=color, zorder=3, **_NAN_MARK)


def _smoothed(values: Any, weight: float) -> Any:
    """An exponential moving average, corrected for starting at zero. NaN stays, and does not spread."""
    finite = np.isfinite(values)
    sums = itertools.accumulate(values[finite].tolist(), lambda past, value: past * weight + value)
    counts = np.arange(1, finite.sum() + 1)
    smoothed = values.copy()
    smoothed[finite] = np.fromiter(sums, float) * (1 - weight) / (1 - weight**counts)
    return smoothed


def _add_legend(figure: Figure, keys: list[tuple[str, Line2D]], width: float, height: float) -> None:
    """Put the legend below panels of this size, and grow the figure to hold both."""
    widest = 0.7 + _LEGEND_INCHES_A_LETTER * max(len(label) for label, _ in keys)
    columns = max(1, min(len(keys), int(width / widest)))
    rows = math.ceil(len(keys) / columns)
    figure.set_size_inches(max(width, widest), height + _LEGEND_INCHES_A_LINE * rows)
    handles = [handle for _, handle in keys]
    blank = ["-"] * len(keys)
    legend = figure.legend(
        handles, blank, loc="outside lower center", ncols=columns, frameon=False, fontsize="small"
    )
    # Set afterwards, because `legend` drops a label that starts with an underscore.
    for text, (label, _) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=label, parse_math=False)
