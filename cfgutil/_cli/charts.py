"""`cfgutil plot` and `cfgutil report`."""

import io
import os
from collections.abc import Sequence
from typing import Any

from cfgutil._charts import plot as figures
from cfgutil._charts import report as reports
from cfgutil._cli.errors import check_exists
from cfgutil._cli.saved_runs import check_found, finder_of, progress_bar
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.steps import read_steps
from cfgutil._folders import open_folder

_FORMATS = ("png", "svg", "pdf")


def plot(metrics: list[str], output: str, log: bool, smooth: float, x: str | None, **selection: Any) -> int:
    file_format = os.path.splitext(output)[1][1:].lower()
    if file_format not in _FORMATS:
        raise ValueError(f"the output's name must end in .png, .svg or .pdf; got {output}")
    _check_folder_of(output)
    figures.check_ready(metrics, smooth)
    from cfgutil._charts.panels import draw

    figure = draw(_select(**selection), metrics, smooth, x, log, progress_bar)
    picture = io.BytesIO()
    figure.savefig(picture, format=file_format)
    target = open_folder(output)
    target.parent.write(target.name, picture.getvalue())
    return 0


def report(output: str, **selection: Any) -> int:
    _check_folder_of(output)
    reports.check_ready(output)
    reports.write(_select(**selection), output, progress_bar)
    return 0


def _check_folder_of(output: str) -> None:
    if open_folder(output).local is not None:
        check_exists(os.path.dirname(output) or os.curdir, "directory")


def _select(
    roots: list[str], where: Sequence[str], over: Sequence[str], steps: str | None, class_name: str | None
) -> Comparison:
    chosen_steps = read_steps(steps)
    entries = finder_of(roots, class_name).look()
    check_found(entries, roots)
    return Comparison(entries, where, over, chosen_steps)
