"""Whether a saved config is today's. A restart, `run_directory` and sweeps all ask here.

Both are read as data by today's class, with nothing constructed. So a renamed field is found, a new one has
its default, and each leaf is read by the type that it has now.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from cfgutil._config.as_data import AsData
from cfgutil._config.export.contents import Contents
from cfgutil._config.export.diff import Changes, differences
from cfgutil._config.export.leaves import Leaf, leaves, leaves_of, token_of
from cfgutil._config.export.older_files import OlderFile
from cfgutil._config.export.views import is_incidental, is_under, recordable, todays_keys
from cfgutil._config.export.yaml_writer import write_yaml
from cfgutil._config.sources.files import read_record
from cfgutil._config.sources.files.bases import LEFT_OUT
from cfgutil._config.stages import Merged, layer_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, Keys
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import nodes_along
from cfgutil._schema.suggestions import Suggestions
from cfgutil._schema.syntax import paths


class Setting(NamedTuple):
    """A value in a record. Two are the same if their tokens are."""

    token: str
    shown: Any


class Record:
    """A saved config, as the class of `like` reads it today. Raises `ConfigError` if it is no config file."""

    def __init__(self, name: str, text: str, like: object) -> None:
        self._root = root_of(like) if is_config_class(type(like)) or is_config_class(like) else None
        noted = read_record(name, text, references=False).left_out if LEFT_OUT in text else {}
        notes = {self._todays_path(path): note for path, note in noted.items()}
        found = _beside(notes, self._leaves(name, text))
        every = {leaf.path: Setting(token_of(leaf.identity), leaf.shown) for leaf in found}
        every |= {path: Setting(token_of(note), note) for path, note in notes.items()}
        marked = {leaf.path for leaf in found if leaf.incidental}
        marked |= {path for path in notes if is_incidental(like, path)}
        self.settings = {path: each for path, each in every.items() if path not in marked}
        self.incidental = {path: each for path, each in every.items() if path in marked}
        self._older = None if notes else OlderFile(name, text, like, found, self._todays_path)

    def certain(self) -> dict[str, str]:
        """The tokens that any config of this run has, by path, so that many runs can be looked up at once."""
        doubtful = self._older.doubtful() if self._older else ()
        return {path: each.token for path, each in self.settings.items() if not is_under(path, doubtful)}

    def changes(self, new: Today) -> Changes:
        """How `new` differs from this one, as far as this one has a record."""
        changes = setting_changes(self.settings, new.settings)
        return self._older.revised(changes, new.contents) if self._older else changes

    def unchecked(self, new: Today) -> list[str]:
        """The paths of `new` at which an older file does not say what it had."""
        return self._older.unchecked(new.contents) if self._older else []

    def _leaves(self, name: str, text: str) -> list[Leaf]:
        if self._root is None:
            return leaves_of(read_record(name, text, references=False).plain())
        dump, unknown = _read_by_class(self._root, name, text)
        removed = (leaves(ANY.dump(value), keys) for keys, value in unknown.items())
        return [*leaves(dump), *itertools.chain(*removed)]

    def _todays_path(self, path: str) -> str:
        return paths.join(todays_keys(self._root, paths.split(path))) if self._root else path


class Today(Record):
    """A config at hand. It is written and read again, so that a value is read as a saved one is."""

    def __init__(self, source: object) -> None:
        cfg = recordable(source)
        self.contents = Contents(leaves_of(cfg))
        super().__init__("config.yaml", write_yaml(self.contents.as_file(notes_defaults=True)), cfg)


def setting_changes(old: dict[str, Setting], new: dict[str, Setting]) -> Changes:
    return differences(old, new, lambda one, other: one.token == other.token, lambda each: each.shown)


def _read_by_class(root: Section, name: str, text: str) -> tuple[Any, dict[Keys, Any]]:
    """The dump of a saved config, with today's defaults filled in, and the values of its unknown keys."""
    layers = [layer_of(root, source) for source in read_record(name, text).sources]
    data = AsData(Merged(root, ABSENT, layers, strict=False))
    return data.dump, data.unknown


def _beside(notes: dict[str, Any], found: list[Leaf]) -> list[Leaf]:
    """Where the file leaves a value out, the class fills in a default that the run need not have had."""
    omitted = map(paths.join, Contents(found).defaults if notes else ())
    filled = [*notes, *(field for field in omitted if any(is_under(path, [field]) for path in notes))]
    return [leaf for leaf in found if leaf.counts and not is_under(leaf.path, filled)]


def checked_paths(cfg: object, given: Iterable[str], argument: str) -> list[str]:
    """The paths as records write them. One that the config's class cannot have is a `ConfigError`."""
    checked, problems = [], []
    for path in given:
        try:
            keys = paths.split(path)
        except ValueError as error:
            problems.append(Problem(path, str(error), argument))
            continue
        checked.append(paths.join(keys))
        if is_config_class(type(cfg)) and not all(nodes_along(root_of(cfg), keys)):
            near = Suggestions(root_of(cfg)).nearest_path(keys)
            if near:  # With nothing near, it may well be a field that has been removed.
                problems.append(Problem(path, f"there is no such field; did you mean {near}?", argument))
    if problems:
        raise ConfigError(type(cfg).__name__, problems)
    return checked
