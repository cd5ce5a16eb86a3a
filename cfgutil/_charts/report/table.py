"""The page's table and each run's record, as text."""

import copy
import shlex
from collections.abc import Sequence
from typing import Any

from cfgutil._compare.catalog import LABEL, NOTE, OWN, RUN, STATUS, STEP, Quantity
from cfgutil._compare.cells import (
    format_code,
    format_commit,
    format_date,
    format_setting,
    format_spread,
    format_steps,
    format_value,
)
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.entries import Entry
from cfgutil._schema.given import ABSENT


def of_runs(comparison: Comparison) -> list[dict[str, Any]]:
    columns = []
    for quantity in (RUN, STATUS, *_labels(comparison), *comparison.differing, STEP, *_metrics(comparison)):
        values = list(map(quantity.of, comparison.entries))
        cells = list(map(format_value if quantity.kind in ("own", "metrics") else format_setting, values))
        is_numeric = all(value is ABSENT or isinstance(value, int | float) for value in values)
        columns.append(_column(comparison, quantity, values if quantity == RUN else cells, is_numeric))
    return columns


def of_groups(comparison: Comparison) -> list[dict[str, Any]]:
    groups = comparison.groups
    columns = []
    for setting in (*comparison.differing, *_labels(comparison)):
        cells = [format_setting(group.value(setting)) for group in groups]
        columns.append(_column(comparison, setting, cells))
    by_size = sorted(range(len(groups)), key=lambda number: len(groups[number].members))
    sizes = [group.size for group in groups]
    columns.append({"title": "runs", "kind": "own", "cells": sizes, "orders": [by_size, by_size[::-1]]})
    columns.append(_column(comparison, STEP, [format_steps(group.steps) for group in groups], True))
    for metric in _metrics(comparison):
        columns.append(_column(comparison, metric, ["".join(format_spread(g, metric)) for g in groups], True))
    return columns


def _labels(comparison: Comparison) -> list[Quantity]:
    return [
        each for each in (LABEL, NOTE) if any(each.of(entry) is not ABSENT for entry in comparison.entries)
    ]


def _metrics(comparison: Comparison) -> list[Quantity]:
    return [each for each in comparison.catalog.scalars() if any(map(each.has_numbers, comparison.entries))]


def _column(
    comparison: Comparison, quantity: Quantity, cells: Sequence[str], is_numeric: bool = False
) -> dict[str, Any]:
    return {
        "title": comparison.catalog.title(quantity, (*OWN, "runs")),
        "kind": quantity.kind,
        "cells": cells,
        "is_numeric": is_numeric,
        "orders": [_order(comparison, quantity, reverse) for reverse in (False, True)],
    }


def _order(comparison: Comparison, by: Quantity, reverse: bool) -> list[int]:
    """The rows' numbers, as `cfgutil runs --sort` puts them."""
    ordered = copy.copy(comparison)
    ordered.sort([by], reverse)
    numbers = {id(row): number for number, row in enumerate(comparison.groups or comparison.entries)}
    return [numbers[id(row)] for row in ordered.groups or ordered.entries]


def record_of(entry: Entry) -> dict[str, Any]:
    """The host and the environment are left out, since a report is passed on."""
    info, latest = entry.run.info, entry.run.info.latest
    facts = {
        "folder": entry.run.name,
        "name": latest.name,
        "note": entry.labels.note,
        "parent": info.parent,
        "command": latest.command and shlex.join(map(str, latest.command)),
        "code": format_code(latest),
        "commit": format_commit(latest),
        "versions": ", ".join(f"{name} {version}" for name, version in (latest.versions or {}).items()),
    }
    attempts = [(f"@{number}", attempt) for number, attempt in enumerate(info.attempts, 1)]
    return {
        "name": entry.name,
        "status": entry.status,
        "facts": [(name, str(fact)) for name, fact in facts.items() if fact],
        "config": [(path, format_setting(value)) for path, value in entry.settings.items()],
        "attempts": [
            (
                name,
                each.status,
                format_date(each.started) or "",
                format_date(each.ended) or "",
                format_code(each),
            )
            for name, each in attempts
        ],
        "failures": [
            (f"How attempt {name} ended", each.traceback or each.message or each.error)
            for name, each in attempts
            if each.error
        ],
    }
