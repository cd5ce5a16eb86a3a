"""Trials that train in one call: which they are, and an attempt at all of them."""

import collections
import dataclasses
import time
from collections.abc import Callable, Mapping
from typing import Any

from cfgutil._config.export.compare import checked_paths
from cfgutil._config.export.leaves import Leaf, leaves_of
from cfgutil._config.export.views import is_under
from cfgutil._console.callers import start_thread
from cfgutil._run.pipeline import exits
from cfgutil._run.run import Run
from cfgutil._run.store.crew import Crew
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._support.text import shown
from cfgutil.sweep._attempt import Attempt, Course, Supervisor, ended
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._runs import Runs
from cfgutil.sweep._trials import Trial

# To open or close a run is mostly to wait for the disk or the bucket, so a few more threads help with that.
_HELPERS = 3


def check_together(paths: tuple[str, ...], planned: list[Trial[Any]]) -> None:
    """A path may be in only some of the configs, as that of a variant is."""
    unmet = checked_paths(planned[0].config, paths, "together") if planned else []
    for trial in planned:
        own = [leaf.path for leaf in leaves_of(trial.config)] if unmet else []
        unmet = [path for path in unmet if not any(is_under(each, [path]) for each in own)]
    if unmet:
        problems = [Problem(path, "no trial has this setting", "together") for path in unmet]
        raise ConfigError(type(planned[0].config).__name__, problems)


def calls_for(plan: Plan, trials: list[Trial[Any]]) -> list[list[Trial[Any]]]:
    """The trials of each call of the function."""
    if not plan.together or not trials:
        return [[trial] for trial in trials]
    paths = checked_paths(trials[0].config, plan.together, "together")
    alike = collections.defaultdict(list)
    for trial in trials:
        others = (leaf for leaf in leaves_of(trial.config) if not is_under(leaf.path, paths))
        alike[frozenset(map(_setting, others))].append(trial)
    limit = plan.together_limit or len(trials)
    return [group[start : start + limit] for group in alike.values() for start in range(0, len(group), limit)]


def _setting(leaf: Leaf) -> tuple[str, str]:
    """Secrets and `Incidental` values count here, since the function may read them from one config alone."""
    return leaf.path, repr(leaf.data.value if leaf.is_secret else leaf.identity)


def attempt_at(plan: Plan, trials: list[Trial[Any]]) -> Attempt:
    return JointAttempt(plan, trials) if plan.together else Attempt(plan, trials[0])


class JointAttempt(Attempt):
    """To an engine it is one attempt. Each of its trials takes the course that it would take alone."""

    def __init__(self, plan: Plan, trials: list[Trial[Any]]) -> None:
        super().__init__(plan, trials[0])
        self.name += f"+{len(trials) - 1}" if trials[1:] else ""
        self._members = [Attempt(plan, trial) for trial in trials]

    def has_begun(self) -> bool:
        return any(member.has_begun() for member in self._members)

    def stored_or(self, fallback: Outcome) -> Outcome:
        return fallback

    def amend(self, outcome: Outcome) -> None:
        for member in self._members:
            if not member.stored_or(outcome).is_done:
                member.amend(outcome)

    def by_trial(self, outcome: Outcome) -> list[tuple[Attempt, Outcome]]:
        parts = outcome.parts or [member.stored_or(outcome) for member in self._members]
        return list(zip(self._members, parts, strict=True))

    def _run(self, patience_secs: float, supervisor: Supervisor | None) -> Outcome:
        courses = _Courses(time.monotonic() + patience_secs)
        with Crew() as crew, exits.catching_signals():
            try:
                with crew.shared():
                    _on_threads(courses.begin, self._members, _HELPERS)
                values = self._train(courses.runs, supervisor)
            except BaseException as error:
                courses.end_with_error(error)
            else:
                # A tracker must get one trial after the other.
                courses.end(values, helpers=0 if self.plan.trackers else _HELPERS)
        parts = tuple(courses.outcomes[member] for member in self._members)
        return next((part for part in parts if not part.is_done), Outcome("finished"))._replace(parts=parts)

    def _train(self, runs: dict[Attempt, Run], supervisor: Supervisor | None) -> dict[Attempt, Any]:
        members = [member for member in self._members if member in runs]
        if not members:
            return {}
        configs = [member.config for member in members]
        returned = self.call(configs, Runs(runs[member] for member in members), supervisor)
        return dict(
            zip(members, _for_each(returned, len(members), "what the function returned"), strict=True)
        )


class _Courses:
    """The courses of a call's trials. Until `deadline` they wait for other processes that have those."""

    def __init__(self, deadline: float) -> None:
        self.runs: dict[Attempt, Run] = {}
        self.outcomes: dict[Attempt, Outcome] = {}
        self._open: dict[Attempt, Course] = {}
        self._deadline = deadline

    def begin(self, member: Attempt) -> None:
        course = member.course(max(0, self._deadline - time.monotonic()), None)
        try:
            self.runs[member] = next(course)
            self._open[member] = course
        except StopIteration as stop:  # It is done already, or another process has it.
            self.outcomes[member] = stop.value

    def end(self, values: dict[Attempt, Any], helpers: int) -> None:
        def end_one(member: Attempt) -> None:
            self.outcomes[member] = ended(self._open.pop(member), values[member], None)

        try:
            _on_threads(end_one, list(values), helpers)
        finally:  # After Ctrl-C, too, the results that are at hand are stored.
            _on_threads(end_one, list(self._open), helpers)

    def end_with_error(self, error: BaseException) -> None:
        """A course raises an interruption again, which is passed on once all have ended."""
        frames = error.__traceback__
        interruption = None if self._open else error
        for member, course in self._open.items():
            try:
                self.outcomes[member] = ended(course, None, error.with_traceback(frames))
            except BaseException as raised:
                interruption = raised
        if interruption:
            raise interruption


def _on_threads(work: Callable[[Attempt], None], members: list[Attempt], helpers: int) -> None:
    """Work through `members` on this thread and on `helpers` more."""
    waiting = iter(members)

    def serve() -> None:
        for member in waiting:
            work(member)

    threads = [start_thread("cfgutil-trials", serve) for _ in members[:helpers]]
    try:
        serve()
    finally:
        list(waiting)  # After Ctrl-C, the helpers must take no more.
        for thread in threads:
            thread.join()


def _for_each(returned: Any, count: int, what: str) -> list[Any]:
    """One result for each trial. The parts of a dict or a dataclass are divided up, each by itself."""
    if returned is None:
        return [None] * count
    if dataclasses.is_dataclass(returned):
        returned = {field.name: getattr(returned, field.name) for field in dataclasses.fields(returned)}
    elif hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if isinstance(returned, Mapping):
        parts = {key: _for_each(part, count, f"{shown(key)} in {what}") for key, part in returned.items()}
        return [{key: part[index] for key, part in parts.items()} for index in range(count)]
    results = returned.tolist() if hasattr(returned, "tolist") else returned
    if isinstance(results, list | tuple | range) and len(results) == count:
        return list(results)
    found = (
        f"has {len(results)} items" if isinstance(results, list | tuple | range) else f"is {shown(results)}"
    )
    raise ValueError(
        f"{what} {found}, but the call has {count} trials. Return None, or one result for each trial: a list,"
        " an array whose first axis is the trials, or a dict of those"
    )
