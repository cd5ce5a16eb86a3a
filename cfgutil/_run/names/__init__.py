"""The name of a trial or of a run's folder: its settings, for people, and the start of its fingerprint."""

import collections
import functools
import os
import re
from collections.abc import Sequence
from typing import Any

from cfgutil._points import label
from cfgutil._run.names.settings import Keys, Settings
from cfgutil._schema.compile import ANY
from cfgutil._schema.nodes.node import PLAIN, Unnamed
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK

_LONGEST_SETTINGS = 50
_LONGEST_VALUE = 20
_DIGITS = 10
_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]+")


def folder_names(configs: Sequence[tuple[Settings, str]]) -> list[str]:
    """A name for each config, given its settings and its fingerprint. What differs among them comes first."""
    SECRETS.add_surroundings()
    columns: dict[Keys, dict[int, Any]] = collections.defaultdict(dict)
    for position, (settings, _) in enumerate(configs):
        for keys, value in settings.items():
            columns[keys][position] = value
    labels = {keys: _labels(keys, column) for keys, column in columns.items()}
    shared = {
        keys for keys, each in labels.items() if len(each) == len(configs) and len(set(each.values())) == 1
    }
    names = []
    for position, (settings, digest) in enumerate(configs):
        shown = {keys: labels[keys][position] for keys in settings if position in labels[keys]}
        names.append(f"{_joined(shown, shared)}_{digest[:_DIGITS]}")
    return names


def has_digest(name: str, digest: str) -> bool:
    return f"_{digest[:_DIGITS]}" in name


def _joined(labels: dict[Keys, str], shared: set[Keys]) -> str:
    """If there is no room for all, the settings that every config has go last."""
    endings = _unique_endings(tuple(labels))
    parts = {
        keys: _UNSAFE.sub("-", f"{ending}-{labels[keys]}" if keys else labels[keys])
        for keys, ending in endings
    }
    is_too_long = len("_".join(parts.values())) > _LONGEST_SETTINGS
    order = sorted(parts, key=shared.__contains__) if is_too_long else parts
    text = "_".join(parts[keys] for keys in order)
    # A leading dash would be an option, and a leading dot a hidden folder.
    return text[:_LONGEST_SETTINGS].strip("._-") or "base"


def _labels(keys: Keys, column: dict[int, Any]) -> dict[int, str]:
    """A short text for each value of one setting. A value that shows a secret gets none."""
    full = {}
    for position, value in column.items():
        text = _in_full(value)
        if MASK not in SECRETS.masked(" ".join([*keys, text, label(value)])):
            full[position] = text
    short = {position: _short(column[position]) for position in full}
    if len(set(short.values())) >= len(set(full.values())):
        return short
    # Such as long paths, whose starts are alike. Words are kept whole.
    start = os.path.commonprefix(list(full.values()))  # noqa: RUF071
    common = re.sub(r"[\w.]*\Z", "", start)
    return {position: text.removeprefix(common)[:_LONGEST_VALUE] for position, text in full.items()}


def _in_full(value: Any) -> str:
    if type(value) in PLAIN or isinstance(value, os.PathLike):
        return str(value)
    from cfgutil._schema.descriptions import describe

    return describe(value)


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}".replace("+", "")
    if callable(value) and isinstance(ANY.dump(value), Unnamed):  # Its arguments are at the end.
        text = _in_full(value).removesuffix(")")
        return text if len(text) <= _LONGEST_VALUE else re.sub(r"^\w*\W+", "", text[-_LONGEST_VALUE:])
    return label(value)[:_LONGEST_VALUE]


@functools.lru_cache(maxsize=1024)
def _unique_endings(all_keys: tuple[Keys, ...]) -> list[tuple[Keys, str]]:
    """Pair each path with its shortest ending that no other path has: `lr` for `optim.lr`. Sort by that."""

    def ending(path: Keys) -> str:
        for length in range(1, len(path)):
            end = path[-length:]
            sharers = sum(other[-length:] == end for other in all_keys)
            if sharers == 1 and not end[0].isdigit():
                return ".".join(end)
        return ".".join(path)

    ordered = sorted((ending(keys), keys) for keys in all_keys)
    return [(keys, text) for text, keys in ordered]
