"""`cfgutil plot`."""

import collections
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cfgutil._cli.errors import check_exists
from cfgutil._cli.output import format_setting
from cfgutil._cli.saved_runs import check_found, finder_of, progress_bar
from cfgutil._compare.catalog import STEP, Catalog, Quantity
from cfgutil._compare.comparison import Comparison, differing_paths
from cfgutil._compare.entries import Entry, OnProgress, read_each, short_names
from cfgutil._compare.groups import Group
from cfgutil._console.logs import logger
from cfgutil._folders import open_folder
from cfgutil._run.read.stored_run import StoredRun
from cfgutil._support.extras import require

if TYPE_CHECKING:
    from cfgutil._compare.traces import Trace

Traces = dict[Entry, dict[str, "Trace"]]

_FORMATS = ("png", "svg", "pdf")
_LONGEST_LABEL = 90
_TIME = Quantity("own", "time")


def plot(
    roots: list[str],
    metrics: list[str],
    output: str,
    log: bool,
    smooth: float,
    where: Sequence[str] = (),
    over: Sequence[str] = (),
    x: str | None = None,
) -> int:
    file_format = _check_output(output)
    if not 0 <= smooth < 1:
        raise ValueError(f"--smooth takes a weight from 0 up to, but not including, 1; got {smooth:g}")
    require("matplotlib", extra="plot")
    from cfgutil._cli.figure import Look, Series, render

    comparison = _compare(roots, where, over)
    drawn = [entry for group in comparison.groups for entry in group.members] if over else comparison.entries
    names, axis = _names(comparison.catalog, metrics, drawn), _axis(comparison.catalog, x, drawn)
    traces = _read(drawn, names, axis)
    if over:
        _check_rising(traces, axis)
        groups = _groups_with_curves(comparison, traces)
        labels = _group_labels(comparison, groups)
        runs = [[traces[entry] for entry in group.members] for group in groups]
    else:
        labels, runs = _run_labels(list(traces)), [[own] for own in traces.values()]
    look = Look(axis.name, is_time=axis == _TIME, has_bands=bool(over), log=log, smooth=smooth)
    picture = render(list(map(Series, labels, runs)), names, look, file_format)
    target = open_folder(output)
    target.parent.write(target.name, picture)
    return 0


def _check_output(output: str) -> str:
    """Return the file's format."""
    file_format = os.path.splitext(output)[1][1:].lower()
    if file_format not in _FORMATS:
        raise ValueError(f"the output's name must end in .png, .svg or .pdf; got {output}")
    if open_folder(output).local is not None:
        check_exists(os.path.dirname(output) or os.curdir, "directory")
    return file_format


def _compare(roots: list[str], where: Sequence[str], over: Sequence[str]) -> Comparison:
    entries = finder_of(roots).look()
    check_found(entries, roots)
    comparison = Comparison(entries, where, over)
    if not comparison.entries:
        raise ValueError(f"none of the {len(entries)} runs passes {' and '.join(where)}")
    if over and not any(group.members for group in comparison.groups):
        raise ValueError("no run has finished; to average the others, add --where 'status!=failed'")
    return comparison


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


def _read(entries: Sequence[Entry], names: list[str], axis: Quantity) -> Traces:
    """The traces of those runs that have any."""
    from cfgutil._compare import traces

    def read(run: StoredRun, on_progress: OnProgress) -> dict[str, "Trace"]:
        table = run.curves([*names, axis.name], on_progress)
        curves = {name: table[name].numeric() for name in names if name in table}
        if axis == STEP or not curves:
            return {name: traces.over_steps(curve) for name, curve in curves.items()}
        if axis == _TIME:
            start = traces.start_of(run)
            return {name: traces.over_time(curve, start) for name, curve in curves.items()}
        if axis.name not in table:
            return {}
        placed = {name: traces.over_metric(curve, table[axis.name]) for name, curve in curves.items()}
        for name, trace in placed.items():
            lost = len(curves[name].steps) - len(trace.x)
            if lost and len(trace.x):
                message = "%s has no %s for %d of the %d points of %s, so those are left out"
                logger.warning(message, run.name, axis.name, lost, lost + len(trace.x), name)
        return placed

    by_run = read_each([entry.run for entry in entries], read, progress_bar)
    found = {
        entry: {name: trace for name, trace in by_run[entry.run].items() if len(trace.x)}
        for entry in entries
        if entry.run in by_run and entry.status != "queued"
    }
    _tell_of_gaps(found, names, axis)
    return {entry: own for entry, own in found.items() if own}


def _tell_of_gaps(traces: Traces, names: list[str], axis: Quantity) -> None:
    against = f" against {axis.name}" if axis.kind == "metrics" else ""
    for name in names:
        without = [entry for entry, own in traces.items() if name not in own]
        if len(without) == len(traces):
            raise ValueError(f"none of the selected runs has a curve of {name}{against}")
        for entry in without:
            logger.warning("%s has no curve of %s%s", entry.run.name, name, against)


def _check_rising(traces: Traces, axis: Quantity) -> None:
    for entry, own in traces.items():
        if any((trace.x[1:] < trace.x[:-1]).any() for trace in own.values()):
            raise ValueError(
                f"a mean over runs needs an x that never falls, and {axis.name} does in {entry.name}"
            )


def _groups_with_curves(comparison: Comparison, traces: Traces) -> list[Group]:
    groups = []
    for group in comparison.groups:
        members = [entry for entry in group.members if entry in traces]
        if members:
            groups.append(group._replace(members=members))
        else:
            settings = _settings_text(group.settings, [each.name for each in comparison.differing])
            logger.warning(
                "there is no curve for %s (n=0 of %d)", settings or "a run with no config", group.total
            )
    return groups


def _group_labels(comparison: Comparison, groups: Sequence[Group]) -> list[str]:
    paths = [setting.name for setting in comparison.differing]
    labels = []
    for group in groups:
        text = _settings_text(group.settings, paths)
        if len(text) > _LONGEST_LABEL:
            text = f"like {group.members[0].name}"
        labels.append(f"{text} ({group.size})" if text else group.size)
    return labels


def _run_labels(entries: Sequence[Entry]) -> list[str]:
    """The settings that differ, and the run's name where those do not tell it apart or are too many."""
    paths = differing_paths([entry.settings for entry in entries])
    texts = [_settings_text(entry.settings, paths) for entry in entries]
    counts = collections.Counter(texts)
    labels = []
    for text, name in zip(texts, short_names(entry.run.name for entry in entries), strict=True):
        if not text or len(text) > _LONGEST_LABEL:
            labels.append(name)
        elif counts[text] > 1:
            labels.append(f"{text} ({name})")
        else:
            labels.append(text)
    return labels


def _settings_text(settings: dict[str, Any], paths: Sequence[str]) -> str:
    return ", ".join(f"{path}={format_setting(settings[path])}" for path in paths if path in settings)
