"""The arithmetic of `${calc:...}`. It is parsed by `ast` and worked out here, never evaluated as Python."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from cfgutil._schema.given import MAX_DEPTH
from cfgutil._support.text import shown

LONGEST = 1000
_LARGEST = 10**308
_MOST_PLACES = 400  # `round(1, -n)` takes time and memory that grow with `n`.

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_ALLOWED = "numbers, references, + - * / // %, brackets, min, max, round and int"
_NUMBER = r"(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9]+)?"
_TOKENS = rf"(?:[ \t\n+\-*/%(),]|(?:{_NUMBER}|min|max|round|int)(?![\w.]))*+"


def calculate(pieces: Sequence[str | float]) -> float:
    """The value of text that has numbers in place of its references. Raises ValueError, saying why not."""
    values = {f"_{place}": piece for place, piece in enumerate(pieces) if not isinstance(piece, str)}
    source = "".join(piece if isinstance(piece, str) else f" _{place} " for place, piece in enumerate(pieces))
    if len(source) > LONGEST:
        raise ValueError(f"it is longer than {LONGEST:,} characters")
    for piece in pieces:
        _check_tokens(piece if isinstance(piece, str) else "")
    try:
        tree = ast.parse(" ".join(source.split()), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"it is not well formed, or has more than {MAX_DEPTH} levels") from None
    try:
        return _value(tree, values, MAX_DEPTH)
    except ZeroDivisionError:
        raise ValueError("it divides by zero") from None
    except OverflowError:
        raise ValueError("a number in it is too large") from None


def _check_tokens(text: str) -> None:
    known = re.match(_TOKENS, text)
    stray = re.match(r"[\w.]+|.", text[known.end() if known else 0 :], re.DOTALL)
    if stray and stray[0][0].isalpha():
        raise ValueError(
            f"it may have only {_ALLOWED}; for a value of the config, write ${{{stray[0][:60]}}}"
        )
    if stray:
        raise ValueError(f"it may have only {_ALLOWED}; got {shown(stray[0])}")


def _value(tree: ast.expr, values: dict[str, float], room: int) -> float:
    if not room:
        raise ValueError(f"it has more than {MAX_DEPTH} levels")
    if isinstance(tree, ast.Name) and tree.id in values:
        number = values[tree.id]
        if isinstance(number, float):  # A config may hold infinity, as for "no limit".
            return number
    elif isinstance(tree, ast.Constant) and isinstance(tree.value, (int, float)):
        number = tree.value
    else:
        function, operands = _operation(tree)
        number = function(*(_value(operand, values, room - 1) for operand in operands))
    if not abs(number) <= _LARGEST:
        raise ValueError("a number in it is too large" if not math.isnan(number) else "it gives no number")
    return number


def _operation(tree: ast.expr) -> tuple[Callable[..., float], list[ast.expr]]:
    if isinstance(tree, ast.BinOp) and type(tree.op) in _OPERATORS:
        return _OPERATORS[type(tree.op)], [tree.left, tree.right]
    if isinstance(tree, ast.UnaryOp):
        return _OPERATORS[type(tree.op)], [tree.operand]
    if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) and tree.func.id in _FUNCTIONS:
        function, fewest, most = _FUNCTIONS[tree.func.id]
        if tree.keywords or not fewest <= len(tree.args) <= most:
            raise ValueError(f"{tree.func.id} cannot take {len(tree.args)} arguments")
        return function, tree.args
    raise ValueError(f"it may have only {_ALLOWED}")


def _round(number: float, places: float | None = None) -> float:
    if places is None:
        return round(number)
    if not isinstance(places, int) or abs(places) > _MOST_PLACES:
        raise ValueError(f"round takes a whole number of places, up to {_MOST_PLACES}")
    return round(number, places)


_FUNCTIONS: dict[str, tuple[Callable[..., float], int, int]] = {
    "min": (min, 2, LONGEST),
    "max": (max, 2, LONGEST),
    "round": (_round, 1, 2),
    "int": (int, 1, 1),
}
"""Each function, with the fewest and the most arguments that it takes."""
