"""What a config's absl flags were given, the config that follows from it, and the check that ends a parse."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from absl import flags

from cfgutil._config.flags.argv import Argument, needs_value, read_argv
from cfgutil._config.flags.command_line import ABSL_FLAGS, ALIASES_BY_CLASS, PRINT_HELP, CommandLine, Setting
from cfgutil._config.stages import Loaded
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.syntax.scalars import read_bool

Turns = dict[int, Setting]
"""Settings by their turns. Each turn is used once, so the turns alone tell one state from another."""

_CLOCK = itertools.count()


class FlagError(ConfigError, flags.IllegalFlagValueError):
    """What a failed parse raises: absl's error, so that `app.run` prints it, and ours, with the problems."""


class Family(flags.BooleanFlag):
    """The flag `--print_NAME`, which also keeps what all the other flags of its config were given.

    `flagsaver` restores the attributes of one flag after another. This one is defined first, so the whole
    config is back in one step. For that, its attributes are replaced and never changed in place.
    """

    def __init__(self, line: CommandLine, module: object) -> None:
        super().__init__(line.print_name, False, PRINT_HELP)
        self.default_as_str = None
        self.line = line
        self.module = module
        self.aliases: dict[str, flags.Flag[Any]] = {}  # The flag that each alias stands for.
        self.given: Turns = {}
        self.defaults: Turns = {}
        self._checked: Turns = {}  # What was given when the last check passed.
        self._misread: list[Problem] | None = None  # It is a list while a parse has one of these flags.
        self._outcomes: dict[object, Loaded | ConfigError] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> Family:
        twin = memo[id(self)] = object.__new__(Family)
        vars(twin).update(vars(self), _outcomes={}, validators=copy.deepcopy(self.validators, memo))
        return twin

    def give(self, settings: Sequence[Setting]) -> None:
        self.given = self.given | {next(_CLOCK): setting for setting in settings}

    def set_default(self, name: str, settings: Sequence[Setting]) -> None:
        self.defaults = _without(name, self.defaults) | {next(_CLOCK): setting for setting in settings}

    def forget(self, name: str) -> None:
        self.given, self._checked = _without(name, self.given), _without(name, self._checked)

    def outcome(self, given: Turns | None = None) -> Loaded | ConfigError:
        """Built once for each state of the flags, so the config is the same object every time it is read."""
        given = self.given if given is None else given
        # An instance that Python code has assigned to the whole config outweighs all that came before it.
        whole = (turn for turn, setting in given.items() if setting.name == self.line.name)
        start = max((turn for turn in whole if is_config_class(type(given[turn].value))), default=0)
        turns = [turn for turn in given if turn >= start]
        state = (self.line, *self.defaults, *turns)
        if state not in self._outcomes:
            try:
                settings = [given[turn] for turn in turns]
                self._outcomes[state] = self.line.load(settings, defaults=list(self.defaults.values()))
            except ConfigError as error:
                self._outcomes[state] = error
        return self._outcomes[state]

    def begin_parse(self, words: Sequence[str], flag_values: flags.FlagValues, stops_at_a_word: bool) -> None:
        """Look at a command line before absl reads it."""
        self._adopt_aliases(flag_values)
        arguments = self.read(words, flag_values)
        ours = [each for each in arguments if each.is_ours and each.name in flag_values]
        # A command line that gives a value again takes the earlier one's place, so it adds nothing.
        again = {(each.name, each.value) for each in ours}
        self.given = {
            turn: each
            for turn, each in self.given.items()
            if each.is_assigned or (each.name, each.value) not in again
        }
        problems = [*_misread(self.line, ours, flag_values), *self._unchecked(flag_values)]
        if len(ours) < len(arguments):
            from cfgutil._config.flags.leftovers import lost_words

            problems += lost_words(self.line, arguments, stops_at_a_word)
            problems += self._hidden_fields({each.name for each in arguments})
        self._misread = problems if ours or problems else None

    def check(self, prints: bool) -> bool:
        """The validator of all these flags. absl calls it after a parse, and after any other change."""
        misread, self._misread = self._misread, None
        if _is_alike(self.given, self._checked) and not (prints or misread):
            self.given = self._checked
            return True
        outcome, problems = self.outcome(), list(misread or ())
        if isinstance(outcome, ConfigError) and (misread is not None or prints):
            problems += outcome.problems
        elif isinstance(outcome, ConfigError) and not self._is_last_assigned():
            # `as_parsed` may give one required field after another, so it answers only for what it adds.
            before = self.outcome(self._checked)
            known = before.problems if isinstance(before, ConfigError) else []
            problems += (problem for problem in outcome.problems if problem not in known)
        if problems:
            self.given = self._checked
            raise FlagError(self.line.root.name, problems)
        self._checked = self.given
        if prints and isinstance(outcome, Loaded):
            from cfgutil._config.flags.parse import print_config

            print_config(outcome)
        return True

    def read(self, words: Sequence[str], flag_values: flags.FlagValues) -> list[Argument]:
        """`words` as absl splits them, with each alias replaced by the flag that it stands for."""

        def takes_value(name: str, following: str) -> bool:
            return name == "undefok" or (name in flag_values and not flag_values[name].boolean)

        def respell(name: str) -> str:
            positive = name if name in flag_values else name.removeprefix("no")
            return (
                name.removesuffix(positive) + self.aliases[positive].name
                if positive in self.aliases
                else name
            )

        return read_argv(self.line, words, takes_value, respell)

    def _is_last_assigned(self) -> bool:
        """An assigned value is checked when the config is read, since the next one may mend it."""
        return any(setting.is_assigned for setting in list(self.given.values())[-1:])

    def _adopt_aliases(self, flag_values: flags.FlagValues) -> None:
        """An alias has the parser of the flag that it stands for, and each of our flags has its own."""
        aliases = {}
        for name in flag_values:
            alias = flag_values[name]
            flag: Any = getattr(alias.parser, "flag", alias)
            if flag is not alias and getattr(flag, "family", None) is self:
                aliases[name] = flag
                alias.validators = list(dict.fromkeys([*alias.validators, *self.validators[:1]]))
                alias.serialize = str  # type: ignore[method-assign]  # The config's own flag writes all of it.
                alias._serialize_value_for_xml = flag._serialize_value_for_xml  # type: ignore[method-assign]
                flag.aliases = [*flag.aliases, alias]
        self.aliases = aliases
        ALIASES_BY_CLASS[self.line.root.roots[0].cls] |= {name: flag.name for name, flag in aliases.items()}

    def _unchecked(self, flag_values: flags.FlagValues) -> Iterator[Problem]:
        for name in flag_values:
            flag: Any = flag_values[name]
            if len(flag.validators) > 1 and getattr(flag, "family", None) is self and flag.is_withheld:
                message = (
                    "absl is not shown this value, so its validator cannot see it; check it in __post_init__"
                )
                yield Problem(self.line.path_in(name) or "", message, f"--{name}")

    def _hidden_fields(self, names: Collection[str]) -> Iterator[Problem]:
        """absl's own flags that may have been meant for the field of that name."""
        for name in () if self.line.prefix else ABSL_FLAGS.intersection(names, self.line.options):
            long = self.line.flag_for(name)
            if long not in names:
                message = f"absl has this flag too; write --{long} for the field, or both to set absl's"
                yield Problem(name, message, f"--{name}")


def excused_by(arguments: Sequence[Argument]) -> Collection[str]:
    """The names that `--undefok` lists."""
    listed = ",".join(each.value or "" for each in arguments if each.name == "undefok")
    return {name.strip() for name in listed.split(",")}


def _misread(line: CommandLine, ours: Sequence[Argument], flag_values: flags.FlagValues) -> Iterator[Problem]:
    """absl takes `--config.amp false` as True, and in `--config.name --x` it takes `--x` for the name."""
    for argument in ours:
        name, value = argument.name, argument.value
        is_switch = flag_values[name].boolean
        if value is None:
            # A dict's key has no declared type, so with no value it is a switch, unless it is an index.
            if not is_switch or "[" in name:
                yield needs_value(line, argument)
        elif is_switch and argument.is_detached and not read_bool(value):
            message = f"a bool takes its value after an equals sign: write --{name}={value}"
            yield Problem(line.path_in(name) or "", message, f"--{name}")


def _is_alike(one: Turns, other: Turns) -> bool:
    """Text that is given again is the same. An assigned value is the same only in its own turn."""

    def marks(turns: Turns) -> list[object]:
        return [turn if each.is_assigned else (each.name, each.value) for turn, each in turns.items()]

    return marks(one) == marks(other)


def _without(name: str, turns: Turns) -> Turns:
    return {turn: setting for turn, setting in turns.items() if setting.name != name}
