"""What the readers of all data formats share."""

from __future__ import annotations

import re
from collections.abc import Callable

from cfgutil._config.files.limits import Budget
from cfgutil._schema.given import ABSENT, NOT_GIVEN, Given, Text
from cfgutil._schema.problems import Problem

Include = Callable[[str, str, int], Given]
"""Gives the content of a file, given its name, where it is named and how deep that is."""

DECIMAL_COMMA = "; a number takes a decimal point and no commas"


class Document:
    """One file while it is read. Problems that leave the rest of it readable are added to `problems`."""

    def __init__(
        self,
        name: str,
        depth: int,
        budget: Budget,
        problems: list[Problem],
        references: bool,
        include: Include,
    ) -> None:
        self.name, self.budget, self.problems, self.include = name, budget, problems, include
        self.depth = depth  # Not 0 in a file that another one includes.
        self._final = not references

    def origin(self, line: int) -> str:
        return f"{self.name}:{line}" if line else self.name

    def text(self, value: str, origin: str, quoted: bool) -> Given:
        if _is_marker(value):
            if value == NOT_GIVEN:
                return Given(ABSENT, origin)
            value = value[1:]
        return Text(value, origin, quoted, final=self._final)

    def repeated(self, path: str, line: int, first_line: int) -> None:
        first = f", first on line {first_line}" if first_line else ""
        self.problems.append(Problem(path, f"the key is repeated{first}; keep one", self.origin(line)))


def about_odd_spaces(text: str, line: int) -> str:
    """A hint, if the line with bad syntax or the one before it has a space as pasted from a web page."""
    for number, written in list(enumerate(text.split("\n", line)[:line], 1))[-2:]:
        if odd := re.search("[\xa0\u2000-\u200b\u202f\u3000]", written):
            return f"; line {number} has the invisible character U+{ord(odd[0]):04X}"
    return ""


def escape_marker(text: str) -> str:
    """A backslash makes `???` plain text."""
    return f"\\{text}" if _is_marker(text) else text


def _is_marker(text: str) -> bool:
    return text.endswith(NOT_GIVEN) and re.fullmatch(r"\\*\?\?\?", text) is not None
