"""How the build hands its findings upwards, so that a value that fits costs nothing for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, Protocol

from cfgutil._config.engine.report import Level, Note
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.given import Given, Keys, Origin, Text
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._support.text import MASK, shown

Reader = Callable[[Any], object]
"""Gives a value as its type has it. Raises `Mismatch` or `Trouble`."""


Goal = Literal["config", "part", "stand-in"]
"""What is built. In a whole "config", pydantic constructs its nested models itself.

A "stand-in" has the values and no more: no class's code runs, and no mistake keeps it from being made.
"""


class Trouble(Exception):
    """There are notes on a value or its parts. Unless one is fatal, `value` is still the result."""

    def __init__(self, notes: list[Note], value: object = None) -> None:
        self.notes = notes
        self.value = value

    def under(self, *keys: object) -> list[Note]:
        """The notes, as the holder of this value sees them."""
        for note in self.notes:
            if not note.is_placed:
                note.keys = (*keys, *note.keys)
        return self.notes

    def soften(self) -> None:
        for note in self.notes:
            note.level = "warning"


class OutOfBounds(Mismatch):
    def __init__(self, wanted: str, value: object) -> None:
        super().__init__()
        self.wanted = wanted
        self.value = value


FAILURES = (Mismatch, Trouble)


class Readers(Protocol):
    """What the reader of a container or section asks for its parts."""

    strict: bool
    goal: Goal

    def of(self, node: Node) -> Reader: ...
    def of_plain(self, node: Node) -> Reader: ...
    def strictly(self) -> Readers: ...
    def plain(self, value: object) -> object: ...


def local_note(message: str, level: Level = "error", keys: Keys = (), origin: Origin | None = None) -> Note:
    """A note on the value that is being read, or on what is at `keys` under it."""
    note = Note(keys, message, level, origin)
    note.is_placed = False
    return note


def as_trouble(error: Exception, node: Node, value: object, readers: Readers) -> Trouble:
    """A mismatch becomes a note, with the value as plain data, which `strict=False` keeps."""
    if not isinstance(error, Mismatch):
        return error  # type: ignore[return-value]
    from cfgutil._schema.secrets import leads_to_secret

    expected = node.expected
    if isinstance(error, OutOfBounds):
        expected, value = error.wanted, error.value
    data = readers.plain(value)
    if is_config_object(data):
        got = f"an instance of {type(data).__name__}"
    else:
        got = shown(value.value if isinstance(value, Text) else data)
    # A word that was typed for a section is a misspelt class. Anything else there may be its secret.
    is_reused = isinstance(value, Given) and value.origin.is_reused
    is_typed_word = got.strip("'").isidentifier() and not is_reused
    if not is_typed_word and leads_to_secret(node):
        got = MASK
    start = f"expected {expected}; got" if ", " in expected else f"expected {expected}, got"
    note = local_note(f"{start} {got}{error.hint}", "mismatch")
    note.masked = f"{start} {MASK}"
    return Trouble([note], data)


def read_or_note(node: Node, value: object, readers: Readers) -> Trouble:
    """Read a value where speed does not matter. The result has no notes if all is well."""
    try:
        return Trouble([], readers.of(node)(value))
    except FAILURES as error:
        return as_trouble(error, node, value, readers)


def only_warn(notes: Iterable[Note]) -> bool:
    return all(note.level == "warning" for note in notes)
