"""The queue of a search, which any number of processes pull from.

A trial's folder is the record, and the study follows it. Each draw names its trial's folder. A running draw
whose trial nobody has reserved is either told what the folder says, or handed out again. So a process may die
between any two steps.
"""

import dataclasses
import os
import re
import time
from typing import Any

from cfgutil._run.store import saved_config
from cfgutil._schema.errors import ConfigError
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._outcome import Outcome, Status
from cfgutil.sweep._placing import name_for, set_aside_done
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._progress import cause_of, say
from cfgutil.sweep._queues import Note, Reservations
from cfgutil.sweep._results import Result, result_of
from cfgutil.sweep._search.draws import Draws
from cfgutil.sweep._search.judge import MetricJudge
from cfgutil.sweep._search.space import DamagedStudy
from cfgutil.sweep._search.study import Study
from cfgutil.sweep._trials import Trial

IDLE_SECS = 1.0
"""With nothing to hand out, how long until it looks again for a trial whose process has died."""

_FIRST_FAILURES = 5
_FOLDER = "folder"
_ERROR = "error"
_STATUSES: dict[str, Status] = {"COMPLETE": "finished", "PRUNED": "pruned", "FAIL": "failed"}


class SearchQueue:
    is_adaptive = True

    def __init__(self, plan: Plan, draws: Draws, reservations: Reservations) -> None:
        self.note: Note = lambda name, outcome: None
        self._plan = plan
        self._draws = draws
        self._reservations = reservations
        self._call = os.urandom(8).hex()
        self._study = Study(plan.root, draws.search, self._call)
        self._index = saved_config.Index(saved_config.folders_in(plan.root))
        self._noted: set[int] = set()
        self._awaited: set[str] = set()
        self._idle_until = 0.0
        # Trials that a process with no reservation turned out to be running, such as a dead sweep's worker,
        # or to have open, as with `mode="add"`.
        self._busy: set[str] = set()

    def prepare(self) -> bool:
        """Create the study, or make sure that the one there is of this search. Return whether it is new."""
        with self._study.locked():
            try:
                earlier = self._study.draws() if self._study.exists() else None
            except DamagedStudy:
                if not self._plan.rerun:
                    raise
                earlier = []
            # A study of nothing but failures knows nothing, and the fault may have been put right since.
            is_fruitless = bool(earlier) and all(draw.state.name == "FAIL" for draw in earlier or ())
            if earlier is not None and (self._plan.rerun or is_fruitless):
                self._set_aside(earlier)
            if self._plan.rerun:
                set_aside_done(self._plan, self._drawable())
            is_new = not self._study.exists()
            if is_new:
                self._study.create()
            self.check()
        return is_new

    def check(self) -> None:
        self._study.check_goal(self._draws.described())
        for draw in self._study.draws():
            self._check_base(draw)

    def take(self) -> Attempt | None:
        if time.monotonic() < self._idle_until:
            return None
        with self._study.locked():
            attempt = self._take_up() or self._draw_new()
        if attempt is None:
            self._idle_until = time.monotonic() + IDLE_SECS
        self.note_endings()
        if attempt is None and not self._reservations:
            self._explain_idleness()
        return attempt

    def settle(self, attempt: Attempt, outcome: Outcome) -> None:
        self._idle_until = 0.0
        outcome = self._reservations.review(attempt, outcome)
        if outcome.status == "running":
            self._busy.add(attempt.name)
        if self._reservations.is_postponed(attempt.name):
            self.note(attempt.name, outcome)
        with self._study.locked():
            if outcome.has_ended:
                self._tell(attempt.name, outcome)
            self._reservations.release(attempt.name)
        self.note_endings()

    def _common_failure(self) -> str | None:
        """Why to draw no more, if the first trials have all failed in one way."""
        if self._study.draws("COMPLETE", "PRUNED"):
            return None
        failed = [draw for draw in self._study.draws("FAIL") if _FOLDER in draw.user_attrs]
        errors = {_name_of(draw): str(draw.user_attrs.get(_ERROR)) for draw in failed}
        kinds = {re.sub(r"\d[\w.+-]*", "", error.replace(name, "")) for name, error in errors.items()}
        if len(errors) < _FIRST_FAILURES or len(kinds) > 1:
            return None
        name, error = errors.popitem()
        return (
            f"the search has stopped, since its first {len(errors) + 1} trials have all failed as {name} did:"
            f" {error}\nIf the space is at fault, narrow it. The next call begins a new study."
        )

    def _explain_idleness(self) -> None:
        """There is nothing to hand out, and nothing is out from this process."""
        running = [_name_of(draw) for draw in self._awaited_draws()]
        if not running and self.unfinished() and (failure := self._common_failure()):
            raise RuntimeError(failure)
        if running and not set(running) <= self._awaited:
            self._awaited = set(running)
            say(f"The trials that are left are with another process: {', '.join(running)}")

    def unfinished(self) -> list[str]:
        """The numbers of the draws that have yet to end in this call."""
        to_come = range(len(self._study.draws()), self._draws.search.trials)
        return [str(number) for number in (*(draw.number for draw in self._awaited_draws()), *to_come)]

    def _awaited_draws(self) -> list[Any]:
        running = self._study.draws("RUNNING")
        return [draw for draw in running if not self._reservations.is_postponed(_name_of(draw))]

    def newly_ended(self) -> list[tuple[str, Outcome]]:
        draws = [draw for draw in self._study.draws(*_STATUSES) if draw.number not in self._noted]
        self._noted.update(draw.number for draw in draws)
        return [(_name_of(draw), self._outcome_of(draw)) for draw in draws]

    def note_endings(self) -> None:
        for name, outcome in self.newly_ended():
            self.note(name, outcome)

    def results(self) -> list[Result[Any]]:
        return [result_of(self._trial_of(draw), self._outcome_of(draw)) for draw in self._study.draws()]

    def _set_aside(self, draws: list[Any]) -> None:
        names = {draw.user_attrs[_FOLDER] for draw in draws if _FOLDER in draw.user_attrs}
        names = names or set(self._drawable())
        if any(self._plan.folder(name).is_claimed() for name in names):
            raise RuntimeError(f"the search in {self._plan.root} is still running, so it cannot be set aside")
        set_aside_done(self._plan, names)
        self._study.set_aside()

    def _drawable(self) -> list[str]:
        """The trials, such as those of a list, whose points set just the paths of the space."""
        folders = [self._plan.folder(folder.name) for folder in saved_config.folders_in(self._plan.root)]
        records = {folder.name: folder.read() for folder in folders}
        return [
            name
            for name, record in records.items()
            if record and self._draws.may_draw(record.overrides.keys())
        ]

    def _check_base(self, draw: Any) -> None:
        """Scores from two different base configs cannot be compared."""
        if _FOLDER not in draw.user_attrs:
            return
        trial = self._draws.trial(draw.params)
        folder = self._plan.folder(_name_of(draw)).run
        if trial.name != folder.name and saved_config.holds_another(folder, trial.config):
            changes = saved_config.changes(folder, trial.config).items()
            raise self._study.refusal(
                [f"the config's {path}: {old!r} -> {new!r}" for path, (old, new) in changes]
            )

    def _take_up(self) -> Attempt | None:
        for draw in self._study.draws("RUNNING"):
            name = draw.user_attrs.get(_FOLDER)
            # With no name, its process died while it was drawing.
            attempt = (
                self._hand_out(draw.number, name) if name else self._begin(self._study.take_over(draw.number))
            )
            if attempt:
                return attempt
        return None

    def _draw_new(self) -> Attempt | None:
        for count in range(len(self._study.draws()), self._draws.search.trials):
            if self._common_failure():
                return None
            attempt = self._begin(self._study.ask(count))
            if attempt:
                return attempt
        return None

    def _begin(self, live: Any) -> Attempt | None:
        """Fill in a draw and name its folder. There is no attempt if it needs no training of its own."""
        try:
            self._draws.suggest(live)
            trial = self._draws.trial(live.params)
        except Exception as error:
            # A draw that was left running would stop every later call too.
            failure = _outcome.failed(str(error))
            live.set_user_attr(_ERROR, failure.error)
            self._study.tell(live.number, failure)
            if not isinstance(error, ConfigError):
                raise
            return None
        name = self._plan.folder(trial.name).patiently(lambda: name_for(trial, self._plan.root, self._index))
        folder = self._plan.folder(name)
        if not self._twins(name) and folder.patiently(folder.outcome).status == "failed":
            folder.patiently(folder.reopen)  # It failed in an earlier study, or as a point of a list.
        live.set_user_attr(_FOLDER, name)
        return self._hand_out(live.number, name)

    def _hand_out(self, number: int, name: str) -> Attempt | None:
        folder = self._plan.folder(name)
        if (name in self._busy and folder.patiently(folder.is_in_use)) or not self._reservations.add(folder):
            return None
        outcome = folder.patiently(folder.outcome)
        if outcome.is_done:  # It may have finished as a point of a list, or under another metric.
            outcome = self._judge(number).score(outcome, folder)
        if outcome.has_ended:
            self._tell(name, outcome)
            self._reservations.release(name)
            return None
        draw = self._study.draw(number)
        if draw.state.is_finished():  # It was told along with its twin.
            self._reservations.release(name)
            return None
        return Attempt(self._plan, self._trial_of(draw), self._judge(number))

    def _tell(self, name: str, outcome: Outcome) -> None:
        """Tell every running draw of that trial."""
        twins = self._twins(name)
        reports = [draw.intermediate_values for draw in twins if draw.intermediate_values]
        for draw in _running(twins):
            if outcome.is_done and outcome.score is None:  # Another call ran it, as a point of a list.
                outcome = self._judge(draw.number).score(outcome, self._plan.folder(name))
            live = self._study.take_over(draw.number)
            if outcome.status == "pruned" and outcome.score is not None and not draw.intermediate_values:
                live.report(outcome.score, max(reports[0]) if reports else 0)  # A sampler ranks it by this.
            if outcome.error is not None:
                live.set_user_attr(_ERROR, cause_of(outcome.error))
            self._study.tell(draw.number, outcome)

    def _twins(self, name: str) -> list[Any]:
        return [draw for draw in self._study.draws() if draw.user_attrs.get(_FOLDER) == name]

    def _judge(self, number: int) -> MetricJudge:
        return MetricJudge(self._plan.root, self._draws.search, self._call, number)

    def _trial_of(self, draw: Any) -> Trial[Any]:
        if _FOLDER not in draw.user_attrs:
            is_whole = self._draws.may_draw(draw.params.keys())
            return Trial(_name_of(draw), self._draws.point(draw.params) if is_whole else {}, None)
        return dataclasses.replace(self._draws.trial(draw.params), name=_name_of(draw))

    def _outcome_of(self, draw: Any) -> Outcome:
        is_postponed = self._reservations.is_postponed(_name_of(draw))
        status = _STATUSES.get(draw.state.name, "interrupted" if is_postponed else "running")
        folder = self._plan.folder(_name_of(draw))
        stored = folder.patiently(folder.outcome)
        if stored.status != status:  # The folder is gone, or there never was one.
            stored = Outcome(status, error=draw.user_attrs.get(_ERROR))
        is_pruned_here = (
            status == "pruned" and stored.score is not None
        )  # Optuna has its highest step's value.
        return stored if draw.value is None or is_pruned_here else stored._replace(score=draw.value)


def _running(draws: list[Any]) -> list[Any]:
    return [draw for draw in draws if draw.state.name == "RUNNING"]


def _name_of(draw: Any) -> str:
    return str(draw.user_attrs.get(_FOLDER, f"draw-{draw.number}"))
