"""The command line as a run records it: without the values of secret flags, or any other secret."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from cfgutil._metrics.flattening import flatten, is_mapping_class
from cfgutil._schema.classes import is_config_class
from cfgutil._support.known_secrets import SECRETS, credential_flags
from cfgutil._support.text import MASK


def masked_command(config: Any) -> list[str]:
    """`sys.argv` with the values of secret flags masked.

    `config` may be None, plain data or a dict of several configs. It may thus not show which fields are
    secret, so the configs that absl's flags hold are consulted too.
    """
    command = list(sys.argv)
    given = flatten(config, is_mapping_class).values() if is_mapping_class(type(config)) else [config]
    configs = [known for known in [*given, *_values_of_dotted_flags(command)] if is_config_class(type(known))]
    # Without a config, `mask_argv` still goes by each class that has had flags.
    if configs or "cfgutil._config.flags.command_line" in sys.modules:
        from cfgutil._config.flags.masking import mask_argv

        for known in configs or [None]:
            command = mask_argv(command, known)
    SECRETS.add_surroundings()
    for position, _, value in credential_flags(command):
        command[position] = command[position].removesuffix(value) + MASK
    return list(map(_masked_word, command))


def _masked_word(word: str) -> str:
    """A flag's name stays, though a short secret may be one of its words."""
    flag, equals, value = word.partition("=")
    if not flag.startswith("-"):
        return SECRETS.masked(word)
    return SECRETS.masked_inside(flag) + equals + SECRETS.masked(value)


def _values_of_dotted_flags(argv: list[str]) -> Iterator[Any]:
    """The value of each absl flag `NAME` for which `argv` has a `--NAME.PATH`."""
    absl = sys.modules.get("absl.flags")
    if absl is None:
        return
    names: set[str] = set()
    for argument in argv:
        if argument.startswith("-"):
            parts = argument.lstrip("-").partition("=")[0].split(".")
            names.update(".".join(parts[:end]) for end in range(1, len(parts)))
    for name in names:
        # There may be no such flag, and one of ml_collections has no value until it is parsed.
        with contextlib.suppress(KeyError, absl.Error):
            yield absl.FLAGS[name].value
