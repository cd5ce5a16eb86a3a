"""What a function of the user's project does, as text that comments, layout and position do not change."""

from __future__ import annotations

import ast
import contextlib
import functools
import pathlib
from types import CodeType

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


@functools.lru_cache(maxsize=1024)
def source_of(code: CodeType) -> str:
    """Such as `lambda x: x * 2`, without defaults, annotations and docstring.

    A notebook's function has no file that another process could read, and a file may have been edited since
    its import. The hash of the instructions then stands for the source.
    """
    steps = _steps(code)
    with contextlib.suppress(OSError, SyntaxError, ValueError, KeyError):
        tree, functions = _functions_in(pathlib.Path(code.co_filename).read_bytes())
        if function := definition_of(functions[steps], tree):
            return _written(function)
    return f"{code.co_name} {digest_of(steps)}"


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


def _steps(code: CodeType) -> str:
    return repr([code.co_name, code.co_varnames, instructions(code)])
