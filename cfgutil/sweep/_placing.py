"""Finding the folders of trials in a sweep that has run before."""

import dataclasses
from collections.abc import Iterable

from cfgutil._folders import Folder
from cfgutil._run.names import without_digest
from cfgutil._run.store.saved_config import Index, folders_in
from cfgutil.sweep._folder import FILE, TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._trials import Config, Trial


def placed(planned: list[Trial[Config]], root: Folder) -> list[Trial[Config]]:
    """A trial keeps the name of the folder that holds its run, though its class has changed since."""
    present = {folder.name: folder for folder in folders_in(root)}
    taken = {trial.name for trial in planned}
    index = Index(folder for name, folder in present.items() if name not in taken)
    found = []
    for trial in planned:
        kept = trial if trial.name in present else in_its_folder(trial, index, taken)
        taken.add(kept.name)
        found.append(kept)
    return found


def in_its_folder(trial: Trial[Config], index: Index, taken: set[str]) -> Trial[Config]:
    # A run of the same config that no sweep has made is the user's own, and is left alone.
    free = [found.name for found in index.find(trial.config) if found.name not in taken and found.has(FILE)]
    # Trials that differ only in a secret have the same saved config, and are told apart by their numbers.
    alike = [name for name in free if without_digest(name) == without_digest(trial.name)]
    return dataclasses.replace(trial, name=next(iter(alike or free), trial.name))


def outcomes_for_list(plan: Plan, planned: list[Trial[Config]]) -> dict[str, Outcome]:
    """How the trials stand, by name. A list wants each trained to its end, so a pruned one is reopened."""

    def outcome_of(folder: TrialFolder) -> Outcome:
        outcome = folder.outcome()
        return folder.reopen() if outcome.status == "pruned" else outcome

    names = [trial.name for trial in planned]
    return dict(zip(names, plan.root.map(outcome_of, list(map(plan.folder, names))), strict=True))


def set_aside_done(plan: Plan, names: Iterable[str]) -> None:
    """All at the start, so that a plain call can complete a rerun that was cut short."""
    for folder in map(plan.folder, names):
        if folder.outcome().is_done:
            with folder.claim():
                folder.set_aside()
