"""What a config's absl flags were given, the config that follows from it, and the check that ends a parse."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from absl import flags

from cfgutil._config.flags.absl_calls import ModuleRun, Parse, parses_of
from cfgutil._config.flags.argv import Argument, needs_value, read_argv
from cfgutil._config.flags.command_line import PRINT_HELP, CommandLine, Setting
from cfgutil._config.road import Loaded
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.given import Given
from cfgutil._schema.syntax.scalars import read_bool

Entry = tuple[int, str, str | Given]
"""When a flag was given a value, and that `Setting`."""

_CLOCK = itertools.count()


class FlagError(ConfigError, flags.IllegalFlagValueError):
    """What a failed parse raises: absl's error, so that `app.run` prints it, and ours, with the problems."""


class Family(flags.BooleanFlag):
    """The flag `--print_NAME`, which also keeps what all the other flags of its config were given.

    `flagsaver` restores the attributes of one flag after another. This one is defined first, so the whole
    config is back in one step. For that, its attributes are replaced and never changed in place.
    """

    def __init__(self, line: CommandLine, run: ModuleRun) -> None:
        super().__init__(line.print_name, False, PRINT_HELP)
        self.default_as_str = None
        self.line = line
        self.run = run
        self.aliases: dict[str, str] = {}
        self.settled: tuple[Entry, ...] = ()
        self.pending: tuple[Entry, ...] = ()  # What the parse under way has given so far.
        self.defaults: tuple[Entry, ...] = ()
        self._parse_under_way: Parse | None = None
        self._warned: frozenset[str] = frozenset()
        self._outcomes: dict[object, Loaded | ConfigError] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> Family:
        twin = memo[id(self)] = object.__new__(Family)
        vars(twin).update(vars(self), _outcomes={}, validators=copy.deepcopy(self.validators, memo))
        return twin

    def give(self, name: str, values: Sequence[str | Given]) -> None:
        """Note what a flag is to parse. It is read with all the others, when the parse is over."""
        self._join_parse()
        self.pending += _entries(name, values)

    def assign(self, name: str, values: Sequence[str | Given]) -> None:
        self.settled += _entries(name, values)

    def set_default(self, name: str, values: Sequence[str | Given]) -> None:
        self.defaults = _without(name, self.defaults) + _entries(name, values)

    def forget(self, name: str) -> None:
        self.settled, self.pending = _without(name, self.settled), _without(name, self.pending)

    def entries(self) -> list[Entry]:
        """A command line that gives a value again takes the earlier one's place, so it adds nothing."""
        again = _settings(self.pending) if self._parse_under_way else []
        return sorted([*(entry for entry in self.settled if entry[1:] not in again), *self.pending])

    def outcome(self) -> Loaded | ConfigError:
        """Built once for each state of the flags, so the config is the same object every time it is read."""
        return self._outcome_of(self.entries())

    def _outcome_of(self, entries: Sequence[Entry]) -> Loaded | ConfigError:
        # An instance that Python code has assigned to the whole config outweighs all that came before it.
        for number, (_, name, value) in reversed(list(enumerate(entries))):
            if name == self.line.name and isinstance(value, Given) and is_config_class(type(value.value)):
                entries = entries[number:]
                break
        state = (self.line, *(when for when, _, _ in (*self.defaults, *entries)))
        if state not in self._outcomes:
            try:
                self._outcomes[state] = self.line.load(_settings(entries), defaults=_settings(self.defaults))
            except ConfigError as error:
                self._outcomes[state] = error
        return self._outcomes[state]

    def check(self, prints: bool) -> bool:
        """The validator of all these flags. absl calls it after a parse, and after any other change."""
        if self._join_parse() > 1:
            return True
        parse = self._parse_under_way
        problems = self._review(parse) if parse else []
        if _settings(self.entries()) == _settings(self.settled) and not (prints or problems):
            self._end_parse(keep=False)
            return True
        outcome = self.outcome()
        if isinstance(outcome, ConfigError):
            # `as_parsed` may give one required field after another, so it answers only for what it adds.
            before = None if parse or prints else self._outcome_of(self.settled)
            known = before.problems if isinstance(before, ConfigError) else []
            problems += (problem for problem in outcome.problems if problem not in known)
        self._end_parse(keep=not problems)
        if problems:
            raise FlagError(self.line.root.name, problems)
        if prints and isinstance(outcome, Loaded):
            from cfgutil._config.flags.parse import print_config

            print_config(outcome)
        return True

    def _join_parse(self) -> int:
        """Count the parses under way, and forget what an earlier one left when it failed on another flag."""
        parses = parses_of(self)
        if self._parse_under_way and not (parses and parses[0].frame is self._parse_under_way.frame):
            self._end_parse(keep=False)
        if parses and not self._parse_under_way:
            self._parse_under_way = parses[0]
        return len(parses)

    def _end_parse(self, keep: bool) -> None:
        if keep:
            self.settled = tuple(self.entries())
        self.pending, self._parse_under_way = (), None

    def read(self, words: Sequence[str], flag_values: flags.FlagValues) -> list[Argument]:
        """`words` as absl splits them, with each alias replaced by the flag that it stands for."""

        def takes_value(name: str, following: str) -> bool:
            return name == "undefok" or (name in flag_values and not flag_values[name].boolean)

        def respell(name: str) -> str:
            if name in flag_values:
                return self.aliases.get(name, name)
            positive = name.removeprefix("no")
            return f"no{self.aliases[positive]}" if positive in self.aliases else name

        return read_argv(self.line, words, takes_value, respell)

    def _review(self, parse: Parse) -> list[Problem]:
        """Warn of the words that absl has left over, and say which it has misread."""
        words = _unabbreviated(parse) if parse.is_abbreviating else parse.words
        arguments = self.read(words, parse.flag_values)
        given = {name for _, name, _ in self.pending}
        problems = list(self._misread([each for each in arguments if each.name in given], parse.flag_values))
        if not problems and any(_may_be_lost(self.line, each, given) for each in arguments):
            values = parse.flag_values
            others = (name for name in values if getattr(values[name], "family", None) is not self)
            self._warn_of_lost_words(arguments, read={*given, *others, *excused_by(arguments)})
        return problems

    def _warn_of_lost_words(self, arguments: Sequence[Argument], read: Collection[str]) -> None:
        from cfgutil._config.flags.leftovers import lost_words

        for message in lost_words(self.line, arguments, read):
            if message not in self._warned:
                warn(message)
                self._warned |= {message}

    def _misread(self, arguments: Sequence[Argument], flag_values: flags.FlagValues) -> Iterator[Problem]:
        """absl takes `--config.amp false` as True, and in `--config.name --x` it takes `--x` for the name."""
        for argument in arguments:
            name, value = argument.name, argument.value
            is_switch = flag_values[name].boolean
            if value is None:
                # A dict's key has no declared type, so with no value it is a switch, unless it is an index.
                if not is_switch or "[" in name:
                    yield needs_value(self.line, argument)
            elif is_switch and argument.is_detached and not read_bool(value):
                message = f"a bool takes its value after an equals sign: write --{name}={value}"
                yield Problem(self.line.path_in(name) or "", message, f"--{name}")


def excused_by(arguments: Sequence[Argument]) -> Collection[str]:
    """The names that `--undefok` lists."""
    listed = ",".join(each.value or "" for each in arguments if each.name == "undefok")
    return {name.strip() for name in listed.split(",")}


def _may_be_lost(line: CommandLine, argument: Argument, given: Collection[str]) -> bool:
    if argument.name and not argument.is_ours:
        has_taken_a_flag = argument.is_detached and (argument.value or "").startswith("-")
        return argument.name in line.options or has_taken_a_flag
    return argument.name not in given


def _unabbreviated(parse: Parse) -> list[str]:
    """argparse takes the start of a flag's name for the flag."""
    words = []
    for word in parse.words:
        start, equals, value = word.partition("=")
        meant = [name for name in parse.flag_values if f"--{name}".startswith(start)]
        words.append(f"--{meant[0]}{equals}{value}" if len(meant) == 1 else word)
    return words


def _entries(name: str, values: Sequence[str | Given]) -> tuple[Entry, ...]:
    return tuple((next(_CLOCK), name, value) for value in values)


def _without(name: str, entries: Sequence[Entry]) -> tuple[Entry, ...]:
    return tuple(entry for entry in entries if entry[1] != name)


def _settings(entries: Sequence[Entry]) -> list[Setting]:
    return [(name, value) for _, name, value in entries]
