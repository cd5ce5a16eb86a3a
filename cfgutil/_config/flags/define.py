"""Defining a config's flags in absl, and checking them when a parse ends."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, TypeVar, overload

from absl import flags

from cfgutil._config.flags.absl_flags import ConfigFlag, FieldFlag
from cfgutil._config.flags.argv import with_flag_files
from cfgutil._config.flags.command_line import CommandLine, is_bool, taken_in
from cfgutil._config.flags.family import Family, excused_by
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.given import TAG
from cfgutil._schema.options import Option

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
    prefix: bool = True,
) -> flags.FlagHolder[T]: ...
@overload
def DEFINE_dataclass(
    name: str,
    default: T,
    help: str | None = None,
    *,
    flag_values: flags.FlagValues = ...,
    references: bool = True,
    prefix: bool = True,
) -> flags.FlagHolder[T]: ...
def DEFINE_dataclass(
    name: str,
    default: Any,
    help: str | None = None,
    *,
    flag_values: flags.FlagValues = flags.FLAGS,
    references: bool = True,
    prefix: bool = True,
) -> flags.FlagHolder[Any]:
    """Define `--NAME=FILE`, `--NAME.PATH=VALUE` and `--print_NAME` for a class or an instance.

    With `prefix=False` each field is also `--PATH=VALUE`, unless another flag has its name.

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
    line = CommandLine(name, default, references, prefix, () if prefix else taken_in(flag_values, name))
    module = sys._getframe(1).f_globals.get("__spec__")  # Each import and each reload makes a new one.
    main = _flag_named(name, flag_values)
    if isinstance(main, ConfigFlag) and _is_reload(module, main.family.module):
        # As with absl's own flags, a module that is reloaded keeps what its flags were given.
        main.family.line, main.family.module = line, module
    elif main is not None and not main.allow_override:
        raise flags.DuplicateFlagError.from_flag(name, flag_values)
    else:
        main = _define_family(Family(line, module), flag_values)
    main.help = help or ""
    _define_fields(main.family, flag_values)
    # `argparse_flags` takes its list of flags before it reads any words.
    _define_further(main.family, flag_values, list(with_flag_files(sys.argv[1:], problems=None)))
    return _Holder(flag_values, main)


def flags_parser(argv: Sequence[str], *, flag_values: flags.FlagValues = flags.FLAGS) -> list[str]:
    """Parse a list of your own with absl. It suits `app.run(flags_parser=...)`.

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
    if flag_values is not flags.FLAGS:
        return flag_values(argv)
    from absl import app

    return list(app.parse_flags_with_usage(list(argv)))


class _ReadFlagsFromFiles:
    """Stands in for this public method of a `FlagValues`, which every parse calls first, with its words.

    absl shows a flag only its own value, and has no other way to see what is left over.
    """

    def __init__(self, flag_values: flags.FlagValues) -> None:
        self._flag_values = flag_values

    def __call__(self, argv: Sequence[str], force_gnu: bool = True) -> list[str]:
        values = self._flag_values
        words = type(values).read_flags_from_files(values, argv, force_gnu)
        whole = _unabbreviated(words, values) if force_gnu else words  # Only argparse forces that.
        for family in [flag for name in list(values) if isinstance(flag := values[name], Family)]:
            _define_further(family, values, whole)
            family.begin_parse(whole, values, stops_at_a_word=not (force_gnu or values.is_gnu_getopt()))
        return words


def _unabbreviated(words: Sequence[str], flag_values: flags.FlagValues) -> list[str]:
    """argparse takes the start of a flag's name for the flag."""
    whole = []
    for word in words:
        start, equals, value = word.partition("=")
        meant = [name for name in flag_values if f"--{name}".startswith(start)]
        whole.append(f"--{meant[0]}{equals}{value}" if len(meant) == 1 else word)
    return whole


def _is_reload(module: Any, earlier: Any) -> bool:
    return (
        module is not None and earlier is not None and module is not earlier and module.name == earlier.name
    )


def _define_family(family: Family, flag_values: flags.FlagValues) -> ConfigFlag:
    vars(flag_values)["read_flags_from_files"] = _ReadFlagsFromFiles(flag_values)
    flags.DEFINE_flag(family, flag_values, _main_module())
    # The check is given this flag's value. That of the config's own flag would build the defaults at the end
    # of every parse, even when JAX parses flags of its own.
    flags.register_validator(family.name, family.check, flag_values=flag_values)  # type: ignore[no-untyped-call]
    main = ConfigFlag(family)
    flags.DEFINE_flag(main, flag_values, _main_module())
    return main


def _define_fields(family: Family, flag_values: flags.FlagValues) -> None:
    """After a reload most flags are there already, and those of fields that are gone leave the help."""
    line = family.line
    listed = flag_values.flags_by_module_dict().setdefault(_main_module(), [])
    listed[:] = (flag for flag in listed if not _is_field_of(family, flag))
    for path, option in line.options.items():
        is_switch = is_bool(option.field.node) and all(is_bool(twin.field.node) for twin in option.twins)
        shortest = line.flag_for(path)
        flag = _define_field(family, flag_values, shortest, is_switch, option)
        if not option.is_plain_section:
            listed.append(flag)
        if shortest == path:
            _define_field(family, flag_values, f"{line.name}.{path}", is_switch, option)
        for other in _unlisted_paths(option):
            if other not in line.options:
                for name in {f"{line.name}.{other}", line.flag_for(other)}:
                    _define_field(family, flag_values, name, is_switch and not name.endswith(("+", TAG)))


def _define_field(
    family: Family, flag_values: flags.FlagValues, name: str, is_switch: bool, option: Option | None = None
) -> flags.Flag[Any]:
    flag = _flag_named(name, flag_values)
    if isinstance(flag, FieldFlag) and flag.family is family:
        flag.boolean, flag.option = is_switch, option
    else:
        flag = flag_values[name] = FieldFlag(family, name, is_switch, option)
    return flag


def _flag_named(name: str, flag_values: flags.FlagValues) -> flags.Flag[Any] | None:
    return flag_values[name] if name in flag_values else None  # noqa: SIM401 - it has no `get`


def _is_field_of(family: Family, flag: object) -> bool:
    return isinstance(flag, FieldFlag) and flag.family is family


def _main_module() -> str:
    """absl's name for the main module, whose flags `--help` shows."""
    return sys.argv[0]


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
    arguments = family.read(argv, flag_values)
    excused = excused_by(arguments)
    for argument in arguments:
        name = argument.name
        if argument.value is None and not argument.is_ours:
            name = name.removeprefix("no")
        path = line.path_in(name)
        if path is None or (path in line.options and name in flag_values) or name in excused or " " in name:
            continue
        if name not in flag_values or _is_field_of(family, flag_values[name]):
            # A typo with no value must not take the next flag for one.
            _define_field(family, flag_values, name, argument.value is None or line.is_switch(name))
