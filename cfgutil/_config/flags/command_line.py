"""What a config's flags mean, and the config that they give."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from cfgutil._config.load import default_for
from cfgutil._config.road import Loaded, assemble
from cfgutil._config.sources.layers import Layer, layers_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import Problem
from cfgutil._schema.given import DEFAULT, Append, Given, Kept, Origin, Text, patch_at
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import Option, nodes_along, options_of
from cfgutil._schema.syntax import paths

FILES_HELP = (
    "A YAML, JSON, TOML or Python file. Repeat it to lay one over another. Dotted flags win over files."
)
PRINT_HELP = "Print the final config as YAML, with where each value came from, and exit."

Setting = tuple[str, str | Given]
"""A flag's name and its value: text from a command line, or a `Given` that Python code has set."""


class CommandLine:
    """The flags `--NAME=FILE` and `--NAME.PATH=VALUE` of the class or instance `default`."""

    def __init__(self, name: str, default: object, references: bool) -> None:
        self.name = name
        self.default = default
        self.print_name = f"print_{name}"
        self.root = root_of(default)
        self._references = references

    @functools.cached_property
    def options(self) -> dict[str, Option]:
        is_instance = is_config_class(type(self.default))
        return options_of(self.root, Kept(self.default, DEFAULT) if is_instance else None)

    def path_in(self, flag: str) -> str | None:
        """The path in a flag's name, without the `+` of `+=`. None if it is no dotted flag of ours."""
        return flag[len(self.name) + 1 :].removesuffix("+") if flag.startswith(f"{self.name}.") else None

    def is_switch(self, flag: str) -> bool:
        """Whether the flag is a bool's, and so needs no value."""
        path = self.path_in(flag)
        if not path or flag.endswith("+"):
            return False
        try:
            *_, nodes = nodes_along(self.root, paths.split(path))
        except ValueError:
            return False
        return bool(nodes) and all(map(is_bool, nodes))

    def load(self, settings: Sequence[Setting], earlier: Iterable[Problem] = ()) -> Loaded:
        """Files come first, in order, and then all dotted flags as one layer. Raises `ConfigError`."""
        problems = list(earlier)
        files = (value for flag, value in settings if flag == self.name)
        sources = [value.value if isinstance(value, Given) else value for value in files]
        layers = layers_of(sources, self.root.name, problems, self._references)
        dotted = self._dotted_layer(settings, problems)
        if dotted.mappings:
            layers.append(dotted)
        return assemble(self.root, default_for(self.root, self.default), layers, problems)

    def _dotted_layer(self, settings: Sequence[Setting], problems: list[Problem]) -> Layer:
        mappings: list[Given] = []
        layer = Layer(mappings)
        for flag, value in settings:
            path = self.path_in(flag)
            if path is None:
                continue
            origin = Origin("flag", f"--{flag.removesuffix('+')}", layer=layer)
            if isinstance(value, Given):
                given = Given(value.value, origin)
            else:
                text = Text(value, origin, is_flag=True, references=self._references)
                layer.has_references |= text.has_reference
                given = Given(Append(text), origin) if flag.endswith("+") else text
            try:
                mappings.append(patch_at(paths.split(path), given))
            except ValueError as error:
                problems.append(Problem(path[:200], str(error), origin.name[:200]))
        return layer


def is_bool(node: Node) -> bool:
    return node.placeholder is bool
