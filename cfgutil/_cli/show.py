"""`cfgutil show`."""

import shlex
from typing import Any

import cfgutil
from cfgutil._cli import curves
from cfgutil._cli.output import Column, format_setting, print_json, print_table, status_style
from cfgutil._cli.saved_runs import open_run, read_metrics
from cfgutil._run.read.metric_table import Curve, MetricTable
from cfgutil._run.read.saved_run import SavedRun

_SPARKLINE_WIDTH = 20
_WIDEST_NUMBER = 15


def show(directory: str, as_json: bool) -> int:
    run = open_run(directory)
    described = read_metrics([run], _describe_all)[run]
    metrics = {tag: facts for tag, (facts, _) in described.items()}
    if as_json:
        about = {"directory": run.directory, "status": run.info["status"], "info": run.info}
        print_json({**about, "config": run.config, "metrics": metrics})
        return 0
    last_step = max((facts["step"] for facts in metrics.values()), default=None)
    _print_overview(directory, run, last_step)
    settings = cfgutil.to_dict(run.config, flat=True)
    if settings:
        print()
        values = [format_setting(value) for value in settings.values()]
        print_table([Column("setting", list(settings)), Column("value", values)])
    if metrics:
        print()
        _print_metrics(metrics, [sparkline for _, sparkline in described.values()])
    return 0


def _describe_all(table: MetricTable) -> dict[str, tuple[dict[str, Any], str]]:
    return {tag: _describe(table.curve(tag)) for tag in table.tags}


def _describe(curve: Curve) -> tuple[dict[str, Any], str]:
    """The facts about a metric, and its sparkline."""
    numbers = curves.numeric(curve).values
    low, high = curves.extremes(numbers)
    facts = {"last": curves.last_value(curve), "min": low, "max": high, "step": curve.steps[-1]}
    return facts | {"count": len(curve.steps)}, curves.sparkline(numbers, _SPARKLINE_WIDTH)


def _print_overview(directory: str, run: SavedRun, step: int | None) -> None:
    info = run.info
    command = info.get("command")
    facts = {
        "run": directory,
        "status": f"{info['status']} ({info['error']})" if info.get("error") else info["status"],
        "step": None if step is None else f"{step:,}",
        "restarts": len(info["earlier_attempts"]) or None,
        "started": _to_the_second(info.get("started")),
        "ended": _to_the_second(info.get("ended")),
        "command": shlex.join(map(str, command)) if isinstance(command, list) else None,
    }
    known = {label: str(fact) for label, fact in facts.items() if fact is not None}
    styles = [status_style(info["status"]) if label == "status" else "" for label in known]
    print_table([Column("", list(known)), Column("", list(known.values()), styles=styles)], header=False)


def _to_the_second(date: object) -> str | None:
    return f"{date[:19].replace('T', ' ')} UTC" if isinstance(date, str) else None


def _print_metrics(metrics: dict[str, dict[str, Any]], sparklines: list[str]) -> None:
    def column(title: str, key: str) -> Column:
        values = [facts[key] for facts in metrics.values()]
        cells = ["" if value is None else curves.format_metric_cell(value) for value in values]
        numbers = [cell for cell, value in zip(cells, values, strict=True) if not isinstance(value, str)]
        widest = max(map(len, [title, *numbers]))
        return Column(title, cells, numeric=True, min_width=min(widest, _WIDEST_NUMBER))

    values = [column("last", "last"), column("lowest", "min"), column("highest", "max")]
    print_table(
        [Column("metric", list(metrics)), *values, Column("curve", sparklines, min_width=_SPARKLINE_WIDTH)]
    )
