"""Values as the command shows them: in a table's cell, in JSON and in CSV."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cfgutil._compare.cells import format_setting
from cfgutil._metrics.plain import json_number
from cfgutil._schema.given import ABSENT
from cfgutil._support import spreadsheet
from cfgutil._support.text import printable

_STATUS_STYLES = {
    "finished": "green",
    "running": "cyan",
    "failed": "red",
    "interrupted": "yellow",
    "pruned": "magenta",
    "queued": "dim",
}


def status_style(status: str) -> str:
    return _STATUS_STYLES.get(status, "")


def as_json(data: Any) -> str:
    return json.dumps(_strict(data), indent=2, allow_nan=False, default=str) + "\n"


def _strict(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _strict(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_strict(item) for item in data]
    return json_number(data) if isinstance(data, float) else data


def as_csv(columns: Mapping[str, Sequence[Any]]) -> str:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return b"".join(spreadsheet.record(map(_csv_cell, row)) for row in rows).decode()


def _csv_cell(value: Any) -> str:
    if value is ABSENT:
        return ""
    if isinstance(value, int | float):
        return repr(value)
    text = value if isinstance(value, str) else format_setting(value)
    # CSV can hold line breaks and tabs. Other control characters could steer the terminal that shows it.
    safe = re.sub(r"[^\n\t]+", lambda found: printable(found[0]), text)
    return spreadsheet.quoted(spreadsheet.as_literal(safe))
