"""The command line as a run records it: without the values of `Secret` flags."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

from cfgutil._metrics.flattening import flatten, is_nested


def masked_command(config: Any) -> list[str]:
    """A run may be given no config, a dict of it, or one of several, so the flags are asked too."""
    command = list(sys.argv)
    given = flatten(config).values() if is_nested(type(config)) else [config]
    for known in filter(dataclasses.is_dataclass, [*given, *_values_of_dotted_flags(command)]):
        from cfgutil._config.secrets import mask_argv

        command = mask_argv(command, known)
    return command


def _values_of_dotted_flags(argv: list[str]) -> Iterator[Any]:
    """The value of each absl flag `NAME` for which `argv` has a `--NAME.PATH`."""
    if (absl := sys.modules.get("absl.flags")) is None:
        return
    paths = (word.lstrip("-").partition("=")[0].split(".") for word in argv if word.startswith("-"))
    for name in {".".join(path[:end]) for path in paths for end in range(1, len(path))}:
        # There may be no such flag, and one of ml_collections has no value until it is parsed.
        with contextlib.suppress(KeyError, absl.Error):
            yield absl.FLAGS[name].value
