"""Fields that have moved to another section. A source that gives one at its old path is rewritten."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from cfgutil._config.engine.data import Source
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.origins import written_at
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.foreign import entries_of, is_configdict, is_mapping
from cfgutil._schema.given import Keys, Patch, patch_at
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import moves_in, nodes_along
from cfgutil._schema.syntax import paths


def with_moves(root: Section, source: Source, findings: list[Finding]) -> Source:
    """The source, with what it gives at an old path taken out, and given right after at the new one."""

    def exists(keys: Keys) -> bool:
        return all(nodes_along(root, keys))

    moved = copy.copy(source)
    moved.values = []
    for value in source.values:
        rest, patches = value, []
        for old, new in moves_in(root).items():
            rest, parts = take(rest, old, exists)
            if parts:
                finding = _about_move(old, new, rest, parts[0])
                finding.origin = written_at(source, old)
                findings.append(finding)
                patches += [patch_at(new[0], part) for part in parts if not finding.is_fatal()]
        moved.values += [rest, *patches]
    return moved


def _about_move(old: Keys, new: list[Keys], rest: object, part: object) -> Finding:
    names = " and ".join(map(paths.join, new))
    if len(new) > 1:
        return Finding(old, f"is the old path of both {names}; give each of them")
    _, at_new_path = take(rest, new[0])
    if type(part) is not Patch and any(type(each) is not Patch for each in at_new_path):
        return Finding(old, f"is the old path of {names}, which is given too; keep one")
    return Finding(old, f"is now called {names}", "warning")


def take(
    mapping: object, path: Keys, exists: Callable[[Keys], bool] = lambda keys: True, above: Keys = ()
) -> tuple[object, list[object]]:
    """`mapping` without what it has at `path`, and that. An emptied mapping stays only if it `exists`."""
    if not is_mapping(mapping) or is_config_object(mapping):
        return mapping, []
    rest: dict[Any, Any] = {}
    taken: list[object] = []
    for key, item in entries_of(mapping).items():
        steps = paths.steps_of(key)
        if steps[: len(path)] == path:
            is_unset = item is None and is_configdict(mapping)
            taken += [] if is_unset else [patch_at(steps[len(path) :], item)]
            continue
        rest[key] = item
        if path[: len(steps)] == steps:
            rest[key], found = take(item, path[len(steps) :], exists, (*above, *steps))
            taken += found
            if found and not rest[key] and not exists((*above, *steps)):
                del rest[key]
    if not taken:
        return mapping, []
    make: Any = type(mapping) if type(mapping) is Patch or is_configdict(mapping) else dict
    return make(rest), taken
