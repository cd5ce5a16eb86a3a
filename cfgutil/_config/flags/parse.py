"""A config's flags without absl, and with no global state."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, overload

from cfgutil._config.flags.command_line import CommandLine, Setting, flag_in, is_switch_value
from cfgutil._schema.problems import ConfigError, Problem
from cfgutil._support.text import did_you_mean, encodable

T = TypeVar("T")

_HELP = ("help", "h", "helpshort", "helpfull", "?")


@overload
def parse_args(
    default: type[T], argv: Sequence[str] | None = None, *, name: str = "config", references: bool = True
) -> T: ...
@overload
def parse_args(
    default: T, argv: Sequence[str] | None = None, *, name: str = "config", references: bool = True
) -> T: ...
def parse_args(
    default: Any, argv: Sequence[str] | None = None, *, name: str = "config", references: bool = True
) -> Any:
    """The class or instance `default`, changed by flags. `argv` holds no program name.

    Given a list, this raises `ConfigError`. On `sys.argv` it prints the error and exits, as a command does.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("amp", bool, False)])
    >>> cfgutil.parse_args(Train, ["--config.steps=1e4", "--config.amp"])
    Train(steps=10000, amp=True)
    """
    if isinstance(argv, str) or not all(isinstance(argument, str) for argument in argv or ()):
        raise TypeError('argv is a list of strings, such as ["--config.steps=5"]')
    line = CommandLine(name, default, references)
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


def _parse(line: CommandLine, argv: Sequence[str]) -> Any:
    problems: list[Problem] = []
    settings = list(_settings(line, list(_expanded(argv, (), problems)), problems))
    if any(flag in _HELP for flag, _ in settings):
        from cfgutil._config.flags.help import help_text

        print_and_exit(help_text(line, os.path.basename(sys.argv[0])))
    config, builder = line.build(settings, problems)
    if dict(settings).get(line.print_name, "false").lower() in ("true", "1"):
        from cfgutil._config.record import to_yaml

        print_and_exit(to_yaml(config, builder))
    return config


def _settings(line: CommandLine, argv: list[str], problems: list[Problem]) -> Iterator[Setting]:
    rest = argv[::-1]
    while rest:
        flag, value = flag_in(rest.pop())
        is_ours = flag == line.name or line.path_in(flag) is not None
        if flag in (*_HELP, line.print_name) or (is_ours and value is not None):
            yield flag, "true" if value is None else value
        elif is_ours and line.is_switch(flag):
            yield flag, rest.pop() if rest and is_switch_value(rest[-1]) else "true"
        elif is_ours and rest and not rest[-1].startswith("--"):
            yield flag, rest.pop()
        elif flag.startswith("no") and value is None and line.is_switch(flag[2:]):
            yield flag[2:], "false"
        else:
            problems.append(_about(line, flag, len(argv) - len(rest)))
            if flag and value is None and rest and not rest[-1].startswith("-"):
                rest.pop()  # Most likely its value, which is no second mistake.


def _about(line: CommandLine, flag: str, position: int) -> Problem:
    """Values are not quoted, since one may be a secret."""
    if not flag:
        advice = f"give a file as --{line.name}=FILE and a value as --{line.name}.KEY=VALUE"
        return Problem("", f"this is not a flag; {advice}", f"argument {position}")
    name = flag[2:] if flag.startswith(f"no{line.name}.") else flag
    path = line.path_in(name) or name
    if name == line.name or (name != path and path in line.places):
        reason = "needs a value" if name == flag else "takes no value, and is only for a bool"
        return Problem(line.path_in(name) or "", f"the flag {reason}", f"--{flag}")
    from cfgutil._config.suggestions import nearest_path

    near = nearest_path(line.root, path.replace("-", "_").split("."))
    hint = f"; did you mean --{line.name}.{near}?" if near else did_you_mean(f"--{flag}", [f"--{line.name}"])
    return Problem(line.path_in(name) or "", f"unknown flag{hint}", f"--{flag}")


def _expanded(argv: Sequence[str], within: tuple[str, ...], problems: list[Problem]) -> Iterator[str]:
    """`argv` with the lines of each `--flagfile` in its place, as absl reads them."""
    arguments = iter(argv)
    for argument in arguments:
        flag, value = flag_in(argument)
        if flag != "flagfile":
            yield argument
            continue
        from cfgutil._config.files.limits import Unreadable
        from cfgutil._config.files.storage import read_text

        name = next(arguments, "") if value is None else value
        try:
            lines = [] if name in within else [line.strip() for line in read_text(name).split("\n")]
        except Unreadable as error:
            problems.append(Problem("", error.message, f"--flagfile={name}"))
        else:
            flags = [line for line in lines if line and not line.startswith(("#", "//"))]
            yield from _expanded(flags, (*within, name), problems)
