"""What the stages have to say about a config, as data. It becomes messages only at the end."""

from __future__ import annotations

from typing import Literal

from cfgutil._schema.given import Keys, Origin
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Schema

Level = Literal["error", "missing", "mismatch", "unknown", "doubt", "warning"]
"""A "doubt" is a mismatch that the class's own converter may yet mend. It never leaves its section."""

LENIENCY: dict[Level, str] = {"mismatch": "kept", "unknown": "dropped"}
"""The levels that are only warnings under `strict=False`, and what then becomes of the value."""


class Note:
    """One finding. With no `origin`, that of the value at `keys` is looked up when it is told."""

    masked = ""
    """What to say instead if the value is a secret."""

    unknown_in: tuple[Section, Schema, int] | None = None
    """For an unknown key, its section and class, and how many of the `keys` lie under that section."""

    is_placed = True
    """False while the build has yet to put the way from the top in front of `keys`."""

    def __init__(self, keys: Keys, message: str, level: Level = "error", origin: Origin | None = None):
        self.keys = keys
        self.message = message
        self.level = level
        self.origin = origin

    def is_fatal(self, strict: bool) -> bool:
        return self.level not in ("warning", "doubt") and (strict or self.level not in LENIENCY)

    def mask(self) -> None:
        self.message = self.masked or self.message


class Report:
    """The findings of one load."""

    __slots__ = ("has_strays", "notes", "strict", "unset")

    def __init__(self, strict: bool = True) -> None:
        self.strict = strict
        self.notes: list[Note] = []
        self.has_strays = False  # Whether the merge has met a key that its section does not have.
        self.unset: list[Keys] = []  # Where a ConfigDict's None was taken as not given, despite a default.

    def fail(self, keys: Keys, message: str, origin: Origin) -> None:
        self.notes.append(Note(keys, message, "error", origin))

    def warn(self, keys: Keys, message: str, origin: Origin) -> None:
        self.notes.append(Note(keys, message, "warning", origin))
