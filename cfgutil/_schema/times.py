"""Nodes for dates, times and lengths of time."""

from __future__ import annotations

import datetime
import re
from typing import Any

from cfgutil._schema.node import Json, Mismatch, Node, Reading, checked_str
from cfgutil._schema.paths import At

_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_LENGTH = "(-?)" + "".join(rf"(?:([0-9]+(?:\.[0-9]+)?) ?{unit} ?)?" for unit in _UNITS)


class Moment(Node):
    """A date, a time or both, in ISO 8601."""

    def __init__(self, cls: Any) -> None:
        self._cls = cls
        self.exact = frozenset({cls})
        self.name = cls.__name__
        example = {"date": "2030-01-31", "time": "12:30:00"}.get(self.name, "2030-01-31T12:30:00")
        self.expected = f"a {self.name} such as {example}"

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        # By way of its text, a date is a fine datetime, and a datetime is no date.
        text = value.isoformat() if hasattr(value, "isoformat") else checked_str(value)
        try:
            return value if self.holds(value) else self._cls.fromisoformat(text.strip())
        except ValueError:
            raise Mismatch from None

    def holds(self, value: Any) -> bool:
        return type(value) is self._cls

    def dump(self, value: Any) -> Any:
        return value.isoformat()

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "string"}


class Duration(Node):
    """A `timedelta`. A bare number would leave its unit to be guessed."""

    name, expected = "duration", "a duration such as 90s, 15m or 1d12h"
    exact = frozenset({datetime.timedelta})

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if isinstance(value, datetime.timedelta):
            return value
        found = re.fullmatch(_LENGTH, checked_str(value).strip().lower())
        if not found or not any(amounts := found.groups()[1:]):
            raise Mismatch
        try:
            parts = {unit: float(amount or 0) for unit, amount in zip(_UNITS.values(), amounts, strict=True)}
            return datetime.timedelta(**parts) * (-1 if found[1] else 1)
        except OverflowError:
            raise Mismatch from None

    def dump(self, value: Any) -> str:
        length = abs(value)
        minutes, seconds = divmod(length.seconds, 60)
        amounts = [
            length.days,
            *divmod(minutes, 60),
            f"{seconds}.{length.microseconds:06}".rstrip("0").rstrip("."),
        ]
        text = "".join(f"{n}{unit}" for n, unit in zip(amounts, _UNITS, strict=True) if str(n) != "0")
        return ("" if value == length else "-") + (text or "0s")

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "string"}
