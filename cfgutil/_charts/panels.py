"""Which curves the figure gets."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from cfgutil._charts.figure import Look, Series, figure_of
from cfgutil._charts.series import drawn_runs, group_labels, run_labels, settings_text
from cfgutil._compare import traces
from cfgutil._compare.catalog import STEP, Catalog, Quantity
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.entries import Entry, Progress, no_progress
from cfgutil._compare.groups import Group
from cfgutil._compare.traces import Trace
from cfgutil._console.logs import logger
from cfgutil._run.store.columns.curve import Curve

Traces = dict[Entry, dict[str, Trace]]

_TIME = Quantity("own", "time")


def draw(
    comparison: Comparison,
    metrics: list[str],
    smooth: float,
    x: str | None,
    log: bool,
    progress: Progress = no_progress,
) -> Figure:
    drawn = [entry for entry in drawn_runs(comparison) if entry.status != "queued"]
    names, axis = _names(comparison.catalog, metrics, drawn), _axis(comparison.catalog, x, drawn)
    found = _read(comparison, drawn, names, axis, progress)
    if comparison.over:
        _check_rising(found, axis)
        groups = _groups_with_curves(comparison, found)
        labels = group_labels(comparison, groups)
        runs = [[found[entry] for entry in group.members] for group in groups]
    else:
        labels, runs = run_labels(list(found)), [[own] for own in found.values()]
    look = Look(axis.name, is_time=axis == _TIME, has_bands=bool(comparison.over), log=log, smooth=smooth)
    return figure_of(list(map(Series, labels, runs)), names, look)


def _names(catalog: Catalog, patterns: Sequence[str], drawn: Sequence[Entry]) -> list[str]:
    names = []
    for pattern in patterns:
        found = catalog.matching([pattern], "metrics")
        if found[0].statistic != "last":
            raise ValueError(
                f"{pattern} is one value, and plot draws curves; leave out :{found[0].statistic}"
            )
        with_numbers = [metric.name for metric in found if any(map(metric.has_numbers, drawn))]
        if not with_numbers:
            among = "" if len(drawn) == len(catalog.entries) else " in the selected runs"
            raise ValueError(f"the metric {pattern} holds no numbers{among}, so it has no curve")
        names += with_numbers
    return list(dict.fromkeys(names))


def _axis(catalog: Catalog, x: str | None, drawn: Sequence[Entry]) -> Quantity:
    if x is None:
        return STEP
    if x in ("step", "time") and not catalog.exactly(x, "metrics"):
        return Quantity("own", x)
    name, *others = _names(catalog, [x], drawn)
    if others:
        raise ValueError(f"--x takes one metric, and {x} matches {name} and {len(others)} more")
    return Quantity("metrics", name)


def _read(
    comparison: Comparison, entries: Sequence[Entry], names: list[str], axis: Quantity, progress: Progress
) -> Traces:
    """The traces of those runs that have any."""
    wanted = {*names, axis.name} if axis.kind == "metrics" else names
    found = {}
    for entry, curves in comparison.curves(entries, wanted, progress).items():
        placed = {name: _trace(entry, curves, name, axis) for name in names if name in curves}
        found[entry] = {name: trace for name, trace in placed.items() if trace and len(trace.x)}
    _tell_of_gaps(found, names, axis)
    return {entry: own for entry, own in found.items() if own}


def _trace(entry: Entry, curves: dict[str, Curve], name: str, axis: Quantity) -> Trace | None:
    curve = curves[name].numeric()
    if axis == STEP:
        return traces.over_steps(curve)
    if axis == _TIME:
        return traces.over_time(curve, traces.start_of(entry.run))
    if axis.name not in curves:
        return None
    trace = traces.over_metric(curve, curves[axis.name])
    lost = len(curve.steps) - len(trace.x)
    if lost and len(trace.x):
        message = "%s has no %s for %d of the %d points of %s, so those are left out"
        logger.warning(message, entry.run.name, axis.name, lost, len(curve.steps), name)
    return trace


def _tell_of_gaps(found: Traces, names: list[str], axis: Quantity) -> None:
    against = f" against {axis.name}" if axis.kind == "metrics" else ""
    for name in names:
        without = [entry for entry, own in found.items() if name not in own]
        if len(without) == len(found):
            raise ValueError(f"none of the selected runs has a curve of {name}{against}")
        for entry in without:
            logger.warning("%s has no curve of %s%s", entry.run.name, name, against)


def _check_rising(found: Traces, axis: Quantity) -> None:
    for entry, own in found.items():
        if any((trace.x[1:] < trace.x[:-1]).any() for trace in own.values()):
            raise ValueError(
                f"a mean over runs needs an x that never falls, and {axis.name} does in {entry.name}"
            )


def _groups_with_curves(comparison: Comparison, found: Traces) -> list[Group]:
    groups = []
    for group in comparison.groups:
        members = [entry for entry in group.members if entry in found]
        if members:
            groups.append(group._replace(members=members))
        else:
            settings = settings_text(group.settings, [each.name for each in comparison.differing])
            logger.warning(
                "there is no curve for %s (n=0 of %d)", settings or "a run with no config", group.total
            )
    return groups
