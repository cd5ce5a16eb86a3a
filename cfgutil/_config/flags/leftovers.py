"""Words of a command line that gave the config nothing, although they look as if they were meant to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from cfgutil._config.flags.argv import Argument, split_flag
from cfgutil._config.flags.command_line import CommandLine, first_key
from cfgutil._schema.errors import Problem
from cfgutil._schema.nodes.anything import Anything
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.nodes.scalars import Bool, Choice, Float, Int, Null
from cfgutil._schema.secrets import is_secret
from cfgutil._schema.syntax import scalars
from cfgutil._support.credentials import names_credential
from cfgutil._support.text import shown

_FILES = (".yaml", ".yml", ".toml", ".json", ".py")

# A word processor turns two hyphens into a dash, a stray backslash adds a space, and Hydra has a plus.
_BEFORE_A_NAME = r"[-+\s\u2010-\u2015\u2212]*"


def lost_words(line: CommandLine, arguments: Sequence[Argument], stops_at_a_word: bool) -> Iterator[Problem]:
    """A problem for each such word under absl, which may be set to read no flag after a word that is none."""
    has_stopped = False
    for before, argument in zip([None, *arguments], arguments, strict=False):
        name, value = argument.name, argument.value or ""
        if argument.is_ours and has_stopped:
            yield Problem("", "comes after a word that ends the flags; put it before that word", f"--{name}")
        elif name and not argument.is_ours:
            taken, _ = split_flag(value)
            if argument.is_detached and line.owns(taken):
                yield Problem("", f"was taken as the value of --{name}; give --{name} a value", f"--{taken}")
        elif not name and not argument.is_after_end:
            has_stopped |= stops_at_a_word
            advice = advice_on(line, before, value)
            if advice:
                yield Problem(
                    "", f"{advice}. If it is the program's, put it after --", f"argument {argument.position}"
                )


def advice_on(line: CommandLine, before: Argument | None, word: str) -> str | None:
    """What a word that is no flag was probably meant to be. `before` is the argument in front of it."""
    flag = _flag_meant(line, word)
    if flag:
        return f"it looks like a flag; start it with two hyphens, as in --{flag}"
    if before is None or not before.is_ours or before.value is None:
        return None
    fix = _fix_for(line, before, word)
    if fix is None:
        return None
    is_hidden = is_secret(line.default, line.path_in(before.name) or "") or names_credential(before.name)
    return f"{'it' if is_hidden else shown(word)} looks like part of --{before.name}; {fix}"


def _flag_meant(line: CommandLine, word: str) -> str | None:
    start, has_value, _ = word.partition("=")
    name = re.sub(f"^{_BEFORE_A_NAME}", "", start)
    path = line.path_in(name)
    if has_value and (name == line.name or path is not None):
        return f"{name}=VALUE"
    if has_value and line.root.roots[0].knows(first_key(name)):
        return f"{line.flag_for(name)}=VALUE"
    # With no value, `config.yaml` is more likely a file.
    is_field = path in line.options and name.startswith(f"{line.name}.") and not name.endswith(_FILES)
    is_flag = is_field or name == line.print_name or (name != start and line.owns(name))
    return name if is_flag or (name.startswith(f"no{line.name}.") and line.is_switch(name[2:])) else None


def _fix_for(line: CommandLine, flag: Argument, word: str) -> str | None:
    name, value = flag.name, flag.value or ""
    if word.startswith(("=", "+=")) or value in ("", "=", "+="):
        return "leave no space around the equals sign"
    if name == line.name:
        suffix = os.path.splitext(word)[1].lower()
        # A program may well take a JSON or Python file of its own.
        is_config = suffix in _FILES[:3] or (suffix in _FILES and value.lower().endswith(suffix))
        return f"repeat --{name}= for each file" if is_config else None
    if name == line.print_name or line.is_switch(name):
        is_bool = scalars.read_bool(word) is not None or word.lower() in ("t", "f", "y", "n")
        return f"write --{name}=true or --{name}=false" if is_bool and flag.is_bare else None
    if value.endswith(",") or word.startswith(",") or _is_further_item(line, flag, word):
        return f"join a list with commas and no spaces, as in --{name}=a,b"
    return None


def _is_further_item(line: CommandLine, flag: Argument, word: str) -> bool:
    """As in `--sizes 64 128`. Any word may be a str, so after `--tags=a` it is left to the program."""
    value = flag.value or ""
    if scalars.is_bracketed(value):
        return False
    nodes = line.nodes_of(flag.name)
    if any(isinstance(node, Anything) for node in nodes):
        # With no declared type, only two numbers in a row show that a list was meant.
        return scalars.read_float(value) is not None and scalars.read_float(word) is not None
    items = [item for node in nodes if node.as_list for item in node.as_list.items]
    may_go_on = flag.is_detached and "," not in value
    return any(_is_item(member, word, may_go_on) for item in items for member in item.members)


def _is_item(node: Node, word: str, if_any_word_is: bool) -> bool:
    if not isinstance(node, (Bool, Choice, Float, Int, Null)):
        return if_any_word_is
    try:
        node.convert(word)
    except Mismatch:
        return False
    return True
