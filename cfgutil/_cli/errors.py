"""Telling the user what is wrong, in one line."""

import contextlib
import os
import sys
from collections.abc import Iterator

from cfgutil._folders import open_folder
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import ConfigError
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.local_paths import is_url, refuse_mangled_url
from cfgutil._support.text import closest, first_line, printable


def print_error(message: str) -> None:
    print(f"cfgutil: {printable(SECRETS.masked(message))}", file=sys.stderr)


def describe(error: Exception) -> str:
    if isinstance(error, ConfigError) and error.problems:
        return "; ".join(map(str, error.problems))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@contextlib.contextmanager
def users_code(doing: str, *, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Guard a block that may run the user's module, config file or default factory.

    What that code prints goes to stderr, to keep our output clean. Whatever it raises, `sys.exit(0)` too,
    becomes a `ValueError`, except for the classes in `passing`.
    """
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except passing:
        raise
    except (Exception, SystemExit) as error:
        raise ValueError(f"{doing} failed with {first_line(error)}") from error


def check_exists(path: str, what: str) -> None:
    """Raise `FileNotFoundError`, with the nearest path that does exist."""
    if is_url(path):
        place = open_folder(path)
        if place.exists() or (place != place.parent and place.parent.has(place.name)):
            return
        name = closest(place.name, place.parent.list().folders)
        near = name and str(place.parent / name)
    else:
        refuse_mangled_url(path)
        if os.path.exists(os.path.expanduser(path)):
            return
        near = _nearest_path(os.path.expanduser(path))
    hint = f"; did you mean {near}?" if near else ""
    raise FileNotFoundError(f"there is no {what} {path}{hint}")


def check_config_exists(source: str, what: str = "file") -> None:
    if ":" not in source:  # A URL, or `file.py:argument`, is for the loader to judge.
        check_exists(source, what)


def check_source_exists(cls: type, source: str, what: str = "file") -> None:
    if not root_of(cls).presets() or "." in source:  # The loader lists the presets if it is none of them.
        check_config_exists(source, what)


def _nearest_path(path: str) -> str | None:
    """Replace each part of the path that does not exist with the closest name that does."""
    found = os.sep if os.path.isabs(path) else ""
    for part in filter(None, path.split(os.sep)):
        near: str | None = part
        if not os.path.exists(os.path.join(found, part)):
            try:
                near = closest(part, os.listdir(found or os.curdir))
            except OSError:
                return None
        if near is None:
            return None
        found = os.path.join(found, near)
    return found
