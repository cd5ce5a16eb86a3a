"""Fields that have moved to another section. A layer that gives one at its old path is rewritten."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from cfgutil._config.engine.report import Report
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.foreign import entries_of, is_configdict, is_mapping
from cfgutil._schema.given import Given, Keys, Patch, patch_at
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import moves_in, nodes_along
from cfgutil._schema.syntax import paths


def with_moves(root: Section, mappings: Sequence[Given], report: Report) -> list[Given]:
    """The mappings, with what they give at an old path taken out, and given right after at the new one."""

    def exists(keys: Keys) -> bool:
        return all(nodes_along(root, keys))

    moves = {old: new for old, new in moves_in(root).items() if not exists(old)}
    result = []
    for mapping in mappings:
        rest, moved = mapping, []
        for old, new in moves.items():
            rest, parts = take(rest, old, exists)
            if parts and _may_move(old, new, rest, parts[0], report):
                moved += [patch_at(new[0], part) for part in parts]
        result += [rest, *moved]
    return result


def _may_move(old: Keys, new: list[Keys], rest: Given, part: Given, report: Report) -> bool:
    names = " and ".join(map(paths.join, new))
    _, at_new_path = take(rest, new[0])
    is_whole = type(part.value) is not Patch
    if len(new) > 1:
        report.fail(old, f"is the old path of both {names}; give each of them", part.origin)
    elif is_whole and any(type(each.value) is not Patch for each in at_new_path):
        report.fail(old, f"is the old path of {names}, which is given too; keep one", part.origin)
    else:
        report.warn(old, f"is now called {names}", part.origin)
    return len(new) == 1


def take(
    given: Given, path: Keys, exists: Callable[[Keys], bool] = lambda keys: True, above: Keys = ()
) -> tuple[Given, list[Given]]:
    """`given` without what it has at `path`, and that. An emptied mapping stays only if it `exists`."""
    mapping = given.value
    if not is_mapping(mapping) or is_config_object(mapping):
        return given, []
    rest: dict[Any, Any] = {}
    taken: list[Given] = []
    for key, item in entries_of(mapping).items():
        steps = _steps_of(key)
        if steps[: len(path)] == path:
            is_unset = item is None and is_configdict(mapping)
            taken += [] if is_unset else [patch_at(steps[len(path) :], given.part(item))]
            continue
        rest[key] = item
        if path[: len(steps)] == steps:
            inner, found = take(given.part(item), path[len(steps) :], exists, (*above, *steps))
            taken += found
            if found and (inner.value or exists((*above, *steps))):
                rest[key] = inner
            elif found:
                del rest[key]
    if not taken:
        return given, []
    make: Any = type(mapping) if type(mapping) is Patch or is_configdict(mapping) else dict
    return given.holding(make(rest)), taken


def _steps_of(key: object) -> Keys:
    try:
        return paths.split(key) if isinstance(key, str) else (key,)
    except ValueError:  # The merge will report it.
        return (key,)
