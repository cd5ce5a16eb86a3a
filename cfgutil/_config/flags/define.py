"""Defining a config's flags in absl, and checking them when a parse ends."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, overload

from absl import flags

from cfgutil._config.flags.absl_flags import ConfigFlag, Family, FieldFlag, parse_under_way
from cfgutil._config.flags.argv import Argument, needs_value, read_argv
from cfgutil._config.flags.command_line import FILES_HELP, PRINT_HELP, CommandLine, is_bool
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import TAG
from cfgutil._schema.options import Option
from cfgutil._schema.syntax.scalars import read_bool

T = TypeVar("T")


class _Holder(flags.FlagHolder[Any]):
    def __init__(self, flag_values: flags.FlagValues, flag: ConfigFlag) -> None:
        super().__init__(flag_values, flag)
        self._family = flag.family

    @property
    def value(self) -> Any:
        """The checked config. Raises `ConfigError` for a missing field that no parse has looked for."""
        config = super().value
        outcome = self._family.outcome()
        if isinstance(outcome, ConfigError):
            raise outcome.with_traceback(None)
        return config


@overload
def DEFINE_dataclass(
    name: str,
    default: type[T],
    help: str | None = None,
    *,
    flag_values: flags.FlagValues = ...,
    references: bool = True,
) -> flags.FlagHolder[T]: ...
@overload
def DEFINE_dataclass(
    name: str,
    default: T,
    help: str | None = None,
    *,
    flag_values: flags.FlagValues = ...,
    references: bool = True,
) -> flags.FlagHolder[T]: ...
def DEFINE_dataclass(
    name: str,
    default: Any,
    help: str | None = None,
    *,
    flag_values: flags.FlagValues = flags.FLAGS,
    references: bool = True,
) -> flags.FlagHolder[Any]:
    """Define `--NAME=FILE`, `--NAME.PATH=VALUE` and `--print_NAME` for a class or an instance.

    >>> import cfgutil, dataclasses
    >>> from absl import flags
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100)])
    >>> own = flags.FlagValues()
    >>> CONFIG = cfgutil.DEFINE_dataclass("config", Train, flag_values=own)
    >>> own(["train.py", "--config.steps=5"])
    ['train.py']
    >>> CONFIG.value
    Train(steps=5)
    """
    line = CommandLine(name, default, references)
    family = Family(line)
    main = ConfigFlag(family, name, f"{help} {FILES_HELP}" if help else FILES_HELP)
    module = sys.argv[0]  # That is absl's name for the main module, whose flags `--help` shows.
    flags.DEFINE_flag(main, flag_values, module)
    for path, option in line.options.items():
        is_switch = is_bool(option.field.node)
        flag = FieldFlag(family, f"{name}.{path}", is_switch, option)
        flag_values[flag.name] = flag
        flag_values.register_flag_by_module(module, flag)
        for other in _unlisted_paths(option):
            if other not in line.options and f"{name}.{other}" not in flag_values:
                flag_values[f"{name}.{other}"] = FieldFlag(family, f"{name}.{other}", is_switch)
    _define_further(family, flag_values, sys.argv[1:])
    flags.DEFINE_bool(line.print_name, False, PRINT_HELP, flag_values, module)
    # Validators run at the end of every parse. One on the config's own flag would make absl read its value
    # each time, and so build the defaults even when JAX parses flags of its own.
    end_parse = functools.partial(_end_parse, family)
    flags.register_validator(line.print_name, end_parse, flag_values=flag_values)  # type: ignore[no-untyped-call]
    return _Holder(flag_values, main)


def flags_parser(argv: Sequence[str], *, flag_values: flags.FlagValues = flags.FLAGS) -> list[str]:
    """Parse a list of your own, list indices and dict keys included. It suits `app.run(flags_parser=...)`.

    >>> import cfgutil, dataclasses
    >>> from absl import flags
    >>> Train = dataclasses.make_dataclass("Train", [("betas", tuple[float, float], (0.9, 0.95))])
    >>> own = flags.FlagValues()
    >>> CONFIG = cfgutil.DEFINE_dataclass("config", Train, flag_values=own)
    >>> cfgutil.flags_parser(["train.py", "--config.betas[1]=0.99"], flag_values=own)
    ['train.py']
    >>> CONFIG.value
    Train(betas=(0.9, 0.99))
    """
    for flag in [flag_values[name] for name in flag_values]:
        if isinstance(flag, ConfigFlag):
            _define_further(flag.family, flag_values, argv[1:])
    if flag_values is not flags.FLAGS:
        return flag_values(argv)
    from absl import app

    return list(app.parse_flags_with_usage(list(argv)))


def _unlisted_paths(option: Option) -> list[str]:
    """The flags that a field has beside its own, and that help leaves out."""
    node, paths = option.field.node, [option.path, *option.other_paths]
    unlisted = paths[1:]
    if node.as_list:
        unlisted += (f"{path}+" for path in paths)
    if node.as_section and node.as_section.may_vary():
        unlisted += (f"{path}.{TAG}" for path in paths)
    return unlisted


def _define_further(family: Family, flag_values: flags.FlagValues, argv: Sequence[str]) -> None:
    """Define the other `--config.…` names in `argv`: indices, dict keys, and typos to report."""
    line = family.line
    arguments = _read(line, flag_values, argv)
    undefok = ",".join(each.value or "" for each in arguments if each.name == "undefok")
    excused = {name.strip() for name in undefok.split(",")}
    for argument in arguments:
        is_negated = argument.value is None and argument.name.startswith(f"no{line.name}.")
        name = argument.name[2:] if is_negated else argument.name
        is_new = name not in flag_values and name not in excused and " " not in name
        if is_new and line.path_in(name) is not None:
            # A typo with no value must not take the next flag for one.
            flag_values[name] = FieldFlag(family, name, argument.value is None or line.is_switch(name))


def _read(line: CommandLine, flag_values: flags.FlagValues, argv: Sequence[str]) -> list[Argument]:
    """absl's own parse will say what is wrong with a flag file."""

    def takes_value(name: str, following: str) -> bool:
        return name == "undefok" or (name in flag_values and not flag_values[name].boolean)

    return read_argv(line, argv, takes_value, problems=[])


def _end_parse(family: Family, prints: bool) -> bool:
    family.join_parse()
    problems = list(_misread_by_absl(family))
    if family.is_repeat() and not (prints or problems):
        family.end_parse(keep=False)
        return True
    outcome = family.outcome()
    if isinstance(outcome, ConfigError):
        problems += outcome.problems
    family.end_parse(keep=not problems)
    if problems or isinstance(outcome, ConfigError):
        raise _FlagError(family.line.root.name, problems)
    if prints:
        from cfgutil._config.flags.parse import print_config

        print_config(outcome)
    return True


class _FlagError(ConfigError, flags.IllegalFlagValueError):
    """What a failed parse raises: absl's error, so that `app.run` prints it, and ours, with the problems."""


def _misread_by_absl(family: Family) -> Iterator[Problem]:
    """absl takes `--config.amp false` as True, and in `--config.name --x` it takes `--x` for the name."""
    line, given = family.line, {flag.name: flag for flag in family.flags if flag.pending}
    frame = parse_under_way() if given else None
    if frame is None:
        return
    # The `argv` of the `FLAGS(argv)` call that is under way need not be `sys.argv`.
    flag_values, argv = frame.f_locals.get("self", flags.FLAGS), frame.f_locals.get("argv", sys.argv)
    for argument in _read(line, flag_values, argv[1:]):
        if argument.name not in given:
            continue
        is_switch = given[argument.name].boolean
        if argument.value is None:
            # A dict's key has no declared type, so with no value it is a switch, unless it is an index.
            if not is_switch or "[" in argument.name:
                yield needs_value(line, argument)
        elif is_switch and argument.is_detached and not read_bool(argument.value):
            message = f"a bool takes its value after an equals sign: write --{argument.name}={argument.value}"
            yield Problem(line.path_in(argument.name) or "", message, f"--{argument.name}")
