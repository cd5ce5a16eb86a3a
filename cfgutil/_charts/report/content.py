"""All that the page shows, as plain data for its script."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cfgutil._charts.report import curves, frames, table
from cfgutil._charts.series import drawn_runs, group_labels, run_labels
from cfgutil._compare import traces
from cfgutil._compare.cells import UNEVEN, UNEVEN_NOTE
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.entries import Entry, Progress
from cfgutil._run.store import row_format
from cfgutil._run.store.rows import Rows

# These bound the file's size, at 16 bytes a point, and the time that one chart takes to draw.
_POINTS_IN_ALL = 1_000_000
_POINTS_IN_A_CHART = 40_000
_POINTS_IN_A_CURVE = (100, 8000)
_BYTES_OF_FRAMES = 12_000_000
# Smoothing gives its weight to the past at each point of the densest curve, or this often in a long one.
_MOST_SMOOTHINGS = 1000
_LEFT_OUT = "Runs that have not finished, or were repeated, are in no mean. They are listed at the end."


class _Item(NamedTuple):
    """What a run or a group adds to a metric's card."""

    metric: str
    kind: str
    data: dict[str, Any]


def content_of(comparison: Comparison, progress: Progress) -> dict[str, Any]:
    drawn = drawn_runs(comparison)
    if comparison.over:
        members = [group.members for group in comparison.groups]
        labels, columns = group_labels(comparison, comparison.groups), table.of_groups(comparison)
    else:
        members = [[entry] for entry in drawn]
        labels, columns = run_labels(drawn), table.of_runs(comparison)
    reader = _Reader(comparison, members)
    cards: dict[tuple[str, str], list[dict[str, Any]]] = collections.defaultdict(list)
    with progress(sum(entry.run.rows.size for entry in drawn)) as advance:
        for runs, items in zip(
            members, drawn[0].run.folder.map(reader.items, range(len(members))), strict=True
        ):
            for item in items:
                cards[item.metric, item.kind].append(item.data)
            advance(sum(entry.run.rows.size for entry in runs))
    metrics = [
        {"name": name, "section": name.partition("/")[0] if "/" in name else "", "kind": kind, "items": items}
        for (name, kind), items in cards.items()
    ]
    return {
        "columns": columns,
        "note": " ".join(_notes(comparison, columns)),
        "runs": list(map(table.record_of, comparison.entries)),
        "series": [
            {
                "label": label,
                "runs": [reader.numbers[entry] for entry in runs],
                "restarts": sorted({step for entry in runs for step in _restarts(entry.run.rows)}),
            }
            for label, runs in zip(labels, members, strict=True)
        ],
        "metrics": sorted(metrics, key=lambda metric: metric["kind"] != "curve"),
        "smoothing_steps": reader.smoothing_steps(),
    }


def _notes(comparison: Comparison, columns: list[dict[str, Any]]) -> Iterator[str]:
    if len(drawn_runs(comparison)) < len(comparison.entries):
        yield _LEFT_OUT
    if comparison.over and any(cell.endswith(UNEVEN) for each in columns for cell in each["cells"]):
        yield UNEVEN_NOTE


class _Reader:
    """It thins a run or a group as soon as it is read, since all of them may not fit in memory."""

    def __init__(self, comparison: Comparison, members: Sequence[list[Entry]]) -> None:
        self.numbers = {entry: number for number, entry in enumerate(comparison.entries)}
        self._comparison = comparison
        self._members = members
        self._names = [metric.name for metric in comparison.catalog.all("metrics")]
        self._spacings: list[float] = []
        self._spans: list[float] = []
        sizes = [max((len(entry.digests) for entry in runs), default=0) for runs in members]
        points = min(_POINTS_IN_ALL // max(sum(sizes), 1), _POINTS_IN_A_CHART // len(members))
        if comparison.over:
            points = points * 3 // 5  # A group's point has five numbers, and a run's three.
        self._points = int(np.clip(points, *_POINTS_IN_A_CURVE))
        digests = (digest for runs in members for entry in runs for digest in entry.digests.values())
        self._room = _BYTES_OF_FRAMES // max(sum(isinstance(digest.last, str) for digest in digests), 1)

    def items(self, series: int) -> list[_Item]:
        return list(self._items(series))

    def smoothing_steps(self) -> float:
        return max(min(self._spacings, default=1), max(self._spans, default=0) / _MOST_SMOOTHINGS)

    def _items(self, series: int) -> Iterator[_Item]:
        by_name: dict[str, list[traces.Trace]] = collections.defaultdict(list)
        for entry, own in self._comparison.curves(self._members[series], self._names).items():
            for name, curve in own.items():
                trace = traces.over_steps(curve.numeric())
                if len(trace.x):
                    by_name[name].append(trace)
                if len(trace.x) < len(curve.steps):
                    for kind, data in frames.of_metric(curve, entry.run.rows, self._room):
                        yield _Item(name, kind, data | {"run": self.numbers[entry]})
        for name, found in by_name.items():
            self._note_steps(found[0].x)
            if self._comparison.over:
                yield _Item(name, "curve", curves.of_group(found, self._points) | {"series": series})
            else:
                yield _Item(name, "curve", curves.of_run(found[0], self._points) | {"series": series})

    def _note_steps(self, steps: Any) -> None:
        span = float(steps[-1] - steps[0])
        if span:
            self._spans.append(span)
            self._spacings.append(span / (len(steps) - 1))


def _restarts(rows: Rows) -> Iterator[int]:
    """The first step of each attempt that went on from earlier rows."""
    for span in rows.spans:
        if span.hides and span.start > 0:
            records, _ = row_format.parse_lines(next(rows.chunks(span.start, span.end), b""))
            yield from (record["_step"] for record in records[:1])
