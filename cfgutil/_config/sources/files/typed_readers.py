"""JSON and TOML, whose values come with their types, and whose parsers give lines only for bad syntax."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from cfgutil._config.sources.files.document import DECIMAL_COMMA, Document, about_odd_spaces
from cfgutil._config.sources.files.limits import TOO_DEEP, Unreadable, skeleton
from cfgutil._schema.given import MAX_DEPTH, Keys
from cfgutil._schema.syntax.scalars import read_float

_TOML_1_1 = r"\{[^}]*$|,\s*\}|\\e|\\x[0-9a-fA-F]{2}|[=T ]\d\d:\d\d(?![:\d])"
"""An inline table over several lines or with a last comma, two more escapes, and a time with no seconds."""


class _Pairs(list[tuple[str, Any]]):
    """A JSON object, with its repeated keys."""


def read_json(text: str, document: Document) -> object:
    try:
        data = json.loads(text, object_pairs_hook=_Pairs, parse_float=_float) if text.strip() else None
    except json.JSONDecodeError as error:
        raise Unreadable(f"bad JSON: {error.msg}{_json_hint(text, error)}", error.lineno) from None
    except ValueError:
        raise Unreadable("bad JSON: a number is too large") from None
    return _Walk(document, text).value(data, document.keys)


def read_toml(text: str, document: Document) -> object:
    # tomllib needs time and memory that grow with the square of a dotted key's length.
    long_key = rf"^[ \t]*+\[*+(?:[^\n.=,]*+\.){{{MAX_DEPTH}}}|[{{,](?:[^\n.=,{{]*+\.){{{MAX_DEPTH}}}"
    if re.search(long_key, skeleton(text), re.M):
        raise Unreadable(TOO_DEEP)
    try:
        data = tomllib.loads(text, parse_float=_float)
    except tomllib.TOMLDecodeError as error:
        raise _bad_toml(str(error), text) from None
    except ValueError:
        raise Unreadable("bad TOML: a number is too large") from None
    return _Walk(document, text).value(data, document.keys)


def _float(text: str) -> float:
    number = read_float(text)
    if number is None:
        raise ValueError(text)
    return number


def _bad_toml(message: str, text: str) -> Unreadable:
    place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", message)
    line = int(place[1]) if place and place[1] else text.rstrip("\n").count("\n") + 1
    reason = message[: place.start()] if place else message
    if reason == "Cannot overwrite a value":
        key = text.split("\n")[line - 1].partition("=")[0].strip()
        reason = f"the key {key} is repeated; keep one"
    is_newer = re.search(_TOML_1_1, text.split("\n", line)[line - 1][:1000])
    hint = "; TOML 1.0 is read, and this is allowed only from 1.1 on" if is_newer else _hint(text, line)
    return Unreadable(f"bad TOML: {reason}{hint}", line)


def _hint(text: str, line: int) -> str:
    written = text.split("\n", line)[line - 1][:1000]
    if re.search(r"[:=]\s*[-+]?[\d.]+,\d", written):
        return DECIMAL_COMMA
    if re.search(r"[:=]\s*(?!true|false)(?i:true|false|yes|no)\b", written):
        return "; write true or false, in lower case"
    return about_odd_spaces(text, line)


def _json_hint(text: str, error: json.JSONDecodeError) -> str:
    if text.startswith(("//", "/*", "#"), error.pos):
        return "; JSON has no comments, so remove it or use YAML"
    if text.startswith(("}", "]"), error.pos) and text[: error.pos].rstrip().endswith(","):
        return "; JSON allows no trailing comma"
    return _hint(text, error.lineno)


class _Walk:
    """From a parser's result to what a source holds."""

    def __init__(self, document: Document, text: str) -> None:
        self._document = document
        self._origin = document.at(0)
        self._repeats = _repeats_in_json(text)

    def value(self, value: Any, keys: Keys) -> object:
        self._document.budget.spend(1, len(value) if type(value) is str else 0)
        if type(value) is str:
            return self._document.text(value, self._origin, is_quoted=True)
        if not isinstance(value, (list, dict)):
            return value
        if len(keys) >= MAX_DEPTH:
            raise Unreadable(TOO_DEEP)
        if type(value) is list:
            return [self.value(item, (*keys, index)) for index, item in enumerate(value)]
        entries: dict[str, object] = {}
        for key, item in value.items() if isinstance(value, dict) else value:
            if key in entries:
                self._document.repeated((*keys, key), *next(self._repeats, (0, 0)))
            entries[key] = self.value(item, (*keys, key))
        return entries


def _repeats_in_json(text: str) -> Iterator[tuple[int, int]]:
    """The line of each repeated key and of its first use, in the order of the text. Only a problem asks."""
    objects: list[dict[str, int]] = []
    line = 1
    for token in re.finditer(r'("(?:[^"\\]|\\.)*+")(?=\s*(:)|)|[{}\n]', text):
        if token[0] == "\n":
            line += 1
        elif token[0] == "{":
            objects.append({})
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            key = json.loads(token[1])
            if key in objects[-1]:
                yield line, objects[-1][key]
            objects[-1].setdefault(key, line)
