"""Mistakes in a config, as data and as a message."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import cut, printable

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_LISTED = 100
_WIDEST_COLUMN = 56
_LONGEST_PATH = 200
_LONGEST_MESSAGE = 2000


class Problem:
    """One mistake: its dotted `path`, a `message`, and the `source` of the value ("" if there is none).

    >>> import cfgutil
    >>> print(cfgutil.Problem("optim.lr", "must be positive", "base.yaml:3"))
    optim.lr: must be positive (base.yaml:3)
    """

    __module__ = "cfgutil"
    __slots__ = ("message", "path", "source")

    def __init__(self, path: str, message: str, source: str = "") -> None:
        self.path = path
        self.message = SECRETS.masked_data(message, is_message=False)
        self.source = SECRETS.masked_data(source, is_message=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"Problem({self.path!r}, {self.message!r}, {self.source!r})"

    def __str__(self) -> str:
        return _line(self, 0, 0, gap=": ")


class ConfigError(ValueError):
    """Everything that is wrong with a config. `problems` has each one's `path`, `message` and `source`.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> try:
    ...     cfgutil.load(Train, {"lr": "fast"})
    ... except cfgutil.ConfigError as error:
    ...     print(error.problems[0].path, "|", error.problems[0].message)
    lr | expected a float, got 'fast'
    """

    __module__ = "cfgutil"  # That is the name in tracebacks and pickles.

    def __init__(self, title: str, problems: Iterable[Problem] = ()) -> None:
        self.problems = list(dict.fromkeys(problems))
        self._title = title
        super().__init__(_table(title, self.problems) if self.problems else title)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._title, self.problems)


class ConfigWarning(UserWarning):
    """A config loads, but something in it is suspect. A filter makes all such warnings fatal.

    >>> import cfgutil, warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", cfgutil.ConfigWarning)
    """

    __module__ = "cfgutil"


class NotAConfig(ConfigError, TypeError):
    """An argument that is no config or source at all. It is a mistake in the program, and bad input too."""

    def __init__(self, message: str, problems: Iterable[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = [Problem("", message)]


def _table(title: str, problems: list[Problem]) -> str:
    listed = problems[:_MOST_LISTED]
    paths = _width(problem.path for problem in listed)
    messages = _width(problem.message for problem in listed)
    noun = "problems" if len(problems) > 1 else "problem"
    lines = [f"{len(problems)} {noun} in {printable(title)}:"]
    lines += ["  " + _line(problem, paths, messages, gap="   ") for problem in listed]
    if len(problems) > len(listed):
        lines.append(f"  and {len(problems) - len(listed):,} more")
    return "\n".join(lines)


def _width(cells: Iterable[str]) -> int:
    return max((len(cell) for cell in cells if len(cell) <= _WIDEST_COLUMN), default=0)


def _line(problem: Problem, paths: int, messages: int, gap: str) -> str:
    path = cut(problem.path, _LONGEST_PATH).ljust(paths) + gap if problem.path or paths else ""
    message = cut(problem.message, _LONGEST_MESSAGE).ljust(messages)
    space = "   " if messages else " "
    source = f"{space}({cut(problem.source, _LONGEST_MESSAGE)})" if problem.source else ""
    return printable(path + message + source).rstrip()


def warn(message: str) -> None:
    """Warn at the line of the user's code that called cfgutil."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ConfigWarning, stacklevel=level)
