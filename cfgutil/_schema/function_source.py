"""What a function of the user's project does, as text that comments, layout and position do not change."""

from __future__ import annotations

import ast
import functools
import pathlib
import sys
from types import CodeType, FunctionType

from cfgutil._schema.syntax.names import module_of
from cfgutil._support.python_source import (
    Function,
    codes_in,
    compiled,
    definition_of,
    digest_of,
    instructions,
    parse,
    spelling,
)

_KEPT = "_cfgutil_source"


def file_of(function: FunctionType) -> str:
    """A copy that was pickled for a worker keeps its module's `__file__`, but not its code's."""
    return str(function.__globals__.get("__file__") or function.__code__.co_filename)


def is_copy_of_named(function: FunctionType) -> bool:
    """Whether this is a worker's copy of a function that has a name in the script, and so counts by that."""
    is_copy = module_of(function) == "__main__" and function.__globals__ is not vars(sys.modules["__main__"])
    return is_copy and "<" not in function.__code__.co_qualname and _KEPT not in vars(function)


def source_of(function: FunctionType) -> str:
    """Such as `lambda x: x * 2`, without defaults, annotations and docstring.

    The function keeps the answer, so that its copy in a job has it after the file has been edited. A wrapper
    takes over the attributes of what it wraps, so the answer is kept by the instructions that it is for.
    """
    steps = _steps(function.__code__)
    kept: dict[str, str] = vars(function).setdefault(_KEPT, {})
    if steps not in kept:
        kept[steps] = _source_in(file_of(function), steps) or f"{function.__code__.co_name} {steps}"
    return kept[steps]


def _source_in(file: str, steps: str) -> str | None:
    """None for a notebook's function, and for one that has been edited since its import."""
    try:
        tree, functions = _functions_in(pathlib.Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
    definition = definition_of(functions[steps], tree) if steps in functions else None
    return _written(definition) if definition else None


def _written(function: Function) -> str:
    """Only a short text is worth reading, and versions of Python write an f-string out differently."""
    names = [node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]
    has_f_string = any(isinstance(node, ast.JoinedStr) for node in ast.walk(function))
    if isinstance(function, ast.Lambda) and not has_f_string:
        return f"lambda {', '.join(names)}".strip() + f": {ast.unparse(function.body)}"
    return f"{getattr(function, 'name', '<lambda>')} {digest_of(spelling([names, function.body]))}"


@functools.lru_cache(maxsize=16)
def _functions_in(source: bytes) -> tuple[ast.Module, dict[str, CodeType]]:
    """A module's tree, and its functions by their instructions, which lines added above do not change."""
    tree = parse(source)
    return tree, {_steps(code): code for code in codes_in(compiled(tree))}


@functools.lru_cache(maxsize=1024)
def _steps(code: CodeType) -> str:
    return digest_of(repr([code.co_name, code.co_varnames, instructions(code)]))
