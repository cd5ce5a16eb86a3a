"""One composition by Hydra, through its compose API and its interface for sources of configs."""

from __future__ import annotations

import contextlib
import posixpath
import threading
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import hydra
from hydra.conf import HydraConf
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.version import VersionBase
from omegaconf import OmegaConf

from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._config.sources.files.trees import name_of
from cfgutil._config.sources.hydra_trees import Option
from cfgutil._config.sources.hydra_trees.tree import ENTRY, File, Tree
from cfgutil._schema.given import NOT_GIVEN
from cfgutil._support.text import closest, listed

_PRIMARY = "_cfgutil_"
_NONE_OF_HYDRAS = [{f"override hydra/{name_of(item)}": None} for item in HydraConf().defaults]
"""Hydra's launcher, logging and help are of no use here, and would take half of the time."""

_VERSION: dict[str, Any] = {"version_base": None} if hydra.__version__.startswith("1.3.") else {}
"""Hydra 1.3 warns without this argument, and later releases warn with it."""

_LOCK = threading.Lock()  # Hydra's state is the process's.


class Composed(NamedTuple):
    tree: Tree
    data: dict[Any, Any]
    """Plain data, with references and `???` still as text."""

    choices: dict[str, Option]
    """The option of each group in the defaults lists, by `group` or `group@package`. None for a list."""

    files: list[File]


def compose(tree: Tree, items: Mapping[str, Option], is_lenient: bool = False) -> Composed:
    """The tree, with `items` added to its defaults list. Raises `Unreadable`.

    A lenient composition serves to learn the groups, and passes over one whose file is missing or not chosen.
    """
    # From 1.4 on, `env: atari/pong` in a defaults list means the group `env/atari`. An argument does not.
    nested = {key for key, option in items.items() if _overrides(key) and "/" in str(option)}
    arguments = [f"{key.removeprefix('override ')}={items[key]!r}" for key in sorted(nested)]
    # An override must come last, and the entry's own list may end with some.
    added = sorted((key for key in items if key not in nested), key=_overrides)
    defaults = ["_self_", ENTRY, *({key: items[key]} for key in added), *_NONE_OF_HYDRAS]
    with _LOCK, _own_hydra({"defaults": defaults, "hydra": {"searchpath": ["cfgutil://"]}}):
        _Source.tree, _Source.is_lenient, _Source.files = tree, is_lenient, []
        try:
            _check_options(tree, items)
            data: Any = OmegaConf.to_container(hydra.compose(_PRIMARY, arguments, return_hydra_config=True))
        except Unreadable:
            raise
        except Exception as error:  # For a bad tree Hydra raises errors of many classes.
            raise Unreadable(_explained(error, tree)) from None
        choices = data.pop("hydra")["runtime"]["choices"]
        groups = {key: option for key, option in choices.items() if not key.startswith("hydra/")}
        lists = dict.fromkeys(key for file in _Source.files for key in _groups_with_lists(file))
        return Composed(tree, data, lists | groups, _Source.files)


def _overrides(key: str) -> bool:
    return key.startswith("override ")


def _groups_with_lists(file: File) -> Iterator[str]:
    """Among its choices, Hydra leaves out a group of which several files are chosen."""
    for item in file.data.get("defaults") or () if isinstance(file.data, dict) else ():
        if isinstance(item, dict) and any(isinstance(option, list) for option in item.values()):
            yield posixpath.join(file.group, name_of(item).rpartition(" ")[2]).lstrip("/")


def group_of(key: str) -> str:
    """The folder of `group` or of `group@package`."""
    return posixpath.normpath(key.removeprefix("override ").partition("@")[0])


def _check_options(tree: Tree, items: Mapping[str, Option]) -> None:
    """In an optional group, Hydra would pass over a choice that is misspelt."""
    for key, chosen in items.items():
        group = group_of(key)
        for option in [chosen] if isinstance(chosen, str) else chosen or ():
            folder, name = posixpath.split(f"{group}/{option}")
            is_in_tree = tree.find(f"{group}/{option}")
            if not is_in_tree and name not in GlobalHydra.instance().config_loader().get_group_options(
                folder
            ):
                raise Unreadable(_not_found(f"{group}/{option}", tree))


@contextlib.contextmanager
def _own_hydra(primary: dict[str, Any]) -> Iterator[None]:
    """A program that uses Hydra itself gets its instance, its store and its version back afterwards."""
    theirs, version = GlobalHydra.instance().hydra, VersionBase.instance().getbase()
    GlobalHydra.instance().clear()
    Plugins.instance().register(_Source)
    ConfigStore.instance().store(_PRIMARY, primary)
    try:
        with hydra.initialize(None, JobRuntime().get("name"), **_VERSION):
            yield
    finally:
        del ConfigStore.instance().repo[f"{_PRIMARY}.yaml"]
        GlobalHydra.instance().hydra = theirs
        VersionBase.instance().version_base = version


def _explained(error: Exception, tree: Tree) -> str:
    if isinstance(error, RecursionError):
        return "its defaults lists form a cycle"
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        return _not_found(error.missing_cfg_file, tree)
    message = " ".join((str(error) or str(error.__cause__)).split())
    message = message.replace(f"In '{_PRIMARY}': ", "").replace(ENTRY, tree.entry)
    return f"Hydra cannot compose it: {message}"


def _not_found(name: str, tree: Tree) -> str:
    group = posixpath.dirname(name)
    while group and not tree.has_group(group):
        group = posixpath.dirname(group)
    options = tree.options(group) if group else []
    near = closest(name.removeprefix(f"{group}/"), options)
    problem = f"there is no {name}.yaml in {' or '.join(folder or '.' for folder in tree.folders)}"
    if near:
        return f"{problem}; did you mean {group}/{near}?"
    return f"{problem}; {group} has {listed(options, 12)}" if options else problem


class _Source(ConfigSource):
    """Hands Hydra the tree's files. Hydra makes the instances, so the tree is kept on the class."""

    tree: ClassVar[Tree]
    is_lenient: ClassVar[bool]
    files: ClassVar[list[File]]

    @staticmethod
    def scheme() -> str:
        return "cfgutil"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return self.tree.has_group(config_path)

    def is_config(self, config_path: str) -> bool:
        return self.tree.find(config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        file = self.tree.read(config_path)
        self.files.append(file)
        data = file.data
        if self.is_lenient and isinstance(data, dict) and isinstance(data.get("defaults"), list):
            data = {**data, "defaults": [_as_optional(item) for item in data["defaults"]]}
        return ConfigResult(
            self.provider, self.full_path(), OmegaConf.create(data), {"package": file.package}
        )

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return self.tree.options(config_path)


def _as_optional(item: object) -> object:
    if not isinstance(item, dict) or len(item) != 1 or _overrides(name_of(item)):
        return item
    [option] = item.values()
    return {f"optional {name_of(item)}": None if option == NOT_GIVEN else option}
