"""Sending a sweep to SLURM, and leaving."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cfgutil._config.export.save import to_dict
from cfgutil._points import Points
from cfgutil._run.read.queued import Waiting
from cfgutil.sweep._engines import parcel
from cfgutil.sweep._engines.job import Program
from cfgutil.sweep._engines.slurm import Cluster
from cfgutil.sweep._extending import described
from cfgutil.sweep._plan import Plan, check_count
from cfgutil.sweep._preparing import REOPENED, prepare_list, prepare_search, work_of
from cfgutil.sweep._progress import say
from cfgutil.sweep._queues import Reservations
from cfgutil.sweep._search.draws import Draws
from cfgutil.sweep._search.queue import SearchQueue
from cfgutil.sweep._search.space import Search
from cfgutil.sweep._together import calls_for
from cfgutil.sweep._trials import Trial, plain_overrides


def submit(
    fn: Callable[[Any, Any], Any],
    base: Any,
    points: Points | Search,
    directory: str | os.PathLike[str],
    *,
    jobs: int = 1,
    slurm: Mapping[str, Any] | None = None,
    sources: Iterable[Any] = (),
    trackers: Iterable[Any] = (),
    rerun: bool = False,
    run_options: Mapping[str, Any] | None = None,
    timeout: float | None = None,
    accept_code: bool | str = False,
    extend: str | Iterable[str] = (),
    together: str | Iterable[str] = (),
    together_limit: int | None = None,
) -> list[str]:
    """Check the points, send the sweep to SLURM as at most `jobs` jobs, and return their ids at once.

    `slurm` holds submitit's parameters, such as `{"gpus_per_node": 1, "timeout_min": 240}`. The other
    arguments are those of `run`, but trials always resume: a job that is preempted or runs out of time is
    requeued. A second call starts only what is neither finished, queued nor running.
    """
    check_count("jobs", jobs)
    plan = Plan(
        fn,
        directory,
        trackers=trackers,
        run_options=run_options,
        resume=True,
        rerun=rerun,
        timeout=timeout,
        accept_code=accept_code,
        extend=extend,
        together=together,
        together_limit=together_limit,
    )
    program = Program.of_this_process()
    plan.copies_main = program.script is None
    work = work_of(plan, base, points, sources)
    parcel.check(plan, work)
    cluster = Cluster(plan.root, slurm, program, plan.scope.files().values())
    plan.provenance.ask_git(with_diff=bool(plan.run_options.get("save_diff")))
    plan.make_root()
    with cluster.locked():
        live = cluster.live_jobs()
        if isinstance(work, Draws):
            unfinished, reopened = _prepare_search(plan, work)
        else:
            work, reopened = _prepare_list(plan, work)
            unfinished = {
                trial.name: Waiting(plain_overrides(trial), to_dict(trial.config)) for trial in work
            }
        queued = cluster.queued_for(live) - reopened
        calls = [[name] for name in unfinished] if isinstance(work, Draws) else _names(calls_for(plan, work))
        unqueued = [names for names in calls if not queued.issuperset(names)]
        wanted = max(len(unqueued), len(calls) - len(live))
        now = max(0, min(wanted, jobs - len(live)))
        # No more than `jobs` may run at once, so further ones wait for those of earlier calls.
        later = max(0, min(jobs, len(unqueued)) - now)
        ids = cluster.submit(parcel.check(plan, work), unfinished, now=now, later=later, after=live)
    say(f"Sweep in {plan.root}. Trials left: {len(unfinished)}. Jobs: {len(ids)} new, {len(live)} earlier.")
    if live:
        say("The earlier jobs keep the code and the arguments that they were submitted with.")
    return ids


def _names(calls: list[list[Trial[Any]]]) -> list[list[str]]:
    return [[trial.name for trial in call] for call in calls]


def _prepare_list(plan: Plan, planned: list[Trial[Any]]) -> tuple[list[Trial[Any]], set[str]]:
    """Return the trials that are not done, and the names of those that earlier jobs may have seen end."""
    planned, outcomes, differences = prepare_list(plan, planned)
    if differences:
        say(f"{len(differences)} finished earlier ({described(differences)})")
    for name, outcome in outcomes.items():
        if outcome.status == "failed":
            plan.folder(name).reopen()
    waiting = [trial for trial in planned if not outcomes[trial.name].is_done]
    return waiting, {name for name, outcome in outcomes.items() if outcome.has_ended or outcome is REOPENED}


def _prepare_search(plan: Plan, draws: Draws) -> tuple[dict[str, Waiting | None], set[str]]:
    queue = SearchQueue(plan, draws, Reservations())
    is_new = prepare_search(plan, draws, queue)
    unfinished: dict[str, Waiting | None] = dict.fromkeys(queue.unfinished())
    return unfinished, set(unfinished) if is_new else set()
