"""What `run` and `submit` settle before any trial starts: which of the stored trials stand."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from cfgutil._folders import trusting_listings
from cfgutil._points import Points
from cfgutil._run.store.saved_config import folders_in
from cfgutil.sweep import _extending, _other_code
from cfgutil.sweep._folder import TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._placing import placed, set_aside_done
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._search.draws import Draws
from cfgutil.sweep._search.queue import SearchQueue
from cfgutil.sweep._search.space import Search
from cfgutil.sweep._together import check_together
from cfgutil.sweep._trials import Trial, trials

REOPENED = Outcome("interrupted", error="the trial is to run again")


def work_of(
    plan: Plan, base: Any, points: Points | Search, sources: Iterable[Any]
) -> list[Trial[Any]] | Draws:
    """Build and check the configs, and find the code that they lead to."""
    work: list[Trial[Any]] | Draws
    if not isinstance(points, Search):
        work = trials(base, points, sources=sources)
        check_together(plan.together, work)
        _extending.check_extend(plan.extend, work)
    elif plan.together:
        raise ValueError("together needs a list of points, since a search draws each from the results so far")
    elif plan.extend:
        raise ValueError(
            "extend needs a list of points, since a search keeps the scores that it has been told"
        )
    else:
        work = Draws(points, base, sources)
    plan.find_code(configs_of(work))
    _other_code.check_imports(plan)
    return work


def configs_of(work: list[Trial[Any]] | Draws) -> list[Any]:
    return [trial.config for trial in (work.samples if isinstance(work, Draws) else work)]


class Prepared(NamedTuple):
    trials: list[Trial[Any]]
    """Each with the name of its folder."""
    outcomes: dict[str, Outcome]
    differences: _extending.Differences
    """Of the trials that stay finished."""


@trusting_listings()
def prepare_list(plan: Plan, planned: list[Trial[Any]]) -> Prepared:
    planned = placed(planned, plan.root)
    names = [trial.name for trial in planned]
    folders = list(map(plan.folder, names))
    outcomes = dict(zip(names, plan.root.map(TrialFolder.outcome, folders), strict=True))
    if plan.rerun:
        _other_code.set_aside_unfinished(plan, names)
        set_aside_done(plan, names)
        return Prepared(planned, outcomes | {name: REOPENED for name in names if outcomes[name].is_done}, {})
    kept = ["finished", "pruned", "interrupted"] if plan.resume else ["finished"]
    _other_code.check_stored(plan, names, statuses=kept)
    finished = [trial for trial in planned if outcomes[trial.name].status == "finished"]
    differences = _extending.differences(plan, finished)
    for name in names:
        # A list wants each trial trained to its end, so one that a search has pruned is unfinished.
        if outcomes[name].status == "pruned":
            outcomes[name] = plan.folder(name).reopen()
        elif _extending.has_grown(differences.get(name, {}), plan.extend):
            plan.folder(name).reopen(even_if_finished=True)
            outcomes[name] = REOPENED
            del differences[name]
    return Prepared(planned, outcomes, differences)


def prepare_search(plan: Plan, draws: Draws, queue: SearchQueue) -> bool:
    """Return whether the study is new."""
    folders = [plan.folder(folder.name) for folder in folders_in(plan.root)]
    records = zip(folders, plan.root.map(TrialFolder.read, folders), strict=True)
    paths = draws.search.space.keys()
    # Besides its own, a search may draw the trials of a list that has set the same paths.
    names = [folder.name for folder, record in records if record and record.overrides.keys() <= paths]
    if not plan.rerun:
        kept = ["finished", "pruned", "interrupted"] if plan.resume else ["finished", "pruned"]
        _other_code.check_stored(plan, names, statuses=kept)
    is_new = queue.prepare()
    if plan.rerun:
        _other_code.set_aside_unfinished(plan, names)
    return is_new
