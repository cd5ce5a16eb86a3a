"""Python source without its comments, docstrings and layout, spelt the same by every version of Python."""

import ast
import contextlib
import dis
import hashlib
import itertools
import types
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_FILE = "<cfgutil>"
_OF_LAYOUT = frozenset({"NOP", "EXTENDED_ARG"})
_LAYOUT = frozenset({"ctx", "kind", "simple", "type_comment", "type_ignores"})


def parse(source: str | bytes) -> ast.Module:
    # Python has warned of this source once already, when it was imported.
    warnings.filterwarnings("ignore", module=_FILE)
    return ast.parse(source, _FILE)


def compiled(tree: ast.Module) -> types.CodeType:
    warnings.filterwarnings("ignore", module=_FILE)
    return compile(tree, _FILE, "exec", dont_inherit=True)


def digest_of(content: str | bytes) -> str:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:12]


def spelling(part: Any) -> str:
    """Text that is equal for two nodes, or lists of nodes, just if they say the same.

    Stored runs hold digests of it, so it must never change. Empty fields are left out, since later
    versions of Python add some.
    """
    kind = type(part)
    if kind is ast.Constant:
        return hex(part.value) if type(part.value) is int else ascii(part.value)
    if kind is ast.JoinedStr:
        return f"f[{','.join(_pieces(part))}]"
    if kind is list:
        is_block = part and isinstance(part[0], ast.stmt)
        return f"[{','.join(_statements(part) if is_block else map(spelling, part))}]"
    if not isinstance(part, ast.AST):
        return ascii(part)
    if isinstance(part, ast.Call) and part.keywords:
        part = _without_answers(part)
    fields = []
    for name in part._fields:
        value = getattr(part, name, None)
        if value is not None and name not in _LAYOUT and (text := spelling(value)) != "[]":
            fields.append(f"{name}={text}")
    return f"{kind.__name__}({','.join(fields)})"


def _without_answers(call: ast.Call) -> ast.Call:
    """To answer a sweep that has stopped for other code must not make the code other again."""
    is_sweep = getattr(call.func, "attr", None) in ("run", "submit")
    answers = ("accept_code", "rerun") if is_sweep else ("accept_code",)
    return ast.Call(call.func, call.args, [each for each in call.keywords if each.arg not in answers])


def _pieces(string: ast.JoinedStr) -> Iterator[str]:
    """Versions of Python cut the plain text of an f-string up differently."""
    for is_text, pieces in itertools.groupby(string.values, lambda piece: isinstance(piece, ast.Constant)):
        if not is_text:
            yield from map(spelling, pieces)
        elif text := "".join(vars(piece)["value"] for piece in pieces):
            yield ascii(text)


def _statements(block: list[ast.stmt]) -> Iterator[str]:
    for are_imports, group in itertools.groupby(filter(_does_something, block), _is_import):
        statements = list(group)
        yield from _imports(statements) if are_imports else map(spelling, statements)


def _does_something(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return not is_docstring and not isinstance(statement, ast.Pass)


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom) and vars(statement)["names"][0].name != "*"


def _imports(statements: Iterable[Any]) -> list[str]:
    """A formatter may sort and merge imports. Of those that bind one name, the last is the one that holds."""
    bound = {}
    for statement in statements:
        source = "." * getattr(statement, "level", 0) + (getattr(statement, "module", None) or "")
        for alias in statement.names:
            bound[alias.asname or alias.name] = f"{source}:{alias.name}"
    return [ascii(pair) for pair in sorted(bound.items())]


def definition_of(code: types.CodeType, tree: ast.AST) -> Function | None:
    """The `def` or the lambda in `tree` that was compiled to `code`."""
    found = [node for node in ast.walk(tree) if isinstance(node, Function) and _begins_as(node, code)]
    # Several lambdas may begin on one line. The walk comes to the innermost one last.
    return next((node for node in reversed(found) if _holds(node, code)), found[0] if found else None)


def _begins_as(node: Function, code: types.CodeType) -> bool:
    first = next(iter(getattr(node, "decorator_list", ())), node)
    return first.lineno == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name


def _holds(node: Function, code: types.CodeType) -> bool:
    body = node.body if isinstance(node, ast.Lambda) else node
    start: Any = (body.lineno, body.col_offset)
    end: Any = (body.end_lineno, body.end_col_offset)
    places = [place for place in code.co_positions() if None not in place and any(place[2:])]
    return all(start <= (first, left) and (last, right) <= end for first, last, left, right in places)


def instructions(code: types.CodeType) -> list[Any]:
    """What the code does, whatever its lines. Only the same version of Python gives the same."""
    found: list[Any] = []
    for each in dis.get_instructions(code):
        if type(each.argval) is types.CodeType:
            found.append(instructions(each.argval))
        elif "FAST" in each.opname:  # Two of these are merged if they are on one line.
            found += each.argval if type(each.argval) is tuple else [each.argval]
        elif type(each.argval) is frozenset:
            found.append(sorted(map(repr, each.argval)))
        elif each.opname not in _OF_LAYOUT:
            found.append((each.opname, None if each.opcode in dis.hasjrel else repr(each.argval)))
    return found


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    """The variables that it takes from the functions around it, as far as they have values yet."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is types.CodeType:
            yield from codes_in(constant)


def globals_of(code: types.CodeType) -> set[str]:
    steps = (each for inner in codes_in(code) for each in dis.get_instructions(inner))
    return {each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
