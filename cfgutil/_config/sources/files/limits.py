"""How large a file may be. Each limit is checked before the work that it bounds."""

from __future__ import annotations

import re

from cfgutil._schema.given import MAX_DEPTH, MAX_TEXT, MAX_VALUES

TOO_DEEP = f"the file is more than {MAX_DEPTH} levels deep"
_TOO_MANY = f"there are more than {MAX_VALUES:,} values"
_STRINGS_AND_COMMENTS = r'''"""(?s:.*?)(?:"""|\Z)|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|#.*'''


class Unreadable(Exception):
    """A file gives nothing, for the reason in `message`, which has to do with `line` if that is not 0."""

    def __init__(self, message: str, line: int = 0) -> None:
        self.message, self.line = message, line


class Budget:
    """The values and text of a file and of its bases, with each alias counted as what it stands for."""

    def __init__(self) -> None:
        self.values = 0
        self.characters = 0

    def spend(self, values: int, characters: int, line: int = 0) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES:
            raise Unreadable(f"{_TOO_MANY}, counting each alias as what it stands for", line)
        if self.characters > MAX_TEXT:
            raise Unreadable(
                "there is more than 16 MiB of text, counting each alias as what it stands for", line
            )


def refuse_crowded(text: str) -> None:
    """Count a huge file's separators, since a parser takes seconds to get as far as a million values."""
    if len(text) > 2 * MAX_VALUES:
        bare = skeleton(text)
        entries = max(
            bare.count("- "), bare.count(": ") + bare.count(":\n"), bare.count("="), bare.count("\n[")
        )
        if max(entries, bare.count(",")) > MAX_VALUES:
            raise Unreadable(_TOO_MANY)


def skeleton(text: str) -> str:
    """`text` with each string and comment cut down to one letter."""
    return re.sub(_STRINGS_AND_COMMENTS, "s", text)
