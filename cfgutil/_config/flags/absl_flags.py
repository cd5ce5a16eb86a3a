"""A config as absl flags. absl has no flags by prefix, so each field has its own.

A flag keeps no value. It hands what it is given to its `Family`, and reads its part of the config from there.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from types import FrameType
from typing import Any

from absl import flags

from cfgutil._config.flags.absl_calls import Access
from cfgutil._config.flags.command_line import ALIASES_BY_CLASS, read_alone
from cfgutil._config.flags.family import Entry, Family, FlagError
from cfgutil._config.road import Loaded
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import warn
from cfgutil._schema.foreign import is_array
from cfgutil._schema.given import ABSENT, NOWHERE, Given, Text
from cfgutil._schema.options import Option
from cfgutil._support.text import MASK


class _Undo:
    """What was settled before the call in `frame` assigned a value."""

    def __init__(self, frame: FrameType | None = None, settled: Sequence[Entry] = ()) -> None:
        self.frame = frame
        self.settled = settled

    def __deepcopy__(self, memo: dict[int, Any]) -> _Undo:
        return self


class SettingFlag(flags.Flag[Any]):
    """A flag that gives a config some of its values."""

    family: Any = None
    default_as_str: str | None = None
    _undo = _Undo()

    def __init__(self, family: Family, name: str, help: str, boolean: bool = False) -> None:
        super().__init__(_ANY_TEXT, None, name, None, help, boolean=boolean, allow_using_method_names=True)
        self.family = family
        self.validators += family.validators[:1]

    def parse(self, argument: Any) -> None:
        self.family.give(self.name, self._parsed(argument))
        self.present += 1

    def unparse(self) -> None:
        self.family.forget(self.name)
        self.using_default_value, self.present = True, 0

    def serialize(self) -> str:
        return ""

    def _set_default(self, value: Any) -> None:
        if self.family is not None:  # absl's own `__init__` sets None.
            self.family.set_default(self.name, self._parsed_default(value))
        self.default = self.default_unparsed = value

    @property
    def value(self) -> Any:
        """It never raises, since absl reads every flag and must not be stopped."""
        outcome = self.family.outcome()
        return self._part_of(outcome.config) if isinstance(outcome, Loaded) else self._without_config()

    @value.setter
    def value(self, value: Any) -> None:
        """absl also sets a value to do other things, which are told apart by the caller."""
        access, family = Access(), self.family
        alias = access.new_alias()
        if alias is not None:
            self._adopt(alias)
        elif access.is_from("_set_default"):
            self._set_default(value)
        elif access.is_from("unparse"):
            self.unparse()
        elif access.is_from("_set_attributes") and access.frame is self._undo.frame:
            family.settled = self._undo.settled  # A validator has refused the value that this call set.
        elif not access.is_from("restore_flag_values"):
            self._undo = _Undo(access.frame if access.is_from("_set_attributes") else None, family.settled)
            family.assign(self.name, [Given(value, NOWHERE)])

    def _adopt(self, alias: Any) -> None:
        self.family.aliases = self.family.aliases | {alias.name: self.name}
        ALIASES_BY_CLASS[self.family.line.root.roots[0].cls][alias.name] = self.name
        alias.validators += self.family.validators[:1]
        alias.serialize = lambda: ""  # The config's own flag writes all of it.

    def _parsed(self, argument: Any) -> list[str | Given]:
        """A flag that is meant to be repeated takes a list, as absl's own multi flags do."""
        is_repeatable = self.name == self.family.line.name or self.name.endswith("+")
        arguments = argument if is_repeatable and isinstance(argument, (list, tuple)) else [argument]
        return [each if isinstance(each, str) else Given(each, NOWHERE) for each in arguments]

    def _parsed_default(self, value: Any) -> list[str | Given]:
        return self._parsed(value)

    def _part_of(self, config: Any) -> Any:
        raise NotImplementedError

    def _without_config(self) -> Any:
        """The value while the flags give no valid config."""
        return None


class ConfigFlag(SettingFlag):
    """`--config=FILE`. Its value is the whole config."""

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

    def _set_default(self, value: Any) -> None:
        super()._set_default(value)
        self.default_as_str = repr(os.fspath(value)) if isinstance(value, (str, os.PathLike)) else None

    def _parsed_default(self, value: Any) -> list[str | Given]:
        return [] if value is None else self._parsed(value)

    def _part_of(self, config: Any) -> Any:
        return config


class FieldFlag(SettingFlag):
    """`--config.optim.lr`. Reading docs and defaults takes time, so its help is made only when absl asks."""

    def __init__(self, family: Family, name: str, boolean: bool, option: Option | None = None) -> None:
        self.option = option
        super().__init__(family, name, "", boolean)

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

    def flag_type(self) -> str:
        from cfgutil._config.flags.help import type_of

        return type_of(self.option) if self.option else ""

    def _set_by_set_default(self, option: Option) -> object:
        line = self.family.line
        values = [value for _, name, value in self.family.defaults if line.path_in(name) == option.path]
        if not values:
            return ABSENT
        if isinstance(values[-1], Given):
            return values[-1].value
        value, notes = read_alone(option.field.node, Text(values[-1], is_flag=True))
        return values[-1] if notes else value

    def _set_default(self, value: Any) -> None:
        super()._set_default(value)
        if value is not None and self.option and self.option.secret:
            self.default = self.default_unparsed = MASK  # `--helpxml` prints it.

    def _parsed_default(self, value: Any) -> list[str | Given]:
        values, line = self._parsed(value), self.family.line
        problems = line.problems_alone(self.option, (self.name, values[0])) if self.option else []
        if problems:
            raise FlagError(line.root.name, problems)
        return values

    def _part_of(self, config: Any) -> Any:
        if self.option is None:
            return None
        for key in self.option.path.split("."):
            if isinstance(config, dict):
                config = config.get(key)
            else:
                config = getattr(config, key, None) if is_config_class(type(config)) else None
        return self._shown(config)

    def _without_config(self) -> Any:
        """A validator of this field should not fail just because another field has yet to be given."""
        if self.option is None or self.option.field.node.has_sections:
            return None
        entries = [*self.family.defaults, *self.family.entries()]
        own = [value for _, name, value in entries if name == self.name]
        if own:
            return self._shown(own[-1].value) if isinstance(own[-1], Given) else None
        default = self.option.default.get()
        return None if default is ABSENT else self._shown(default)

    def _shown(self, value: Any) -> Any:
        """Only a validator sees a secret, which absl would print, or an array, on which `flagsaver` fails."""
        is_withheld = is_array(value) or (self.option is not None and self.option.secret)
        return None if is_withheld and not Access().is_for_validator() else value


class _AsItIs(flags.ArgumentParser[Any]):
    def parse(self, argument: Any) -> Any:
        return argument


_ANY_TEXT = _AsItIs()
