"""`cfgutil runs`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from cfgutil._cli.curves import format_metric_cell, last_value
from cfgutil._cli.output import ABSENT, Column, format_setting, print_json, print_wide_table, status_style
from cfgutil._cli.saved_runs import check_metrics, differing_settings, find_runs, read_metrics, short_names
from cfgutil._run.read.metric_table import MetricTable

Entry = dict[str, Any]


def runs(root: str, sort: str | None, reverse: bool, metrics: list[str] | None, as_json: bool) -> int:
    entries = _entries(root)
    known = _keys(entry["metrics"] for entry in entries)
    sorted_by = [] if sort is None else [sort]
    check_metrics([*sorted_by, *(metrics or ())], known)
    entries = _ordered(entries, sort, reverse)
    if metrics:
        for entry in entries:
            entry["metrics"] = {k: v for k, v in entry["metrics"].items() if k in (sort, *metrics)}
    if as_json:
        print_json(entries)
    else:
        scalars = [tag for tag in known if not all(_is_media(entry["metrics"].get(tag)) for entry in entries)]
        shown = sorted_by + (metrics or scalars)
        _print(entries, list(dict.fromkeys(shown)))
    return 0


def _entries(root: str) -> list[Entry]:
    latest = read_metrics(find_runs([root]), _latest)
    found = list(latest)
    return [
        {
            "name": name,
            "directory": run.directory,
            "status": run.info["status"],
            "config": settings,
            **latest[run],
        }
        for run, name, settings in zip(found, short_names(found), differing_settings(found), strict=True)
    ]


def _latest(table: MetricTable) -> Entry:
    steps, metrics = [], {}
    for tag in table.tags:
        curve = table.curve(tag)
        steps.append(curve.steps[-1])
        metrics[tag] = last_value(curve)
    return {"step": max(steps, default=None), "metrics": metrics}


def _is_media(value: Any) -> bool:
    return value in (None, "<image>", "<histogram>", "<tensor>")


def _ordered(entries: list[Entry], metric: str | None, reverse: bool) -> list[Entry]:
    """Runs that have no number for `metric`, or NaN, come last in either direction."""
    if metric is None:
        return entries[::-1] if reverse else entries
    ranked: list[Entry] = []
    unranked: list[Entry] = []
    for entry in entries:
        value = entry["metrics"].get(metric)
        is_number = isinstance(value, int) or (isinstance(value, float) and not math.isnan(value))
        if is_number:
            ranked.append(entry)
        else:
            unranked.append(entry)
    return sorted(ranked, key=lambda entry: entry["metrics"][metric], reverse=reverse) + unranked


def _print(entries: list[Entry], metrics: list[str]) -> None:
    def column(part: str, key: str, format_value: Callable[[Any], str]) -> Column:
        cells = [format_value(entry[part][key]) if key in entry[part] else ABSENT for entry in entries]
        is_numeric = all(isinstance(entry[part].get(key, 0), int | float) for entry in entries)
        return Column(key, cells, numeric=is_numeric)

    statuses = [entry["status"] for entry in entries]
    steps = [ABSENT if entry["step"] is None else f"{entry['step']:,}" for entry in entries]
    columns = [
        Column("status", statuses, styles=list(map(status_style, statuses))),
        *(column("config", key, format_setting) for key in _keys(entry["config"] for entry in entries)),
        *(column("metrics", key, format_metric_cell) for key in metrics),
        Column("step", steps, numeric=True),
    ]
    print_wide_table(Column("run", [entry["name"] for entry in entries]), columns)


def _keys(mappings: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))
