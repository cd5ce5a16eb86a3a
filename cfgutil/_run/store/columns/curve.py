"""One metric's points in NumPy."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cfgutil._metrics.plain import as_float
from cfgutil._run.store import digest, row_format
from cfgutil._run.store.digest import Digest


class Curve(NamedTuple):
    """Four arrays, in the order of the steps. Metrics that were logged together share all but the values."""

    steps: Any
    times: Any
    values: Any
    """They are objects unless all are floats, ints or bools. An image or a tensor is a `MediaFile`."""
    rows: Any
    """The number of each point's row."""

    def picked(self, which: Any) -> Curve:
        return Curve._make(column[which] for column in self)

    def only(self, *types: type) -> Curve:
        """Without the objects of other types."""
        if self.values.dtype != object:
            return self
        return self.picked(np.array([isinstance(value, types) for value in self.values], bool))

    def numeric(self) -> Curve:
        """The points that are numbers, as floats."""
        own = self.only(int, float)
        values = list(map(as_float, own.values)) if own.values.dtype == object else own.values
        return own._replace(values=np.asarray(values, float))

    def statistics(self) -> dict[str, float]:
        """The numbers' mean, which a NaN spoils, and the first step of the lowest and of the highest."""
        steps, _, values, _ = self.numeric()
        with np.errstate(over="ignore", invalid="ignore"):
            found = {"avg": float(values.mean())} if len(values) else {}
        if not np.isnan(values).all():
            for name, extreme in (("argmin", np.fmin.reduce(values)), ("argmax", np.fmax.reduce(values))):
                found[name] = steps.item((values == extreme).argmax())
        return found

    def digest(self) -> Digest:
        values = self.values
        extremes = values
        if values.dtype != object:
            extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        numbers = digest.numbers_among(extremes.tolist())
        return digest.of(values.item(-1), numbers, self.steps.item(-1), len(values))


class Places(NamedTuple):
    rows: Any
    steps: Any
    times: Any

    @classmethod
    def of(cls, data: memoryview | bytes, first_row: int) -> Places:
        rows, steps, times = np.frombuffer(data, "<i8").reshape(3, -1)
        return cls(rows + first_row, steps, times.view("<f8"))


def values_of(data: memoryview, kind: str) -> Any:
    if kind != "json":
        return np.frombuffer(data, kind)
    return np.fromiter(map(row_format.decode, json.loads(bytes(data))), object)


class Order:
    """How the values at some places become a curve: by step, and without those in the `abandoned` rows."""

    def __init__(self, places: Sequence[Places], abandoned: Any) -> None:
        rows, steps, times = map(np.concatenate, zip(*places, strict=True))
        which: Any = slice(None)
        if abandoned is not None or not _is_sorted(rows) or not _is_sorted(steps):
            which = np.argsort(rows, kind="stable")
            if abandoned is not None:
                which = which[np.isin(rows[which], abandoned, invert=True)]
            which = which[np.argsort(steps[which], kind="stable")]
        self._which = which
        self._empty = Curve(steps[which], times[which], None, rows[which])

    def curve(self, parts: Sequence[Any]) -> Curve:
        is_mixed = len({part.dtype for part in parts}) > 1
        values = np.concatenate(parts, dtype=object if is_mixed else None)
        return self._empty._replace(values=values[self._which])


def _is_sorted(numbers: Any) -> bool:
    return bool((numbers[:-1] <= numbers[1:]).all())
