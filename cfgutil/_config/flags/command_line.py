"""What a config's flags mean, and the config that they give."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Iterable, Sequence
from typing import Any, cast

from cfgutil._config.engine.build import build
from cfgutil._config.engine.merge import merge
from cfgutil._config.engine.report import Note, Report
from cfgutil._config.load import default_for
from cfgutil._config.road import Loaded, assemble
from cfgutil._config.sources.layers import Layer, layers_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.equality import same
from cfgutil._schema.errors import Problem
from cfgutil._schema.given import DEFAULT, Append, Given, Kept, Origin, Text, patch_at
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import Option, nodes_along, options_of
from cfgutil._schema.syntax import paths

_FILES_HELP = (
    "A YAML, JSON, TOML or Python file. Repeat it to lay one over another. Dotted flags win over files."
)
PRINT_HELP = "Print the final config as YAML, with where each value came from, and exit."

HELP_FLAGS = ("help", "h", "helpshort", "helpfull", "?")

ABSL_FLAGS = frozenset(
    {"helpxml", "undefok", "only_check_args", "only_check_flags"}
    | {"pdb", "pdb_post_mortem", "run_with_pdb"}
    | {"profile_file", "run_with_profiling", "use_cprofile_for_profiling"}
    | {"log_dir", "logtostderr", "alsologtostderr", "logger_levels", "showprefixforinfo", "stderrthreshold"}
    | {"v", "verbosity"}
    | {"test_random_seed", "test_randomize_ordering_seed", "test_srcdir", "test_tmpdir", "xml_output_file"}
)
"""Those of `absl.app`, `absl.logging` and `absltest`, which may be defined after ours."""

ALIASES_BY_CLASS: dict[type, dict[str, str]] = {}
"""Each class that has had flags, with their absl aliases, so that a run can mask secrets in `sys.argv`."""

Setting = tuple[str, str | Given]
"""A flag's name and its value: text from a command line, or a `Given` that Python code has set."""


class CommandLine:
    """The flags `--NAME=FILE` and `--NAME.PATH=VALUE` of the class or instance `default`.

    With `prefix=False` a field is `--PATH` too, unless the path starts with a name that is `taken`.
    """

    def __init__(
        self, name: str, default: object, references: bool, prefix: bool = True, taken: Collection[str] = ()
    ) -> None:
        self.name = name
        self.default = default
        self.print_name = f"print_{name}"
        self.root = root_of(default)
        self.references = references
        self.prefix = prefix
        self._taken = {*taken, *HELP_FLAGS, "flagfile", self.print_name, first_key(name)}
        ALIASES_BY_CLASS.setdefault(self.root.roots[0].cls, {})

    @functools.cached_property
    def options(self) -> dict[str, Option]:
        is_instance = is_config_class(type(self.default))
        return options_of(self.root, Kept(self.default, DEFAULT) if is_instance else None)

    @property
    def files_help(self) -> str:
        presets = self.root.presets()
        return f"{_FILES_HELP} Presets: {', '.join(presets)}." if presets else _FILES_HELP

    def path_in(self, flag: str) -> str | None:
        """The path in a flag's name, without the `+` of `+=`. None if it is no dotted flag of ours."""
        if flag.startswith(f"{self.name}."):
            return flag[len(self.name) + 1 :].removesuffix("+")
        is_field = self._needs_no_prefix(flag) and self.root.roots[0].knows(first_key(flag))
        return flag.removesuffix("+") if is_field else None

    def flag_for(self, path: str) -> str:
        """The shortest name of a path's flag."""
        return path if self._needs_no_prefix(path) else f"{self.name}.{path}"

    def _needs_no_prefix(self, path: str) -> bool:
        return not self.prefix and first_key(path) not in self._taken

    def owns(self, flag: str) -> bool:
        return flag in (self.name, self.print_name) or self.path_in(flag) is not None

    def nodes_of(self, flag: str) -> list[Node]:
        """The types that a dotted flag may have, in any variant."""
        try:
            *_, nodes = nodes_along(self.root, paths.split(self.path_in(flag) or ""))
        except ValueError:
            return []
        return nodes

    def is_switch(self, flag: str) -> bool:
        """Whether the flag is a bool's, and so needs no value."""
        nodes = self.nodes_of(flag) if self.path_in(flag) and not flag.endswith("+") else []
        return bool(nodes) and all(map(is_bool, nodes))

    def load(
        self, settings: Sequence[Setting], earlier: Iterable[Problem] = (), defaults: Sequence[Setting] = ()
    ) -> Loaded:
        """Raises `ConfigError`, with the `earlier` problems too."""
        problems = list(earlier)
        layers = self.layers(settings, problems, defaults)
        return assemble(self.root, default_for(self.root, self.default), layers, problems)

    def layers(
        self, settings: Sequence[Setting], problems: list[Problem], defaults: Sequence[Setting] = ()
    ) -> list[Layer]:
        """Files come first, in order, and then all dotted flags as one layer.

        The `defaults` lie under all that, except that a default file counts only if no other is given.
        """
        default_sources = self._sources(defaults)
        default_files = [source for source in default_sources if isinstance(source, (str, os.PathLike))]
        objects = [source for source in default_sources if not isinstance(source, (str, os.PathLike))]
        return [
            *layers_of(objects, self.root, problems),
            *self._dotted_layer(defaults, "set_default of --", problems),
            *layers_of(self._sources(settings) or default_files, self.root, problems, self.references),
            *self._dotted_layer(settings, "--", problems),
        ]

    def problems_alone(self, option: Option, setting: Setting) -> list[Problem]:
        """What is wrong with a field's value, whatever the rest of the config will be."""
        flag, value = setting
        node = option.field.node
        given = value if isinstance(value, Given) else Text(value, is_flag=True)
        has_reference = isinstance(value, str) and "${" in value
        if has_reference or node.has_sections or option.twins or option.schema.kind.runs_code:
            return []
        _, notes = read_alone(node, given)
        if notes and same(given.value, option.default.get()):
            return []
        fatal = [note for note in notes if note.is_fatal(strict=True)]
        messages = [note.masked or note.message if option.secret else note.message for note in fatal]
        return [Problem(option.path, message, f"set_default of --{flag}") for message in messages]

    def _sources(self, settings: Sequence[Setting]) -> list[object]:
        values = (value for flag, value in settings if flag == self.name and not _is_mapping(value))
        return [value.value if isinstance(value, Given) else value for value in values]

    def _dotted_layer(self, settings: Sequence[Setting], start: str, problems: list[Problem]) -> list[Layer]:
        """The layer of the flags that are no files, if there are any. Their origins begin with `start`."""
        mappings: list[Given] = []
        layer = Layer(mappings)
        layer.takes_references = self.references
        for flag, value in settings:
            if flag == self.name and not _is_mapping(value):
                continue
            origin = Origin("flag", start + flag.removesuffix("+"), layer=layer)
            if isinstance(value, Given):
                given = Given(value.value, origin)
            else:
                given = Text(value, origin, is_flag=True, references=self.references)
                layer.has_references |= given.has_reference
            path = self.path_in(flag)
            try:
                mappings.append(_mapping_of(path, given, appends=flag.endswith("+")))
            except ValueError as error:
                problems.append(Problem((path or "")[:200], str(error), origin.name[:200]))
        return [layer] if mappings else []


def read_alone(node: Node, given: Given) -> tuple[object, list[Note]]:
    """What a type makes of a value, outside any config."""
    return build(node, merge(node, [given], Report()))


def first_key(path: str) -> str:
    return path.partition(".")[0].partition("[")[0].removesuffix("+")


def taken_in(flag_values: Any, name: str) -> set[str]:
    """The names that absl and the flags among `flag_values` leave to no field of the config `name`."""
    taken = set(ABSL_FLAGS)
    for each in flag_values:
        family = getattr(flag_values[each], "family", None)
        if getattr(family, "name", None) != f"print_{name}":
            taken.add(first_key(each))
    return taken


def _is_mapping(value: str | Given) -> bool:
    """Whether the value of `--NAME` is no file but values, as in `--config={steps: 5}`."""
    return isinstance(value, str) and value.startswith("{") and value.endswith("}")


def _mapping_of(path: str | None, given: Given, appends: bool) -> Given:
    """What one flag gives the top of the config. Raises ValueError."""
    if path is None:
        from cfgutil._schema.syntax import inline

        mapping = inline.parse(cast("Text", given))
        if not isinstance(mapping.value, dict):
            raise ValueError("expected one mapping")
        return mapping
    if appends:
        if not isinstance(given, Text):
            raise ValueError("+= takes text to parse; assign the whole list instead")
        given = Given(Append(given), given.origin)
    return patch_at(paths.split(path), given)


def is_bool(node: Node) -> bool:
    return node.placeholder is bool
