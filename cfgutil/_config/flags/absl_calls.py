"""What absl is in the middle of. It tells a flag nothing about that, so this is read from the stack."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

from absl import flags

# The methods that parse a command line, each with its module.
_CALL = ("absl.flags._flagvalues", "__call__")
_ARGPARSE = ("absl.flags.argparse_flags", "parse_known_args")


class Parse:
    """One reading of a command line, by `FLAGS(argv)` or by `argparse_flags`."""

    def __init__(self, frame: FrameType) -> None:
        self.frame = frame
        self.is_argparse = _method_of(frame) == _ARGPARSE
        variables = frame.f_locals
        parser = variables["self"]
        self.flag_values: flags.FlagValues = parser._inherited_absl_flags if self.is_argparse else parser
        self.is_abbreviating: bool = self.is_argparse and parser.allow_abbrev

        self.words = list(variables.get("args") or ())
        """They include the lines of the flag files, which may be pipes and cannot be read again."""


def parses_of(flag: flags.Flag[bool]) -> list[Parse]:
    """The parses under way that know this flag, outermost first. A file or a subcommand may start another."""
    parses = [Parse(frame) for frame in _stack() if _method_of(frame) in (_CALL, _ARGPARSE)]
    return [parse for parse in reversed(parses) if _has(parse.flag_values, flag)]


class Access:
    """The code that is reading or setting a flag's `value`, directly or through aliases."""

    def __init__(self) -> None:
        frames = (frame for frame in _stack() if not _method_of(frame)[0].startswith("cfgutil."))
        self.frame = next(frame for frame in frames if frame.f_code.co_name != "value")

    def is_from(self, function: str) -> bool:
        """Whether it is absl's function of this name."""
        module, name = _method_of(self.frame)
        return name == function and module.startswith("absl.")

    def new_alias(self) -> flags.Flag[object] | None:
        """The alias whose constructor this is, which hands its default on to the flag that it stands for."""
        above = self.frame.f_back
        is_new = self.is_from("_set_default") and above is not None and above.f_code.co_name == "__init__"
        return self.frame.f_locals["self"] if is_new else None

    def is_for_validator(self) -> bool:
        frames = (self.frame, self.frame.f_back)  # Before Python 3.12 a comprehension has a frame too.
        return any(frame and frame.f_code.co_name == "_get_input_to_checker_function" for frame in frames)


class ModuleRun:
    """One run of a module's code, given by its global variables."""

    def __init__(self, variables: dict[str, object]) -> None:
        self._name = variables.get("__name__")
        self._spec = variables.get("__spec__")  # Each import and each reload makes a new one.

    def repeats(self, earlier: ModuleRun) -> bool:
        return self._name == earlier._name and self._spec is not earlier._spec


def _has(flag_values: flags.FlagValues | None, flag: flags.Flag[bool]) -> bool:
    return flag_values is not None and flag.name in flag_values and flag_values[flag.name] is flag


def _method_of(frame: FrameType) -> tuple[str, str]:
    return frame.f_globals.get("__name__") or "", frame.f_code.co_name


def _stack() -> Iterator[FrameType]:
    frame = sys._getframe().f_back
    while frame:
        yield frame
        frame = frame.f_back
