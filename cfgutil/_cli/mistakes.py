"""Telling the user what is wrong, in one line."""

import os
import sys

from cfgutil._schema.problems import ConfigError, closest, printable


def complain(message: str) -> None:
    print(f"cfgutil: {printable(message)}", file=sys.stderr)


def describe(error: Exception) -> str:
    if isinstance(error, ConfigError) and error.problems:
        return "; ".join(map(str, error.problems))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def check_exists(path: str, what: str) -> None:
    """Raise `FileNotFoundError`, with the nearest path that does exist."""
    if not os.path.exists(path):
        near = _nearest_path(path)
        raise FileNotFoundError(f"there is no {what} {path}" + (f"; did you mean {near}?" if near else ""))


def check_config_exists(source: str, what: str = "file") -> None:
    if ":" not in source:  # A URL, or `file.py:argument`, is for the loader to judge.
        check_exists(source, what)


def _nearest_path(path: str) -> str | None:
    """Mend each part of the path in turn."""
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
