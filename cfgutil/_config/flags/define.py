"""Defining a config's flags in absl, and checking them when a parse ends."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, overload

from absl import flags

from cfgutil._config.flags.absl_flags import ConfigFlag, Family, FieldFlag, parse_under_way
from cfgutil._config.flags.command_line import (
    FILES_HELP,
    PRINT_HELP,
    CommandLine,
    flag_in,
    is_bool,
    is_switch_value,
)
from cfgutil._config.outline import Place
from cfgutil._schema import words
from cfgutil._schema.given import TAG
from cfgutil._schema.problems import ConfigError, Problem

T = TypeVar("T")


class _Holder(flags.FlagHolder[Any]):
    def __init__(self, flag_values: flags.FlagValues, flag: ConfigFlag) -> None:
        super().__init__(flag_values, flag)
        self._family = flag.family

    @property
    def value(self) -> Any:
        """The checked config. Raises `ConfigError` for a missing field that no parse has looked for."""
        config = super().value
        if error := self._family.outcome().error:
            raise error.with_traceback(None)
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
    family = Family(line := CommandLine(name, default, references))
    main = ConfigFlag(family, name, f"{help} {FILES_HELP}" if help else FILES_HELP)
    module = sys.argv[0]  # That is absl's name for the main module, whose flags `--help` shows.
    flags.DEFINE_flag(main, flag_values, module)
    for path, place in line.places.items():
        node = place.field.node
        flag_values[f"{name}.{path}"] = flag = FieldFlag(family, f"{name}.{path}", is_bool(node), place)
        flag_values.register_flag_by_module(module, flag)
        for other in _other_paths(place):
            if (unlisted := f"{name}.{other}") not in flag_values and other not in line.places:
                flag_values[unlisted] = FieldFlag(family, unlisted, is_bool(node))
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


def _other_paths(place: Place) -> list[str]:
    """The flags that a field has beside its own, and that help leaves out."""
    node = place.field.node
    endings = ["+"] * bool(node.as_items) + [f".{TAG}"] * bool(node.as_section and node.as_section.may_vary())
    return place.spellings[1:] + [path + ending for path in place.spellings for ending in endings]


def _define_further(family: Family, flag_values: flags.FlagValues, argv: Sequence[str]) -> None:
    """Define the other `--config.…` names in `argv`: indices, dict keys, and slips to report."""
    line, arguments = family.line, _arguments(flag_values, argv)
    excused = _excused(arguments)
    for argument, following in zip(arguments, [*arguments[1:], "--"], strict=False):
        flag, value = flag_in(argument)
        name = flag[2:] if flag.startswith(f"no{line.name}.") and value is None else flag
        is_new = name not in flag_values and name not in excused and " " not in name
        if is_new and line.path_in(name) is not None:
            # A slip with no value must not take the next flag for one.
            is_bare = name != flag or (value is None and following.startswith("--") and "[" not in name)
            flag_values[name] = FieldFlag(family, name, line.is_switch(name) or is_bare)


def _arguments(flag_values: flags.FlagValues, argv: Sequence[str]) -> list[str]:
    arguments = list(argv)
    with contextlib.suppress(flags.Error):  # The parse itself will say what is wrong with a flag file.
        arguments = flag_values.read_flags_from_files(arguments, force_gnu=False)
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def _excused(arguments: list[str]) -> set[str]:
    """The names that `--undefok` allows to be unknown."""
    pairs = zip(map(flag_in, arguments), [*arguments[1:], ""], strict=False)
    lists = [following if value is None else value for (flag, value), following in pairs if flag == "undefok"]
    return {name.strip() for names in lists for name in names.split(",")}


def _end_parse(family: Family, prints: bool) -> bool:
    family.join_parse()
    problems = list(_detached_values(family))
    if family.is_repeat() and not (prints or problems):
        family.end_parse(keep=False)
        return True
    outcome = family.outcome()
    problems += outcome.error.problems if outcome.error else ()
    family.end_parse(keep=not problems)
    if problems:
        raise _FlagError(family.line.root.name, problems)
    if prints:
        from cfgutil._config.flags.parse import print_and_exit
        from cfgutil._config.record import to_yaml

        print_and_exit(to_yaml(outcome.config, outcome.builder))
    return True


class _FlagError(ConfigError, flags.IllegalFlagValueError):
    """What a failed parse raises: absl's error, so that `app.run` prints it, and ours, with the problems."""


def _detached_values(family: Family) -> Iterator[Problem]:
    """absl takes `--config.amp false` as True and a stray word, and tells a flag nothing of the next word."""
    switches = {flag.name for flag in family.flags if flag.boolean and flag.pending}
    arguments = _being_parsed() if switches else []
    for argument, following in itertools.pairwise(arguments):
        flag, value = flag_in(argument)
        is_not_true = is_switch_value(following) and not words.read_bool(following)
        if flag in switches and value is None and is_not_true:
            message = f"a bool takes its value after an equals sign: write --{flag}={following}"
            yield Problem(family.line.path_in(flag) or "", message, f"--{flag}")


def _being_parsed() -> list[str]:
    """The `argv` of the `FLAGS(argv)` call that is under way, which need not be `sys.argv`."""
    names = frame.f_locals if (frame := parse_under_way()) else {}
    return _arguments(names.get("self", flags.FLAGS), names.get("argv", sys.argv)[1:])
