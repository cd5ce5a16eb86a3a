"""`run_directory`: one folder for each config."""

import itertools
import os
from pathlib import Path
from typing import Any

from cfgutil._config.export.fingerprint import fingerprint
from cfgutil._config.export.views import recordable
from cfgutil._folders import open_folder
from cfgutil._run import names
from cfgutil._run.names.settings import settings_of
from cfgutil._run.store import config_marks
from cfgutil._run.store.saved_config import Index, holds_another


def run_directory(root: str | os.PathLike[str], cfg: Any, *, base: Any = None) -> Path:
    """The folder in `root` that holds the run of `cfg`, or else a new one. No folder is created.

    A new folder is named by what differs from `base`, by default the class's defaults or a preset, and then
    by the fingerprint. So the same config continues its run, and another gets a folder of its own.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> cfgutil.run_directory("runs", Train(lr=0.5)).name
    'lr-0.5_99187a41b6'
    """
    parent, cfg = open_folder(root), recordable(cfg)
    digest = fingerprint(cfg)
    [name] = names.folder_names([(settings_of(cfg, base), digest)])
    # The likely folders come first, so that a restart reads one config and not all of them.
    present = [each for each in parent.list().folders if not each.startswith(".")]
    likely = [each for each in present if names.has_digest(each, digest)]
    found = Index(parent / each for each in likely).find(cfg)
    found = found or Index(parent / each for each in config_marks.candidates(parent, present, cfg)).find(cfg)
    if found:
        return found[0].path
    # The run that was given this name may have gone on with another config, by `allow_config_change`.
    numbered = (parent / f"{name}_{number}" for number in itertools.count(2))
    free = (folder for folder in itertools.chain([parent / name], numbered) if not holds_another(folder, cfg))
    return next(free).path
