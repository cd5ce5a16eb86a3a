"""Python source as `ruff format` and `ruff check` would leave it: expressions, literals and imports."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Collection, Sequence

from rich.cells import cell_len

from cfgutil._cli.infer.leaves import Name

INDENT = "    "
_WIDTH = 88
_SHORT_NAMES = {"numpy": "np", "jax.numpy": "jnp"}


@dataclasses.dataclass(frozen=True)
class Code:
    """An expression. If `items` do not fit on one line between `head` and `tail`, each gets its own."""

    head: str
    items: Sequence[Code] = ()
    tail: str = ""
    is_constant: bool = True
    """Whether it may stand as a default. Anything else needs a factory."""

    def after(self, prefix: str) -> Code:
        return dataclasses.replace(self, head=prefix + self.head)

    def __str__(self) -> str:
        is_single_tuple = len(self.items) == 1 and self.tail == ",)"
        tail = self.tail if is_single_tuple else self.tail.removeprefix(",")
        return self.head + ", ".join(map(str, self.items)) + tail

    def lines(self, indent: str, end: str = "") -> list[str]:
        """The comma after the last item tells a formatter to keep the lines apart."""
        line = f"{indent}{self}{end}"
        if fits(line) or not self.items:
            return [line]
        inner = [line for item in self.items for line in item.lines(indent + INDENT, ",")]
        return [indent + self.head, *inner, indent + self.tail.removeprefix(",") + end]


def call(function: str, *arguments: Code) -> Code:
    return Code(f"{function}(", arguments, ")", is_constant=False)


def fits(line: str) -> bool:
    return cell_len(line) <= _WIDTH


def quoted(text: str | bytes) -> str:
    """In double quotes, unless single ones need fewer escapes. What is not printable is escaped."""
    characters = text.decode("latin-1") if isinstance(text, bytes) else text
    quote = "'" if characters.count('"') > characters.count("'") else '"'
    escape = ascii if isinstance(text, bytes) else repr
    inside = "".join(f"\\{each}" if each == quote else escape(each)[1:-1] for each in characters)
    return f"{'b' if isinstance(text, bytes) else ''}{quote}{inside}{quote}"


class Imports:
    """What the module imports, and how a class's body spells it, where a field may hide a name."""

    def __init__(self, classes: Collection[str]) -> None:
        self.hidden: Collection[str] = ()
        """The fields of the class that is being written."""

        self.bound: dict[str, set[Name]] = {}
        """What each name of the module stands for. A whole module has no `name`."""

        self._classes = classes

    def short(self, name: Name) -> str:
        """As in `from pathlib import Path`."""
        first, dot, rest = name.name.partition(".")
        if name.module == "builtins":
            return name.name if self._is_free(first) else self.dotted(name)
        if name.module in ("datetime", "jax", "torch") or not self._bind(first, Name(name.module, first)):
            return self.dotted(name)
        return first + dot + rest

    def dotted(self, name: Name) -> str:
        """As in `import jax.nn`."""
        module = Name(name.module, "")
        spelling = _SHORT_NAMES.get(name.module, name.module)
        while not self._bind(spelling.partition(".")[0], module):
            spelling = f"{spelling.replace('.', '_')}_"
        return f"{spelling}.{name.name}"

    def _is_free(self, name: str) -> bool:
        return name not in self.hidden and name not in self._classes and name not in self.bound

    def _bind(self, name: str, meaning: Name) -> bool:
        known = self.bound.get(name, set())
        is_package = not meaning.name and all(not each.name and _package(each) == name for each in known)
        is_same = known == {meaning} or (is_package and _package(meaning) == name)
        if name in self.hidden or name in self._classes or (known and not is_same):
            return False
        self.bound[name] = known | {meaning}
        return True

    def paragraphs(self) -> list[str]:
        """The standard library, other packages, and the project's own modules, each sorted as by isort."""
        statements: dict[tuple[int, bool, str], list[str]] = {}
        for bound, meanings in self.bound.items():
            for meaning in meanings:
                key = (_group(meaning), bool(meaning.name), meaning.module)
                statements.setdefault(key, []).append(bound)
        groups: dict[int, list[str]] = {}
        for group, is_from, module in sorted(statements, key=lambda key: (*key[:2], key[2].lower())):
            groups.setdefault(group, []).extend(
                _statement(module, statements[group, is_from, module], is_from)
            )
        return ["\n".join(lines) for lines in groups.values()]


def _statement(module: str, names: list[str], is_from: bool) -> list[str]:
    if not is_from:
        package = module.partition(".")[0]
        return [
            f"import {module}" if name == package else f"import {module} as {name}" for name in sorted(names)
        ]
    names = sorted(
        names, key=lambda name: (not (name.isupper() and name[1:]), not name[0].isupper(), name.lower())
    )
    line = f"from {module} import {', '.join(names)}"
    return [line] if fits(line) else [f"from {module} import (", *(f"{INDENT}{name}," for name in names), ")"]


def _package(name: Name) -> str:
    return name.module.partition(".")[0]


def _group(name: Name) -> int:
    package = _package(name)
    if package in sys.stdlib_module_names:
        return 0
    paths = (os.path.join(folder, package + suffix) for folder in (".", "src") for suffix in ("", ".py"))
    return 2 if any(map(os.path.exists, paths)) else 1
