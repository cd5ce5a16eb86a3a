"""What a config's flags mean, and the config that they give."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from cfgutil._config.engine.data import Source
from cfgutil._config.load import Template
from cfgutil._config.sources import read_sources
from cfgutil._config.stages import Loaded, layer_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import Problem
from cfgutil._schema.given import Append, Kept, Keys, Origin, Patch, Text, patch_at
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import Option, nodes_along, options_of
from cfgutil._schema.syntax import inline, paths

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


class Setting(NamedTuple):
    """A flag's name and its value: text from a command line, unless Python code has assigned it."""

    name: str
    value: object
    is_assigned: bool = False
    merges: bool = False
    """Whether a mapping in the text changes only the entries that it has, where it would replace a dict."""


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
        return options_of(self.root, Kept(self.default) if is_instance else None)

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
        template = Template(self.default)
        template.problems += earlier
        template.layers += (
            layer_of(self.root, each) for each in self.sources(settings, template.problems, defaults)
        )
        return template.load()

    def sources(
        self, settings: Sequence[Setting], problems: list[Problem], defaults: Sequence[Setting] = ()
    ) -> list[Source]:
        """Files come first, in order, and then all dotted flags as one source.

        The `defaults` lie under all that, except that a default file counts only if no other is given.
        """
        whole = self._whole_configs(defaults)
        default_files = [each for each in whole if isinstance(each, (str, os.PathLike))]
        objects = [each for each in whole if not isinstance(each, (str, os.PathLike))]
        return [
            *read_sources(objects, self.root, problems),
            *self._dotted(defaults, "set_default of --", problems),
            *read_sources(
                self._whole_configs(settings) or default_files, self.root, problems, self.references
            ),
            *self._dotted(settings, "--", problems),
        ]

    def _whole_configs(self, settings: Sequence[Setting]) -> list[object]:
        return [each.value for each in settings if each.name == self.name and not _is_inline(each)]

    def _dotted(self, settings: Sequence[Setting], start: str, problems: list[Problem]) -> list[Source]:
        """The source of the flags that are no files, if there are any. Their origins begin with `start`."""
        source = Source("flags", "")
        source.references = self.references
        for setting in settings:
            if setting.name == self.name and not _is_inline(setting):
                continue
            path, origin = self.path_in(setting.name), Origin(start + setting.name.removesuffix("+"))
            try:
                keys = paths.split(path) if path is not None else ()
                value = self._value_of(setting, keys, origin)
            except ValueError as error:
                problems.append(Problem((path or "")[:200], str(error), origin.name[:200]))
                continue
            source.values.append(patch_at(keys, value))
            source.origins |= dict.fromkeys([keys] if keys else [(key,) for key in value], origin)
        return [source] if source.values else []

    def _value_of(self, setting: Setting, keys: Keys, origin: Origin) -> Any:
        """What one flag gives at its path. Raises ValueError."""
        appends = setting.name.endswith("+")
        if setting.is_assigned:
            if appends:
                raise ValueError("+= takes text to parse; assign the whole list instead")
            return setting.value
        text = Text(str(setting.value), origin, is_flag=True, references=self.references)
        if appends:
            return Append(text)
        if (
            setting.merges
            and text.value.startswith("{")
            and all(map(_takes_keys, self.nodes_of(setting.name)))
        ):
            with contextlib.suppress(ValueError):  # The field's type will say what is wrong with it.
                return _as_patch(inline.parse(text))
        if keys:
            return text
        mapping = inline.parse(text)
        if not isinstance(mapping, dict):
            raise ValueError("expected one mapping")
        return mapping


def first_key(path: str) -> str:
    return paths.head_of(path).removesuffix("+")


def taken_in(flag_values: Any, name: str) -> set[str]:
    """The names that absl and the flags among `flag_values` leave to no field of the config `name`."""
    taken = set(ABSL_FLAGS)
    for each in flag_values:
        family = getattr(flag_values[each], "family", None)
        if getattr(family, "name", None) != f"print_{name}":
            taken.add(first_key(each))
    return taken


def _is_inline(setting: Setting) -> bool:
    """Whether the value of `--NAME` is no file but values, as in `--config={steps: 5}`."""
    value = setting.value
    return (
        not setting.is_assigned and isinstance(value, str) and value.startswith("{") and value.endswith("}")
    )


def _takes_keys(node: Node) -> bool:
    return node.takes_dict or node.as_section is not None


def _as_patch(value: object) -> object:
    return Patch({key: _as_patch(item) for key, item in value.items()}) if isinstance(value, dict) else value


def is_bool(node: Node) -> bool:
    return node.placeholder is bool
