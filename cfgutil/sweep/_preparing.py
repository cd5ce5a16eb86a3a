"""What `run` and `submit` settle before any trial starts: which of the stored trials stand."""

from typing import Any

from cfgutil._run.store.saved_config import folders_in
from cfgutil.sweep import _other_code
from cfgutil.sweep._folder import TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._placing import placed, set_aside_done
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._search.draws import Draws
from cfgutil.sweep._search.queue import SearchQueue
from cfgutil.sweep._trials import Trial

REOPENED = Outcome("interrupted", error="the trial is to run again")


def configs_of(work: list[Trial[Any]] | Draws) -> list[Any]:
    if isinstance(work, Draws):
        return [work.sample, work.search.space]
    return [trial.config for trial in work]


def prepare_list(
    plan: Plan, planned: list[Trial[Any]], *, rerun: bool
) -> tuple[list[Trial[Any]], dict[str, Outcome]]:
    """Return the trials, each with the name of its folder, and how they stand."""
    _other_code.check_imports(plan)
    planned = placed(planned, plan.root)
    names = [trial.name for trial in planned]
    outcomes = dict(
        zip(names, plan.root.map(TrialFolder.outcome, list(map(plan.folder, names))), strict=True)
    )
    if rerun:
        _other_code.set_aside_unfinished(plan, names)
        set_aside_done(plan, names)
        return planned, {name: REOPENED if outcome.is_done else outcome for name, outcome in outcomes.items()}
    # A list wants each trial trained to its end, so one that a search has pruned is unfinished.
    kept = ["finished", "pruned", "interrupted"] if plan.resume else ["finished"]
    _other_code.check_stored(plan, names, statuses=kept)
    for name, outcome in outcomes.items():
        if outcome.status == "pruned":
            outcomes[name] = plan.folder(name).reopen()
    return planned, outcomes


def prepare_search(plan: Plan, draws: Draws, queue: SearchQueue, *, rerun: bool) -> bool:
    """Return whether the study is new."""
    _other_code.check_imports(plan)
    folders = [plan.folder(folder.name) for folder in folders_in(plan.root)]
    records = zip(folders, plan.root.map(TrialFolder.read, folders), strict=True)
    paths = draws.search.space.keys()
    # Besides its own, a search may draw the trials of a list that has set the same paths.
    names = [folder.name for folder, record in records if record and record.overrides.keys() <= paths]
    if not rerun:
        kept = ["finished", "pruned", "interrupted"] if plan.resume else ["finished", "pruned"]
        _other_code.check_stored(plan, names, statuses=kept)
    is_new = queue.prepare(rerun=rerun)
    if rerun:
        _other_code.set_aside_unfinished(plan, names)
    return is_new
