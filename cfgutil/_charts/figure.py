"""Drawing curves with matplotlib: a panel for each metric, and one legend below them all."""

import io
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cfgutil._compare.traces import Band, Trace, band
from cfgutil._console.logs import logger
from cfgutil._support.text import printable

_PANEL_INCHES = (4.6, 3.2)
_LEGEND_INCHES_A_LINE = 0.2
_LEGEND_INCHES_A_LETTER = 0.075
_DASHES = ("solid", "dashed", "dashdot", (0, (8, 2)), (0, (5, 1, 1, 1, 1, 1)))
_NAN_MARK: dict[str, Any] = {"marker": "X", "markersize": 9, "markeredgecolor": "white", "linestyle": "none"}
_FEWER_RUNS: dict[str, Any] = {"linestyle": "dotted", "linewidth": 1.1}
_BAND: dict[str, Any] = {"alpha": 0.2, "linewidth": 0}
_COUNT: dict[str, Any] = {"xytext": (0, 5), "textcoords": "offset points", "ha": "center", "size": "small"}
_MOST_BAND_POINTS = 4000
_MOST_FLATTENING = 5
# A stretch with fewer runs gets its count written beside it if it takes this share of the curve.
_SHORTEST_COUNTED = 0.15
_TIME_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))
# An axis that reaches further overflows in matplotlib's own arithmetic.
_LARGEST = 1e150
_SETTINGS: dict[Any, Any] = {
    "text.usetex": False,  # Names must not be read as TeX.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType. Conferences refuse papers with the default, Type 3.
    "agg.path.chunksize": 10_000,  # A long and noisy curve overflows the renderer unless drawn in chunks.
}


class Series(NamedTuple):
    """What gets one colour: a run, or the runs of a group. Each has its traces, by metric."""

    label: str
    runs: Sequence[dict[str, Trace]]


class Look(NamedTuple):
    x_name: str
    is_time: bool
    has_bands: bool
    log: bool
    smooth: float


class _Figure(Figure):
    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with rc_context(_SETTINGS):
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        """A notebook knows how to show a figure only once pyplot has been used."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def figure_of(series: Sequence[Series], metrics: list[str], look: Look) -> Figure:
    with rc_context(_SETTINGS):
        return _Drawing(series, look).figure(metrics)


class _Drawing:
    def __init__(self, series: Sequence[Series], look: Look) -> None:
        self._series = series
        self._look = look
        traces = [trace for each in series for run in each.runs for trace in run.values()]
        # Smoothing covers the same number of steps in every curve, so a rarely logged metric does not lag.
        self._densest = min(map(_spacing, traces))
        self._x_label, self._x_unit = _time_unit(traces) if look.is_time else (printable(look.x_name), 1)
        self._is_x_whole = not look.is_time and all((trace.x % 1 == 0).all() for trace in traces)
        self._marks: dict[str, Any] = {}  # What the legend has to explain.

    def figure(self, metrics: list[str]) -> Figure:
        figure = _Figure(layout="constrained", dpi=120)
        columns = len(metrics) if len(metrics) <= 3 else math.ceil(math.sqrt(len(metrics)))
        rows = math.ceil(len(metrics) / columns)
        for place, metric in enumerate(metrics, 1):
            self._panel(figure.add_subplot(rows, columns, place), metric)
        keys = [(printable(each.label), Line2D([], [], **_style(n))) for n, each in enumerate(self._series)]
        keys += self._marks.items()
        _add_legend(figure, keys, max(6.4, _PANEL_INCHES[0] * columns), _PANEL_INCHES[1] * rows)
        return figure

    def _panel(self, axes: Axes, metric: str) -> None:
        traces = [[self._scaled(run[metric]) for run in each.runs if metric in run] for each in self._series]
        self._set_up(axes, metric, self._look.log and _has_positive(metric, itertools.chain(*traces)))
        for number, own in enumerate(traces):
            if own and self._look.has_bands:
                self._draw_group(axes, own, len(self._series[number].runs), _style(number))
            elif own:
                self._draw_run(axes, own[0], _style(number))
        _fit_to_sound_curves(axes, list(itertools.chain(*traces)))

    def _set_up(self, axes: Axes, metric: str, log: bool) -> None:
        axes.set_title(printable(metric), parse_math=False, fontsize="medium")
        axes.set_xlabel(self._x_label, parse_math=False)
        axes.xaxis.get_major_locator().set_params(integer=self._is_x_whole, nbins=6)  # type: ignore[call-arg]
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if log:
            axes.set_yscale("log", nonpositive="mask")

    def _scaled(self, trace: Trace) -> Trace:
        """With NaN for every value that is not finite."""
        values = np.where(np.isfinite(trace.values), trace.values.clip(-_LARGEST, _LARGEST), np.nan)
        return Trace(trace.steps, trace.x.clip(-_LARGEST, _LARGEST) / self._x_unit, values)

    def _smoothed(self, trace: Trace) -> Trace:
        if not self._look.smooth:
            return trace
        weight = self._look.smooth ** (_spacing(trace) / self._densest)
        return trace._replace(values=_moving_average(trace.values, weight))

    def _draw_run(self, axes: Axes, raw: Trace, style: dict[str, Any]) -> None:
        trace = self._smoothed(raw)
        if trace is not raw:
            axes.plot(raw.x, raw.values, color=style["color"], alpha=0.15, linewidth=0.8)
        _draw_line(axes, trace.x, trace.values, {"linewidth": 1.4} | style)
        self._mark_nan(axes, trace, style["color"])

    def _draw_group(self, axes: Axes, raw: list[Trace], size: int, style: dict[str, Any]) -> None:
        """The line is solid only where all `size` runs are in the mean."""
        traces = list(map(self._smoothed, raw))
        mean, color = band(traces), style["color"]
        is_whole = mean.count == size
        _draw_line(axes, mean.x, np.where(is_whole, mean.mean, np.nan), {"linewidth": 1.4} | style)
        if (mean.count > 1).any():
            _draw_band(axes, mean, color)
            self._marks["mean ± standard deviation"] = Patch(color="black", **_BAND)
        is_partial = (mean.count > 0) & ~is_whole
        if is_partial.any():
            beside = np.pad(is_partial, 1)
            is_joined = is_partial | beside[:-2] | beside[2:]
            _draw_line(axes, mean.x, np.where(is_joined, mean.mean, np.nan), {"color": color} | _FEWER_RUNS)
            _write_counts(axes, mean, size, color)
            self._marks["mean of fewer runs"] = Line2D([], [], color="black", **_FEWER_RUNS)
        for trace in traces:
            self._mark_nan(axes, trace, color)

    def _mark_nan(self, axes: Axes, trace: Trace, color: Any) -> None:
        """Draw a cross wherever the curve stops being finite, at its last value, and a line at the first."""
        finite = np.isfinite(trace.values)
        onsets = np.flatnonzero(~finite & np.insert(finite[:-1], 0, True))
        if len(onsets):
            axes.axvline(trace.x[onsets[0]], color=color, linewidth=0.8, linestyle="dotted")
            later = onsets[onsets > 0]
            axes.plot(trace.x[later], trace.values[later - 1], color=color, zorder=3, **_NAN_MARK)
            self._marks["became NaN or infinite"] = Line2D([], [], color="black", **_NAN_MARK)


def _spacing(trace: Trace) -> float:
    """The usual number of steps between two points. For a single point it is huge."""
    gaps = np.diff(np.unique(trace.steps))
    return float(np.median(gaps)) if len(gaps) else _LARGEST


def _time_unit(traces: Sequence[Trace]) -> tuple[str, int]:
    longest = max(trace.x.max() for trace in traces)
    name, seconds = next((unit for unit in _TIME_UNITS if longest >= 3 * unit[1]), ("seconds", 1))
    return f"time ({name})", seconds


def _style(number: int) -> dict[str, Any]:
    return {"color": colormaps["tab10"](number % 10), "linestyle": _DASHES[number // 10 % len(_DASHES)]}


def _has_positive(metric: str, traces: Iterable[Trace]) -> bool:
    if any((trace.values > 0).any() for trace in traces):
        return True
    logger.warning("%s has no positive value, so its axis is linear", metric)
    return False


def _fit_to_sound_curves(axes: Axes, traces: Sequence[Trace]) -> None:
    """A curve that blows up on its way to infinity leaves the panel, as it would flatten all the others."""
    sound = [trace.values for trace in traces if np.isfinite(trace.values).all()]
    if len(sound) in (0, len(traces)):
        return
    scale = axes.yaxis.get_transform()
    heights = scale.transform(np.concatenate(sound))
    heights = heights[np.isfinite(heights)]
    span = np.ptp(heights) if len(heights) else 0
    if 0 < _MOST_FLATTENING * span < np.ptp(scale.transform(np.array(axes.get_ylim()))):
        ends = np.array([heights.min() - 0.05 * span, heights.max() + 0.05 * span])
        axes.set_ylim(*scale.inverted().transform(ends))


def _draw_line(axes: Axes, x: Any, values: Any, style: dict[str, Any]) -> None:
    alone = _is_alone(np.isfinite(values))  # A point with no neighbour makes no line.
    axes.plot(x, values, marker="." if alone.any() else "", markevery=alone, **style)


def _is_alone(is_there: Any) -> Any:
    beside = np.pad(is_there, 1)
    return is_there & ~beside[:-2] & ~beside[2:]


def _draw_band(axes: Axes, mean: Band, color: Any) -> None:
    low, high = mean.mean - mean.std, mean.mean + mean.std
    if axes.get_yscale() == "log":
        # The band may reach below zero, where the axis has no place. It ends at the lowest point there is.
        floor = min(np.min(each[each > 0], initial=np.inf) for each in (low, mean.mean, high))
        low = np.where(high > 0, np.maximum(low, floor), np.nan)
    # A filled shape cannot be drawn in chunks, so a long one gives way to its outline.
    starts = np.arange(0, len(mean.x), math.ceil(len(mean.x) / _MOST_BAND_POINTS))
    x, low, high = mean.x[starts], np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
    axes.fill_between(x, low, high, color=color, **_BAND)
    alone = _is_alone(np.isfinite(low))
    if alone.any():
        axes.vlines(x[alone], low[alone], high[alone], color=color, alpha=2 * _BAND["alpha"], linewidth=3)


def _write_counts(axes: Axes, mean: Band, size: int, color: Any) -> None:
    """Above the middle of each long stretch that has fewer runs."""
    ends = np.flatnonzero(np.append(mean.count[1:] != mean.count[:-1], True))
    starts = np.insert(ends[:-1] + 1, 0, 0)
    lengths = np.diff(mean.x[ends], prepend=mean.x[0])
    is_long = lengths >= _SHORTEST_COUNTED * (mean.x[-1] - mean.x[0])
    for middle in ((starts + ends) // 2)[is_long]:
        if 0 < mean.count[middle] < size:
            axes.annotate(
                f"n={mean.count[middle]}", (mean.x[middle], mean.mean[middle]), color=color, **_COUNT
            )


def _moving_average(values: Any, weight: float) -> Any:
    """An exponential moving average, corrected for starting at zero. NaN stays, and does not spread."""
    finite = np.isfinite(values)
    sums = itertools.accumulate(values[finite].tolist(), lambda past, value: past * weight + value)
    counts = np.arange(1, finite.sum() + 1)
    smoothed = values.copy()
    smoothed[finite] = np.fromiter(sums, float) * (1 - weight) / (1 - weight**counts)
    return smoothed


def _add_legend(figure: Figure, keys: list[tuple[str, Any]], width: float, height: float) -> None:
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
