"""One attempt at one trial. It is the same in this process, in a worker and on a cluster."""

import os
from typing import Any, Protocol

from cfgutil._console.callers import on_behalf_of
from cfgutil._console.handlers import naming_trial
from cfgutil._console.logs import logger
from cfgutil._run.live_run import LiveRun
from cfgutil._run.pipeline.pending import PENDING
from cfgutil._run.run import Run, live_run
from cfgutil._run.store import run_info, surroundings
from cfgutil._run.store.claim import Busy
from cfgutil._run.store.ending import Ending, is_interruption
from cfgutil._support.text import printable
from cfgutil.sweep import _outcome
from cfgutil.sweep._folder import ATTEMPTS, FILE, Record, TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._trials import Trial, plain_overrides
from cfgutil.trackers._base import DefaultProject


class Pruned(BaseException):
    """Ends a hopeless trial from inside `run.log`. A trainer's `except Exception` does not catch it."""


class Judge(Protocol):
    """What a search adds to an attempt."""

    def watch(self, run: LiveRun) -> None:
        """Make `run.log` raise `Pruned` once the trial is hopeless."""

    def score(self, outcome: Outcome, folder: TrialFolder) -> Outcome:
        """The outcome with its score, or a failure if it has none."""


class Attempt:
    """This is a plain class, because Dask takes dataclasses and tuples apart to look for its own objects."""

    def __init__(self, plan: Plan, trial: Trial[Any], judge: Judge | None = None) -> None:
        self.plan = plan
        self.name = trial.name
        self.folder = plan.folder(trial.name)
        self._config = trial.config
        self._overrides = plain_overrides(trial)
        self._judge = judge
        # This also makes each submission unique. Dask may answer a repeated one with its cached failure.
        self._id = os.urandom(8).hex()

    def has_begun(self) -> bool:
        record = self.folder.read()
        return record is not None and record.attempt_id == self._id

    def stored_or(self, fallback: Outcome) -> Outcome:
        """For an attempt that sent no outcome: the one that it managed to store, or else `fallback`."""
        stored = self.folder.outcome()
        return stored if stored.is_done or (stored.has_ended and self.has_begun()) else fallback

    def run_trial(self, patience_secs: float = 0.0) -> Outcome:
        """Run the trial unless it is done. Only Ctrl-C, and an exit from a signal's handler, are raised.

        Another process that is running it gets `patience_secs` to end.
        """
        self.plan.log_setup.adopt()
        with naming_trial(self.name), PENDING.of_one_trial():
            return on_behalf_of(self.plan.caller, self._claim_and_call, patience_secs)

    def _claim_and_call(self, patience_secs: float) -> Outcome:
        try:
            claim = self.folder.claim(patience_secs)
        except Busy:
            return Outcome("running", error="this trial is already running, in another call of the sweep")
        except OSError as error:
            return _outcome.failed(error)
        try:
            with claim:
                self.folder.finish_move()
                # Dask runs a task again when the worker that held its result is lost.
                stored = self.folder.outcome()
                if stored.is_done:
                    return stored
                if not self.plan.resume:
                    self._warn_of_plain_run()
                    self.folder.set_aside()
                self._store(Outcome("running"))
                outcome = self._call()
                claim.check()
                self._store(outcome)
                return outcome
        except Exception as error:
            return _outcome.failed(error)

    def _warn_of_plain_run(self) -> None:
        """`run_directory` names a run as a trial is named, so the two may meet in one folder."""
        if self.folder.run.has(run_info.FILE) and not self.folder.run.has(FILE):
            logger.warning(
                "%s holds a run with no result of a trial. It is moved to %s/%s, and the trial starts afresh",
                *(printable(str(self.folder.run)), ATTEMPTS, self.name),
            )

    def _store(self, outcome: Outcome) -> None:
        self.folder.write(Record(outcome, self._overrides, self._id))

    def _call(self) -> Outcome:
        run = None
        try:
            with self._open_run() as run:
                outcome = self._train(run)
            if self._judge and outcome.is_done:
                outcome = self._judge.score(outcome, self.folder)
        except BaseException as error:
            if is_interruption(error):
                raise
            outcome = _outcome.failed(error)
        if run is not None:
            # Tables go by the run's status, which the trainer may have set before the outcome was known.
            live_run(run).restate(outcome.ending)
        return outcome

    def _train(self, run: Run) -> Outcome:
        live = live_run(run)
        if self._judge:
            self._judge.watch(live)
        try:
            value = self.plan.fn(self._config, run)
        except Pruned:
            live.close(Ending("pruned"))
            return Outcome("pruned")
        except SystemExit as stop:
            # A trial that calls `sys.exit` fails alone, but a signal's handler means the program.
            if is_interruption(stop):
                raise
            if live.status != "interrupted":
                raise RuntimeError(f"the trial exited, with {stop!r}, instead of returning") from stop
        except Exception:
            # A handler that closes the run makes the trainer's next `log` raise.
            if live.status != "interrupted":
                raise
        if live.status == "interrupted":
            return Outcome("interrupted", error="the trial closed its run as interrupted")
        if live.status == "failed":
            return _outcome.failed("the trial closed its run as failed")
        return _outcome.finished(value)

    def _open_run(self) -> Run:
        defaults: dict[str, Any] = {
            "project": DefaultProject(self.plan.root.name),
            "console_secs": None,  # The sweep's progress takes its place.
        }
        with surroundings.sharing(self.plan.code):
            return Run(
                self.folder.run,
                config=self._config,
                trackers=self.plan.trackers,
                name=self.name,
                rank=0,  # A worker inherits the rank variables of whatever launched it.
                **defaults | self.plan.run_options,
            )
