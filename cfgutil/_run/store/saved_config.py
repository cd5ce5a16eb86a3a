"""A run's config.yaml, and whether it is that of a given config.

A restart, `run_directory` and a sweep all decide that here, so that they never disagree.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cfgutil._folders import Folder
from cfgutil._run.store import run_info

if TYPE_CHECKING:
    from cfgutil._config.export.compare import Changes, Record

CONFIG = "config.yaml"


def changes(folder: Folder, config: Any) -> Changes:
    """How `config` differs from the one saved in `folder`. A file that cannot be read is a `ValueError`."""
    from cfgutil._config.export.compare import Record
    from cfgutil._schema.errors import warn

    old, new = _read(folder, config), Record.of(config)
    unchecked = old.unchecked(new)
    if unchecked:
        warn(
            f"{folder / CONFIG} has no record of {', '.join(unchecked)}, so a change there cannot be noticed"
        )
    return old.changes(new)


def holds_another(folder: Folder, config: Any) -> bool:
    """Whether `folder` is known to hold the run of a different config."""
    from cfgutil._config.export.compare import Record

    old = _read_if_run(folder, config)
    return old is not None and bool(old.changes(Record.of(config)))


class Index:
    """The runs in some folders, by their configs. Each is read once, when a config is first looked up."""

    def __init__(self, folders: Iterable[Folder]) -> None:
        self._folders = list(folders)
        self._by_class: dict[type, dict[str, list[tuple[Folder, Record]]]] = {}

    def find(self, config: Any) -> list[Folder]:
        """The folders that hold a run of `config`."""
        from cfgutil._config.export.compare import Record

        if not self._folders:
            return []
        if type(config) not in self._by_class:
            self._by_class[type(config)] = self._read_all(config)
        new = Record.of(config)
        return [
            folder for folder, old in self._by_class[type(config)].get(new.key, ()) if not old.changes(new)
        ]

    def _read_all(self, like: Any) -> dict[str, list[tuple[Folder, Record]]]:
        records: dict[str, list[tuple[Folder, Record]]] = {}
        found = self._folders[0].map(lambda folder: _read_if_run(folder, like), self._folders)
        for folder, record in zip(self._folders, found, strict=True):
            if record is not None:
                records.setdefault(record.key, []).append((folder, record))
        return records


def folders_in(root: Folder) -> list[Folder]:
    """The folders directly in `root`, by name, without the hidden ones."""
    return [root / name for name in root.list().folders if not name.startswith(".")]


def _read(folder: Folder, like: Any) -> Record:
    from cfgutil._config.export.compare import Record

    return Record(str(folder / CONFIG), None, like)


def _read_if_run(folder: Folder, like: Any) -> Record | None:
    """None if there is no run, or no telling what its config was."""
    try:
        return _read(folder, like) if folder.has(run_info.FILE) else None
    except (ValueError, OSError):
        return None
