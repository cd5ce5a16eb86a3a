"""The name of a trial or of a run's folder: its settings, for people, and the start of its fingerprint."""

import functools
import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cfgutil._config.export.compare import is_incidental
from cfgutil._config.export.fingerprint import fingerprint
from cfgutil._points import Point, label
from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.errors import ConfigError, warn
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import TAG
from cfgutil._schema.presets import presets_of
from cfgutil._schema.secrets import is_secret
from cfgutil._schema.syntax import paths
from cfgutil._support.known_secrets import SECRETS

_LONGEST_SETTINGS = 50
_LONGEST_VALUE = 20
_DIGITS = 10
_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]+")
_DIGEST = re.compile(rf"_[0-9a-f]{{{_DIGITS}}}(?=(_\d+)?\Z)")

Keys = tuple[str, ...]


def folder_name(point: Point, config: Any, digest: str) -> str:
    """Values are read from `config`, so `0.5` and `"5e-1"` in a point give the same name."""
    cls: Any = type(config)
    given = {keys: value for keys, value in leaves(point) if not _is_hidden(cls, keys)}
    given = {keys: value for keys, value in given.items() if not _shows_a_secret(value)}
    parts = []
    for keys, ending in _unique_endings(tuple(given)):
        value = value_at(config, keys, given[keys])
        if _is_by_name(value, given[keys]):
            value = os.path.splitext(os.path.basename(given[keys]))[0]
        parts.append(f"{ending}-{_short(value)}")
    settings = "_".join(parts)
    # A leading dash would be an option, and a leading dot a hidden folder.
    safe = _UNSAFE.sub("-", settings)[:_LONGEST_SETTINGS].strip("._-")
    return f"{safe or 'base'}_{digest[:_DIGITS]}"


def has_digest(name: str, digest: str) -> bool:
    return f"_{digest[:_DIGITS]}" in name


def without_digest(name: str) -> str:
    """What stays of a name when the config's class changes: the settings, and the number if it has one."""
    return _DIGEST.sub("", name)


def fingerprint_of(config: Any) -> tuple[str, list[str]]:
    """Return the fingerprint, and the paths that it had to leave out because their values have no name."""
    try:
        return fingerprint(config), []
    except ConfigError as error:
        left_out = [problem.path for problem in error.problems]
        return fingerprint(config, exclude=left_out), left_out


def warn_of_unnamed(left_out: Collection[str], named: str, effect: str) -> None:
    if left_out:
        warn(
            f"The value of {', '.join(left_out)} has no name, so {named} named without it,"
            f" and changing it will not {effect}."
        )


def leaves(point: Mapping[Any, Any], above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in point.items():
        keys = (*above, *split(str(key)))
        if is_mapping(value) and len(value):
            yield from leaves(value, keys)
        else:
            yield keys, value


@functools.lru_cache(maxsize=1024)
def split(key: str) -> Keys:
    try:
        return tuple(map(str, paths.split(key)))
    except ValueError:  # The key of a dict field, which may be any text.
        return (key,)


@functools.lru_cache(maxsize=1024)
def _is_hidden(cls: type, keys: Keys) -> bool:
    path = paths.join(keys)
    return is_config_class(cls) and (is_secret(cls, path) or is_incidental(cls, path))


def _shows_a_secret(value: Any) -> bool:
    return bool(SECRETS.texts) and SECRETS.masked(label(value)) != label(value)


@functools.lru_cache(maxsize=1024)
def _unique_endings(all_keys: tuple[Keys, ...]) -> list[tuple[Keys, str]]:
    """Pair each path with its shortest ending that no other path has: `lr` for `optim.lr`. Sort by that."""
    # The tag that chooses a section's class is named after the section.
    fields = {keys: keys[:-1] if keys[-1] == TAG else keys for keys in all_keys}

    def ending(path: Keys) -> str:
        for length in range(1, len(path)):
            end = path[-length:]
            sharers = sum(other[-length:] == end for other in fields.values())
            if sharers == 1 and not end[0].isdigit():
                return ".".join(end)
        return ".".join(path)

    ordered = sorted((ending(path), keys) for keys, path in fields.items())
    return [(keys, text) for text, keys in ordered]


def _is_by_name(value: Any, given: Any) -> bool:
    """Whether a section came from a preset or a file, whose name says more than its class does."""
    if not isinstance(given, str) or not is_config_object(value):
        return False
    return given in presets_of(type(value).__mro__[:-1]) or given.endswith(
        (".yaml", ".yml", ".json", ".toml")
    )


def value_at(config: Any, keys: Keys, given: Any) -> Any:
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


def _short(value: Any) -> str:
    text = f"{value:.6g}".replace("+", "") if isinstance(value, float) else label(value)
    return text[:_LONGEST_VALUE]
