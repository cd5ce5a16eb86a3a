"""One metric on both sides of a restart, and what it says of the checkpoint."""

import functools

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

# An attempt may log so many points of a metric before it goes on, such as the rate at step 0.
_MOST_PRELUDE = 8
# So many of its first points show how far apart they usually are.
_OPENING = 100
# A counter with irregular steps that starts again may seem to keep so many points.
_FEW = 3


class Track:
    """All the points of some metrics that were always logged together, in the order of their rows."""

    def __init__(
        self, names: list[str], rows: Numbers, steps: Numbers, is_added: Mask, decides: bool
    ) -> None:
        self.names = names
        self.rows = rows
        self.steps = steps
        self.is_added = is_added
        """Whether an addition logged the point."""
        self.decides = decides
        """False for what a run logs by the clock: rates, and the system's state."""
        self.abandoned_by = np.zeros(len(rows), np.int32)
        """The number of the attempt that abandoned the point. The first, number 0, abandons none."""
        self.doubted_in = np.zeros(len(rows), np.int32)
        """The number of the point's attempt, if that may not have been training. Otherwise it is 0."""

    def is_in(self, attempt: range) -> Mask:
        return (self.rows >= attempt.start) & (self.rows < attempt.stop)


class Course:
    """The *old* points are those that training logged before the attempt, and that still count."""

    def __init__(self, track: Track, attempt: range) -> None:
        self.track = track
        start, stop = np.searchsorted(track.rows, [attempt.start, attempt.stop])
        is_old = (track.abandoned_by[:start] == 0) & (track.doubted_in[:start] == 0) & ~track.is_added[:start]
        self.rows = track.rows[:start][is_old]
        self.steps = track.steps[:start][is_old]
        self.new_rows = track.rows[start:stop]
        self.new_steps = track.steps[start:stop]

    @functools.cached_property
    def is_constant(self) -> bool:
        return bool(self.steps.min() == self.steps.max())

    def shares_axis(self, other: "Course") -> bool:
        """Whether both count the same steps, and not one updates and the other episodes or tokens."""
        return self.lag(other) <= 1

    def lag(self, other: "Course") -> float:
        """How far the sparser metric is usually behind the denser one's step, in strides of its own.

        An evaluation that runs beside the training is logged a little late. One that is ahead has no lag
        to speak of, and gets infinity.
        """
        sparse, dense = sorted((self, other), key=lambda course: len(course.rows))
        is_inside = (sparse.rows >= dense.rows[0]) & (sparse.rows <= dense.rows[-1])
        chosen = is_inside if is_inside.any() else ~is_inside
        steps = sparse.steps[chosen]
        around = np.concatenate(
            [[dense.steps[0] - dense.stride], dense.steps, [dense.steps[-1] + dense.stride]]
        )
        places = np.searchsorted(dense.rows, sparse.rows[chosen])
        # Trainers differ by one in whether a step is counted before or after it is taken.
        behind = np.maximum(around[places] - 1 - steps, 0) / sparse.stride
        return float(np.median(np.where(steps > around[places + 1] + 1, np.inf, behind)))

    @functools.cached_property
    def stride(self) -> float:
        """The usual number of steps between its points."""
        gaps = np.diff(self.steps[:_OPENING]) if len(self.steps) > 1 else self.steps
        return max(1.0, float(np.median(gaps)))

    def count_between(self, first_row: int, last_row: int) -> int:
        """How many old points lie in these rows, with both ends."""
        return int(np.searchsorted(self.rows, last_row, "right") - np.searchsorted(self.rows, first_row))


class Clue:
    """What a metric with old and new points says: the checkpoint lies between two rows."""

    def __init__(self, course: Course, attempt: range) -> None:
        self.course = course
        start = _prelude(course)
        self.step = int(course.new_steps[start])
        """The step at which the metric goes on."""
        self.row = int(course.new_rows[start])
        """The row in which it does so."""
        earlier = course.steps[course.steps < self.step]
        kept = int(np.flatnonzero(course.steps == earlier.max())[-1]) if len(earlier) else -1
        self.keeps = kept >= 0
        self.is_near_the_start = len(earlier) <= _FEW
        self.kept_step = int(course.steps[kept]) if self.keeps else -1
        self.after = int(course.rows[kept]) if self.keeps else -1
        """The row of the old point that it follows on from."""
        lost = course.rows[kept + 1 :][course.steps[kept + 1 :] >= self.step]
        self.before = int(lost[0]) if len(lost) else attempt.start
        """The row of the first old point that it replaces, or else the end of the old rows."""

    @functools.cached_property
    def leeway(self) -> float:
        """How many rows it leaves for the checkpoint. It is at least the usual gap between its points."""
        rows = self.course.rows[-_OPENING:]
        usual = np.median(np.diff(rows)) if len(rows) > 1 else rows[0]
        return float(max(self.before - self.after, usual))

    def steps_until(self, row: int) -> Numbers:
        """Its new steps up to that row, without the prelude."""
        rows = self.course.new_rows
        return self.course.new_steps[(rows >= self.row) & (rows <= row)]


def _prelude(course: Course) -> int:
    """How many new points come before the metric leaps over old ones, by more than any of its strides."""
    steps = course.new_steps[:_OPENING]
    gaps = np.diff(steps)
    for number in reversed(range(min(len(gaps), _MOST_PRELUDE))):
        is_widest = gaps[number] > gaps[number + 1 :].max(initial=0)
        if is_widest and _leaps(course.steps, int(steps[number]), int(steps[number + 1])):
            return number + 1
    return 0


def _leaps(old: Numbers, start: int, end: int) -> bool:
    has_passed_some = ((start < old) & (old < end)).any()
    return bool(has_passed_some and end - start > np.diff(np.sort(old)).max(initial=0))
