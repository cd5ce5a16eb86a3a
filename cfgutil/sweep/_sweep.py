"""Running a sweep: what is left to do, where it runs, and the results."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Generic, Literal, overload

from cfgutil._console.inheritance import LogSetup
from cfgutil._folders import open_folder
from cfgutil._points import Points
from cfgutil._run.names import without_digest
from cfgutil._run.run import Run
from cfgutil._run.store.saved_config import Index, folders_in
from cfgutil._support.local_paths import local_path
from cfgutil.sweep import _execution, _outcome
from cfgutil.sweep._attempt import Attempt
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._progress import show_progress
from cfgutil.sweep._trials import Config, Trial, trials
from cfgutil.trackers import _registry
from cfgutil.trackers._base import Destination


@dataclasses.dataclass(frozen=True)
class Result(Generic[Config]):
    """How a trial ended. `value` is what it returned, as stored; `error` is its traceback, or how it died."""

    trial: Trial[Config]
    status: Literal["finished", "failed"]
    value: Any
    error: str | None


@overload
def run(
    fn: Callable[[Config, Run], Any],
    base: type[Config],
    points: Points,
    directory: str | os.PathLike[str],
    *,
    sources: Iterable[Any] = ...,
    workers: int | None = ...,
    executor: Executor | None = ...,
    trackers: Iterable[Any] = ...,
) -> list[Result[Config]]: ...
@overload
def run(
    fn: Callable[[Config, Run], Any],
    base: Config,
    points: Points,
    directory: str | os.PathLike[str],
    *,
    sources: Iterable[Any] = ...,
    workers: int | None = ...,
    executor: Executor | None = ...,
    trackers: Iterable[Any] = ...,
) -> list[Result[Config]]: ...
def run(
    fn: Callable[[Any, Run], Any],
    base: Any,
    points: Points,
    directory: str | os.PathLike[str],
    *,
    sources: Iterable[Any] = (),
    workers: int | None = None,
    executor: Executor | None = None,
    trackers: Iterable[Any] = (),
) -> list[Result[Any]]:
    """Call `fn(config, run)` for each of `trials(base, points)` that has not yet finished in `directory`.

    Trials run one by one in this process, or each in a process of its own, `workers` at a time, or on
    `executor`. One that fails does not stop the others. The results are in the order of the points.

    >>> import dataclasses, tempfile
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> results = run(lambda config, run: 2 * config.lr, Train, [{"lr": 1}, {"lr": 2}], tempfile.mkdtemp())
    >>> [result.value for result in results]
    [2.0, 4.0]
    """
    _check_arguments(fn, workers, executor)
    root = local_path(directory)
    chosen = _checked_trackers(trackers, root)
    planned = _in_their_folders(trials(base, points, sources=sources), root)
    log_setup = LogSetup.of_this_process()
    outcomes: dict[str, Outcome] = {}
    attempts = []
    for trial in planned:
        stored = _outcome.read_finished(root / trial.name)
        if stored is None:
            attempts.append(Attempt(fn, trial.config, root / trial.name, chosen, log_setup))
        else:
            outcomes[trial.name] = stored
    endings = _start(attempts, workers, executor)
    root.mkdir(parents=True, exist_ok=True)
    with show_progress(root, total=len(planned), done=len(outcomes)) as note, contextlib.closing(endings):
        for attempt, outcome in endings:
            outcomes[attempt.folder.name] = outcome
            note(attempt.folder.name, outcome)
    return [_result(trial, outcomes[trial.name]) for trial in planned]


def _check_arguments(fn: Any, workers: Any, executor: Any) -> None:
    if not callable(fn):
        raise TypeError(f"the first argument is the function to call for each trial, got {type(fn).__name__}")
    if workers is not None and executor is not None:
        raise ValueError("pass workers or executor, not both")
    is_int = hasattr(workers, "__index__") and not isinstance(workers, bool)
    if workers is not None and (not is_int or workers < 1):
        raise ValueError(f"workers must be None or an int from 1 up, got {workers!r}")
    if hasattr(executor, "get_executor"):
        raise TypeError("executor is a Dask client; pass client.get_executor(pure=False)")
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {type(executor).__name__}")


def _checked_trackers(trackers: Any, root: Path) -> list[Any]:
    """Refuse a wrong name or a missing package now, and not once in each trial."""
    chosen = [trackers] if isinstance(trackers, str) or hasattr(trackers, "log") else list(trackers or ())
    for tracker in chosen:
        if isinstance(tracker, str):
            _registry.create(tracker, Destination(root, None, None, {}))
    return chosen


def _in_their_folders(planned: list[Trial[Config]], root: Path) -> list[Trial[Config]]:
    """A trial keeps the name of the folder that holds its run, though its class has changed since."""
    present = {folder.name: folder for folder in folders_in(open_folder(root))}
    taken = {trial.name for trial in planned}
    index = Index(folder for name, folder in present.items() if name not in taken)
    placed = []
    for trial in planned:
        found = [] if trial.name in present else index.find(trial.config)
        free = [folder.name for folder in found if folder.name not in taken]
        # Trials that differ only in a secret have the same saved config, and are told apart by their numbers.
        alike = [name for name in free if without_digest(name) == without_digest(trial.name)]
        name = next(iter(alike or free), trial.name)
        taken.add(name)
        placed.append(dataclasses.replace(trial, name=name))
    return placed


def _start(attempts: list[Attempt], workers: int | None, executor: Executor | None) -> _execution.Endings:
    if executor is not None:
        return _execution.on_executor(attempts, executor)
    return _execution.in_processes(attempts, workers) if workers else _execution.in_this_process(attempts)


def _result(trial: Trial[Config], outcome: Outcome) -> Result[Config]:
    return Result(trial, "finished" if outcome.error is None else "failed", outcome.value, outcome.error)
