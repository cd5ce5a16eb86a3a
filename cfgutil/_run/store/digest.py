"""What a table of runs shows of each metric, and digest.json, which keeps that for a closed run."""

import copy
import functools
import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from cfgutil._metrics.plain import json_number
from cfgutil._run.store import row_format
from cfgutil._run.store.columns import Column, Columns
from cfgutil._run.store.row_format import MediaFile, Record
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import Span

FILE = "digest.json"
FEWEST_LINES = 32
"""Rows are turned into columns this many at a time or more, so that wide ones cost no more for each value."""
_OTHER_SHAPE = (ValueError, TypeError, KeyError, AttributeError, RecursionError)

OnProgress = Callable[[int], object] | None


class Digest(NamedTuple):
    """A metric's points as `series` gives them, so without those that a restart has replaced."""

    last: bool | int | float | str
    """The value at the highest step. Media are given as `<image>`, `<histogram>` or `<tensor>`."""
    lowest: float | None
    """Of the numbers that are not NaN; None if there are none."""
    highest: float | None
    step: int
    count: int  # type: ignore[assignment]


Digests = dict[str, Digest]


class Tally:
    """The digests of one attempt's rows, which it is given in order."""

    def __init__(self, cutoffs: Mapping[str, int] | None = None) -> None:
        """A metric that is in `cutoffs` is left out from that step on."""
        self.digests: Digests = {}
        self.columns = Columns()
        self._cutoffs = cutoffs or {}
        self._firsts: dict[str, tuple[int, int]] = {}
        self._last_rows: dict[str, int] = {}

    @property
    def first_steps(self) -> dict[str, int]:
        return {name: step for name, (_, step) in self._firsts.items()}

    def add(self, records: list[Record]) -> None:
        steps, latest = None, 0
        for column in self.columns.of(records):
            name = column.name
            if name not in self._firsts or column.rows[0] < self._firsts[name][0]:
                self._firsts[name] = (column.rows[0], column.steps[0])
            kept = _before(column, self._cutoffs[name]) if name in self._cutoffs else column
            if not kept.values:
                continue
            if kept.steps is not steps:
                steps, latest = kept.steps, _place_of_latest(kept.steps)
            self._note(kept, latest)

    def copy(self) -> Self:
        twin = type(self)(self._cutoffs)
        twin.digests = self.digests.copy()
        twin._firsts = self._firsts.copy()
        twin._last_rows = self._last_rows.copy()
        twin.columns.rows = self.columns.rows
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


class Digester:
    """The digests of a run that grows: a tally of its last attempt, and what is known of those before."""

    def __init__(self, span: Span, earlier: Mapping[str, Digest | None] | None = None) -> None:
        """`earlier` is of the rows before `span`. It has None for a metric whose points were all replaced."""
        self.tally = Tally()
        self._position = span.start
        self._span = span
        self._earlier = earlier if span.start else {}

    def follows(self, rows: Rows) -> bool:
        """Whether `rows` is what this has read, and maybe more of the same attempt."""
        return rows.spans[-1][:2] == self._span[:2] and self._position <= rows.size

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.tally = self.tally.copy()
        return twin

    def catch_up(self, rows: Rows, on_progress: OnProgress = None) -> None:
        self._position = _feed(self.tally, rows, self._position, rows.size, on_progress)

    def must_read(self) -> bool:
        """Whether `result` has to read the earlier attempts' rows."""
        if self._earlier is None:
            return True
        cutoffs = self._cutoffs()
        return any(old and old.step >= cutoffs.get(name, math.inf) for name, old in self._earlier.items())

    def result(self, rows: Rows) -> Digests:
        if self._earlier is None or self.must_read():
            self._earlier = _of_spans(rows, rows.spans[:-1], self._cutoffs())
        merged = _merged(self._earlier, self.tally)
        return {name: digest for name, digest in merged.items() if digest}

    def _cutoffs(self) -> dict[str, int]:
        return self.tally.first_steps if self._span.hides else {}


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
    return json.dumps({"rows": _extent(rows), "metrics": metrics}) + "\n"


def saved(rows: Rows) -> Digests | None:
    """The digests in the run's folder, unless they are absent, damaged, or not of just these rows."""
    import msgspec

    try:
        record = msgspec.json.decode(rows.folder.read(FILE))
        if record["rows"] != _extent(rows) or not rows.is_unchanged_since(FILE):
            return None
        return {name: _restored(*fields) for name, fields in record["metrics"].items()}
    except (FileNotFoundError, msgspec.DecodeError, *_OTHER_SHAPE):
        return None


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


def _feed(tally: Tally, rows: Rows, start: int, end: int, on_progress: OnProgress) -> int:
    """Return where the rows end that were whole."""
    damaged = -tally.columns.damaged
    for chunk in rows.chunks(start, end, FEWEST_LINES):
        records, damaged_lines = row_format.parse_lines(chunk)
        tally.add(records)
        damaged += damaged_lines
        start += row_format.whole_length(chunk)
        if on_progress:
            on_progress(start)
    rows.warn_of_damage(damaged + tally.columns.damaged)
    return start


def _of_spans(rows: Rows, spans: Sequence[Span], cutoffs: dict[str, int]) -> dict[str, Digest | None]:
    """The latest attempt is read first, since it decides which points of the others still count."""
    tallies = []
    for span in reversed(spans):
        tally = Tally(dict(cutoffs))
        _feed(tally, rows, span.start, span.end, None)
        tallies.append(tally)
        for name, step in tally.first_steps.items() if span.hides else ():
            cutoffs[name] = min(step, cutoffs.get(name, step))
    return functools.reduce(_merged, reversed(tallies), dict[str, Digest | None]())


def _merged(earlier: Mapping[str, Digest | None], later: Tally) -> dict[str, Digest | None]:
    """The metrics stay in the order in which they were first logged."""
    merged = dict(earlier)
    for name in later.first_steps:
        old, new = earlier.get(name), later.digests.get(name)
        if old and new:
            merged[name] = _joined(old, new) if new.step >= old.step else _joined(new, old)
        else:
            merged[name] = old or new
    return merged


def _joined(other: Digest, latest: Digest) -> Digest:
    lowest, highest = other.lowest, other.highest
    if lowest is None or (latest.lowest is not None and latest.lowest < lowest):
        lowest = latest.lowest
    if highest is None or (latest.highest is not None and latest.highest > highest):
        highest = latest.highest
    return Digest(latest.last, lowest, highest, latest.step, other.count + latest.count)


def _before(column: Column, cutoff: int) -> Column:
    if max(column.steps) < cutoff:
        return column
    is_kept = list(map(cutoff.__gt__, column.steps))
    rows, steps, values = (list(itertools.compress(part, is_kept)) for part in column[1:4])
    return Column(column.name, rows, steps, values, column.kind)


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
