"""`cfgutil label`."""

import re

from cfgutil._cli.saved_runs import open_run
from cfgutil._folders import Folder, open_folder
from cfgutil._run.store import labels, run_info
from cfgutil._run.store.labels import Labels
from cfgutil._support.text import did_you_mean

# A label has no slash, so that a mistyped path never passes for one.
_NAME = re.compile(r"\w[\w.+@-]*")


def label(words: list[str], remove: bool, note: str | None) -> int:
    """The last word is the label, unless it is a run. Nothing is written until all runs have been read."""
    is_named = len(words) > 1 and not open_folder(words[-1]).has(run_info.FILE)
    name = words[-1] if is_named else None
    if name is None and (note is None or remove):
        raise ValueError(
            "give a label after the runs, as in `cfgutil label runs/a best`; it cannot be a run's path"
        )
    if name is not None and not _NAME.fullmatch(name):
        raise ValueError(f"{name} is no run, and no label either; a label has letters, digits and . _ + @ -")
    before = {folder: labels.read(folder) for folder in map(_folder, words[:-1] if is_named else words)}
    known = [each for own in before.values() for each in own.names]
    if remove and name not in known:
        raise ValueError(f"none of these runs has the label {name}{did_you_mean(str(name), known)}")
    for folder, own in before.items():
        names = set(own.names) - {name} if remove or name is None else {*own.names, name}
        labels.write(folder, Labels(tuple(sorted(names)), own.note if note is None else note))
    return 0


def _folder(directory: str) -> Folder:
    run = open_run(directory)
    if run.attempt is not None:
        raise ValueError(f"{directory} is one attempt, and a label is for a whole run; leave its number out")
    return run.folder
