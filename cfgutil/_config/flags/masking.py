"""A command line without the values of its `Secret` flags, as a run records it."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.flags.argv import split_flag
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.options import nodes_along
from cfgutil._schema.secrets import is_secret
from cfgutil._support.text import MASK


def mask_argv(argv: Sequence[str], cfg: object) -> list[str]:
    """`argv` without the values of flags that give secrets of `cfg`, whatever name the config's flag has."""
    masked = list(argv)
    if not is_config_class(type(cfg)):
        return masked
    for position, word in enumerate(masked):
        name, value = split_flag(word)
        if not any(is_secret(cfg, path) for path in _paths_in(name)):
            continue
        if value is None and position + 1 < len(masked):
            masked[position + 1] = MASK
        elif value is not None and not _names_a_variant(cfg, name, value):
            masked[position] = f"{word.partition('=')[0]}={MASK}"
    return masked


def _paths_in(flag: str) -> list[str]:
    """The flag's own name may hold dots, and the config may be a section of that flag's class."""
    keys = flag.rstrip("+").split(".")
    return [".".join(keys[n:]) for n in range(1, len(keys))]


def _names_a_variant(cfg: object, flag: str, value: str) -> bool:
    """That is the one value that is safe to show for a section that has a secret."""
    nodes = [node for step in nodes_along(root_of(cfg), flag.split(".")[1:]) for node in step]
    section = nodes[-1].as_section if nodes else None
    return bool(section and section.find(value)) and not any(node.secret for node in nodes)
