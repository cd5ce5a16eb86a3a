"""The absl flags that the project's modules may read. Their values decide a result, as the code does."""

import re
import sys
from collections.abc import Collection, Iterable
from typing import Any

from cfgutil._code.files import File
from cfgutil._schema.descriptions import describe
from cfgutil._support.python_source import digest_of


def digests(config_classes: Collection[type] = ()) -> dict[str, str]:
    """Of each flag's value by `--name`, without the flags that give the trials' own config."""
    flags = _parsed_flags()
    counted = (flags[name] for name in flags or () if _counts(flags[name], config_classes))
    # `describe` knows a credential by the name that it stands under.
    return {f"--{flag.name}": digest_of(describe({flag.name: flag.value})) for flag in counted}


def defined_by(modules: Iterable[str]) -> set[str]:
    flags = _parsed_flags()
    return {f"--{flag.name}" for module in modules if flags for flag in flags.get_flags_for_module(module)}


def named_in(loaded: Iterable[File]) -> set[str]:
    names = (name for file in loaded for name in re.findall(rb"FLAGS(?:\.|\[.)(\w+)", file.source or b""))
    return {f"--{name.decode()}" for name in names}


def _parsed_flags() -> Any:
    flags = getattr(sys.modules.get("absl.flags"), "FLAGS", None)
    return flags if flags is not None and flags.is_parsed() else None


def _counts(flag: Any, config_classes: Collection[type]) -> bool:
    """The flag of a config's field is a part of the whole config's value."""
    family = getattr(flag, "family", None)
    is_field = family is not None and flag.name != family.line.name
    return not is_field and type(flag.value) not in config_classes
