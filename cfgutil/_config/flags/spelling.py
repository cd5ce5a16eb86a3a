"""The other ways to write a flag that `parse_args` takes: hyphens for underscores, and `--no-amp`."""

from __future__ import annotations

import re

from cfgutil._config.flags.command_line import CommandLine
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.options import nodes_along
from cfgutil._schema.syntax import paths


def usual_name(line: CommandLine, flag: str) -> str:
    """The flag as absl would have it. A field that has just this name, such as `no_decay`, comes first."""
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
