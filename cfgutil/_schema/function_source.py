"""What a function of the user's project does, as text that comments, layout and position do not change."""

from __future__ import annotations

import ast
import bisect
import contextlib
import dis
import functools
import pathlib
from collections.abc import Iterator
from types import CodeType

from cfgutil._support.python_source import Function, compiled, definition_of, digest_of, parse, spelling


@functools.lru_cache(maxsize=1024)
def source_of(code: CodeType) -> str:
    """Such as `lambda x: x * 2`, without defaults, annotations and docstring.

    A notebook's function has no file that another process could read, and a file may have been edited since
    its import. The hash of the instructions then stands for the source.
    """
    instructions = _instructions(code)
    with contextlib.suppress(OSError, SyntaxError, ValueError, KeyError):
        tree, functions = _functions_in(pathlib.Path(code.co_filename).read_bytes())
        if function := definition_of(functions[instructions], tree):
            return _written(function)
    return f"{code.co_name} {digest_of(instructions)}"


def globals_of(code: CodeType) -> set[str]:
    """The global names that the code reads."""
    steps = (step for inner in _with_nested(code) for step in dis.get_instructions(inner))
    return {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}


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
    return tree, {_instructions(code): code for code in _with_nested(compiled(tree))}


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _instructions(code: CodeType) -> str:
    """The same for code that differs only in its lines, which Python pads with NOPs."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    words = [code.co_name, *code.co_varnames]
    for step in steps:
        is_jump = step.opcode in dis.hasjrel
        words += [step.opname, _operand(bisect.bisect_left(offsets, step.argval) if is_jump else step.argval)]
    return " ".join(words)


def _operand(value: object) -> str:
    if isinstance(value, CodeType):
        return f"({_instructions(value)})"
    return repr(sorted(map(repr, value))) if isinstance(value, frozenset) else repr(value)
