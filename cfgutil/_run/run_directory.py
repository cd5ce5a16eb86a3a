"""`run_directory`: one folder for each config."""

import itertools
import os
from pathlib import Path
from typing import Any

from cfgutil._config.export.diff import diff
from cfgutil._folders import open_folder
from cfgutil._run import names
from cfgutil._run.store.saved_config import Index, folders_in, holds_another
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import NOT_GIVEN, TAG
from cfgutil._support.text import MASK


def run_directory(root: str | os.PathLike[str], cfg: Any, *, base: Any = None) -> Path:
    """The folder in `root` that holds the run of `cfg`, or else a new one. Nothing is created.

    A new folder is named by what differs from `base`, which by default is the class's defaults, and then
    by the fingerprint. So the same config continues its run, and another gets a folder of its own.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> cfgutil.run_directory("runs", Train(lr=0.5)).name
    'lr-0.5_99187a41b6'
    """
    parent = open_folder(root)
    digest, left_out = names.fingerprint_of(cfg)
    names.warn_of_unnamed(left_out, "its run's folder is", "give another folder")
    name = names.folder_name(_settings(cfg, base), cfg, digest)
    # The likely folders come first, so that a restart reads one config and not all of them.
    folders = folders_in(parent)
    likely = [folder for folder in folders if names.has_digest(folder.name, digest)]
    found = Index(likely).find(cfg) or Index(folders).find(cfg)
    if found:
        return found[0].path
    # The run that was given this name may have gone on with another config, by `allow_config_change`.
    numbered = (parent / f"{name}_{number}" for number in itertools.count(2))
    free = (folder for folder in itertools.chain([parent / name], numbered) if not holds_another(folder, cfg))
    return next(free).path


def _settings(cfg: Any, base: Any) -> dict[str, Any]:
    """The values of `cfg` that `base` does not have, by path, and without secrets."""
    if base is None:
        base = {} if is_mapping(cfg) else type(cfg)
    changed = {path: new for path, (_, new) in diff(base, cfg).items()}
    for tag in [path for path in changed if path.endswith(f".{TAG}")]:
        prefix = tag.removesuffix(TAG)
        section = names.value_at(cfg, names.split(tag)[:-1], None)
        if tag in changed and is_config_object(section):
            # A section of another class is named by that class, and by what differs from its defaults.
            own = {prefix + path: value for path, value in _settings(section, None).items()}
            others = {path: value for path, value in changed.items() if not path.startswith(prefix)}
            changed = others | {tag: changed[tag]} | own
    return {path: value for path, value in changed.items() if value not in (NOT_GIVEN, MASK)}
