"""Running a sweep and waiting for its results."""

import functools
import math
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, overload

from cfgutil._points import Points
from cfgutil._run.run import Run
from cfgutil._support.patience import polling
from cfgutil.sweep._engines import parcel
from cfgutil.sweep._engines.executor import is_dask, on_executor
from cfgutil.sweep._engines.script import main_script
from cfgutil.sweep._engines.slots import variables_of_slots
from cfgutil.sweep._engines.workers import check_platform, in_processes
from cfgutil.sweep._extending import as_made, described, differences
from cfgutil.sweep._other_code import warn_of_edits
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan, check_count
from cfgutil.sweep._preparing import configs_of, prepare_list, prepare_search, work_of
from cfgutil.sweep._progress import show_progress
from cfgutil.sweep._queues import OnceEach, Queue, Reservations
from cfgutil.sweep._results import Result, result_of
from cfgutil.sweep._runs import Runs
from cfgutil.sweep._search.draws import Draws
from cfgutil.sweep._search.queue import IDLE_SECS, SearchQueue
from cfgutil.sweep._search.space import Search
from cfgutil.sweep._trials import Config, Trial

Engine = Callable[[Queue], None]


@overload
def run(
    fn: Callable[[Config, Run], Any] | Callable[[list[Config], Runs], Any],
    base: type[Config],
    points: Points | Search,
    directory: str | os.PathLike[str],
    *,
    sources: Iterable[Any] = ...,
    workers: int | None = ...,
    executor: Executor | None = ...,
    trackers: Iterable[Any] = ...,
    resume: bool | None = ...,
    rerun: bool = ...,
    run_options: Mapping[str, Any] | None = ...,
    timeout: float | None = ...,
    accept_code: bool | str = ...,
    extend: str | Iterable[str] = ...,
    together: str | Iterable[str] = ...,
    together_limit: int | None = ...,
) -> list[Result[Config]]: ...
@overload
def run(
    fn: Callable[[Config, Run], Any] | Callable[[list[Config], Runs], Any],
    base: Config,
    points: Points | Search,
    directory: str | os.PathLike[str],
    *,
    sources: Iterable[Any] = ...,
    workers: int | None = ...,
    executor: Executor | None = ...,
    trackers: Iterable[Any] = ...,
    resume: bool | None = ...,
    rerun: bool = ...,
    run_options: Mapping[str, Any] | None = ...,
    timeout: float | None = ...,
    accept_code: bool | str = ...,
    extend: str | Iterable[str] = ...,
    together: str | Iterable[str] = ...,
    together_limit: int | None = ...,
) -> list[Result[Config]]: ...
def run(
    fn: Callable[[Any, Any], Any],
    base: Any,
    points: Points | Search,
    directory: str | os.PathLike[str],
    *,
    sources: Iterable[Any] = (),
    workers: int | None = None,
    executor: Executor | None = None,
    trackers: Iterable[Any] = (),
    resume: bool | None = None,
    rerun: bool = False,
    run_options: Mapping[str, Any] | None = None,
    timeout: float | None = None,
    accept_code: bool | str = False,
    extend: str | Iterable[str] = (),
    together: str | Iterable[str] = (),
    together_limit: int | None = None,
) -> list[Result[Any]]:
    """Call `fn(config, run)` for each trial of `points`, a list or a `search`, that `directory` still lacks.

    Trials run one by one in this process, or each in a process of its own, `workers` at a time, or on
    `executor`. One that fails does not stop the others. The results are in the order of the points.

    With `resume` an unfinished trial goes on in its folder, and with `rerun` finished ones run again.
    `run_options` go to each trial's `Run`. With `timeout` each trial gets a process, and so many seconds.
    Stored trials of other code stop the sweep, unless `accept_code` is True or today's hash. A finished
    trial goes on if its value at one of the `Incidental` paths in `extend` has grown.

    Trials that differ only in the paths of `together` share a call `fn(configs, runs)`, at most
    `together_limit` at a time; see `Runs`.

    >>> import dataclasses, tempfile
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> results = run(lambda config, run: 2 * config.lr, Train, [{"lr": 1}, {"lr": 2}], tempfile.mkdtemp())
    >>> [result.value for result in results]
    [2.0, 4.0]
    """
    plan = Plan(
        fn,
        directory,
        trackers=trackers,
        run_options=run_options,
        resume=resume,
        rerun=rerun,
        timeout=timeout,
        accept_code=accept_code,
        extend=extend,
        together=together,
        together_limit=together_limit,
    )
    engine = _choose_engine(plan, workers, executor)
    work = work_of(plan, base, points, sources)
    if executor is None and engine is not _in_this_process:
        parcel.check(plan, work)
    plan.make_root()
    with plan.scope.running(fn, configs_of(work)):
        if isinstance(work, Draws):
            results = _run_search(plan, work, engine)
        else:
            results = _run_list(plan, work, engine)
    if engine is not _in_this_process:
        warn_of_edits(plan, {result.trial.name for result in results})
    return results


def _choose_engine(plan: Plan, workers: Any, executor: Any) -> Engine:
    if workers is not None and executor is not None:
        raise ValueError("pass workers or executor, not both")
    if hasattr(executor, "get_executor"):
        raise TypeError("executor is a Dask client; pass client.get_executor(pure=False)")
    if isinstance(executor, type):
        raise TypeError(f"executor is a class; pass an instance, such as {executor.__name__}()")
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {type(executor).__name__}")
    plan.copies_main = is_dask(executor) or main_script() is None
    if executor is not None:
        return functools.partial(on_executor, executor=executor)
    if workers is None and plan.timeout is None:
        return _in_this_process
    count = 1 if workers is None else workers
    check_count("workers", count)
    check_platform()
    return functools.partial(in_processes, variables=variables_of_slots(count))


def _in_this_process(queue: Queue) -> None:
    for attempt in iter(queue.take, None):
        queue.settle(attempt, attempt.run_trial())


def _run_list(plan: Plan, planned: list[Trial[Any]], engine: Engine) -> list[Result[Any]]:
    planned, outcomes, found = prepare_list(plan, planned)
    waiting = [trial for trial in planned if not outcomes[trial.name].is_done]
    earlier = [outcome for outcome in outcomes.values() if outcome.is_done]
    with show_progress(plan.root, total=len(planned), earlier=earlier, difference=described(found)) as show:

        def note(name: str, outcome: Outcome) -> None:
            outcomes[name] = outcome
            show(name, outcome)

        engine(OnceEach(plan, waiting, note))
    return [result_of(as_made(trial, found.get(trial.name, {})), outcomes[trial.name]) for trial in planned]


def _run_search(plan: Plan, draws: Draws, engine: Engine) -> list[Result[Any]]:
    reservations = Reservations()
    queue = SearchQueue(plan, draws, reservations)
    prepare_search(plan, draws, queue)
    earlier = [outcome for _, outcome in queue.newly_ended()]
    found = differences(
        plan, [each.trial for each in queue.results() if each.status in ("finished", "pruned")]
    )
    total = max(draws.search.trials, len(earlier))
    try:
        with show_progress(plan.root, total=total, earlier=earlier, difference=described(found)) as show:
            queue.note = show
            for _ in polling(math.inf, longest_pause=IDLE_SECS):
                engine(queue)
                if not queue.unfinished():  # Another process may have the last trials, and may die.
                    break
            queue.note_endings()
    finally:
        reservations.close()
    return [
        replace(each, trial=as_made(each.trial, found.get(each.trial.name, {}))) for each in queue.results()
    ]
