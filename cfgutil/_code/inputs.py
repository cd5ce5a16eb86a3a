"""The settings that a script takes from its command line or its environment.

Their statements are the same in every call, so only their values can tell two experiments apart.
"""

import argparse
import ast
import enum
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cfgutil._code.script import Script, used_names
from cfgutil._schema.classes import is_config_object
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.trees import walk

_FROM_OUTSIDE = {"argv", "environ", "getenv", "parse_args", "parse_known_args", "cli"}
# These variables say where a job runs, and a requeued job must find its trials.
OF_THE_JOB = ("SLURM_", "PBS_", "LSB_", "SGE_", "OMPI_", "MASTER_", "CUDA_", "CFGUTIL_", "HOSTNAME", "TMPDIR")
_DATA = (type(None), int, float, str, enum.Enum, os.PathLike, list, tuple, dict, set, range)


def inputs_of(
    name: str, nodes: list[ast.AST], script: Script, namespace: Mapping[str, Any]
) -> dict[str, Any]:
    """What the statements of the global `name` read of them, by the way it is written, as in `args.decay`."""
    others = (used_names(nodes) & namespace.keys()) - {name}
    inputs = {other for other in others if _is_input(other, script)}
    found = {}
    for root, *attributes in _dotted_names(nodes):
        if root in inputs or (root in others and "FLAGS" in (root, *attributes)):
            path, value = _followed(root, namespace[root], attributes)
            if is_config_object(value) or all(isinstance(part, _DATA) for part in walk(value)):
                found[path] = value
    if found:
        SECRETS.add_surroundings()
    return {path: SECRETS.masked_data(value) for path, value in found.items()}


def _dotted_names(nodes: Iterable[ast.AST]) -> Iterator[list[str]]:
    for node in nodes:
        parts: list[str] = []
        while isinstance(node, ast.Attribute):
            parts.insert(0, node.attr)
            node = node.value  # noqa: PLW2901
        if isinstance(node, ast.Name):
            yield [node.id, *parts]
        else:
            yield from _dotted_names(ast.iter_child_nodes(node))


def _is_input(name: str, script: Script) -> bool:
    """Whether its statements look outside, themselves or in the script's functions that they call."""
    nodes = list(script.nodes(name))
    texts = (str(part.value) for node in nodes for part in ast.walk(node) if isinstance(part, ast.Constant))
    if any(text.startswith(OF_THE_JOB) for text in texts):
        return False
    for node in nodes:
        called = (each for used in used_names([node]) for each in script.nodes(used))
        nodes += [each for each in called if isinstance(each, ast.FunctionDef) and each not in nodes]
    return any(map(_looks_outside, _dotted_names(nodes)))


def _looks_outside(parts: list[str]) -> bool:
    return parts[-1] == "FLAGS" or parts[-1].startswith("DEFINE_") or not _FROM_OUTSIDE.isdisjoint(parts)


def _followed(path: str, value: Any, attributes: list[str]) -> tuple[str, Any]:
    """In `args.name.lower()` the setting is `args.name`."""
    for attribute in attributes:
        try:
            part = getattr(value, attribute)
        except Exception:  # The flags may not have been parsed.
            break
        if callable(part) and attribute != "FLAGS":
            break
        path, value = f"{path}.{attribute}", part
    return path, vars(value) if isinstance(value, argparse.Namespace) else value
