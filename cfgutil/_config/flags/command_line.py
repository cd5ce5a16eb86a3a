"""What a config's flags mean, whoever splits the command line into them."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from cfgutil._config import patches
from cfgutil._config.build import built, start_for
from cfgutil._config.builder import Builder
from cfgutil._config.layers import Layer, layers_of
from cfgutil._config.outline import Place, nodes_along, places
from cfgutil._config.report import Report
from cfgutil._schema import paths, words
from cfgutil._schema.compile import root_of
from cfgutil._schema.given import DEFAULT, Added, Given, Kept, Text
from cfgutil._schema.node import Node
from cfgutil._schema.problems import Problem
from cfgutil._schema.values import is_instance

FILES_HELP = (
    "A YAML, JSON, TOML or Python file. Repeat it to lay one over another. Dotted flags win over files."
)
PRINT_HELP = "Print the final config as YAML, with where each value came from, and exit."

Setting = tuple[str, Any]
"""A flag's name and its value: text from a command line, or a `Given` that Python code has set."""


class CommandLine:
    """The flags `--NAME=FILE` and `--NAME.PATH=VALUE` of the class or instance `default`."""

    def __init__(self, name: str, default: Any, references: bool) -> None:
        self.name, self.default = name, default
        self.print_name = f"print_{name}"
        self.root = root_of(default)
        self._references = references

    @functools.cached_property
    def places(self) -> dict[str, Place]:
        return places(self.root, Kept(self.default, DEFAULT) if is_instance(self.default) else None)

    def path_in(self, flag: str) -> str | None:
        """The path in a flag's name, without the `+` of `+=`. None if it is no dotted flag of ours."""
        return flag[len(self.name) + 1 :].removesuffix("+") if flag.startswith(f"{self.name}.") else None

    def is_switch(self, flag: str) -> bool:
        """Whether the flag is a bool's, and so needs no value."""
        path = self.path_in(flag)
        try:
            steps = list(nodes_along(self.root, paths.split(path))) if path and flag[-1] != "+" else [[]]
        except ValueError:
            return False
        return bool(steps[-1]) and all(map(is_bool, steps[-1]))

    def build(self, settings: Sequence[Setting], problems: Iterable[Problem] = ()) -> tuple[Any, Builder]:
        """Files come first, in order, and then all dotted flags as one layer. Raises `ConfigError`."""
        report = Report(self.root.name)
        report.problems += problems
        files = [
            value.value if isinstance(value, Given) else value
            for flag, value in settings
            if flag == self.name
        ]
        layers = layers_of(files, report, self._references)
        if dotted := self._layer(settings, report):
            layers.append(dotted)
        return built(self.root, start_for(self.root, self.default), layers, report)

    def _layer(self, settings: Sequence[Setting], report: Report) -> Layer:
        layer = []
        for flag, value in settings:
            if (path := self.path_in(flag)) is None:
                continue
            origin = f"--{flag.removesuffix('+')}"
            try:
                layer.append(patches.nested(paths.split(path), self._given(flag, value, origin)))
            except ValueError as error:
                report.problems.append(Problem(path[:200], str(error), origin[:200]))
        return layer

    def _given(self, flag: str, value: Any, origin: str) -> Given:
        if isinstance(value, Given):
            return Given(value.value, origin)
        text = Text(value, origin, flag=True, final=not self._references)
        return Given(Added(text), origin) if flag.endswith("+") else text


def is_bool(node: Node) -> bool:
    return node.placeholder is bool


def is_switch_value(word: str) -> bool:
    """Whether the word after a bool's flag is meant as its value."""
    return words.read_bool(word) is not None or word in words.NONES


def flag_in(argument: str) -> tuple[str, str | None]:
    """The name and the value in `--name=value`. The name is "" if this is no flag, as absl has it."""
    if not argument.startswith("-"):
        return "", None
    name, has_value, value = argument.removeprefix("-").removeprefix("-").partition("=")
    return name, value if has_value else None
