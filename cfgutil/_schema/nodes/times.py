"""Nodes for dates, times and lengths of time."""

from __future__ import annotations

import datetime
import re
from typing import Any

from cfgutil._schema.nodes.node import Mismatch, Node, checked_str

_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_LENGTH = "(-?)" + "".join(rf"(?:([0-9]+(?:\.[0-9]+)?) ?{unit} ?)?" for unit in _UNITS)


class Moment(Node):
    """A date, a time or both, in ISO 8601."""

    json_type = "string"

    def __init__(self, cls: Any) -> None:
        self._cls = cls
        self.exact = frozenset({cls})
        self.name = cls.__name__
        example = {"date": "2030-01-31", "time": "12:30:00"}.get(self.name, "2030-01-31T12:30:00")
        self.expected = f"a {self.name} such as {example}"

    def convert(self, value: Any) -> object:
        # Going through text lets a date pass as a datetime, and refuses a datetime for a date.
        text = value.isoformat() if hasattr(value, "isoformat") else checked_str(value)
        try:
            return value if self.holds(value) else self._cls.fromisoformat(text.strip())
        except ValueError:
            raise Mismatch from None

    def holds(self, value: object) -> bool:
        return type(value) is self._cls

    def dump(self, value: Any) -> Any:
        return value.isoformat()


class Duration(Node):
    """A `timedelta`. A bare number would leave its unit to be guessed."""

    name, expected = "duration", "a duration such as 90s, 15m or 1d12h"
    json_type = "string"
    exact = frozenset({datetime.timedelta})

    def convert(self, value: Any) -> object:
        if isinstance(value, datetime.timedelta):
            return value
        found = re.fullmatch(_LENGTH, checked_str(value).strip().lower())
        if not found or not any(found.groups()[1:]):
            raise Mismatch
        sign, *amounts = found.groups()
        try:
            parts = {unit: float(amount or 0) for unit, amount in zip(_UNITS.values(), amounts, strict=True)}
            return datetime.timedelta(**parts) * (-1 if sign else 1)
        except OverflowError:
            raise Mismatch from None

    def dump(self, value: Any) -> str:
        length = abs(value)
        minutes, seconds = divmod(length.seconds, 60)
        fractional = f"{seconds}.{length.microseconds:06}".rstrip("0").rstrip(".")
        amounts = [length.days, *divmod(minutes, 60), fractional]
        text = "".join(f"{n}{unit}" for n, unit in zip(amounts, _UNITS, strict=True) if str(n) != "0")
        return ("" if value == length else "-") + (text or "0s")
