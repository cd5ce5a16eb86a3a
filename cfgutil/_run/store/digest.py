"""What a table of runs shows of each metric, and digest.json, which keeps that for a closed run."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from cfgutil._folders import Folder
from cfgutil._metrics.plain import json_number
from cfgutil._run.store import row_format
from cfgutil._run.store.columns import Column
from cfgutil._run.store.row_format import MediaFile
from cfgutil._run.store.rows import Rows

FILE = "digest.json"
_FORMAT = 2
_OTHER_SHAPE = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


class Digest(NamedTuple):
    """A metric's points as `series` gives them, so without those that a restart has abandoned."""

    last: bool | int | float | str
    """The value at the highest step. Media are given as `<image>`, `<histogram>` or `<tensor>`."""
    lowest: float | None
    """Of the numbers that are not NaN; None if there are none."""
    highest: float | None
    step: int
    count: int  # type: ignore[assignment]


Digests = dict[str, Digest]


class Tally:
    """The digests of some columns, which it is given in order."""

    def __init__(self) -> None:
        self.digests: Digests = {}
        self._last_rows: dict[str, int] = {}

    def add(self, columns: Iterable[Column]) -> None:
        steps, latest = None, 0
        for column in columns:
            if column.steps is not steps:
                steps, latest = column.steps, _place_of_latest(column.steps)
            self._note(column, latest)

    def copy(self) -> Self:
        twin = type(self)()
        twin.digests = self.digests.copy()
        twin._last_rows = self._last_rows.copy()
        return twin

    def _note(self, column: Column, latest: int) -> None:
        name, row = column.name, column.rows[latest]
        new = Digest(
            _shown(column.values[latest]), *_extremes(column), column.steps[latest], len(column.values)
        )
        old = self.digests.get(name)
        if old is None or (new.step, row) > (old.step, self._last_rows[name]):
            self._last_rows[name] = row
            self.digests[name] = new if old is None else _joined(old, new)
        else:
            self.digests[name] = _joined(new, old)


def merged(earlier: Digests, later: Digests) -> Digests:
    both = earlier | later
    for name in earlier.keys() & later.keys():
        old, new = earlier[name], later[name]
        both[name] = _joined(old, new) if new.step >= old.step else _joined(new, old)
    return both


def text_of(digests: Digests, rows: Rows) -> str:
    metrics = {
        name: [
            _stored(digest.last),
            _stored(digest.lowest),
            _stored(digest.highest),
            digest.step,
            digest.count,
        ]
        for name, digest in digests.items()
    }
    return json.dumps({"format": _FORMAT, "rows": _extent(rows), "metrics": metrics}) + "\n"


def saved(rows: Rows) -> Digests | None:
    """The digests in the run's folder, unless they are absent, damaged, or not of just these rows."""
    import msgspec

    try:
        record = msgspec.json.decode(rows.folder.read(FILE))
        if record["rows"] != _extent(rows) or not rows.is_unchanged_since(FILE):
            return None
        # A digest with no format was made by a rule that kept some of the points that a restart abandons.
        if record.get("format") != _FORMAT and rows.is_restarted:
            return None
        return {name: _restored(*fields) for name, fields in record["metrics"].items()}
    except (FileNotFoundError, msgspec.DecodeError, *_OTHER_SHAPE):
        return None


def recorded_size(folder: Folder) -> int:
    """How many bytes of rows the run had when its digest was kept, or 0 if that is not known."""
    try:
        return int(json.loads(folder.read(FILE))["rows"][-1][0])
    except (FileNotFoundError, IndexError, OverflowError, *_OTHER_SHAPE):
        return 0


def _extent(rows: Rows) -> list[list[int]]:
    return [[span.end, span.hides] for span in rows.spans if span.start < span.end]


def _stored(value: bool | int | float | str | None) -> Any:
    if isinstance(value, str):
        return {"text": value}
    return json_number(value) if isinstance(value, float) else value


def _restored(last: Any, lowest: Any, highest: Any, step: Any, count: Any) -> Digest:
    values: Any = [row_format.decode(value) for value in (last, lowest, highest)]
    has_extremes = all(isinstance(value, int | float) for value in values[1:]) or lowest is highest is None
    if not (isinstance(values[0], int | float | str) and has_extremes and type(step) is type(count) is int):
        raise ValueError("not a digest")
    return Digest._make([*values, step, count])


def _joined(other: Digest, latest: Digest) -> Digest:
    lowest, highest = other.lowest, other.highest
    if lowest is None or (latest.lowest is not None and latest.lowest < lowest):
        lowest = latest.lowest
    if highest is None or (latest.highest is not None and latest.highest > highest):
        highest = latest.highest
    return Digest(latest.last, lowest, highest, latest.step, other.count + latest.count)


def _place_of_latest(steps: Sequence[int]) -> int:
    """Of points at the same step, the one that was logged later comes later."""
    return len(steps) - 1 - steps[::-1].index(max(steps))


def _extremes(column: Column) -> tuple[Any, Any]:
    numbers = column.values
    if column.kind is None or (column.kind is float and math.isnan(sum(numbers))):
        numbers = [value for value in numbers if isinstance(value, int | float) and value == value]
    return (min(numbers), max(numbers)) if numbers else (None, None)


def _shown(value: Any) -> bool | int | float | str:
    if isinstance(value, int | float | str):
        return value
    return f"<{value.kind if isinstance(value, MediaFile) else 'histogram'}>"
