"""A config as absl flags. absl has no flags by prefix, so each field has its own.

A flag keeps no value. It hands what it is given to its `Family`, and reads its part of the config from there.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from absl import flags

from cfgutil._config.flags.command_line import Setting
from cfgutil._config.flags.family import Family, FlagError, Turns
from cfgutil._config.stages import Loaded, read_alone
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import Problem, warn
from cfgutil._schema.foreign import is_array
from cfgutil._schema.given import ABSENT, Text
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import Option
from cfgutil._support.text import MASK


class _NoDefault(str):
    """A field's `default`, since None is a value. A new alias assigns it, and that does nothing."""

    __slots__ = ()


class _Parser(flags.ArgumentParser[Any]):
    """absl hands a flag's parser on to its aliases, which are recognised by that."""

    flag: SettingFlag | None = None

    def parse(self, argument: Any) -> Any:
        return argument


class SettingFlag(flags.Flag[Any]):
    """A flag that gives a config some of its values."""

    family: Any = None
    aliases: Sequence[flags.Flag[Any]] = ()
    default_as_str: str | None = None
    is_withheld = False
    _before: tuple[object, Turns, Turns] | None = None  # The value and the turns around the last assignment.

    def __init__(self, family: Family, name: str, default: object, boolean: bool = False) -> None:
        parser = object.__new__(_Parser)  # absl's own way to make one would share it among all flags.
        super().__init__(parser, None, name, None, "", boolean=boolean, allow_using_method_names=True)
        self.family, self.default, parser.flag = family, default, self
        self.validators += family.validators[:1]

    def parse(self, argument: Any) -> None:
        self.family.give(self._settings(argument))
        self.present += 1

    def unparse(self) -> None:
        self.family.forget(self.name)
        self.using_default_value, self.present = True, 0

    def serialize(self) -> str:
        return ""

    def _serialize_value_for_xml(self, value: Any) -> Any:
        """absl's `--helpxml` prints what this returns."""
        return MASK if self._has_secret(value) else value

    def _has_secret(self, value: object) -> bool:
        from cfgutil._config.export.leaves import leaves_of
        from cfgutil._schema.secrets import leads_to_secret

        is_name = isinstance(value, (str, os.PathLike)) and "{" not in str(value)
        if not is_name and leads_to_secret(self._node()):
            return True
        found = leaves_of({self.name.rpartition(".")[2]: value})
        return any(leaf.is_left_out and not leaf.is_unwritable for leaf in found)

    def _set_default(self, value: Any) -> None:
        if self.family is not None:  # absl's own `__init__` sets None.
            self.family.set_default(self.name, self._default_settings(value))
            self.default = self.default if self.is_withheld or self._has_secret(value) else value

    @property
    def value(self) -> Any:
        """It never raises, since absl reads every flag and must not be stopped."""
        outcome = self.family.outcome()
        return self._part_of(outcome.config) if isinstance(outcome, Loaded) else self._without_config()

    @value.setter
    def value(self, value: Any) -> None:
        """absl also assigns to set a default, to restore a flag, and to undo what a validator refused."""
        family, before = self.family, self._before
        if value is self.default and (value is _NO_DEFAULT or not family.given):
            return
        if any(value is alias.default for alias in self.aliases):
            self._set_default(value)
        elif before and before[0] is value and before[2] == family.given.keys():
            family.given, self._before = before[1], None
        elif value is not self.value or value == value:
            old = self.value, family.given
            family.give([Setting(self.name, value, is_assigned=True)])
            self._before = (*old, family.given.keys())

    def _settings(self, argument: Any) -> list[Setting]:
        """A flag that is meant to be repeated takes a list, as absl's own multi flags do."""
        is_repeatable = self.name == self.family.line.name or self.name.endswith("+")
        arguments = argument if is_repeatable and isinstance(argument, (list, tuple)) else [argument]
        return [Setting(self.name, each, is_assigned=not isinstance(each, str)) for each in arguments]

    def _default_settings(self, value: Any) -> list[Setting]:
        raise NotImplementedError

    def _node(self) -> Node:
        root: Node = self.family.line.root
        return root

    def _part_of(self, config: Any) -> Any:
        raise NotImplementedError

    def _without_config(self) -> Any:
        """The value while the flags give no valid config."""
        return None


class ConfigFlag(SettingFlag):
    """`--config=FILE`. Its value is the whole config."""

    def __init__(self, family: Family) -> None:
        super().__init__(family, family.line.name, None)

    @property
    def help(self) -> str:
        """It is made when absl asks, since presets may be registered after the flags are defined."""
        return f"{self._own_help} {self.family.line.files_help}".lstrip()

    @help.setter
    def help(self, text: str) -> None:
        self._own_help = text

    def serialize(self) -> str:
        from cfgutil._config.export.contents import unwritable
        from cfgutil._config.flags.to_args import FlagWriter

        line, config = self.family.line, self.value
        if config is None:
            return ""
        writer = FlagWriter(line)
        lines = writer.changes(config)
        for problem in (*unwritable(writer.left_out, "the flag file will not have it"), *writer.problems):
            warn(str(problem))
        # The program that reads the file may or may not call `set_default` as this one has.
        return "\n".join(FlagWriter(line).everything(config) if self.family.defaults else lines)

    def _default_settings(self, value: Any) -> list[Setting]:
        self.default_as_str = repr(os.fspath(value)) if isinstance(value, (str, os.PathLike)) else None
        return [] if value is None else self._settings(value)

    def _part_of(self, config: Any) -> Any:
        return config


class FieldFlag(SettingFlag):
    """`--config.optim.lr`. Reading docs and defaults takes time, so its help is made only when absl asks."""

    def __init__(self, family: Family, name: str, boolean: bool, option: Option | None = None) -> None:
        self.option = option
        super().__init__(family, name, _NO_DEFAULT, boolean)

    @property
    def help(self) -> str:
        """It has the type and the default too, to each of which absl would give a line of its own."""
        from cfgutil._config.flags.help import about, facts_of

        if self.option is None:
            return ""
        facts = "".join(text for text, _ in facts_of(self.option, self._set_by_set_default(self.option)))
        doc = about(self.option)
        return f"{facts} - {doc}" if doc else facts

    @help.setter
    def help(self, text: str) -> None:
        pass

    @property
    def is_withheld(self) -> bool:  # type: ignore[override]
        """absl would print a secret, and `flagsaver` fails on an array."""
        return self.option is not None and (self.option.secret or is_array(self.option.default.get()))

    def flag_type(self) -> str:
        from cfgutil._config.flags.help import type_of

        return type_of(self.option) if self.option else ""

    def _node(self) -> Node:
        return self.option.field.node if self.option else super()._node()

    def _set_by_set_default(self, option: Option) -> object:
        line = self.family.line
        own = [each for each in self.family.defaults.values() if line.path_in(each.name) == option.path]
        return _read(option, own[-1]).config if own else ABSENT

    def _default_settings(self, value: Any) -> list[Setting]:
        """A value that is wrong whatever the rest of the config will be is refused at once."""
        [setting, *_], option = self._settings(value), self.option
        is_alone = option and not (
            option.field.node.has_sections or option.twins or option.schema.kind.converts
        )
        if option and is_alone and "${" not in str(value) and value is not option.default.get():
            findings = _read(option, setting).findings
            messages = [each.masked or each.message if option.secret else each.message for each in findings]
            if messages:
                problems = [Problem(option.path, each, f"set_default of --{self.name}") for each in messages]
                raise FlagError(self.family.line.root.name, problems)
        return self._settings(value)

    def _part_of(self, config: Any) -> Any:
        if self.option is None or self.option.secret:
            return None
        for key in self.option.path.split("."):
            if isinstance(config, dict):
                config = config.get(key)
            else:
                config = getattr(config, key, None) if is_config_class(type(config)) else None
        return None if is_array(config) else config

    def _without_config(self) -> Any:
        """A validator of this field should not fail just because another field has yet to be given."""
        if self.option is None or self.option.field.node.has_sections or self.is_withheld:
            return None
        own = [each for each in (self.family.defaults | self.family.given).values() if each.name == self.name]
        value = (own[-1].value if own[-1].is_assigned else None) if own else self.option.default.get()
        return None if value is ABSENT or is_array(value) else value


def _read(option: Option, setting: Setting) -> Loaded:
    value = setting.value if setting.is_assigned else Text(str(setting.value), is_flag=True)
    return read_alone(option.field.node, value)


_NO_DEFAULT = _NoDefault()
