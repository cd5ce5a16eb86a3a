"""Telling the user what is wrong, in one line."""

import contextlib
import os
import sys
from collections.abc import Iterator

from cfgutil._schema.problems import ConfigError
from cfgutil._support.text import closest, first_line, printable


def complain(message: str) -> None:
    print(f"cfgutil: {printable(message)}", file=sys.stderr)


def describe(error: Exception) -> str:
    if isinstance(error, ConfigError) and error.problems:
        return "; ".join(map(str, error.problems))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@contextlib.contextmanager
def users_code(doing: str, *, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Around what may run a module, a config file or a default factory. Errors in `passing` go through.

    What that code prints must not spoil our output, and its `sys.exit(0)` must not pass for our verdict.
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
