"""Whether a saved config is today's. A restart, `run_directory` and sweeps all ask here.

Both are read as data by today's class, with nothing constructed. So a renamed field is found, a new one has
its default, and each leaf is read by the type that it has now.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from typing import Any

from cfgutil._config.engine.build import build_part
from cfgutil._config.engine.report import Report
from cfgutil._config.export.diff import differences
from cfgutil._config.export.save import record_of
from cfgutil._config.export.views import View, dumped, flattened, leaves, recordable, whole
from cfgutil._config.road import Loaded, travel
from cfgutil._config.sources.files import read_record
from cfgutil._config.sources.layers import Layer
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, DEFAULT, NOT_GIVEN, Keys
from cfgutil._schema.nodes.node import ArrayData, Unnamed
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.options import nodes_along
from cfgutil._schema.schema import Default
from cfgutil._schema.suggestions import Suggestions
from cfgutil._schema.syntax import paths
from cfgutil._support.known_secrets import SECRETS, may_stand_for

Changes = dict[str, tuple[Any, Any]]


class Record:
    """A saved config, as the class of `like` reads it today. Raises `ConfigError` if it is no config file."""

    def __init__(self, name: str, text: str | None, like: object) -> None:
        is_typed = is_config_class(type(like))
        files = read_record(name, text, references=is_typed)
        self._late_additions: list[Keys] = []
        self.left_out: list[str] = []  # The values that have no spelling, if this is today's config.
        self._loaded: Loaded | None = None
        self.partials = {path: noted.get("call") for path, noted in files.partials.items()}
        if not is_typed:
            self.values = flattened(SECRETS.masked_data(files.plain()))
            return
        report, root = Report(strict=False), root_of(like)
        layers = [Layer(files.mappings, files.has_references)]
        self._loaded = travel(root, (), layers, report, "stand-in")
        view = _Compared()
        self.values = flattened(SECRETS.masked_data(view.plain(dumped(self._loaded.config))))
        self._late_additions = view.late_additions
        for note in report.notes:
            if note.level == "unknown" and not is_incidental(like, paths.join(note.keys)):
                self.values |= self._removed(self._loaded, note.keys)
        self.partials = {path: call for path, call in self.partials.items() if not is_incidental(like, path)}

    @classmethod
    def of(cls, cfg: object) -> Record:
        """Today's config takes the same way, so that a default which does not fit its type is read alike."""
        cfg = recordable(cfg)
        text, problems = record_of(cfg, masks=True)
        record = cls("config.yaml", text, cfg)
        record.left_out = [problem.path for problem in problems if not is_incidental(cfg, problem.path)]
        return record

    @functools.cached_property
    def key(self) -> str:
        """Equal for two records with the same values, so that many can be looked up at once."""
        values = {path: _with_whole_floats(value) for path, value in self.values.items()}
        return json.dumps(values, sort_keys=True, default=str)

    def changes(self, new: Record) -> Changes:
        """How `new` differs from this one, as far as this one has a record."""
        unknown = self.unchecked(new)
        before, after = _without(self.values, unknown), _without(new.values, unknown)
        for path in new.left_out:
            if self._gives(paths.split(path)):
                after[path] = NOT_GIVEN
        for path in self.partials.keys() | {path for path in new.partials if self._gives(paths.split(path))}:
            before[path] = self.partials.get(path, before.get(path, ABSENT))
            after[path] = new.partials.get(path, after.get(path, ABSENT))
        # The process that wrote this one may have known of other secrets.
        masked = {path: after[path] for path in before if may_stand_for(before[path], after.get(path))}
        return differences(before | masked, after)

    def unchecked(self, new: Record) -> list[str]:
        """The paths of `new` that this file has no record of, though it may have had a value there."""
        return [
            paths.join(keys) for keys in new._late_additions if new._gives(keys) and not self._gives(keys)
        ]

    def _gives(self, keys: Keys) -> bool:
        if self._loaded is None:
            return any(is_under(path, [paths.join(keys)]) for path in self.values)
        places = self._loaded.top.path_to(keys)
        return len(places) > len(keys) and places[-1].given.origin is not DEFAULT

    def _removed(self, loaded: Loaded, keys: Keys) -> dict[str, Any]:
        place = loaded.top.path_to(keys)[-1]
        value, _ = build_part(place, place.given, strict=False)
        return {paths.join(inner): leaf for inner, leaf in leaves(View().plain(ANY.dump(value)), keys)}


def is_under(path: str, sections: Iterable[str]) -> bool:
    return any(path == each or path.startswith((f"{each}.", f"{each}[")) for each in sections)


def is_incidental(cfg: object, path: str) -> bool:
    """Whether a path of a config or class is marked `Incidental`, or lies under such a field."""
    is_typed = is_config_class(cfg) or is_config_class(type(cfg))
    return is_typed and _is_incidental(root_of(cfg), path)


@functools.lru_cache(maxsize=4096)
def _is_incidental(root: Any, path: str) -> bool:
    try:
        steps = list(nodes_along(root, paths.split(path)))
    except ValueError:
        return False
    return any(nodes and all(node.incidental for node in nodes) for nodes in steps)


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


class _Compared(View):
    """No secrets, nothing incidental, and nothing that has no spelling."""

    has_incidental = False

    def __init__(self) -> None:
        self.late_additions: list[Keys] = []

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        if _is_late_addition(data) and not any(keys[: len(outer)] == outer for outer in self.late_additions):
            self.late_additions.append(keys)
        return ABSENT if isinstance(data, Unnamed) else super().entry(data, keys, default)


def _without(values: dict[str, Any], unknown: list[str]) -> dict[str, Any]:
    """The values that are neither under one of those paths, nor the empty dict around it."""
    return {
        path: value
        for path, value in values.items()
        if not is_under(path, unknown)
        and not (value == {} and any(is_under(each, [path]) for each in unknown))
    }


def _is_late_addition(data: object) -> bool:
    if isinstance(data, Fields):
        return data.schema.kind.is_late_addition
    return isinstance(data, ArrayData) or (isinstance(data, list) and any(map(_is_late_addition, data)))


def _with_whole_floats(value: object) -> object:
    if isinstance(value, list):
        return list(map(_with_whole_floats, value))
    return whole(value) if isinstance(value, float) else value
