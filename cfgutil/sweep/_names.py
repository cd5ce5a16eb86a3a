"""A trial's name: what its point sets, for people, and the start of its fingerprint, to make it unique."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from cfgutil._config.secrets import is_secret
from cfgutil._points import Point, label
from cfgutil._schema import paths
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import TAG

_LONGEST_SETTINGS = 50
_LONGEST_VALUE = 20
_DIGITS = 10
_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]+")

Keys = tuple[str, ...]


def trial_name(point: Point, config: Any, fingerprint: str) -> str:
    """Values are read from `config`, so it makes no difference how the point spells them."""
    cls: Any = type(config)
    given = {keys: value for keys, value in leaves(point) if not _is_secret(cls, keys)}
    settings = "_".join(
        f"{word}-{_short(_value_at(config, keys, given[keys]))}" for keys, word in _words(tuple(given))
    )
    # A leading dash would be an option, and a leading dot a hidden folder.
    safe = _UNSAFE.sub("-", settings)[:_LONGEST_SETTINGS].strip("._-")
    return f"{safe or 'base'}_{fingerprint[:_DIGITS]}"


def leaves(point: Mapping[Any, Any], above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in point.items():
        keys = (*above, *_split(str(key)))
        if is_mapping(value) and len(value):
            yield from leaves(value, keys)
        else:
            yield keys, value


@functools.lru_cache(maxsize=1024)
def _split(key: str) -> Keys:
    try:
        return tuple(map(str, paths.split(key)))
    except ValueError:  # The key of a dict field, which may be any text.
        return (key,)


@functools.lru_cache(maxsize=1024)
def _is_secret(cls: type, keys: Keys) -> bool:
    return is_secret(cls, paths.join(keys))


@functools.lru_cache(maxsize=1024)
def _words(all_keys: tuple[Keys, ...]) -> list[tuple[Keys, str]]:
    """Return each path with the shortest end of it that says which one it is, in the order of those ends."""
    meant = {keys: keys[:-1] if keys[-1] == TAG else keys for keys in all_keys}

    def word(path: Keys) -> str:
        for length in range(1, len(path)):
            end = path[-length:]
            if not end[0].isdigit() and sum(other[-length:] == end for other in meant.values()) == 1:
                return ".".join(end)
        return ".".join(path)

    return sorted(((keys, word(path)) for keys, path in meant.items()), key=lambda pair: pair[::-1])


def _value_at(config: Any, keys: Keys, given: Any) -> Any:
    value = config
    try:
        for key in keys:
            if isinstance(value, list | tuple):
                value = value[int(key)]
            elif isinstance(value, dict):
                value = dict.get(value, key, given)
            else:
                value = type(value) if key == TAG else getattr(value, key)
    except (AttributeError, LookupError, ValueError):  # An old name, say, or an InitVar.
        return given
    return value


def _short(value: Any) -> str:
    text = f"{value:.6g}".replace("+", "") if isinstance(value, float) else label(value)
    return text[:_LONGEST_VALUE]
