"""What the readers of all data formats share."""

from __future__ import annotations

import re
from collections.abc import Callable

from cfgutil._config.sources.files.limits import Budget
from cfgutil._schema.errors import Problem
from cfgutil._schema.given import ABSENT, NOT_GIVEN, Keys, Origin, Text
from cfgutil._schema.syntax import paths

Include = Callable[[str, Origin, Keys], object]
"""Gives the content of a file, given its name, where it is named, and the keys that lead there."""

DECIMAL_COMMA = "; a number takes a decimal point and no commas"


class SharedState:
    """What a file shares with its bases and includes while they are read."""

    def __init__(self, problems: list[Problem], references: bool) -> None:
        self.problems = problems
        self.references = references
        self.budget = Budget()


class Document:
    """One file while it is read. A problem that leaves the rest of it readable is only noted."""

    def __init__(
        self, name: str, keys: Keys, origins: dict[Keys, Origin], shared: SharedState, include: Include
    ):
        self.name = name
        self.keys = keys  # They are not empty in a file that another one includes.
        self.origins = origins
        self.budget = shared.budget
        self.include = include
        self._shared = shared

    def at(self, line: int, is_reused: bool = False) -> Origin:
        return Origin(self.name, line, True, is_reused)

    def text(self, value: str, origin: Origin, is_quoted: bool) -> object:
        if _is_marker(value):
            if value == NOT_GIVEN:
                return ABSENT
            value = value[1:]
        return Text(value, origin, is_quoted=is_quoted, references=self._shared.references)

    def repeated(self, keys: Keys, line: int, first_line: int) -> None:
        first = f", first on line {first_line}" if first_line else ""
        message = f"the key is repeated{first}; keep one"
        self._shared.problems.append(Problem(paths.join(keys), message, str(self.at(line))))


def about_odd_spaces(text: str, line: int) -> str:
    """A hint, if the line with bad syntax or the one before it has a space as pasted from a web page."""
    for number, written in list(enumerate(text.split("\n", line)[:line], 1))[-2:]:
        odd = re.search("[\xa0\u2000-\u200b\u202f\u3000]", written)
        if odd:
            return f"; line {number} has the invisible character U+{ord(odd[0]):04X}"
    return ""


def escape_marker(text: str) -> str:
    """A backslash makes `???` plain text."""
    return f"\\{text}" if _is_marker(text) else text


def _is_marker(text: str) -> bool:
    return text.endswith(NOT_GIVEN) and re.fullmatch(r"\\*\?\?\?", text) is not None
