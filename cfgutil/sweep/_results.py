"""The results of a sweep, and reading them from its folder."""

import dataclasses
import os
from typing import Any, Generic, Literal

from cfgutil._folders import open_folder
from cfgutil._run.read.queued import waiting_in
from cfgutil._run.read.stored_run import open_or_skip
from cfgutil._run.store import run_info
from cfgutil._run.store.saved_config import folders_in
from cfgutil.sweep._folder import Record, TrialFolder
from cfgutil.sweep._outcome import Outcome, Status
from cfgutil.sweep._trials import Config, Trial


@dataclasses.dataclass(frozen=True)
class Result(Generic[Config]):
    """How a trial stands. `value` is what it returned, as stored; `error` is its traceback, or how it died.

    In a search, `score` is the last value that it logged for the metric.
    """

    trial: Trial[Config]
    status: Status | Literal["queued"]
    value: Any
    error: str | None
    score: float | None = None


def result_of(trial: Trial[Config], outcome: Outcome) -> Result[Config]:
    return Result(trial, outcome.status, outcome.value, outcome.error, outcome.score)


def results(directory: str | os.PathLike[str]) -> list[Result[dict[str, Any]]]:
    """Read the results of the trials in `directory` that have begun or wait on SLURM, by name.

    No class is needed, so each trial's `config` and `overrides` are plain data.

    >>> import dataclasses, tempfile
    >>> from cfgutil import sweep
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> folder = tempfile.mkdtemp()
    >>> _ = sweep.run(lambda config, run: 2 * config.lr, Train, [{"lr": 1}], folder)
    >>> [(result.trial.config, result.status, result.value) for result in sweep.results(folder)]
    [({'lr': 1.0}, 'finished', 2.0)]
    """
    root = open_folder(directory)
    if not root.exists():
        raise FileNotFoundError(f"there is no sweep in {root}")
    # These are listed first, so that a trial which begins in between is not missed.
    by_name = {
        name: Result(Trial(name, waiting.overrides, waiting.config), "queued", None, None)
        for name, waiting in waiting_in(root).items()
    }
    begun = root.map(_read, [TrialFolder(root, folder.name) for folder in folders_in(root)])
    by_name |= {result.trial.name: result for result in begun if result is not None}
    return [by_name[name] for name in sorted(by_name)]


def _read(folder: TrialFolder) -> Result[dict[str, Any]] | None:
    # The claim is asked before and after, as an attempt may end or begin in between.
    was_claimed = folder.is_claimed()
    record = folder.read()
    config = _saved_config(folder)
    if record is None and (config is None or not folder.was_ever_claimed()):
        return None
    outcome, overrides, _ = record or Record(Outcome("running"), {}, None)
    if outcome.status == "running" and not was_claimed and not folder.is_claimed():
        outcome = Outcome("interrupted")
    return result_of(Trial(folder.name, overrides, config or {}), outcome)


def _saved_config(folder: TrialFolder) -> dict[str, Any] | None:
    """None if there is no run. A trial whose run is damaged still has its result."""
    run = open_or_skip(folder.run)
    if run is not None:
        return run.config
    return {} if folder.run.has(run_info.FILE) else None
