"""A ConfigDict cannot leave a key out and still offer it as a flag, so there None may mean "not given"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cfgutil._config.report import Report
from cfgutil._schema.fields import Schema
from cfgutil._schema.foreign import entries_of, is_configdict
from cfgutil._schema.paths import At


def without_unset(schema: Schema, entries: Mapping[Any, Any], at: At, report: Report) -> Mapping[Any, Any]:
    """The entries of a ConfigDict that count as given."""
    unset = []
    for name, value in entries.items():
        if value is None and name in schema.fields and not schema.fields[name].node.nullable:
            unset.append(name)
    for name in schema.plan.optional_sections:
        if is_all_none(entries.get(name)):
            unset.append(name)
    if not unset:
        return entries
    for name in unset:
        field = schema.fields[name]
        if not field.node.nullable and (field.has_value or field.default_schema):
            report.unset.append((at, name))
    return {key: value for key, value in entries.items() if key not in unset}


def is_all_none(value: Any) -> bool:
    """Whether this is a ConfigDict that has leaves, all of them None."""
    if not is_configdict(value) or not (entries := entries_of(value)):
        return False
    return all(item is None or is_all_none(item) for item in entries.values())
