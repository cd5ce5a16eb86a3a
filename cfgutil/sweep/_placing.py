"""Finding the folders of trials in a sweep that has run before."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable

from cfgutil._console.logs import logger
from cfgutil._folders import Folder
from cfgutil._run.store.saved_config import Index, changes, folders_in, has_other_numbers
from cfgutil._schema.given import NOT_GIVEN
from cfgutil._support.text import listed, printable
from cfgutil.sweep._folder import FILE, TrialFolder
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._trials import Config, Trial


def placed(planned: list[Trial[Config]], root: Folder) -> list[Trial[Config]]:
    """A trial keeps the name of the folder that holds its run, though its class has changed since."""
    present = {folder.name: folder for folder in folders_in(root)}
    there = [trial for trial in planned if trial.name in present]
    are_own = root.map(functools.partial(_is_own, root), there)
    own = {trial.name for trial, is_own in zip(there, are_own, strict=True) if is_own}
    index = Index(folder for name, folder in present.items() if name not in own)
    homes = {trial.name: _trial_folders(index, trial) for trial in planned if trial.name not in own}
    # An older run may not say enough to tell which of several trials it is. Then it is none of them.
    claims = collections.Counter(name for names in homes.values() for name in names)
    found = []
    for trial in planned:
        home = next((name for name in homes.get(trial.name, ()) if claims[name] == 1), None)
        is_taken = trial.name in present and trial.name not in own
        name = home or (_numbered(trial.name, root) if is_taken else trial.name)
        found.append(dataclasses.replace(trial, name=name))
    for trial in itertools.islice((trial for trial in found if trial.name in claims), 1):
        changes(root / trial.name, trial.config)  # It warns of what an older run has no record of.
    _warn_of_lost_fields(found, root, set(present))
    return found


def _warn_of_lost_fields(planned: list[Trial[Config]], root: Folder, present: set[str]) -> None:
    """A field that was renamed or removed makes each point a new trial, which may cost days."""
    new = {_without_digest(trial.name): trial for trial in planned if trial.name not in present}
    unused = sorted(present - {trial.name for trial in planned})
    name = next((name for name in unused if _without_digest(name) in new), None)
    if name is None:
        return
    try:
        found = changes(root / name, new[_without_digest(name)].config)
    except (ValueError, OSError):
        return
    if found and all(now == NOT_GIVEN for _, now in found.values()):
        message = (
            "Earlier trials such as %s have %s, which the config now lacks, so their points run again."
            " If a field was renamed, mark it with cfgutil.Renamed to keep them"
        )
        logger.warning(message, printable(name), printable(listed(list(found))))


def _without_digest(name: str) -> str:
    return name.rpartition("_")[0]


def name_for(trial: Trial[Config], root: Folder, index: Index) -> str:
    """The name of the folder for a trial that a search has drawn."""
    home = next(iter(_trial_folders(index, trial)), None)
    return home or (_numbered(trial.name, root) if TrialFolder(root, trial.name).is_foreign() else trial.name)


def _is_own(root: Folder, trial: Trial[Config]) -> bool:
    folder = TrialFolder(root, trial.name)
    return not folder.is_foreign() and not has_other_numbers(folder.run, trial.config)


def _trial_folders(index: Index, trial: Trial[Config]) -> list[str]:
    """A run of the same config that no sweep has made is the user's own, and is left alone."""
    return [folder.name for folder in index.find(trial.config) if folder.has(FILE)]


def _numbered(name: str, root: Folder) -> str:
    names = (f"{name}_{number}" for number in itertools.count(2))
    return next(each for each in names if not TrialFolder(root, each).is_foreign())


def set_aside_done(plan: Plan, names: Iterable[str]) -> None:
    """All at the start, so that a plain call can complete a rerun that was cut short."""
    for folder in map(plan.folder, names):
        if folder.outcome().is_done:
            with folder.claim():
                folder.set_aside()
