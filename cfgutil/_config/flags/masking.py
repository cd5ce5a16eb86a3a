"""A command line without the values of its `Secret` flags, as a run records it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from cfgutil._config.flags.argv import split_flag
from cfgutil._config.flags.command_line import ALIASES_BY_CLASS
from cfgutil._config.flags.spelling import fields_with_underscores
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import nodes_along
from cfgutil._schema.secrets import is_secret, leads_to_secret
from cfgutil._support.text import MASK


def mask_argv(argv: Sequence[str], cfg: object = None) -> list[str]:
    """`argv` without the secrets of `cfg`, and of each class that has had flags in this process."""
    classes = dict(ALIASES_BY_CLASS)
    if is_config_class(type(cfg)):
        classes.setdefault(type(cfg), {})
    masked = list(argv)
    for cls, aliases in classes.items():
        for position, word in _replacements(argv, cls, aliases):
            masked[position] = word
    return masked


def _replacements(argv: Sequence[str], cls: type, aliases: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    root = root_of(cls)
    for position, word in enumerate(argv):
        # A flag that has lost its hyphens gives the config nothing, but its value is still a secret.
        name, value = split_flag(word if word.startswith("-") or "=" not in word else f"--{word.strip()}")
        if not name:
            continue
        following = list(itertools.takewhile(lambda each: not each.startswith("--"), argv[position + 1 :]))
        text = value or next(iter(following), "")
        readings = list(_paths_in(root, aliases.get(name, name)))
        secrets = [path for path in readings if is_secret(cls, path)]
        if not secrets and not _may_be_the_whole(root, readings, text):
            continue
        if secrets and all(_names_a_variant(root, path, text) for path in secrets):
            continue
        if value:
            yield position, f"{word.partition('=')[0]}={MASK}"
        else:  # With stray spaces the value may be spread over several words.
            yield from ((position + number, MASK) for number in range(1, len(following) + 1))


def _paths_in(root: Node, flag: str) -> Iterator[str]:
    """The flag may have no prefix or one with dots, and the config may be a section of that flag's class."""
    keys = flag.rstrip("+").split(".")
    return (fields_with_underscores(root, ".".join(keys[n:])) for n in range(len(keys)))


def _may_be_the_whole(root: Node, readings: Sequence[str], value: str) -> bool:
    """As in `--config={token: abc}`."""
    if not value.startswith("{") or any(all(nodes_along(root, path.split("."))) for path in readings):
        return False
    return leads_to_secret(root)


def _names_a_variant(root: Node, path: str, value: str) -> bool:
    """That is the one value that is safe to show for a section that has a secret."""
    steps = list(nodes_along(root, path.split(".")))
    sections = (node.as_section for node in steps[-1] if node.as_section)
    is_under_a_secret = any(node.secret for nodes in steps for node in nodes)
    return any(section.find(value) for section in sections) and not is_under_a_secret
