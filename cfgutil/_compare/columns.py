"""A comparison as columns of plain values, by title, for CSV and for pandas. ABSENT marks a gap."""

from collections.abc import Collection, Sequence
from typing import Any

from cfgutil._compare.catalog import OWN, Quantity
from cfgutil._compare.comparison import Comparison
from cfgutil._schema.given import ABSENT

Columns = dict[str, list[Any]]

FIGURES = ("mean", "std", "count")


def run_columns(comparison: Comparison, quantities: Sequence[Quantity]) -> Columns:
    title = comparison.catalog.title
    return {title(quantity): list(map(quantity.of, comparison.entries)) for quantity in quantities}


def group_columns(
    comparison: Comparison, settings: Sequence[Quantity], metrics: Sequence[Quantity]
) -> Columns:
    groups = comparison.groups
    figures: Columns = {
        "count": [len(group.members) for group in groups],
        "total": [group.total for group in groups],
        "step:min": [group.steps[0] if group.steps else ABSENT for group in groups],
        "step:max": [group.steps[1] if group.steps else ABSENT for group in groups],
    }
    for metric in metrics:
        spreads = [group.spread(metric) for group in groups]
        for figure in FIGURES:
            values = [getattr(spread, figure) for spread in spreads]
            figures[figure_title(comparison, metric, figure)] = [ABSENT if v is None else v for v in values]
    return shared_columns(comparison, settings, figures) | figures


def shared_columns(comparison: Comparison, settings: Sequence[Quantity], taken: Collection[str]) -> Columns:
    """Each group's settings, under titles that are not among `taken`."""
    reserved = {*OWN, *taken}
    return {
        comparison.catalog.title(setting, reserved): [group.value(setting) for group in comparison.groups]
        for setting in settings
    }


def figure_title(comparison: Comparison, metric: Quantity, figure: str) -> str:
    return f"{comparison.catalog.title(metric)}:{figure}"
