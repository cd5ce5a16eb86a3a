"""The forms of other tools that `parse_args` takes too: those of argparse, tyro, OmegaConf and Hydra."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cfgutil._config.flags.argv import Argument
from cfgutil._config.flags.command_line import CommandLine
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import nodes_along
from cfgutil._schema.syntax import paths, scalars


def in_our_forms(line: CommandLine, arguments: Sequence[Argument]) -> list[Argument]:
    """The arguments, with `optim.lr=1`, `--sizes 1 2`, `--wandb` and `--no-wandb` as the usual flags."""
    result: list[Argument] = []
    items: list[str] = []  # The words that the last flag, which is a list's, has had so far.
    for argument in arguments:
        flag = _without_dashes(line, argument)
        if items and not flag.name and not flag.is_after_end:
            items.append(_as_item(flag.value or ""))
            result[-1].value = ",".join(items)
            continue
        _switch_section(line, flag)
        takes_more = (
            flag.is_detached and not re.search(r"^\s*[\[(]|,", flag.value or "") and _is_list(line, flag)
        )
        items = [_as_item(flag.value or "")] if takes_more else []
        result.append(flag)
    return result


def _without_dashes(line: CommandLine, argument: Argument) -> Argument:
    """Hydra's `+key=` and `++key=` are the same as `key=` here, since the class says which keys there are."""
    start, has_value, value = (argument.value or "").partition("=")
    if argument.name or argument.is_after_end or not has_value or not re.match(r"\+*[^\W\d]\S*$", start):
        return argument
    name = start.lstrip("+")
    flag = Argument(name if line.owns(name) else f"{line.name}.{name}", value, argument.position)
    flag.is_ours = flag.merges = True
    return flag


def _switch_section(line: CommandLine, flag: Argument) -> None:
    """With no value, the flag of an optional section makes it, and its `no` form removes it."""
    name = flag.name if flag.is_ours else flag.name.removeprefix("no")
    nodes = line.nodes_of(name) if flag.name and flag.value is None else []
    if nodes and all(node.is_optional and node.as_section for node in nodes):
        flag.name, flag.value, flag.is_ours = name, "{}" if flag.is_ours else "null", True


def _is_list(line: CommandLine, flag: Argument) -> bool:
    nodes = line.nodes_of(flag.name) if flag.is_ours else []
    return bool(nodes) and all(node.takes_list and not node.is_untyped for node in nodes)


def _as_item(word: str) -> str:
    is_plain = re.fullmatch(r"[^\s,\"'()\[\]{}]+", word) or scalars.is_bracketed(word) or "${" in word
    return word if is_plain else scalars.quote(word)


def usual_name(line: CommandLine, flag: str) -> str:
    """The flag as absl would have it. A field that has just this name, such as `no_decay`, comes first."""
    if "-" not in flag and not flag.startswith("no") and ".no" not in flag:
        return flag
    name = _with_underscores(line, flag)
    if line.nodes_of(name):
        return name
    # tyro puts the `no` before the last key, and argparse before the first.
    for pattern in (r"^no[-_]?", r"(?<=\.)no[-_](?=[^.]*$)"):
        positive = _with_underscores(line, re.sub(pattern, "", flag))
        if positive != name and (positive == line.print_name or line.nodes_of(positive)):
            is_a_field_too = line.owns(f"no{positive}")
            return f"no{line.name}.{positive}" if is_a_field_too else f"no{positive}"
    return name


def _with_underscores(line: CommandLine, flag: str) -> str:
    folded = flag.replace("-", "_")
    if folded in (line.name, line.print_name):
        return folded
    for start in (f"{line.name}.", ""):
        if flag.startswith(start) or folded.startswith(start):
            name = start + fields_with_underscores(line.root, flag[len(start) :])
            return name if line.owns(name) else flag
    return flag


def fields_with_underscores(root: Node, path: str) -> str:
    """Only a field's name changes, since the key of a dict may well have a hyphen."""
    try:
        keys = list(paths.split(path.removesuffix("+")))
    except ValueError:
        return path
    for number, key in enumerate(keys):
        if "-" in key and not _leads_somewhere(root, keys[: number + 1]):
            keys[number] = key.replace("-", "_")
            if _leads_somewhere(root, keys[: number + 1]):
                path = path.replace(key, keys[number], 1)
    return path


def _leads_somewhere(root: Node, keys: list[str]) -> bool:
    return all(nodes_along(root, keys))
