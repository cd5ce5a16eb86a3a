"""Lists and mappings on one line, as a flag holds them: `[a, b]`, `(1, 2)`, `1,2` and `{lr: 0.1}`.

This is YAML's flow style, with the tuples and bare commas that people type in a shell.
"""

from __future__ import annotations

import math
import re
from typing import Any

from cfgutil._schema.given import MAX_DEPTH, BareList, Text
from cfgutil._schema.syntax.scalars import (
    CLOSERS,
    QUOTED,
    YAML_NULLS,
    Quoted,
    is_bracketed,
    key_from,
    quote,
    read_bool,
    read_float,
    unquote,
)


def parse(text: Text) -> object:
    """The list or mapping that `text` stands for. Raises ValueError, saying what is wrong with it."""
    items = _Parser(text).items("", depth=0)
    is_one_container = len(items) == 1 and isinstance(items[0], (list, dict)) and is_bracketed(text.value)
    return items[0] if is_one_container else items


class _Parser:
    def __init__(self, source: Text) -> None:
        self._source = source
        self._text = source.value
        self._position = 0

    def items(self, closer: str, depth: int) -> list[object]:
        items = [] if closer == "]" else BareList()
        while not self._take(closer):
            items.append(self._value(depth))
            self._end_item(closer)
        return items

    def _entries(self, depth: int) -> dict[str, object]:
        entries = {}
        while not self._take("}"):
            key = self._quoted()
            key = key_from(self._word(",:")) if key is None else key
            if not self._take(":"):
                raise ValueError("a ':' is missing after a key")
            if key in entries:
                raise ValueError(f"the key {key!r} is repeated")
            entries[key] = self._value(depth)
            self._end_item("}")
        return entries

    def _value(self, depth: int) -> object:
        source, opener = self._source, self._peek()
        if opener in CLOSERS:
            if depth >= MAX_DEPTH:
                raise ValueError(f"it is more than {MAX_DEPTH} levels deep")
            self._position += 1
            return self._entries(depth + 1) if opener == "{" else self.items(CLOSERS[opener], depth + 1)
        quoted = self._quoted()
        if quoted is not None:
            return Text(quoted, source.origin, is_quoted=True, references=source.has_reference)
        word = self._word(",")
        if word in YAML_NULLS:
            return None
        return Text(word, source.origin, is_flag=source.is_flag, references=source.has_reference)

    def _quoted(self) -> str | None:
        if self._peek() not in ("'", '"'):
            return None
        found = re.compile(QUOTED, re.DOTALL).match(self._text, self._position)
        if not found:
            raise ValueError("a quote is not closed")
        self._position = found.end()
        return unquote(found[0])

    def _word(self, stops: str) -> str:
        """Brackets that open inside a word belong to it, as in `${name}` and `layers[0]`."""
        start, open_brackets = self._position, 0
        for position in range(start, len(self._text)):
            char = self._text[position]
            if not open_brackets and (char in stops or char in ")]}"):
                break
            if char in "([{":
                open_brackets += 1
            elif char in ")]}":
                open_brackets -= 1
            self._position = position + 1
        word = self._text[start : self._position].strip()
        if word:
            return word
        raise ValueError("an item is empty" if self._peek() else "a bracket is not closed")

    def _end_item(self, closer: str) -> None:
        if not self._take(",") and self._peek() != closer:
            found = self._peek()
            raise ValueError(f"unexpected {found!r}" if found else "a bracket is not closed")

    def _peek(self) -> str:
        while self._text[self._position : self._position + 1].isspace():
            self._position += 1
        return self._text[self._position : self._position + 1]

    def _take(self, expected: str) -> bool:
        found = self._peek() == expected
        if found:
            self._position += 1
        return found


def write(data: Any) -> str:
    """Plain data on one line, which `parse`, YAML 1.1 and YAML 1.2 all read the same way."""
    if isinstance(data, str):
        return str(data) if _needs_no_quotes(data) else quote(data)
    if isinstance(data, list):
        return f"[{', '.join(map(write, data))}]"
    if isinstance(data, dict):
        entries = (f"{write(key)}: {write(value)}" for key, value in data.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(data, float):
        return _write_float(data)
    return "null" if data is None else str(data).lower()


def _needs_no_quotes(text: str) -> bool:
    return (
        not isinstance(text, Quoted)
        and re.fullmatch(r"[A-Za-z_/][A-Za-z0-9_./-]*", text) is not None
        and text.lower() not in ("null", "none", "y", "n")
        and read_bool(text) is None
        and read_float(text) is None
    )


def _write_float(number: float) -> str:
    text = repr(number)
    if not math.isfinite(number):
        return text.replace("inf", ".inf").replace("nan", ".nan")
    return text if "." in text else text.replace("e", ".0e")  # YAML 1.1 takes `1e-05` for a string.
