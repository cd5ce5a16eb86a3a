"""One attempt at one trial. It is the same in this process, in a worker and on a cluster."""

import contextlib
import functools
import os
from collections.abc import Generator
from typing import Any, Protocol, cast

from cfgutil._console.callers import on_behalf_of
from cfgutil._console.handlers import naming_trial
from cfgutil._run.live_run import LiveRun
from cfgutil._run.pipeline.exits import CATCHER
from cfgutil._run.pipeline.pending import PENDING
from cfgutil._run.pipeline.signals import on_main_thread
from cfgutil._run.run import Run, live_run
from cfgutil._run.store import surroundings
from cfgutil._run.store.claim import Busy, Claim, Lost
from cfgutil._run.store.ending import is_interruption
from cfgutil._support.extras import loaded
from cfgutil.sweep import _outcome
from cfgutil.sweep._folder import Record, TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._trials import Trial, plain_overrides
from cfgutil.trackers._base import DefaultProject

Course = Generator[Run, Any, Outcome]
"""An attempt from its claim to its stored outcome, cut in two so that many can share a call of the function.

It yields the open run, unless it ends before that. It is then given what the function returned or raised.
"""

_MAY_HAVE_STOPPED_EARLY = (
    "the trial returned after a signal to stop, so it may not be done; if it is, call run.close('finished')"
)


class Pruned(BaseException):
    """Ends a hopeless trial from inside `run.log`. A trainer's `except Exception` does not catch it."""


class Judge(Protocol):
    """What a search adds to an attempt."""

    watched: list[str]
    """The metrics whose values it wants as they are logged."""

    def is_hopeless(self, step: int, value: float) -> bool: ...

    def score(self, outcome: Outcome, folder: TrialFolder) -> Outcome:
        """The outcome with its score, or a failure if it has none."""


class Supervisor(Protocol):
    """The process that has started a worker, as the attempt in that worker sees it."""

    def is_hopeless(self, step: int, value: float) -> bool:
        """What the attempt's judge says there."""

    def note_return(self) -> None:
        """The trial's function has returned, so its time limit is over."""


class Attempt:
    """This is a plain class, because Dask takes dataclasses and tuples apart to look for its own objects."""

    def __init__(self, plan: Plan, trial: Trial[Any], judge: Judge | None = None) -> None:
        self.plan = plan
        self.name = trial.name
        self.folder = plan.folder(trial.name)
        self.config = trial.config
        self._overrides = plain_overrides(trial)
        self._judge = judge
        # This also makes each submission unique. Dask may answer a repeated one with its cached failure.
        self._id = os.urandom(8).hex()

    def has_begun(self) -> bool:
        record = self.folder.patiently(self.folder.read)
        return record is not None and record.attempt_id == self._id

    def stored_or(self, fallback: Outcome) -> Outcome:
        """For an attempt that sent no outcome: the one that it managed to store, or else `fallback`."""
        stored = self.folder.patiently(self.folder.outcome)
        return stored if stored.is_done or (stored.has_ended and self.has_begun()) else fallback

    def amend(self, outcome: Outcome) -> None:
        """Replace the outcome that this attempt has stored. A later attempt's is left alone."""
        if self.has_begun():
            self.folder.patiently(lambda: self.folder.amend(outcome))

    def by_trial(self, outcome: Outcome) -> "list[tuple[Attempt, Outcome]]":
        """What the outcome that an engine reports means for each of the attempt's trials."""
        return [(self, outcome)]

    def is_hopeless(self, step: int, value: float) -> bool:
        return self._judge is not None and self._judge.is_hopeless(step, value)

    def run_trial(self, patience_secs: float = 0.0, supervisor: Supervisor | None = None) -> Outcome:
        """Run the trial unless it is done. Only Ctrl-C, and an exit from a signal's handler, are raised.

        Another process that is running it gets `patience_secs` to end.
        """
        self.plan.log_setup.adopt()
        with naming_trial(self.name), PENDING.of_one_trial():
            return on_behalf_of(self.plan.caller, self._run, patience_secs, supervisor)

    def _run(self, patience_secs: float, supervisor: Supervisor | None) -> Outcome:
        course = self.course(patience_secs, supervisor)
        try:
            run = next(course)
        except StopIteration as stop:
            return cast(Outcome, stop.value)
        try:
            value, error = self.call(self.config, run, supervisor), None
        except BaseException as raised:
            value, error = None, raised
        return ended(course, value, error)

    def call(self, config: Any, run: Any, supervisor: Supervisor | None) -> Any:
        try:
            return self.plan.fn(config, run)
        finally:
            if supervisor:
                supervisor.note_return()

    def course(self, patience_secs: float, supervisor: Supervisor | None) -> Course:
        try:
            if self.folder.patiently(lambda: self.folder.run.exists() and self.folder.is_foreign()):
                return _outcome.failed(f"{self.folder.run} holds a run that is not this trial's")
            claim = self.folder.patiently(lambda: self.folder.claim(patience_secs))
        except Busy:
            return Outcome("running", error="this trial is already running, in another call of the sweep")
        except OSError as error:
            return _outcome.of_error(error)
        try:
            with claim:
                return self.folder.patiently(self._begin) or (yield from self._with_run(claim, supervisor))
        except Busy as error:  # Something else has the run open, as with `mode="add"`.
            return Outcome("running", error=str(error))
        except Exception as error:
            return _outcome.of_error(error)

    def _begin(self) -> Outcome | None:
        """Make the folder ready, or return the outcome of a trial that turns out to be done."""
        if self.folder.run.exists():
            self.folder.finish_move()
            # Dask runs a task again when the worker that held its result is lost.
            stored = self.folder.outcome()
            if stored.is_done:
                return stored
            if not self.plan.resume:
                self.folder.set_aside()
        self._store(Outcome("running"))
        return None

    def _store(self, outcome: Outcome) -> None:
        self.folder.write(Record(outcome, self._overrides, self._id))

    def _with_run(self, claim: Claim, supervisor: Supervisor | None) -> Course:
        run = None
        try:
            with self.folder.patiently(self._open_run) as run:
                outcome = yield from self._training(run, claim, supervisor)
                self._close(live_run(run), outcome)
            if self._judge and outcome.is_done:
                outcome = self._judge.score(outcome, self.folder)
        except BaseException as error:
            if is_interruption(error) or (run is None and isinstance(error, Busy)):
                raise
            outcome = _outcome.of_error(error)

        def store() -> None:
            claim.check()
            if run is not None:
                # Tables go by the run's status, which the trainer may have set before the outcome was known.
                with contextlib.suppress(Busy):
                    live_run(run).restate(outcome.ending)
            self._store(outcome)

        self.folder.patiently(store, keeps_a_result=outcome.is_done)
        return outcome

    def _training(self, run: Run, claim: Claim, supervisor: Supervisor | None) -> Course:
        live = live_run(run)
        for metric in self._judge.watched if self._judge else ():
            live.watch(metric, functools.partial(_prune_if_hopeless, supervisor or self))
        stop_requests = CATCHER.stop_requests()
        try:
            value = yield run
        except Pruned:
            return Outcome("pruned")
        except SystemExit as stop:
            # A trial that calls `sys.exit` fails alone, but a signal's handler means the program.
            if is_interruption(stop):
                raise
            if live.status != "interrupted":
                raise RuntimeError(f"the trial exited, with {stop!r}, instead of returning") from stop
        except Exception as error:
            if isinstance(error, loaded("optuna", "TrialPruned")):
                return Outcome("pruned", error=str(error) or "the trainer gave up")
            # A handler that closes the run makes the trainer's next `log` raise.
            if live.status != "interrupted":
                outcome = _outcome.of_error(error) if _answers(claim) else _outcome.troubled(error)
                if outcome.status == "failed":
                    raise
                return outcome
        if live.status == "interrupted":
            return Outcome("interrupted", error="the trial closed its run as interrupted")
        if live.writer.ending and live.status == "failed":
            return _outcome.failed(live.writer.ending.traceback or "the trial closed its run as failed")
        # The trainer has handled the signal itself, which only the main thread can.
        if live.status == "running" and on_main_thread() and CATCHER.stop_requests() > stop_requests:
            return Outcome("interrupted", error=_MAY_HAVE_STOPPED_EARLY)
        return _outcome.finished(value)

    def _close(self, live: LiveRun, outcome: Outcome) -> None:
        if outcome.is_done:
            self.folder.patiently(live.flush, keeps_a_result=True)
        try:
            live.close(outcome.ending)
        except OSError:
            if not outcome.is_done:
                raise
            # The rows are safe, and only the status is missing.
            self.folder.patiently(lambda: live.writer.restate(outcome.ending), keeps_a_result=True)

    def _open_run(self) -> Run:
        defaults: dict[str, Any] = {
            "project": DefaultProject(self.plan.root.name),
            "console_secs": None,  # The sweep's progress takes its place.
        }
        with surroundings.sharing(self.plan.provenance):
            return Run(
                self.folder.run,
                config=self.config,
                trackers=self.plan.trackers,
                name=self.name,
                rank=0,  # A worker inherits the rank variables of whatever launched it.
                **defaults | self.plan.run_options,
            )


def ended(course: Course, value: Any, error: BaseException | None) -> Outcome:
    """Take a course to its end, with what the function has returned or raised."""
    try:
        course.send(value) if error is None else course.throw(error)
    except StopIteration as stop:
        return cast(Outcome, stop.value)
    raise AssertionError("a course yields only once")


def _prune_if_hopeless(judge: Supervisor | Attempt, step: int, value: Any) -> None:
    if isinstance(value, int | float) and judge.is_hopeless(step, value):
        raise Pruned(f"at step {step}")


def _answers(claim: Claim) -> bool:
    """A trainer that fails while its folder is away has most likely failed to write a checkpoint there."""
    try:
        claim.check()
    except (OSError, Lost):
        return False
    return True
