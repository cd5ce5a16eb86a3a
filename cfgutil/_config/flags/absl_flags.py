"""A config as absl flags. absl has no flags by prefix, so each field has its own.

Each flag keeps what it was given, and the config is derived from them all. So `flagsaver`, which saves and
restores every flag's attributes, needs no help.
"""

from __future__ import annotations

import copy
import itertools
import sys
from types import FrameType
from typing import Any

from absl import flags

from cfgutil._config.flags.command_line import CommandLine
from cfgutil._config.road import Loaded
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.foreign import is_array
from cfgutil._schema.given import NOWHERE, Given
from cfgutil._schema.options import Option

Entry = tuple[int, str | Given]
"""When a flag was given a value, and that value, as in a `Setting`."""

_CLOCK = itertools.count()


class Family:
    """All the flags of one config."""

    def __init__(self, line: CommandLine) -> None:
        self.line = line
        self.flags: list[SettingFlag] = []
        self._outcomes: dict[tuple[int, ...], Loaded | ConfigError] = {}
        self._parse: FrameType | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> Family:
        twin = memo[id(self)] = Family(self.line)
        twin.flags = copy.deepcopy(self.flags, memo)
        return twin

    def outcome(self) -> Loaded | ConfigError:
        """Built once for each state of the flags, so the config is the same object every time it is read."""
        entries = self._entries()
        # An instance that Python code has assigned to the whole config outweighs all that came before it.
        for number, (_, name, value) in reversed(list(enumerate(entries))):
            if name == self.line.name and isinstance(value, Given) and is_config_class(type(value.value)):
                entries = entries[number:]
                break
        state = tuple(when for when, _, _ in entries)
        if state not in self._outcomes:
            try:
                self._outcomes[state] = self.line.load([(name, value) for _, name, value in entries])
            except ConfigError as error:
                self._outcomes[state] = error
        return self._outcomes[state]

    def is_repeat(self) -> bool:
        """Whether the parse under way gives just what the flags had, in the same order."""
        before = sorted((when, flag.name, value) for flag in self.flags for when, value in flag.settled)
        return [entry[1:] for entry in before] == [entry[1:] for entry in self._entries()]

    def _entries(self) -> list[tuple[int, str, str | Given]]:
        given = (flag for flag in self.flags if flag.settled or flag.pending)
        return sorted((when, flag.name, value) for flag in given for when, value in flag.entries())

    def join_parse(self) -> None:
        """Forget what an earlier parse left behind, when it failed on somebody else's flag."""
        parse = parse_under_way()
        if self._parse not in (None, parse):
            self.end_parse(keep=False)
        self._parse = parse

    def end_parse(self, keep: bool) -> None:
        self._parse = None
        for flag in self.flags:
            if flag.pending:
                flag.settled = flag.entries() if keep else flag.settled
                flag.pending = ()


class SettingFlag(flags.Flag[Any]):
    """A flag whose text is only noted. It is read with all the others, when the parse is over."""

    settled: tuple[Entry, ...] = ()
    pending: tuple[Entry, ...] = ()
    family: Any = None

    def __init__(self, family: Family, name: str, help: str, boolean: bool = False) -> None:
        super().__init__(_ANY_TEXT, None, name, None, help, boolean=boolean)
        self.family = family
        family.flags.append(self)

    def entries(self) -> tuple[Entry, ...]:
        """A value that is given again takes the place of the earlier one, so a second parse adds nothing."""
        if not self.pending:
            return self.settled
        again = [value for _, value in self.pending]
        return (*(entry for entry in self.settled if entry[1] not in again), *self.pending)

    def parse(self, argument: Any) -> None:
        self.family.join_parse()
        value = argument if isinstance(argument, str) else Given(argument, NOWHERE)
        self.pending += ((next(_CLOCK), value),)
        self.present += 1

    def unparse(self) -> None:
        self.settled = self.pending = ()
        self.using_default_value, self.present = True, 0

    def serialize(self) -> str:
        return ""

    @property
    def value(self) -> Any:
        """None while the flags give no valid config. absl reads every flag, and must not be stopped."""
        outcome = self.family.outcome()
        return self._part_of(outcome.config) if isinstance(outcome, Loaded) else None

    @value.setter
    def value(self, value: Any) -> None:
        if self.family is not None:  # absl's own `__init__` sets None.
            self.settled += ((next(_CLOCK), Given(value, NOWHERE)),)

    def _part_of(self, config: Any) -> Any:
        raise NotImplementedError


class ConfigFlag(SettingFlag):
    """`--config=FILE`. Its value is the whole config."""

    def serialize(self) -> str:
        from cfgutil._config.export.to_args import flags_between
        from cfgutil._config.export.views import Faithful

        line, config = self.family.line, self.value
        default = line.default if is_config_class(type(line.default)) else line.root.roots[0].defaults()
        return "\n".join(flags_between(default, config, self.name, Faithful())) if config is not None else ""

    def _part_of(self, config: Any) -> Any:
        return config


class FieldFlag(SettingFlag):
    """`--config.optim.lr`. Reading docs and defaults takes time, so its help is made only when absl asks."""

    def __init__(self, family: Family, name: str, boolean: bool, option: Option | None = None) -> None:
        self._option = option
        super().__init__(family, name, "", boolean)

    @property
    def help(self) -> str:
        from cfgutil._config.flags.help import about

        return about(self._option) if self._option else ""

    @help.setter
    def help(self, text: str) -> None:
        pass

    @property
    def default_as_str(self) -> str | None:
        from cfgutil._config.flags.help import default_of

        return default_of(self._option) if self._option else None

    @default_as_str.setter
    def default_as_str(self, text: str | None) -> None:
        pass

    @property
    def parser(self) -> _Syntax:
        from cfgutil._config.flags.help import type_of

        return _Syntax(type_of(self._option) if self._option else "")

    @parser.setter
    def parser(self, parser: object) -> None:
        pass

    def _part_of(self, config: Any) -> Any:
        """It is None for a secret, which absl would show, and for an array, on which `flagsaver` fails."""
        if self._option is None or self._option.secret:
            return None
        for key in self._option.path.split("."):
            if isinstance(config, dict):
                config = config.get(key)
            else:
                config = getattr(config, key, None) if is_config_class(type(config)) else None
        return None if is_array(config) else config


class _Syntax(flags.ArgumentParser[Any]):
    """A parser that leaves its argument as it is, and tells help the type."""

    def __init__(self, name: str) -> None:
        self.syntactic_help = name

    def parse(self, argument: Any) -> Any:
        return argument

    def flag_type(self) -> str:
        return self.syntactic_help


_ANY_TEXT = _Syntax("")


def parse_under_way() -> FrameType | None:
    """The frame of the `FLAGS(argv)` call that is running. absl tells a flag nothing about it."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not flags.FlagValues.__call__.__code__:
        frame = frame.f_back
    return frame
