"""The comparison that the arguments of `to_frame`, `plot` and `report` ask for."""

import os
from collections.abc import Iterable
from typing import Any

from cfgutil._compare.comparison import Comparison
from cfgutil._compare.entries import Finder
from cfgutil._compare.steps import read_steps
from cfgutil._folders import Folder
from cfgutil._run.read.saved_run import SavedRun, stored_run
from cfgutil._run.read.stored_run import StoredRun, folder_or_attempt
from cfgutil._schema.classes import is_config_class
from cfgutil._support.text import shown

Texts = str | Iterable[str]


def select(
    runs: Any, where: Texts, over: Texts, steps: str | slice | int | None, cls: type | None
) -> Comparison:
    if cls is not None and not is_config_class(cls):
        raise TypeError(f"cls must be the class of the runs' configs; got {shown(cls)}")
    chosen_steps = read_steps(steps)
    is_several = isinstance(runs, Iterable) and not isinstance(runs, str | os.PathLike)
    sources = [_source(each) for each in (runs if is_several else [runs])]
    return Comparison(Finder(sources, cls=cls).look(), as_list(where), as_list(over), chosen_steps)


def as_list(given: Texts) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _source(given: Any) -> Folder | StoredRun:
    if isinstance(given, SavedRun):
        return stored_run(given)
    place = getattr(given, "directory", given)
    if not isinstance(place, str | os.PathLike):
        raise TypeError(f"runs must be a folder, or a list of runs or folders; got a {type(given).__name__}")
    folder = folder_or_attempt(place)
    if isinstance(folder, Folder) and not folder.exists():
        raise FileNotFoundError(f"there is no directory {os.fspath(place)}")
    return folder
