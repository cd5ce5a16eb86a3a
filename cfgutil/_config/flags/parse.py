"""A config's flags without absl."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from typing import Any, TypeVar, overload

from cfgutil._config.flags.argv import Argument, needs_value, read_argv, with_flag_files
from cfgutil._config.flags.command_line import HELP_FLAGS, CommandLine, Setting
from cfgutil._config.flags.spelling import in_our_forms, usual_name
from cfgutil._config.stages import Loaded
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._support.text import did_you_mean, encodable

T = TypeVar("T")

_ABSL_BOOLS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)


@overload
def parse_args(
    default: type[T],
    argv: Sequence[str] | None = None,
    *,
    name: str = "config",
    references: bool = True,
    prefix: bool = True,
) -> T: ...
@overload
def parse_args(
    default: T,
    argv: Sequence[str] | None = None,
    *,
    name: str = "config",
    references: bool = True,
    prefix: bool = True,
) -> T: ...
def parse_args(
    default: Any,
    argv: Sequence[str] | None = None,
    *,
    name: str = "config",
    references: bool = True,
    prefix: bool = True,
) -> Any:
    """The class or instance `default`, changed by flags. `argv` holds no program name.

    Given a list, this raises `ConfigError`. On `sys.argv` it prints the error and exits, as a command does.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("amp", bool, False)])
    >>> cfgutil.parse_args(Train, ["--config.steps=1e4", "--config.amp"])
    Train(steps=10000, amp=True)
    >>> cfgutil.parse_args(Train, ["--steps", "5", "--no-amp"], prefix=False)
    Train(steps=5, amp=False)
    """
    if isinstance(argv, str) or not all(isinstance(argument, str) for argument in argv or ()):
        raise TypeError('argv is a list of strings, such as ["--config.steps=5"]')
    line = CommandLine(name, default, references, prefix)
    try:
        return _parse(line, sys.argv[1:] if argv is None else argv)
    except ConfigError as error:
        if argv is not None:
            raise
        print(f"{error}\nPass --help to see the flags.", file=sys.stderr)
        raise SystemExit(2) from None


def print_and_exit(text: str) -> None:
    try:
        # YAML reads the escapes that this may add, and text that needs one is always in quotes.
        print(encodable(text, sys.stdout.encoding).rstrip("\n"), flush=True)
    except BrokenPipeError:  # As under `| head`. Python would complain once more when it closes stdout.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise SystemExit(0)


def _parse(line: CommandLine, argv: Sequence[str]) -> object:
    problems: list[Problem] = []
    words = list(with_flag_files(argv, problems))
    arguments = in_our_forms(
        line, read_argv(line, words, _may_be_its_value, functools.partial(usual_name, line))
    )
    if any(argument.name in HELP_FLAGS for argument in arguments):
        from cfgutil._config.flags.help_page import help_page

        print_and_exit(help_page(line, os.path.basename(sys.argv[0])))
    settings: list[Setting] = []
    prints = False
    for before, argument in zip([None, *arguments], arguments, strict=False):
        if not argument.name:
            problems.append(_about_word(line, before, argument))
        elif not argument.is_ours or argument.value is None:
            problems.append(_about(line, argument))
        elif argument.name != line.print_name:
            settings.append(Setting(argument.name, argument.value, merges=argument.merges))
        elif argument.value.lower() in _ABSL_BOOLS:
            prints = _ABSL_BOOLS[argument.value.lower()]
        else:
            problems.append(Problem("", "expected true or false", f"--{argument.name}"))
    loaded = line.load(settings, problems)
    if prints:
        print_config(loaded)
    return loaded.config


def print_config(loaded: Loaded) -> None:
    from cfgutil._config.export.save import to_yaml

    print_and_exit(to_yaml(loaded.config, loaded.origin))


def _may_be_its_value(flag: str, following: str) -> bool:
    """The word after an unknown flag is most likely its value, and no second mistake."""
    return not following.startswith("-")


def _about_word(line: CommandLine, before: Argument | None, argument: Argument) -> Problem:
    from cfgutil._config.flags.leftovers import advice_on

    advice = advice_on(line, before, argument.value or "")
    usage = f"give a file as --{line.name}=FILE and a value as --{line.flag_for('KEY')}=VALUE"
    return Problem("", advice or f"this is not a flag; {usage}", f"argument {argument.position}")


def _about(line: CommandLine, argument: Argument) -> Problem:
    """Values are not quoted, since one may be a secret."""
    from cfgutil._schema.suggestions import Suggestions

    flag = argument.name
    name = flag if line.owns(flag) or not line.owns(flag.removeprefix("no")) else flag[2:]
    path = line.path_in(name) or ""
    if name in (line.name, line.print_name) or line.nodes_of(name):
        if name == flag:
            return needs_value(line, argument)
        return Problem(path, "the flag takes no value, and is only for a bool", f"--{flag}")
    near = Suggestions(line.root).nearest_path(tuple((path or name).replace("-", "_").split(".")))
    if near:
        meant = " or ".join(f"--{line.flag_for(each)}" for each in near.split(" or "))
        return Problem(path, f"unknown flag; did you mean {meant}?", f"--{flag}")
    hint = did_you_mean(f"--{flag}", [f"--{line.name}", f"--{line.print_name}"])
    return Problem(path, f"unknown flag{hint}", f"--{flag}")
