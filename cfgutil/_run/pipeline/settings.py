"""What some trackers need to know of a flat config: its sections, and which settings may vary in type."""

from collections.abc import Iterable, Mapping
from typing import Any

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import nodes_along
from cfgutil._schema.syntax import paths

# Where the values of one setting differ in type, the highest of these keeps the setting's column.
_TEXT, _BOOL, _NUMBER = range(3)


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The config with a dict for each section. A key that is no path, or that meets a value, stays whole."""
    tree: dict[str, Any] = {}
    for path, value in flat.items():
        keys = paths.steps_of(path)
        if any(paths.join(keys[:length]) in flat for length in range(1, len(keys))):
            keys = (path,)
        section = tree
        for key in keys[:-1]:
            section = section.setdefault(str(key), {})
        section[str(keys[-1])] = value
    return tree


def odd_by_class(config: object, flat: Mapping[str, Any]) -> set[str]:
    """The settings that are text or a bool here, though their field takes a value of a higher kind."""
    if not is_config_class(type(config)):
        return set()
    root = root_of(config)
    odd = set()
    for path, value in flat.items():
        if _kind(value) != _NUMBER:
            *_, nodes = nodes_along(root, paths.steps_of(path))
            if any(_highest_kind(node) > _kind(value) for node in nodes):
                odd.add(path)
    return odd


def odd_among(flats: Iterable[Mapping[str, Any]]) -> list[set[str]]:
    """For each config, the settings that have a higher kind in another of them."""
    kinds = [{path: _kind(value) for path, value in flat.items()} for flat in flats]
    highest: dict[str, int] = {}
    for of_config in kinds:
        for path, kind in of_config.items():
            highest[path] = max(kind, highest.get(path, _TEXT))
    return [{path for path, kind in of_config.items() if kind < highest[path]} for of_config in kinds]


def _highest_kind(node: Node) -> int:
    choices = [value for member in node.members for value in member.by_text.values()]
    return max((_kind(value) for value in (True, 1, 0.5, *choices) if node.holds(value)), default=_TEXT)


def _kind(value: object) -> int:
    if type(value) is bool:
        return _BOOL
    return _NUMBER if type(value) in (int, float) else _TEXT
