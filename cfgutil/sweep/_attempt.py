"""One attempt at one trial. It is the same in this process, in a worker and on a cluster."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cfgutil._console.callers import find_caller, on_behalf_of
from cfgutil._console.handlers import naming_trial
from cfgutil._console.inheritance import LogSetup
from cfgutil._run.run import Run
from cfgutil.sweep import _outcome
from cfgutil.sweep._claim import claim, set_aside
from cfgutil.sweep._outcome import Outcome
from cfgutil.trackers._base import DefaultProject


class Attempt:
    """This is a plain class, because Dask takes dataclasses and tuples apart to look for its own objects."""

    def __init__(
        self,
        fn: Callable[[Any, Run], Any],
        config: Any,
        folder: Path,
        trackers: list[Any],
        log_setup: LogSetup,
    ) -> None:
        self.fn = fn
        self.config = config
        self.folder = folder
        self.trackers = trackers
        self.log_setup = log_setup
        self.caller = find_caller()
        # This makes each attempt unique. Dask may answer a repeated submission with its cached failure.
        self.nonce = os.urandom(8)

    def run_trial(self, patience_secs: float = 0.0) -> Outcome:
        """Run the trial unless it has finished. Only Ctrl-C is raised.

        Another process that is running it gets `patience_secs` to end.
        """
        self.log_setup.adopt()
        with naming_trial(self.folder.name):
            return on_behalf_of(self.caller, self._claim_and_call, patience_secs)

    def _claim_and_call(self, patience_secs: float) -> Outcome:
        try:
            with claim(self.folder, patience_secs):
                # Dask runs a task again when the worker that held its result is lost.
                outcome = _outcome.read_finished(self.folder)
                if outcome:
                    return outcome
                set_aside(self.folder)
                outcome = self._call()
                _outcome.write(self.folder, outcome)
                return outcome
        except Exception as error:
            return _outcome.failed(error)

    def _call(self) -> Outcome:
        try:
            with self._open_run() as run:
                try:
                    value = self.fn(self.config, run)
                except SystemExit as stop:
                    raise RuntimeError(f"the trial exited, with {stop!r}, instead of returning") from stop
                return _outcome.finished(value)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return _outcome.failed(error)

    def _open_run(self) -> Run:
        return Run(
            self.folder,
            config=self.config,
            trackers=self.trackers,
            name=self.folder.name,
            project=DefaultProject(self.folder.parent.name),
            console_secs=None,  # The sweep's progress takes its place.
            rank=0,  # A worker inherits the rank variables of whatever launched it.
        )
