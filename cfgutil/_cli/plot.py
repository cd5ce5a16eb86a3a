"""`cfgutil plot`."""

import collections
import os
from collections.abc import Sequence

from cfgutil._cli.curves import numeric
from cfgutil._cli.errors import check_exists
from cfgutil._cli.output import format_setting
from cfgutil._cli.saved_runs import check_metrics, differing_settings, find_runs, read_metrics, short_names
from cfgutil._console.logs import logger
from cfgutil._run.read.metric_table import Curve, MetricTable
from cfgutil._run.read.saved_run import SavedRun
from cfgutil._support.atomic import write_atomically
from cfgutil._support.extras import require

_FORMATS = ("png", "svg")
_LONGEST_LABEL = 90


def plot(roots: list[str], metrics: list[str], output: str, log: bool, smooth: float) -> int:
    file_format = os.path.splitext(output)[1][1:].lower()
    if file_format not in _FORMATS:
        raise ValueError(f"the output's name must end in .png or .svg; got {output}")
    if not 0 <= smooth < 1:
        raise ValueError(f"--smooth takes a weight from 0 up to, but not including, 1; got {smooth:g}")
    check_exists(os.path.dirname(output) or os.curdir, "directory")
    require("matplotlib", extra="plot")
    from cfgutil._cli.figure import render

    curves = _read(find_runs(roots), metrics)
    lines = list(zip(_labels(list(curves)), curves.values(), strict=True))
    unique_metrics = list(dict.fromkeys(metrics))
    picture = render(lines, unique_metrics, file_format, log=log, smooth=smooth)
    write_atomically(output, picture)
    return 0


def _read(runs: Sequence[SavedRun], metrics: list[str]) -> dict[SavedRun, dict[str, Curve]]:
    """The curves of those runs that have any."""
    known: dict[str, None] = {}

    def wanted(table: MetricTable) -> dict[str, Curve]:
        known.update(dict.fromkeys(table.tags))
        curves = {tag: numeric(table.curve(tag)) for tag in metrics if tag in table.tags}
        return {tag: curve for tag, curve in curves.items() if curve.steps}

    found = read_metrics(runs, wanted)
    check_metrics(metrics, known)
    for metric in metrics:
        without = [str(run.directory) for run, curves in found.items() if metric not in curves]
        if len(without) == len(found):
            raise ValueError(f"the metric {metric} holds no numbers, so it has no curve")
        for directory in without:
            logger.warning("%s has no curve of %s", directory, metric)
    return {run: curves for run, curves in found.items() if curves}


def _labels(runs: Sequence[SavedRun]) -> list[str]:
    """The settings that differ, and the run's name where those do not tell it apart or are too many."""
    texts = [_settings_text(settings) for settings in differing_settings(runs)]
    counts = collections.Counter(texts)
    labels = []
    for text, name in zip(texts, short_names(runs), strict=True):
        if not text or len(text) > _LONGEST_LABEL:
            labels.append(name)
        elif counts[text] > 1:
            labels.append(f"{text} ({name})")
        else:
            labels.append(text)
    return labels


def _settings_text(settings: dict[str, object]) -> str:
    return ", ".join(f"{key}={format_setting(value)}" for key, value in settings.items())
