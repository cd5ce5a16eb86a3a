"""What a config file's comments say of its keys. The readers drop comments, so the text is parsed again."""

import ast
import functools
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

Keys = tuple[object, ...]

# An order for a tool, a rule between parts of the file, or a setting that is commented out.
_NO_DOC = (
    r"(@package|yaml-language-server|type:|noqa|pylint:|pytype:|fmt:|[-=#*~]{3}).*"
    r"|-? ?[\w.]+(:| ?=) ?(\S*|\S*[(\[{].*)"
)


def comments_in(file: str) -> dict[Keys, str]:
    """For each key, the comment beside it, or else the one right above it."""
    try:
        return _comments(Path(file).expanduser().read_text(encoding="utf-8-sig"), Path(file).suffix.lower())
    except (OSError, ValueError, yaml.YAMLError):
        return {}  # Comments are an extra. A URL, or a file in UTF-16, does without.


@functools.lru_cache  # The files of a Hydra tree come again for each choice of a group.
def _comments(text: str, extension: str) -> dict[Keys, str]:
    read = {".yaml": _yaml, ".yml": _yaml, ".toml": _toml, ".py": _python}.get(extension)
    key_lines, beside = read(text) if read else ({}, {})
    lines = text.split("\n")
    first_keys: dict[int, Keys] = {}
    for keys, line in key_lines.items():
        first_keys.setdefault(line, keys)
    docs = {
        keys: _doc([beside.get(line, "")]) or _doc(_above(lines, line)) for line, keys in first_keys.items()
    }
    return {keys: doc for keys, doc in docs.items() if keys and doc}


def _above(lines: list[str], line: int) -> list[str]:
    start = line
    while start and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return lines[start:line]


def _doc(comments: list[str]) -> str:
    texts = (comment.strip().removeprefix("#").strip() for comment in comments)
    return " ".join(text for text in texts if text and not re.fullmatch(_NO_DOC, text))


# Each of these gives the line of each key, and the comment that ends each line. Lines count from 0.


def _yaml(text: str) -> tuple[dict[Keys, int], dict[int, str]]:
    spans = [(token.start_mark, token.end_mark) for token in yaml.scan(text)]
    ends = {end.line: end.column for start, end in spans if start and end and _has_text(start, end)}
    lines = text.split("\n")
    rests = {line: "".join(lines[line : line + 1])[column:].strip() for line, column in ends.items()}
    beside = {line: rest for line, rest in rests.items() if rest.startswith("#")}
    return dict(_yaml_keys(yaml.compose(text), (), set())), beside


def _has_text(start: Any, end: Any) -> bool:
    return bool(start.index < end.index and end.column)


def _yaml_keys(node: yaml.Node | None, above: Keys, seen: set[yaml.Node]) -> Iterator[tuple[Keys, int]]:
    if not isinstance(node, yaml.CollectionNode) or node in seen:
        return
    seen.add(node)  # An alias is the same node again.
    for index, part in enumerate(node.value):
        if isinstance(node, yaml.SequenceNode):
            yield from _yaml_keys(part, (*above, index), seen)
        else:
            key, value = part
            keys = (*above, *str(key.value).split("."))
            yield keys, key.start_mark.line
            yield from _yaml_keys(value, keys, seen)


def _toml(text: str) -> tuple[dict[Keys, int], dict[int, str]]:
    key_lines: dict[Keys, int] = {}
    beside = {}
    table: Keys = ()
    for number, line in enumerate(text.split("\n")):
        if header := re.match(r"\s*(\[\[?)\s*([\w.-]+)\s*\]", line):
            table = tuple(header[2].split("."))
            key_lines.setdefault(table, number)
            table += (0,) if header[1] == "[[" else ()
        elif setting := re.match(r"\s*([\w.-]+)\s*=", line):
            key_lines.setdefault((*table, *setting[1].split(".")), number)
        if comment := re.fullmatch(r"""(?:[^#"']|"(?:[^"\\]|\\.)*"|'[^']*')*(#.*)""", line):
            beside[number] = comment[1]
    return key_lines, beside


def _python(text: str) -> tuple[dict[Keys, int], dict[int, str]]:
    """The keys are those of assignments to the variable that `get_config` returns."""
    functions = (node for node in ast.parse(text).body if getattr(node, "name", "") == "get_config")
    nodes = [node for function in functions for node in ast.walk(function)]
    returned = {ast.unparse(node.value) for node in nodes if isinstance(node, ast.Return) and node.value}
    key_lines: dict[Keys, int] = {}
    for node in nodes:
        if isinstance(node, ast.Return):
            key_lines |= _python_keys(node.value, ())
        elif isinstance(node, ast.Assign):
            variable, *keys = ast.unparse(node.targets[0]).split(".")
            if variable in returned:
                key_lines.setdefault(tuple(keys), node.lineno - 1)
                key_lines |= _python_keys(node.value, tuple(keys))
    tokens = tokenize.generate_tokens(iter(text.splitlines(keepends=True)).__next__)
    return key_lines, {each.start[0] - 1: each.string for each in tokens if each.type == tokenize.COMMENT}


def _python_keys(node: ast.expr | None, above: Keys) -> Iterator[tuple[Keys, int]]:
    entries: list[tuple[object, ast.expr]] = []
    if isinstance(node, ast.Dict):
        entries = [
            (getattr(key, "value", None), value) for key, value in zip(node.keys, node.values, strict=True)
        ]
    elif isinstance(node, ast.Call):  # Such as `dict(a=1)`, or `ConfigDict({"a": 1})`.
        entries = [(keyword.arg, keyword.value) for keyword in node.keywords]
        yield from _python_keys(node.args[0] if node.args else None, above)
    for key, value in entries:
        yield (*above, key), value.lineno - 1
        yield from _python_keys(value, (*above, key))
