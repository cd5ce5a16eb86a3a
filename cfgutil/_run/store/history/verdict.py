"""`History`: the abandoned points of a whole run."""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cfgutil._run.store.history.course import Clue, Mask, Numbers, Track
from cfgutil._run.store.history.restart import Restart
from cfgutil._run.store.run_info import Span

_NONE: Numbers = np.zeros(0, np.int64)
# Before format 3 a run did not record which names were its rates.
_BY_THE_CLOCK = re.compile(r"system/.*|.*/s", re.DOTALL)


class Sample(NamedTuple):
    row: int
    step: int
    value: Any


Ends = Mapping[str, tuple[Sample, Sample]]
Places = Sequence[Numbers]
"""The row numbers and the steps of some points. Metrics that were logged together share one object."""


class History:
    """A point is named by its metric and the number of its row."""

    def __init__(
        self,
        spans: Sequence[Span],
        row_counts: Sequence[int],
        places: Mapping[str, Sequence[Places]],
        ends: Sequence[Ends],
    ) -> None:
        """For each span, `row_counts` has its rows, and `ends` each metric's first and last point."""
        bounds = list(itertools.accumulate(row_counts, initial=0))
        self.ranges = list(itertools.starmap(range, itertools.pairwise(bounds)))
        """The rows of each span."""
        is_addition = np.array([not span.hides for span in spans], bool)
        rates = {name for span in spans for name in span.rates}
        self._tracks = []
        for names in _families(places):
            rows, steps, *_ = (np.concatenate(part) for part in zip(*places[names[0]], strict=True))
            order = np.argsort(rows, kind="stable")
            is_added = is_addition[np.searchsorted(bounds, rows[order], "right") - 1]
            decides = not all(name in rates or _BY_THE_CLOCK.fullmatch(name) for name in names)
            self._tracks.append(Track(names, rows[order], steps[order], is_added, decides))
        _judge(self._tracks, list(itertools.compress(self.ranges, ~is_addition)))
        self.abandoned: dict[str, Numbers] = {}
        """The rows of each metric's abandoned points, in order. A metric that has none is left out."""
        for track in self._tracks:
            if track.abandoned_by.any():
                self.abandoned |= dict.fromkeys(track.names, track.rows[track.abandoned_by > 0])
        for name, row in list(self._repeats(ends, is_addition)):
            self.abandoned[name] = np.union1d(self.abandoned.get(name, _NONE), [row])

    def counts(self, name: str, rows: Sequence[int]) -> Mask:
        """For each of these rows, whether the metric's point there counts."""
        return np.isin(rows, _within(self.abandoned.get(name, _NONE), min(rows), max(rows) + 1), invert=True)

    def abandoned_in(self, rows: range) -> dict[str, Numbers]:
        parts = {name: _within(found, rows.start, rows.stop) for name, found in self.abandoned.items()}
        return {name: part for name, part in parts.items() if len(part)}

    def signature(self, rows: range) -> list[int]:
        """The first of these rows with an abandoned point, and a checksum of all such; or nothing."""
        parts = self.abandoned_in(rows).values()
        first = min((int(part[0]) for part in parts), default=None)
        return [] if first is None else [first, sum(int(part.sum()) + len(part) for part in parts)]

    def highest_steps(self, end: int) -> dict[str, int]:
        """Each metric's highest step among the points that count, before the row `end`."""
        highest: dict[str, int] = {}
        for track in self._tracks:
            steps = track.steps[(track.rows < end) & (track.abandoned_by == 0)]
            if len(steps):
                highest |= dict.fromkeys(track.names, int(steps.max()))
        return highest

    def _repeats(self, ends: Sequence[Ends], is_addition: Mask) -> Iterator[tuple[str, int]]:
        """The points with which a restart only says again what stands, such as a parameter count."""
        earlier: dict[str, list[Sample]] = {}
        for of_span, is_added in zip(ends, is_addition, strict=True):
            for name, (first, last) in of_span.items():
                known = earlier.setdefault(name, [])
                twins = [each.row for each in known if each[1:] == first[1:]]
                if twins and not is_added and self.counts(name, twins).any():
                    yield name, first.row
                known += [first, last]


def _families(places: Mapping[str, Sequence[Places]]) -> list[list[str]]:
    """The metrics that were always logged together. A thousand of them then cost as much as one."""
    families: dict[tuple[int, ...], list[str]] = {}
    for name, own in places.items():
        families.setdefault(tuple(map(id, own)), []).append(name)
    return list(families.values())


def _judge(tracks: list[Track], attempts: list[range]) -> None:
    """Let each attempt abandon points. A later one may show that an earlier verdict was wrong."""
    has_trained: dict[int, bool] = {}
    number = 1
    while number < len(attempts):
        restart = Restart(tracks, attempts[number], is_confirmed=has_trained.get(number, False))
        lessons = _hindsight(restart.anchor, attempts) if restart.anchor else {}
        revised = min(lessons.keys() - has_trained.keys(), default=None)
        if revised is not None:
            has_trained[revised] = lessons[revised]
            for track in tracks:
                track.abandoned_by[track.abandoned_by >= revised] = 0
                track.doubted_in[track.doubted_in >= revised] = 0
            number = revised
            continue
        if restart.anchor is not None and has_trained.get(number, True):
            for track, is_lost in restart.abandoned():
                track.abandoned_by[is_lost & (track.abandoned_by == 0)] = number
        else:
            for track in (clue.course.track for clue in restart.heard):
                track.doubted_in[track.is_in(attempts[number])] = number
        number += 1


def _hindsight(anchor: Clue, attempts: list[range]) -> dict[int, bool]:
    """For some earlier attempts, whether the anchor shows that training went through them."""
    track = anchor.course.track
    lessons: dict[int, bool] = {}
    for number in np.unique(track.doubted_in[(track.doubted_in > 0) & (track.abandoned_by == 0)]).tolist():
        steps = track.steps[track.doubted_in == number]
        if len(steps) > 1 and steps[0] < anchor.step <= steps.max() + anchor.course.stride:
            lessons[number] = True
    followed = bisect.bisect_right(attempts, anchor.after, key=lambda attempt: attempt.start) - 1
    if followed > 0 and _was_a_detour(anchor, followed, attempts[followed]):
        lessons[followed] = False
    return lessons


def _was_a_detour(anchor: Clue, number: int, attempt: range) -> bool:
    """Whether the anchor leaps far beyond an earlier attempt, to points which that one had abandoned.

    That attempt has then missed the latest checkpoint, and this one has found it again.
    """
    track = anchor.course.track
    own = track.steps[track.is_in(attempt)]
    if anchor.step - own.max() <= own.max() - own.min():
        return False
    abandoned = track.steps[track.abandoned_by == number]
    return int(np.count_nonzero((abandoned > own.max()) & (abandoned < anchor.step))) > 1


def _within(rows: Numbers, start: int, stop: int) -> Numbers:
    return rows[np.searchsorted(rows, start) : np.searchsorted(rows, stop)]
