"""What the readers of all data formats share."""

from __future__ import annotations

import re

from cfgutil._config.files.limits import Budget
from cfgutil._schema.given import ABSENT, NOT_GIVEN, Given, Text
from cfgutil._schema.problems import Problem


class Document:
    """One file while it is read. Problems that leave the rest of it readable are added to `problems`."""

    def __init__(self, name: str, budget: Budget, problems: list[Problem], references: bool) -> None:
        self.name, self.budget, self.problems = name, budget, problems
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


def escape_marker(text: str) -> str:
    """A backslash makes `???` plain text."""
    return f"\\{text}" if _is_marker(text) else text


def _is_marker(text: str) -> bool:
    return text.endswith(NOT_GIVEN) and re.fullmatch(r"\\*\?\?\?", text) is not None
