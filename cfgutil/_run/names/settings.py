"""The few settings that say what a config is: those that a point sets, or that differ from a default."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from typing import Any

from cfgutil._config.export.diff import diff
from cfgutil._config.export.leaves import leaves_of
from cfgutil._config.export.views import is_incidental
from cfgutil._config.load import load
from cfgutil._config.sources.files.storage import DATA_EXTENSIONS
from cfgutil._points import Point
from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import ABSENT, TAG
from cfgutil._schema.presets import presets_of
from cfgutil._schema.secrets import is_secret
from cfgutil._schema.syntax import paths
from cfgutil._support.credentials import names_credential

Keys = tuple[str, ...]

Settings = dict[Keys, Any]
"""Values by their keys. At a section's own keys stands its class, or the name of its preset or file."""


def settings_of_point(point: Point, config: Any) -> Settings:
    """Values are read from `config`, so `0.5` and `"5e-1"` in a point give the same."""
    cls: Any = type(config)
    settings: Settings = {}
    for keys, given in given_in(point):
        if _is_hidden(cls, keys):
            continue
        value = _value_at(config, keys, given)
        if is_config_object(given):
            settings |= _of_section(keys, value)
        elif _is_by_name(value, given):
            settings[keys] = os.path.splitext(os.path.basename(given))[0]
        else:
            settings[keys[:-1] if keys[-1] == TAG else keys] = value
    return settings


def settings_of(cfg: Any, base: Any = None) -> Settings:
    """What `cfg` has and `base` does not. The default base is the class, or its nearest preset."""
    if base is not None or is_mapping(cfg):
        return _changed(cfg, {} if base is None else base)
    presets = ({(): name} | _changed(cfg, preset) for name, preset in _presets_for(cfg))
    return min([_changed(cfg, type(cfg)), *presets], key=len)


def _changed(cfg: Any, base: Any) -> Settings:
    changes = diff(base, cfg)
    shown = (leaf for leaf in leaves_of(cfg) if leaf.path in changes and not leaf.incidental)
    found = {split(leaf.path): leaf for leaf in shown if leaf.identity is not ABSENT or leaf.keys[-1] == TAG}
    settings = {keys: _value_at(cfg, keys, leaf.shown) for keys, leaf in found.items() if not leaf.is_secret}
    for keys in sorted({each[:length] for each in settings for length in range(1, len(each))}):
        section = _value_at(cfg, keys, None)
        others = {each: value for each, value in settings.items() if each[: len(keys)] != keys}
        is_other_class = (*keys, TAG) in settings
        if is_config_object(section) and (is_other_class or _presets_of(section)):
            named = others | _of_section(keys, section)
            settings = named if is_other_class or len(named) < len(settings) else settings
    return {keys[:-1] if keys[-1] == TAG else keys: value for keys, value in settings.items()}


def _of_section(keys: Keys, section: Any) -> Settings:
    own = settings_of(section) if is_config_object(section) else {}
    return {keys: type(section)} | {(*keys, *inner): value for inner, value in own.items()}


def _presets_of(section: object) -> Mapping[str, Any]:
    return presets_of(type(section).__mro__[:-1])


def _presets_for(cfg: Any) -> Iterator[tuple[str, Any]]:
    schema = root_of(cfg).schema_of_value(cfg)
    for name, (preset, *_) in _presets_of(cfg).items():
        if preset.was_chosen or is_mapping(preset.source) or is_config_object(preset.source):
            required = [key for key, field in schema.stored.items() if field.shown_default() is ABSENT]
            with contextlib.suppress(ConfigError):
                yield name, load(type(cfg), {key: getattr(cfg, key) for key in required}, name)


def given_in(point: Mapping[Any, Any], above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in point.items():
        keys = (*above, *split(str(key)))
        if is_mapping(value) and len(value):
            yield from given_in(value, keys)
        else:
            yield keys, value


@functools.lru_cache(maxsize=1024)
def split(key: str) -> Keys:
    return tuple(map(str, paths.steps_of(key)))


@functools.lru_cache(maxsize=1024)
def _is_hidden(cls: type, keys: Keys) -> bool:
    path = paths.join(keys)
    is_marked = is_config_class(cls) and (is_secret(cls, path) or is_incidental(cls, path))
    return is_marked or names_credential(keys[-1])


def _is_by_name(value: Any, given: Any) -> bool:
    """Whether a section came from a preset or a file, whose name says more than its class does."""
    if not isinstance(given, str) or not is_config_object(value):
        return False
    return given in _presets_of(value) or given.endswith(DATA_EXTENSIONS)


def _value_at(config: Any, keys: Keys, given: Any) -> Any:
    value = config
    try:
        for key in keys:
            if isinstance(value, list | tuple):
                value = value[int(key)]
            elif isinstance(value, dict):
                value = dict.get(value, key, given)
            elif is_mapping(value):
                value = value[key]
            else:
                value = type(value) if key == TAG else getattr(value, key)
    except (AttributeError, LookupError, ValueError):  # An old name, say, or an InitVar.
        return given
    return value
