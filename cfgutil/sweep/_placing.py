"""Finding the folders of trials in a sweep that has run before."""

import dataclasses
import itertools
from collections.abc import Iterable

from cfgutil._folders import Folder
from cfgutil._run.names import without_digest
from cfgutil._run.store.saved_config import Index, folders_in
from cfgutil.sweep._folder import FILE, TrialFolder
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._trials import Config, Trial


def placed(planned: list[Trial[Config]], root: Folder) -> list[Trial[Config]]:
    """A trial keeps the name of the folder that holds its run, though its class has changed since."""
    present = {folder.name: folder for folder in folders_in(root)}
    taken = {trial.name for trial in planned}
    there = [TrialFolder(root, name) for name in taken & present.keys()]
    foreign = root.map(TrialFolder.is_foreign, there)
    own = {folder.name for folder, is_foreign in zip(there, foreign, strict=True) if not is_foreign}
    index = Index(folder for name, folder in present.items() if name not in taken)
    found = []
    for trial in planned:
        kept = trial if trial.name in own else in_its_folder(trial, index, taken)
        if kept.name in present and kept.name not in own:
            kept = dataclasses.replace(kept, name=_free_name(kept.name, root))
        taken.add(kept.name)
        found.append(kept)
    return found


def in_its_folder(trial: Trial[Config], index: Index, taken: set[str]) -> Trial[Config]:
    # A run of the same config that no sweep has made is the user's own, and is left alone.
    free = [found.name for found in index.find(trial.config) if found.name not in taken and found.has(FILE)]
    # Trials that differ only in a secret have the same saved config, and are told apart by their numbers.
    alike = [name for name in free if without_digest(name) == without_digest(trial.name)]
    return dataclasses.replace(trial, name=next(iter(alike or free), trial.name))


def _free_name(name: str, root: Folder) -> str:
    """The trial's own name, or else one with a number."""
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(each for each in names if not TrialFolder(root, each).is_foreign())


def set_aside_done(plan: Plan, names: Iterable[str]) -> None:
    """All at the start, so that a plain call can complete a rerun that was cut short."""
    for folder in map(plan.folder, names):
        if folder.outcome().is_done:
            with folder.claim():
                folder.set_aside()
