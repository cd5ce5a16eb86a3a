"""The absl flags and the variables that code reads for itself. They are named `--name` and `$NAME`."""

import ast
import functools
import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from cfgutil._code.files import File
from cfgutil._code.inputs import OF_THE_JOB
from cfgutil._schema.descriptions import describe
from cfgutil._support.credentials import names_credential
from cfgutil._support.known_secrets import SECRETS, holds_key
from cfgutil._support.python_source import digest_of, parse

_OF_THE_MACHINE = re.compile(r"(LOCAL_)?RANK|JOB_ID|HOME|USER|PWD|TERM|(PYTHON|LD_LIBRARY_)?PATH|WANDB_.*")


class Settings:
    """Their values at one moment, since a trial may assign to them."""

    def __init__(self, config_classes: Collection[type] = ()) -> None:
        """A flag whose value is of one of these classes gives the trials' config, and does not count."""
        flags = _parsed_flags()
        counted = (flags[name] for name in flags or () if _counts(flags[name], config_classes))
        values = {f"--{flag.name}": describe(flag.value) for flag in counted}
        values |= {f"${name}": repr(text) for name, text in os.environ.items() if not holds_key(name, text)}
        self._digests = {key: digest_of(SECRETS.masked(value)) for key, value in values.items()}

    def digests(self, keys: Iterable[str]) -> dict[str, str]:
        """A variable that is not set, or holds a key, has a digest too. An unknown flag has none."""
        known = (key for key in sorted(keys) if key in self._digests or key.startswith("$"))
        return {key: self._digests.get(key, "unset") for key in known}


def defined_by(modules: Mapping[str, File]) -> set[str]:
    """A config's flags are filed under the script, for its help, so their holders are looked for too."""
    flags = _parsed_flags()
    if flags is None:
        return set()
    found = [flag for module in modules for flag in flags.get_flags_for_module(module)]
    values = [value for file in modules.values() for value in list(file.namespace.values())]
    found += [value for value in values if issubclass(type(value), sys.modules["absl.flags"].FlagHolder)]
    return {f"--{each.name}" for each in found}


@functools.cache
def read_in_file(source: bytes | None) -> set[str]:
    try:
        return read_by([parse(source)]) if source and re.search(rb"FLAGS|environ|getenv", source) else set()
    except (SyntaxError, ValueError, RecursionError):
        return set()


def read_by(nodes: Iterable[ast.AST]) -> set[str]:
    """Those that the code names, as in `FLAGS.decay` and `os.environ.get("DECAY")`."""
    keys = set()
    for part in (part for node in nodes for part in ast.walk(node)):
        match part:
            case ast.Attribute(holder, name, ast.Load()) if _last_name(holder) == "FLAGS":
                keys.add(f"--{name}")
            case ast.Subscript(holder, ast.Constant(str(name)), ast.Load()) if _last_name(holder) == "FLAGS":
                keys.add(f"--{name}")
            case (
                ast.Subscript(holder, ast.Constant(str(name)), ast.Load())
                | ast.Call(ast.Attribute(holder, "get") | holder, [ast.Constant(str(name)), *_])
                | ast.Compare(ast.Constant(str(name)), _, [holder])
            ) if _last_name(holder) in ("environ", "getenv") and _is_setting(name):
                keys.add(f"${name}")
    return keys


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)


def _is_setting(variable: str) -> bool:
    return not (variable.startswith(OF_THE_JOB) or _OF_THE_MACHINE.fullmatch(variable))


def _parsed_flags() -> Any:
    flags = getattr(sys.modules.get("absl.flags"), "FLAGS", None)
    return flags if flags is not None and flags.is_parsed() else None


def _counts(flag: Any, config_classes: Collection[type]) -> bool:
    """The flag of a config's field is a part of the whole config's value."""
    family = getattr(flag, "family", None)
    is_field = family is not None and flag.name != family.line.name
    return not (is_field or names_credential(flag.name) or type(flag.value) in config_classes)
