"""Files with a `defaults:` list. Hydra composes them, and their references and values are left to us.

Such a file is first a source of the kind "tree", with no values. It is composed when all of a load's sources
are known, since a later one may choose a group's file, as `env=pong` does.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._config.engine.data import Source
from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._config.sources.files.trees import has_field
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, Origin, Patch, Text
from cfgutil._schema.nodes.sections import Section
from cfgutil._support.extras import require

Option = str | list[str] | None
"""The file or files of a group that are chosen."""


def with_trees_composed(sources: Sequence[Source], section: Section | None) -> list[Source]:
    """Each tree gets its values, and later sources lose those that were choices. Raises `ConfigError`."""
    done = list(sources)
    for index, tree in enumerate(sources):
        if tree.kind != "tree":
            continue
        later = (value for source in sources[index + 1 :] for value in source.values)
        given = {path: option for value in later for path, option in _options_in(value, "")}
        done[index], chosen = _composed(tree, given)
        # None, or a file from elsewhere, switches the group off and is also its field's value.
        stays = {
            path for path in chosen if chosen[path] is None and (given[path] or has_field(section, path))
        }
        done[index + 1 :] = [_without(source, chosen.keys() - stays) for source in done[index + 1 :]]
    return done


def _composed(tree: Source, given: dict[str, Option]) -> tuple[Source, dict[str, Option]]:
    try:
        require("hydra", extra="hydra")
        from cfgutil._config.sources.hydra_trees.choices import compose_with
        from cfgutil._config.sources.hydra_trees.values import ComposedSource

        composed, chosen = compose_with(tree.name, given)
        return ComposedSource(composed, tree.references), chosen
    except ModuleNotFoundError as error:
        problem = Problem("", f"this file is for Hydra to compose, but {error}", tree.name)
    except Unreadable as error:
        problem = Problem("", error.message, str(Origin(tree.name, error.line)))
    raise ConfigError(tree.name, [problem])


def _options_in(value: Any, path: str) -> Iterator[tuple[str, Option]]:
    """Each value that could name a group's files, with its dotted path."""
    if type(value) in (dict, Patch):
        for key, inner in value.items():
            yield from _options_in(inner, _child(path, key))
    elif type(value) is list and all(type(item) in (str, Text) for item in value):
        yield path, [item.value if type(item) is Text else item for item in value]
    elif value is None or type(value) in (str, int):
        yield path, None if value is None else str(value)
    elif type(value) is Text and not (value.has_reference or value.is_blank or value.value.startswith("{")):
        yield path, _option_in(value)


def _option_in(text: Text) -> Option:
    if text.is_flag and text.value.startswith("["):
        return [name.strip() for name in text.value.strip("[]").split(",") if name.strip()]
    return None if text.value in ("null", "None", "~") and not text.is_quoted else text.value


def _without(source: Source, paths: set[str]) -> Source:
    def rest_of(value: Any, path: str) -> object:
        if type(value) not in (dict, Patch):
            return ABSENT if path in paths and any(_options_in(value, path)) else value
        parts = {key: rest_of(inner, _child(path, key)) for key, inner in value.items()}
        kept = {key: part for key, part in parts.items() if part is not ABSENT or value[key] is ABSENT}
        if len(kept) == len(value):
            return type(value)(kept)
        # A mapping that has chosen a group must not replace what that group gives.
        return Patch(kept) if kept or not path else ABSENT

    changed = copy.copy(source)
    changed.values = [rest_of(value, "") for value in source.values]
    return changed


def _child(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)
