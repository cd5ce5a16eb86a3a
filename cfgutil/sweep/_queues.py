"""The interface from which every engine pulls its trials, and the queues for a list of points."""

import collections
from collections.abc import Callable
from typing import Any, Protocol

from cfgutil._run.pipeline import signals
from cfgutil._run.store import run_info
from cfgutil._run.store.claim import Claim
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._folder import TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._together import attempt_at, calls_for
from cfgutil.sweep._trials import Trial

MOST_STALLS = 3
_MOST_FALSE_STARTS = 10
_MOST_TROUBLES = 3

Note = Callable[[str, Outcome], None]
"""Told the name and the outcome of each trial that ends."""


class Queue(Protocol):
    is_adaptive: bool
    """Whether the next trial depends on earlier results, so that it should be taken no sooner than needed."""

    def take(self) -> Attempt | None:
        """The next trial, or None if there is none to start now."""

    def settle(self, attempt: Attempt, outcome: Outcome) -> None:
        """Take back an attempt that has ended. Its trial may be handed out again."""


class OnceEach:
    """A list for a caller who waits for the results, and who decides whether to try again."""

    is_adaptive = False

    def __init__(self, plan: Plan, trials: list[Trial[Any]], note: Note) -> None:
        self._plan = plan
        self._waiting = iter(calls_for(plan, trials))
        self._note = note

    def take(self) -> Attempt | None:
        trials = next(self._waiting, None)
        return None if trials is None else attempt_at(self._plan, trials)

    def settle(self, attempt: Attempt, outcome: Outcome) -> None:
        for member, own in attempt.by_trial(outcome):
            is_failure = own.is_lost and not _was_told_to_stop(member)
            self._note(member.name, Outcome("failed", error=own.error) if is_failure else own)


def _was_told_to_stop(attempt: Attempt) -> bool:
    """Whether a signal made the attempt close its run, before its process ended."""
    if not attempt.has_begun():
        return False
    try:
        return run_info.read(attempt.folder.run).latest.error in signals.NAMES
    except (OSError, ValueError):
        return False


class Reservations:
    """The trials that this process has handed out, of those that several processes pull from one folder."""

    def __init__(self, most_stalls: int = MOST_STALLS) -> None:
        self._most_stalls = most_stalls
        self._held: dict[str, Claim] = {}
        self._false_starts = 0
        self._troubles: collections.Counter[str] = collections.Counter()

    def is_postponed(self, name: str) -> bool:
        """A trial that keeps meeting a full disk may fill it itself, and must not hold up the others."""
        return self._troubles[name] >= _MOST_TROUBLES

    def __len__(self) -> int:
        return len(self._held)

    def add(self, folder: TrialFolder) -> bool:
        """False if the trial is out already, from this process or another, or is left for the next call."""
        if self.is_postponed(folder.name):
            return False
        reservation = None if folder.name in self._held else folder.patiently(folder.reserve)
        if reservation is not None:
            self._held[folder.name] = reservation
        return reservation is not None

    def release(self, name: str) -> None:
        self._held.pop(name).release()

    def close(self) -> None:
        for name in list(self._held):
            self.release(name)

    def review(self, attempt: Attempt, outcome: Outcome, *, is_first: bool = True) -> Outcome:
        """The trial's outcome after this attempt. Unless it has ended, it is to be handed out again.

        Nobody may be watching, so a trial that gets nowhere must fail, and an engine that starts nothing too.
        Of trials that train together, only the first counts as a start.
        """
        if outcome.status == "running" or outcome.blame == "signal":
            return outcome
        if outcome.blame == "surroundings":
            self._troubles[attempt.name] += 1
        if outcome.blame == "surroundings" or not (outcome.is_done or attempt.has_begun()):
            self._false_starts += is_first
            return self._false_start(outcome)
        self._false_starts = 0
        if not outcome.has_ended:
            if attempt.folder.patiently(attempt.folder.note_stall) <= self._most_stalls:
                return outcome
            outcome = _outcome.failed(
                f"{outcome.error}, and {self._most_stalls + 1} attempts in a row have logged no new step"
            )
            attempt.amend(outcome)
        attempt.folder.patiently(attempt.folder.forget_stalls)
        return outcome

    def _false_start(self, outcome: Outcome) -> Outcome:
        if self._false_starts >= _MOST_FALSE_STARTS:
            raise RuntimeError(
                f"{_MOST_FALSE_STARTS} trials in a row could not be started or stored. They are left for the"
                f" next call. The last one: {outcome.error}"
            )
        return outcome._replace(status="interrupted")


class SharedList:
    """A list that several jobs work through together. A trial that was cut short is taken up again."""

    is_adaptive = False

    def __init__(self, plan: Plan, trials: list[Trial[Any]], reservations: Reservations, note: Note) -> None:
        self._plan = plan
        self._open = {call[0].name: call for call in calls_for(plan, trials)}
        """The trials of each call, by the name that all jobs reserve it under."""
        self._out: dict[Attempt, str] = {}
        self._reservations = reservations
        self._note = note

    def take(self) -> Attempt | None:
        for name in list(self._open):
            if not self._unended(name) or not self._reservations.add(self._plan.folder(name)):
                continue
            # They may have ended just before they were reserved.
            if trials := self._unended(name):
                attempt = attempt_at(self._plan, trials)
                self._out[attempt] = name
                return attempt
            self._reservations.release(name)
        return None

    def settle(self, attempt: Attempt, outcome: Outcome) -> None:
        reviewed = {
            member.name: self._reservations.review(member, own, is_first=number == 0)
            for number, (member, own) in enumerate(attempt.by_trial(outcome))
        }
        name = self._out.pop(attempt)
        self._reservations.release(name)
        self._open[name] = [
            trial for trial in self._open[name] if reviewed[trial.name].status == "interrupted"
        ]
        for trial_name, own in reviewed.items():
            self._note(trial_name, own)

    def _unended(self, name: str) -> list[Trial[Any]]:
        """Drop the trials of a call that have ended, and return the others."""
        trials = self._open[name]
        if name not in self._out.values():
            folders = [self._plan.folder(trial.name) for trial in trials]
            outcomes = (folder.patiently(folder.outcome) for folder in folders)
            self._open[name] = [
                trial for trial, own in zip(trials, outcomes, strict=True) if not own.has_ended
            ]
        return self._open[name]
