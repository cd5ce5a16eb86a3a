"""Which of a load's values choose a group's file, as `env=pong` does, and the tree with those choices."""

from __future__ import annotations

import os
from collections.abc import Mapping

from cfgutil._config.sources.files.bases import is_config_name
from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._config.sources.hydra_trees import Option
from cfgutil._config.sources.hydra_trees.compose import Composed, compose, group_of
from cfgutil._config.sources.hydra_trees.tree import GLOBAL, Tree


def compose_with(entry: str, given: Mapping[str, Option]) -> tuple[Composed, dict[str, Option]]:
    """The tree with those of the `given` values that are choices, and the option that each of them chose.

    A choice may bring in further groups, so the outer ones are made first, until no more are found.
    """
    tree = Tree(entry)
    keys: dict[str, str] = {}
    chosen: dict[str, Option] = {}
    while True:
        # Of two groups that are added, the one that was given later wins.
        items = {keys[path]: chosen[path] for path in given if path in chosen}
        waiting = [path for path in given if path not in chosen]
        failure = None
        try:
            composed = compose(tree, items)
        except Unreadable as error:
            if not waiting:
                raise
            failure, composed = error, compose(tree, items, is_lenient=True)
        found = {path: key for path in waiting if (key := _item_for(path, given[path], tree, composed))}
        if not found:
            if failure:
                raise failure
            return composed, chosen
        depth = min(map(_depth, found))
        for path, key in found.items():
            if _depth(path) == depth:
                keys[path], chosen[path] = key, _option(tree, key, given[path])


def package_of(key: str) -> tuple[str, ...]:
    """Where the files of `group` or of `group@package` go, unless a file says otherwise."""
    package = key.rpartition("@")[2].replace("/", ".")
    return tuple(name for name in package.split(".") if name not in ("", GLOBAL))


def _item_for(path: str, value: Option, tree: Tree, composed: Composed) -> str | None:
    """The key in a defaults list that makes this choice. A path may name the group, or where its files go."""
    for key in composed.choices:
        if path == key or (package_of(key) and path == ".".join(package_of(key))):
            return f"override {key}"
    key = path if "@" in path else path.replace(".", "/")
    options = [value] if isinstance(value, str) else value or []
    is_new_group = any(tree.find(f"{group_of(key)}/{option}") for option in options)
    return key if is_new_group and not _has_value(composed.data, path) else None


def _has_value(data: object, path: str) -> bool:
    """Whether the tree has a single value there, so that a folder of that name is a coincidence."""
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return not (data is None or isinstance(data, dict))


def _option(tree: Tree, key: str, value: Option) -> Option:
    """A file's path chooses its option too. A file from elsewhere takes the place of any option: None."""
    group = group_of(key)
    if not isinstance(value, str) or not is_config_name(value) or tree.find(f"{group}/{value}"):
        return value
    inside = (os.path.relpath(value, os.path.join(folder, group)) for folder in tree.folders)
    return next((name for name in inside if not name.startswith("..") and name.endswith(".yaml")), None)


def _depth(path: str) -> int:
    return len(package_of(group_of(path)))
