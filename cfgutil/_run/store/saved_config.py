"""A run's config.yaml, and whether it is that of a given config.

A restart, `run_directory` and a sweep all decide that here, so that they never disagree.
"""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cfgutil._run.store import run_info

CONFIG = "config.yaml"


def changes(folder: Path, config: Any) -> dict[str, tuple[Any, Any]]:
    """How `config` differs from the one saved in `folder`. A file that cannot be read is a `ValueError`."""
    from cfgutil._config.export.save import changes_since

    return changes_since(folder / CONFIG, config)


def find_run(config: Any, folders: Iterable[Path]) -> Path | None:
    """The first of `folders` that is known to hold the run of `config`."""
    return next((folder for folder in folders if _compare(folder, config) is True), None)


def holds_another(folder: Path, config: Any) -> bool:
    """Whether `folder` is known to hold the run of a different config."""
    return _compare(folder, config) is False


def folders_in(root: Path) -> list[Path]:
    """The folders directly in `root`, by name, without the hidden ones."""
    if not root.is_dir():
        return []
    return sorted(child for child in root.iterdir() if not child.name.startswith(".") and child.is_dir())


def _compare(folder: Path, config: Any) -> bool | None:
    """Whether the folder's run has this config. None if there is no run, or no telling."""
    try:
        if not (folder / run_info.FILE).is_file():
            return None
        # The comparison warns of values that the file has no record of.
        with warnings.catch_warnings(record=True) as doubts:
            warnings.simplefilter("always")
            if changes(folder, config):
                return False
    except (ValueError, OSError):
        return None
    return None if doubts else True
