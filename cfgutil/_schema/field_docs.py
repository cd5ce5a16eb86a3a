"""The docs of a class's fields, read from its source when somebody asks for them."""

from __future__ import annotations

import ast
import functools
import inspect
import io
import itertools
import re
import tokenize

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.schema import Field, Schema

_DIRECTIVE = r"#\s*(type:|noqa|pylint:|pyright:|pytype:|fmt:|ruff:).*"
_ENTRY = r"(?::(?:param|ivar|var) )?(\w+)(?: ?\(.*?\))?( ?):(?:\s+(.*))?"


def doc_of(schema: Schema, field: Field) -> str:
    """The field's `metadata["help"]`, else what the nearest class that documents it says, on one line."""
    docs = (docs_in(cls).get(field.name) for cls in schema.cls.__mro__ if is_config_class(cls))
    doc = field.declared.metadata.get("help") or next(filter(None, docs), "")
    return " ".join(str(doc).split())


def summary_of(cls: type) -> str:
    """The first paragraph of the class's docstring, unless `dataclass` made that up."""
    doc = inspect.cleandoc(cls.__doc__ or "")
    return "" if doc.startswith(f"{cls.__name__}(") else " ".join(doc.split("\n\n")[0].split())


@functools.cache
def docs_in(cls: type) -> dict[str, str]:
    docs = docstring_entries(inspect.cleandoc(cls.__doc__ or ""))
    try:
        # The `if` makes room for the indentation of a nested class.
        source = inspect.getsource(cls)
        source = f"if True:\n{source}" if source[0].isspace() else source
        body = next(node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef)).body
    except (OSError, TypeError, SyntaxError, StopIteration):
        return docs
    comments = _comments(source)
    for statement, following in itertools.zip_longest(body, body[1:]):
        if isinstance(statement, ast.AnnAssign):
            name = ast.unparse(statement.target)
            docs[name] = _string(following) or _comment(statement, comments) or docs.get(name, "")
    return docs


def _string(statement: ast.stmt | None) -> str:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return value.value if isinstance(value, ast.Constant) and isinstance(value.value, str) else ""


def _comments(source: str) -> dict[int, tuple[str, bool]]:
    """Each comment's text by its line, and whether it has that line to itself."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {}
    for token in tokens:
        if token.type == tokenize.COMMENT:
            text = re.sub(_DIRECTIVE, "", token.string).lstrip("#: ")
            comments[token.start[0]] = text, token.line.lstrip().startswith("#")
    return comments


def _comment(statement: ast.stmt, comments: dict[int, tuple[str, bool]]) -> str:
    for line in (statement.lineno, statement.end_lineno or 0):
        beside, _ = comments.get(line, ("", False))
        if beside:
            return beside
    above: list[str] = []
    for line in range(statement.lineno - 1, 0, -1):
        text, is_alone = comments.get(line, ("", False))
        if not is_alone:
            break
        above.insert(0, text)
    return " ".join(above)


def docstring_entries(docstring: str) -> dict[str, str]:
    """Entries in the style of Google (`name: doc`), Sphinx (`:param name: doc`) or NumPy (`name : type`)."""
    entries: dict[str, str] = {}
    lines = docstring.splitlines()
    for number, line in enumerate(lines):
        entry = re.fullmatch(_ENTRY, line.strip())
        if entry:
            name, is_numpy_style, text = entry.groups("")
            first = "" if is_numpy_style else text
            entries.setdefault(name, " ".join([first, *_continuation(line, lines[number + 1 :])]))
    return entries


def _continuation(first: str, following: list[str]) -> list[str]:
    return list(itertools.takewhile(lambda line: _indent(line) > _indent(first), following))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
