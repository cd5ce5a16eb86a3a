"""The tables of `cfgutil runs`: a row for each run, or for each group."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cfgutil._cli.output import status_style
from cfgutil._cli.tables import Column, wide_table
from cfgutil._compare.catalog import OWN, STEP, Quantity
from cfgutil._compare.cells import (
    UNEVEN,
    UNEVEN_NOTE,
    format_setting,
    format_spread,
    format_steps,
    format_value,
)
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.groups import Group
from cfgutil._console.formatting import has_unicode
from cfgutil._schema.given import ABSENT

_SIZE_TITLE = "runs"


class Shown(NamedTuple):
    settings: list[Quantity]
    metrics: list[Quantity]
    sorted_by: list[Quantity]


def table_of_runs(comparison: Comparison, shown: Shown) -> str:
    entries = comparison.entries
    statuses = [entry.status for entry in entries]
    columns = {}
    for quantity in (*shown.settings, *shown.metrics, STEP):
        format_cell = format_setting if quantity in shown.settings else format_value
        values = list(map(quantity.of, entries))
        columns[quantity] = _column(comparison.catalog.title(quantity), values, format_cell)
    names = Column("run", [entry.name for entry in entries])
    status = Column("status", statuses, styles=list(map(status_style, statuses)))
    return wide_table([names], [status, *columns.values()], _sorted_column(columns, shown))


def table_of_groups(comparison: Comparison, shown: Shown) -> str:
    groups = comparison.groups

    def title(quantity: Quantity) -> str:
        return comparison.catalog.title(quantity, (*OWN, _SIZE_TITLE))

    keys = [
        _column(title(setting), [group.value(setting) for group in groups], format_setting)
        for setting in shown.settings
    ]
    styles = ["yellow" if len(group.members) < group.total else "" for group in groups]
    sizes = Column(_SIZE_TITLE, [group.size for group in groups], styles=styles)
    columns = {metric: _spread_column(title(metric), metric, groups) for metric in shown.metrics}
    columns[STEP] = Column("step", [format_steps(group.steps) for group in groups], numeric=True)
    is_sorted = [setting in shown.sorted_by[:1] for setting in shown.settings]
    first = keys[is_sorted.index(True)] if any(is_sorted) else _sorted_column(columns, shown)
    has_uneven = any(cell.endswith(UNEVEN) for column in columns.values() for cell in column.cells)
    return wide_table([*keys, sizes], list(columns.values()), first) + (
        f"{UNEVEN_NOTE}\n" if has_uneven else ""
    )


def _sorted_column(columns: dict[Quantity, Column], shown: Shown) -> Column | None:
    return columns.get(shown.sorted_by[0]) if shown.sorted_by else None


def _column(title: str, values: Sequence[Any], format_cell: Callable[[Any], str]) -> Column:
    is_numeric = all(value is ABSENT or isinstance(value, int | float) for value in values)
    return Column(title, list(map(format_cell, values)), numeric=is_numeric)


def _spread_column(title: str, metric: Quantity, groups: Sequence[Group]) -> Column:
    """The means line up, and so does what follows them."""
    sign = "±" if has_unicode() else "+/-"
    means, tails = zip(*(format_spread(group, metric, sign) for group in groups), strict=True)
    widest = max(map(len, means))
    cells = [mean.rjust(widest) + tail for mean, tail in zip(means, tails, strict=True)]
    return Column(title, cells, min_width=max(map(len, cells)))
