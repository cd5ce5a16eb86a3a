"""The one reader of command lines. It splits a list of words into flags, by absl's rules."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence

from cfgutil._config.flags.command_line import CommandLine
from cfgutil._schema.compile import ANY
from cfgutil._schema.errors import Problem, warn
from cfgutil._schema.syntax import scalars

TakesValue = Callable[[str, str], bool]
"""Whether somebody else's flag, given by its name, takes the word that follows it."""


class Argument:
    """A flag with its value, or with no `name` a word that is no flag. `position` counts from 1."""

    __slots__ = ("is_after_end", "is_bare", "is_detached", "is_ours", "merges", "name", "position", "value")

    def __init__(self, name: str, value: str | None, position: int, is_after_end: bool = False) -> None:
        self.name = name
        self.value = value  # None if the flag has none.
        self.position = position
        self.is_after_end = is_after_end  # Whether it follows `--`.
        self.is_bare = value is None  # Whether it was written with no equals sign.
        self.is_ours = False
        self.is_detached = False  # Whether the value was the next word.
        self.merges = False  # Whether a mapping in the value merges into a dict, as in Hydra.


def read_argv(
    line: CommandLine, words: Sequence[str], takes_value: TakesValue, respell: Callable[[str], str]
) -> list[Argument]:
    """The arguments in `words`. `respell` gives the usual name of a flag that was written another way."""
    end = words.index("--") if "--" in words else len(words)
    arguments, position = [], 0
    while position < end:
        name, value = split_flag(words[position])
        argument = Argument(name and respell(name), value if name else words[position], position + 1)
        position += 1
        following = words[position] if position < end else None
        if name and _reads_next_word(line, argument, following, takes_value):
            argument.value, argument.is_detached = following, True
            position += 1
        arguments.append(argument)
    rest = enumerate(words[end + 1 :], end + 2)
    return arguments + [Argument("", word, number, is_after_end=True) for number, word in rest]


def _reads_next_word(
    line: CommandLine, argument: Argument, following: str | None, takes_value: TakesValue
) -> bool:
    """Work out whose flag this is, and give a switch its value. True if the next word is its value."""
    name = argument.name
    argument.is_ours = line.owns(name)
    if not argument.is_bare:
        return False
    positive = name.removeprefix("no")
    if not argument.is_ours and (positive == line.print_name or line.is_switch(positive)):
        argument.name, argument.value, argument.is_ours = positive, "false", True
        return False
    if name == line.print_name or line.is_switch(name):
        argument.value = "true"
        return name != line.print_name and following is not None and _is_switch_value(following)
    if following is None:
        return False
    if not argument.is_ours:
        return takes_value(name, following)
    is_setting = "=" in following and all(node.as_section for node in line.nodes_of(name) or [ANY])
    return not (
        following.startswith("--")
        or line.owns(split_flag(following)[0])
        or (is_setting and "{" not in following)
    )


def _is_switch_value(word: str) -> bool:
    return scalars.read_bool(word) is not None or word in scalars.NONES


def split_flag(word: str) -> tuple[str, str | None]:
    """The name and the value in `--name=value`. The name is "" if this is no flag, as `-1` is not."""
    if not word.startswith("-") or word[1:].removeprefix(".")[:1].isdigit():
        return "", None
    name, has_value, value = word.removeprefix("-").removeprefix("-").partition("=")
    return name, value if has_value else None


def needs_value(line: CommandLine, argument: Argument) -> Problem:
    return Problem(line.path_in(argument.name) or "", "the flag needs a value", f"--{argument.name}")


def with_flag_files(
    argv: Sequence[str], problems: list[Problem] | None, within: tuple[str, ...] = ()
) -> Iterator[str]:
    """`argv` with the lines of each `--flagfile` in its place. What follows `--` is no flag.

    With no list for `problems` this is a look ahead of absl, which will read the files too and say what is
    wrong with them. It must then leave a pipe alone.
    """
    words = iter(argv)
    for word in words:
        flag, value = split_flag(word)
        if word == "--":
            yield from (word, *words)
        elif flag != "flagfile":
            yield word
        else:
            name = next(words, None) if value is None else value
            lines = _lines_of(name, problems, within)
            yield from with_flag_files(lines, problems, (*within, name or ""))


def _lines_of(name: str | None, problems: list[Problem] | None, within: tuple[str, ...]) -> list[str]:
    from cfgutil._config.sources.files.limits import Unreadable
    from cfgutil._config.sources.files.storage import read_text

    if problems is None:
        if not name or name in within or not os.path.isfile(os.path.expanduser(name)):
            return []
        problems = []
    if name is None:
        problems.append(Problem("", "the flag needs a value", "--flagfile"))
        return []
    if name in within:
        warn(f"the flag file {name!r} names itself, and is read only once; remove that line")
        return []
    try:
        lines = [line.strip() for line in read_text(name).split("\n")]
    except Unreadable as error:
        problems.append(Problem("", error.message, f"--flagfile={name}"))
        return []
    return [line for line in lines if line and not line.startswith(("#", "//"))]
