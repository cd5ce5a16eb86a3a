"""Splitting text at its `${...}` references, and escaping text that has none."""

from __future__ import annotations

import re
from collections.abc import Iterator


class Reference(str):
    """What stands between `${` and `}`."""

    __slots__ = ()


def split(text: str) -> Iterator[str]:
    """The literal pieces and the `Reference`s of `text`. Raises ValueError if one is not closed."""
    start = depth = 0
    for found in re.finditer(r"\$?\$\{|[{}]", text):
        token = found[0]
        if depth:
            depth += -1 if token == "}" else 1
            if not depth:
                yield Reference(text[start : found.start()])
                start = found.end()
        elif token == "$${":
            yield text[start : found.start()] + "${"
            start = found.end()
        elif token == "${":
            if start < found.start():
                yield text[start : found.start()]
            start, depth = found.end(), 1
    if depth:
        raise ValueError("a ${ is not closed")
    if start < len(text):
        yield text[start:]


def escape(text: str) -> str:
    """Text that reads back as `text` when references are resolved."""
    return text.replace("${", "$${") if "${" in text else text  # A `Quoted` str stays one.


def split_argument(text: str) -> tuple[str, str | None]:
    """What stands before the first comma outside brackets, and what follows it, if there is one."""
    depth = 0
    for found in re.finditer(r"[{\[]|[}\]]|,", text):
        if found[0] == "," and not depth:
            return text[: found.start()].strip(), text[found.end() :].strip()
        depth += (found[0] in "{[") - (found[0] in "}]")
    return text.strip(), None
