"""A run's config.yaml, and whether it is that of a given config.

A restart, `run_directory` and a sweep all decide that here, so that they never disagree.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cfgutil._folders import Folder
from cfgutil._run.store import run_info
from cfgutil._support.patience import is_passing

if TYPE_CHECKING:
    from cfgutil._config.export.compare import Record, Today
    from cfgutil._config.export.diff import Changes

    _Records = dict[tuple[str, ...], dict[tuple[str | None, ...], list[tuple[Folder, Record]]]]
    """Runs by the paths that they have a record of, and then by their tokens there."""

CONFIG = "config.yaml"


def changes(folder: Folder, config: Any) -> Changes:
    """How `config` differs from the one saved in `folder`. A file that cannot be read is a `ValueError`."""
    from cfgutil._schema.errors import warn

    old, new = _read(folder, config), _today(config)
    if paths := old.unchecked(new):
        warn(f"{folder / CONFIG} has no record of {', '.join(paths)}, so a change there cannot be noticed")
    return old.changes(new)


def incidental_changes(folder: Folder, config: Any) -> Changes:
    """The `Incidental` values of `config` that differ from those saved in `folder`."""
    from cfgutil._config.export.compare import setting_changes

    return setting_changes(_read(folder, config).incidental, _today(config).incidental)


def holds_another(folder: Folder, config: Any) -> bool:
    """Whether `folder` is known to hold the run of a different config."""
    old = _read_if_run(folder, config)
    return old is not None and bool(old.changes(_today(config)))


def has_other_numbers(folder: Folder, config: Any) -> bool:
    """Whether the run has `1.0` where `config` has `1`. Earlier releases gave those one fingerprint."""
    from cfgutil._config.export.save import to_yaml

    if not folder.has(CONFIG) or folder.read(CONFIG) == to_yaml(config).encode():
        return False
    old = _read_if_run(folder, config)
    return old is not None and any(one == other for one, other in old.changes(_today(config)).values())


class Index:
    """The runs in some folders, by their configs. Each is read once, when a config is first looked up."""

    def __init__(self, folders: Iterable[Folder]) -> None:
        self._folders = list(folders)
        self._by_class: dict[type, _Records] = {}

    def find(self, config: Any) -> list[Folder]:
        """The folders that hold a run of `config`. Those whose record has gaps come last."""
        if not self._folders:
            return []
        if type(config) not in self._by_class:
            self._by_class[type(config)] = self._read_all(config)
        new = _today(config)
        tokens = {path: setting.token for path, setting in new.settings.items()}
        alike = (
            each.get(tuple(map(tokens.get, paths)), ())
            for paths, each in self._by_class[type(config)].items()
        )
        found = {folder: old for folder, old in itertools.chain(*alike) if not old.changes(new)}
        return sorted(found, key=lambda folder: (bool(found[folder].unchecked(new)), folder.name))

    def _read_all(self, like: Any) -> _Records:
        records: _Records = {}
        found = self._folders[0].map(lambda folder: _read_if_run(folder, like), self._folders)
        for folder, record in zip(self._folders, found, strict=True):
            if record is not None:
                tokens = record.certain()
                by_tokens = records.setdefault(tuple(tokens), {})
                by_tokens.setdefault(tuple(tokens.values()), []).append((folder, record))
        return records


def folders_in(root: Folder) -> list[Folder]:
    """The folders directly in `root`, by name, without the hidden ones."""
    return [root / name for name in root.list().folders if not name.startswith(".")]


def _today(config: Any) -> Today:
    from cfgutil._config.export.compare import Today

    return Today(config)


def _read(folder: Folder, like: Any) -> Record:
    from cfgutil._config.export.compare import Record

    return Record(str(folder / CONFIG), folder.read(CONFIG).decode(), like)


def _read_if_run(folder: Folder, like: Any) -> Record | None:
    """None if there is no run, or no telling what its config was."""
    try:
        return _read(folder, like) if folder.has(run_info.FILE) else None
    except (ValueError, OSError) as error:
        if is_passing(error):  # The run may well be the one that is looked for.
            raise
        return None
