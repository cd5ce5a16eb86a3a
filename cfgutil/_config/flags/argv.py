"""The one reader of command lines. It splits a list of words into flags, by absl's rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from cfgutil._config.flags.command_line import CommandLine
from cfgutil._schema.errors import Problem
from cfgutil._schema.syntax import scalars

TakesValue = Callable[[str, str], bool]
"""Whether somebody else's flag, given by its name, takes the word that follows it."""


class Argument:
    """A flag with its value, or with no `name` a word that is no flag. `position` counts from 1."""

    __slots__ = ("is_detached", "is_ours", "name", "position", "value")

    def __init__(self, name: str, value: str | None, position: int) -> None:
        self.name = name
        self.value = value  # None if the flag has none.
        self.position = position
        self.is_ours = False
        self.is_detached = False  # Whether the value was the next word.


def read_argv(
    line: CommandLine, argv: Sequence[str], takes_value: TakesValue, problems: list[Problem]
) -> list[Argument]:
    """The arguments in `argv` and in its flag files."""
    words = list(_with_flag_files(argv, (), problems))
    end = words.index("--") if "--" in words else len(words)
    arguments, position = [], 0
    while position < end:
        name, value = split_flag(words[position])
        argument = Argument(name, value if name else words[position], position + 1)
        position += 1
        following = words[position] if position < end else None
        if name and _reads_next_word(line, argument, following, takes_value):
            argument.value, argument.is_detached = following, True
            position += 1
        arguments.append(argument)
    return arguments + [Argument("", word, number) for number, word in enumerate(words[end + 1 :], end + 2)]


def _reads_next_word(
    line: CommandLine, argument: Argument, following: str | None, takes_value: TakesValue
) -> bool:
    """Work out whose flag this is, and give a switch its value. True if the next word is its value."""
    name, is_bare = argument.name, argument.value is None
    positive = name.removeprefix("no")
    if is_bare and positive != name and (positive == line.print_name or line.is_switch(positive)):
        argument.name, argument.value, argument.is_ours = positive, "false", True
        return False
    argument.is_ours = name in (line.name, line.print_name) or line.path_in(name) is not None
    if not is_bare:
        return False
    if name == line.print_name or line.is_switch(name):
        argument.value = "true"
        return name != line.print_name and following is not None and _is_switch_value(following)
    if following is None:
        return False
    return not following.startswith("--") if argument.is_ours else takes_value(name, following)


def _is_switch_value(word: str) -> bool:
    return scalars.read_bool(word) is not None or word in scalars.NONES


def split_flag(word: str) -> tuple[str, str | None]:
    """The name and the value in `--name=value`. The name is "" if this is no flag."""
    if not word.startswith("-"):
        return "", None
    name, has_value, value = word.removeprefix("-").removeprefix("-").partition("=")
    return name, value if has_value else None


def needs_value(line: CommandLine, argument: Argument) -> Problem:
    return Problem(line.path_in(argument.name) or "", "the flag needs a value", f"--{argument.name}")


def _with_flag_files(argv: Sequence[str], within: tuple[str, ...], problems: list[Problem]) -> Iterator[str]:
    """`argv` with the lines of each `--flagfile` in its place. What follows `--` is no flag."""
    words = iter(argv)
    for word in words:
        flag, value = split_flag(word)
        if word == "--":
            yield from (word, *words)
        elif flag != "flagfile":
            yield word
        else:
            name = next(words, "") if value is None else value
            lines = [] if name in within else _lines_of(name, problems)
            yield from _with_flag_files(lines, (*within, name), problems)


def _lines_of(name: str, problems: list[Problem]) -> list[str]:
    from cfgutil._config.sources.files.limits import Unreadable
    from cfgutil._config.sources.files.storage import read_text

    try:
        lines = [line.strip() for line in read_text(name).split("\n")]
    except Unreadable as error:
        problems.append(Problem("", error.message, f"--flagfile={name}"))
        return []
    return [line for line in lines if line and not line.startswith(("#", "//"))]
