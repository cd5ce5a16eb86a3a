"""Values as a table shows them, on a terminal and in the report."""

import json
import math
import re
from typing import Any

from cfgutil._compare.catalog import Quantity
from cfgutil._compare.groups import Group, Spread
from cfgutil._console.formatting import format_metric
from cfgutil._run.store.run_info import AttemptInfo
from cfgutil._schema.given import ABSENT
from cfgutil._support.text import cut

GAP = "-"
"""The cell of a setting or a metric that a run does not have."""

UNEVEN = " *"
UNEVEN_NOTE = "* The runs' last values are from different steps."

_LONGEST_TEXT = 60
_NEEDS_QUOTES = re.compile(r"""\A[\s"[{]|\s\Z|\A(null|true|false|nan|-?inf|[-+.\de]*)\Z""")


def format_setting(value: Any) -> str:
    """A config's value in full, with quotes where text could pass for something else."""
    if value is ABSENT:
        return GAP
    if isinstance(value, str) and not _NEEDS_QUOTES.search(value):
        return value
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False, default=str)


def format_value(value: Any) -> str:
    """A metric's value, or a step."""
    return GAP if value is ABSENT else cut(format_metric(value), _LONGEST_TEXT)


def format_steps(steps: tuple[int, int] | None) -> str:
    return GAP if steps is None else "..".join(f"{step:,}" for step in dict.fromkeys(steps))


def format_date(date: str | None) -> str | None:
    return f"{date[:19].replace('T', ' ')} UTC" if date else None


def format_code(attempt: AttemptInfo) -> str:
    return str((attempt.code or {}).get("hash") or "")


def format_commit(attempt: AttemptInfo) -> str:
    git = attempt.git or {}
    return str(git.get("commit") or "")[:10] + (" (edited)" if git.get("dirty") else "")


def format_spread(group: Group, metric: Quantity, sign: str = "±") -> tuple[str, str]:
    """The mean, and what follows it."""
    spread = group.spread(metric)
    no_mean = "nan" if spread.nans else GAP
    mean = no_mean if spread.mean is None else format_value(spread.mean)
    tail = "" if spread.std is None else f" {sign} {_deviation(spread.std, mean)}"
    tail += _counts(spread, len(group.members))
    is_uneven = metric.statistic == "last" and spread.steps and spread.steps[0] != spread.steps[1]
    return mean, tail + UNEVEN if is_uneven else tail


def _deviation(std: float, mean: str) -> str:
    """With as many decimals as the mean has, unless those would show nothing of it."""
    decimals = len(mean.partition(".")[2])
    is_visible = "e" not in mean and math.isfinite(std) and 10**-decimals <= std < 1e15
    return f"{std:,.{decimals}f}" if is_visible else f"{std:.2g}"


def _counts(spread: Spread, size: int) -> str:
    """What a cell adds if it has fewer runs than its row."""
    if spread.nans:
        return f" (n={spread.count}, {spread.nans} nan)"
    return f" (n={spread.count})" if 0 < spread.count < size else ""
