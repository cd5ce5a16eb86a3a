"""Named sources for a class. The sources stage reads one when it is chosen."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.foreign import is_mapping
from cfgutil._support.text import did_you_mean, listed, shown

_MOST_LISTED = 40


class Preset:
    """A `source` for `cls`. A path in it is relative to `home`, the file that registered it."""

    was_chosen = False
    """Whether this process has read it. A function or a file is not read just to name a folder."""

    def __init__(self, cls: type, name: str, source: object, home: str) -> None:
        self.cls = cls
        self.name = name
        self.source = source
        self.home = home


_PRESETS: dict[type, dict[str, Preset]] = {}


def register_presets(cls: type, presets: Mapping[str, Any]) -> None:
    """Name some sources for `cls`. A name then stands wherever a source or a section of that class may.

    Each is an instance, a mapping, a ConfigDict, a path, or a function that returns one when it is chosen.

    >>> import cfgutil, dataclasses
    >>> Model = dataclasses.make_dataclass("Model", [("width", int, 8), ("depth", int, 2)])
    >>> Train = dataclasses.make_dataclass("Train", [("model", Model)])
    >>> cfgutil.register_presets(Model, {"large": Model(1024, 24), "deep": {"depth": 100}})
    >>> cfgutil.parse_args(Train, ["--config.model=large", "--config.model.depth=12"])
    Train(model=Model(width=1024, depth=12))
    """
    if not isinstance(cls, type) or not isinstance(presets, Mapping):
        raise TypeError(
            'register_presets takes a class and a dict, as in register_presets(Model, {"a": Model()})'
        )
    file = sys._getframe(1).f_globals.get("__file__") or "-"  # A notebook has none, so its folder counts.
    new = {name: Preset(cls, name, source, os.path.abspath(file)) for name, source in presets.items()}
    known = _PRESETS.setdefault(cls, {})
    for preset in new.values():
        _check(preset, known.get(preset.name))
    known |= new


def _check(preset: Preset, earlier: Preset | None) -> None:
    name, source, title = preset.name, preset.source, preset.cls.__name__
    if not isinstance(name, str) or not re.fullmatch(r"[^\s./\\${}\[\](),]+", name):
        raise ValueError(f"a preset's name is a word with no dot or slash; got {shown(name)} for {title}")
    if is_config_class(type(source)) and not is_mapping(source):
        is_source = preset.cls in type(source).__mro__
    else:
        is_source = is_mapping(source) or isinstance(source, (str, os.PathLike)) or callable(source)
    if not is_source:
        kinds = f"an instance of {title}, a mapping, a path or a function"
        raise TypeError(f"the preset {name} must be {kinds}; got a {type(source).__name__}")
    if earlier and earlier.home != preset.home:
        raise ValueError(f"{title} has a preset {name} already, from {earlier.home}; choose another name")


def presets_of(roots: Iterable[type]) -> dict[str, list[Preset]]:
    """The presets of these classes and their subclasses. A name that has more than one is a clash."""
    declared = set(roots)
    own: dict[str, list[Preset]] = {}
    of_subclasses: dict[str, list[Preset]] = {}
    for cls, presets in _PRESETS.items():
        if not declared.isdisjoint(cls.__mro__):
            for name, preset in presets.items():
                (own if cls in declared else of_subclasses).setdefault(name, []).append(preset)
    return own | {name: found for name, found in of_subclasses.items() if name not in own}


def all_presets() -> list[Preset]:
    return [preset for presets in _PRESETS.values() for preset in presets.values()]


def adopt_presets(presets: Iterable[Preset]) -> None:
    """Take on those of another process that this one lacks."""
    for preset in presets:
        _PRESETS.setdefault(preset.cls, {}).setdefault(preset.name, preset)


def about_presets(name: str, presets: Iterable[str], classes: Iterable[str] = ()) -> str:
    """The end of a message about a name that is not among these."""
    names = list(presets)
    return f"; the presets are {listed(names, _MOST_LISTED)}{did_you_mean(name, [*names, *classes])}"


def named_twice(name: str) -> str:
    return f"{name} names both a class and a preset; rename the preset"
