"""The place in the log at which one attempt takes up the earlier ones, and what that abandons."""

from collections.abc import Iterator, Sequence

import numpy as np

from cfgutil._run.store.history.course import Clue, Course, Mask, Track

# A trainer may log hundreds of metrics, each by itself. To compare every pair would take long.
_MOST_COMPARED = 8


class Restart:
    """`attempt` is the range of its rows. With `is_confirmed` it is known to have trained."""

    def __init__(self, tracks: Sequence[Track], attempt: range, *, is_confirmed: bool) -> None:
        self._attempt = attempt
        self._courses = [Course(track, attempt) for track in tracks]
        trained = [course for course in self._courses if len(course.rows) and course.track.decides]
        self._clues = {course: Clue(course, attempt) for course in trained if len(course.new_rows)}
        # A constant is logged on every start, wherever that goes on. It decides only where all is constant.
        self._curves = curves = [course for course in trained if not course.is_constant] or trained
        self.heard = [self._clues[course] for course in curves if course in self._clues]
        self._agreeing = _agreeing(self.heard if is_confirmed else self._credible())
        self.anchor = min(self._agreeing, key=lambda clue: clue.leeway, default=None)
        """The clue that gives the place most closely, or None if the rows leave it in doubt."""

    def abandoned(self) -> Iterator[tuple[Track, Mask]]:
        """Each track, with the points that came after the checkpoint."""
        if self.anchor is None:
            return
        anchor = self.anchor
        is_afresh = self._is_afresh(anchor)
        axes = self._axes(anchor)
        for course in self._courses:
            rows, steps = course.track.rows, course.track.steps
            step = self._step_for(course, axes)
            # A point that came after the place, but for an earlier step, is a late evaluation.
            is_lost = is_afresh | ((rows >= anchor.before) & (steps >= step))
            # The checkpoint may lie some rows before the place. There a metric's own clue decides.
            clue = self._clues.get(course)
            if clue is not None and clue.step >= step and self._fits(clue, anchor):
                is_lost |= (rows >= clue.before) & (steps >= clue.step)
            yield course.track, is_lost & (rows < self._attempt.start)

    def _credible(self) -> list[Clue]:
        """The clues that are not put in doubt by what the attempt has left out."""
        silent = [course for course in self._curves if course not in self._clues]
        densest = sorted(silent, key=lambda course: -len(course.rows))[:_MOST_COMPARED]
        clues = [clue for clue in self.heard if not any(_casts_doubt(each, clue) for each in densest)]
        if clues and self._has_other_metrics(silent):
            return [clue for clue in clues if clue.keeps]
        return clues

    def _has_other_metrics(self, silent: list[Course]) -> bool:
        """Whether new metrics have replaced half of the main ones, as when a second phase begins."""
        most = max(len(clue.course.rows) for clue in self.heard)
        dropped = sum(len(course.track.names) for course in silent if len(course.rows) >= most)
        shared = sum(len(clue.course.track.names) for clue in self.heard if len(clue.course.rows) >= most)
        is_new = (
            each.track.decides and len(each.new_rows) > 1 and not len(each.rows) for each in self._courses
        )
        return dropped >= shared and any(is_new)

    def _fits(self, clue: Clue, anchor: Clue) -> bool:
        return clue in self._agreeing or (anchor.keeps and _overlap([clue, anchor]))

    def _is_afresh(self, anchor: Clue) -> bool:
        """Whether it starts from the first step, and not from that of a second phase."""
        if anchor.keeps or any(clue.kept_step > 1 for clue in self._agreeing):
            return False
        if all(clue.step > 1 for clue in self._agreeing):
            return False
        silent = (each for each in self._courses if each.track.decides and each not in self._clues)
        return not any((course.steps[course.rows < anchor.before] > 1).any() for course in silent)

    def _axes(self, anchor: Clue) -> dict[Course, int]:
        """For each way of counting steps, a metric that counts so, and where the attempt goes on."""
        steps = {clue.course: clue.step for clue in (anchor, *_densest_first(self._agreeing))}
        # The attempt may have ended before it logged the metric that others go by.
        for course in sorted(self._curves, key=lambda course: -len(course.rows)):
            if len(course.new_rows) <= 1:
                lost = course.steps[course.rows >= anchor.before]
                steps.setdefault(course, int(lost.min() if len(lost) else course.steps.max() + 1))
        axes: dict[Course, int] = {}
        for course, step in steps.items():
            most_lag = 0 if self._clues.get(course) in self._agreeing else 1
            if all(course.lag(axis) > most_lag for axis in axes):
                axes[course] = step
        return axes

    def _step_for(self, course: Course, axes: dict[Course, int]) -> int:
        """The step at which the attempt goes on, as this metric counts. In doubt it is the highest."""
        if course in axes and self._clues.get(course) in self._agreeing:
            return axes[course]
        others = [axis for axis in axes if axis is not course]
        lags = {axis: course.lag(axis) for axis in others} if len(course.rows) else {}
        nearest = min(lags, key=lags.__getitem__, default=None)
        if nearest is not None and lags[nearest] <= 1:
            return axes[nearest]
        if len(others) > 1:
            steps = course.track.steps
            near = np.concatenate([steps - 1, steps, steps + 1])
            others = [axis for axis in others if np.isin(near, axis.steps).any()] or others
        return max(axes[axis] for axis in others)


def _densest_first(clues: list[Clue]) -> list[Clue]:
    return sorted(clues, key=lambda clue: -len(clue.course.rows))


def _casts_doubt(silent: Course, clue: Clue) -> bool:
    """Whether a metric that the attempt has not logged shows that `clue` may be no sign of training."""
    course = clue.course
    start = max(clue.after, int(course.rows[0]))
    if not silent.count_between(start, int(course.rows[-1])) and not course.is_constant:
        return False  # It is of another phase.
    is_on_axis = silent.shares_axis(course)
    if is_on_axis and np.count_nonzero(course.new_steps > silent.steps.max()) > 1:
        return False  # The attempt has gone beyond it, so the trainer no longer logs it.
    not_redone = course.rows[(course.rows >= clue.before) & (course.steps > course.new_steps.max())]
    end = int(not_redone[0] if len(not_redone) else course.rows[-1])
    if is_on_axis and silent.count_between(start, end) > course.count_between(start, end):
        return True  # The attempt may only have evaluated older checkpoints.
    if len(course.new_steps) == 1 and not clue.keeps:
        return True  # It may be a constant, such as the rate at step 0.
    # It may be a counter that starts again with each process, unless `silent` has long been due.
    return not is_on_axis and clue.is_near_the_start and silent.count_between(clue.before, end) < 2


def _agreeing(clues: list[Clue]) -> list[Clue]:
    """The clues that name the attempt's true place. They are heard in the order of their rows.

    One that names an earlier place is passed over: a counter has started again, or an older checkpoint was
    evaluated. One that names a later place wins, unless the attempt has itself trained that far.
    """
    agreeing: list[Clue] = []
    for clue in sorted(_densest_first(clues), key=lambda clue: clue.row):
        if any(_begins_a_later_phase(clue, other) for other in agreeing[:_MOST_COMPARED]):
            agreeing = [clue]
        elif _overlap([clue, *agreeing]):
            agreeing.append(clue)
        elif clue.after >= min(other.before for other in agreeing):
            agreeing = agreeing if any(_has_led_to(other, clue) for other in agreeing) else [clue]
    return agreeing


def _overlap(clues: list[Clue]) -> bool:
    return max(clue.after for clue in clues) < min(clue.before for clue in clues)


def _has_led_to(dense: Clue, sparse: Clue) -> bool:
    """Whether `sparse` has only skipped steps that `dense` went through, as when evaluations became rarer."""
    return (
        len(dense.course.rows) > len(sparse.course.rows)
        and int(dense.steps_until(sparse.row).max()) >= sparse.kept_step
        and dense.course.shares_axis(sparse.course)
    )


def _begins_a_later_phase(clue: Clue, other: Clue) -> bool:
    """Whether `clue` starts over just where it once began, though `other` is not half of the way there."""
    if clue.keeps or clue.step != clue.course.steps[0]:
        return False
    return other.course.count_between(other.before, clue.before - 1) > 2 * len(other.steps_until(clue.row))
