"""A ConfigDict cannot leave a key out and still offer it as a flag, so there None may mean "not given"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cfgutil._config.report import Report
from cfgutil._schema.fields import Field, Schema
from cfgutil._schema.foreign import entries_of, is_configdict
from cfgutil._schema.paths import At


def without_unset(schema: Schema, entries: Mapping[Any, Any], at: At, report: Report) -> Mapping[Any, Any]:
    """The entries of a ConfigDict that count as given."""
    unset = [
        name
        for name, field in schema.fields.items()
        if (entries.get(name, field) is None or field.node.nullable) and _is_unset(field, entries.get(name))
    ]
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


def _is_unset(field: Field, value: Any) -> bool:
    node = field.node
    if value is None:
        return not node.nullable
    return node.as_section is not None and node.as_entries is None and is_all_none(value)
