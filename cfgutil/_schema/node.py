"""What every node can do, and what it hands back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from cfgutil._schema.given import Given, Text
from cfgutil._schema.paths import At

Json = dict[str, Any]
PLAIN = frozenset({type(None), bool, int, float, str})


class Mismatch(Exception):
    """A value does not fit its node. The reader says what was expected and what came, then the `hint`."""

    def __init__(self, hint: str = "") -> None:
        self.hint = hint


class Unnamed:
    """In a dump, a value that has no spelling, such as a lambda."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Hidden:
    """In a dump, a secret."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Reading(Protocol):
    """What a node asks of the reader that called it."""

    def read(self, node: Node, value: Any, at: At) -> Any:
        """Read a part of the value. A problem is noted, not raised."""

    def attempt(self, node: Node, value: Any, at: At) -> Any:
        """Read the value if it fits, else note nothing and return ABSENT."""

    def plain(self, value: Any, at: At) -> Any:
        """Read a value of no declared type."""

    def section(self, node: Any, value: Any, at: At) -> Any:
        """Build a dataclass."""

    def fail(self, at: At, message: str) -> None:
        """Note a problem."""


class Node:
    """One annotation, compiled. A leaf type defines `read`, `holds`, `dump` and `json_schema`."""

    name: str
    """The type, as help shows it."""

    expected: str
    """The type, as it follows the word "expected"."""

    exact: frozenset[type] = frozenset()
    """Values of just these classes are right as they are, so a container need not call `read` for them."""

    spelled: Mapping[str, Any] = {}
    """Likewise, what just these strings are read as."""

    placeholder: type = object
    """The type of a ConfigDict placeholder. Stock `config_flags` parses a flag by it."""

    nullable = False
    is_optional = False
    """Whether None is a declared member, so that a field with no default is None. `Any` is only nullable."""

    secret = False
    old_names: tuple[str, ...] = ()
    bounds: tuple[Any, ...] = ()

    # The node that a dotted path, or a mapping, enters: this one, a member of this union, or None.
    as_section: Any = None
    as_items: Any = None
    as_entries: Any = None

    @property
    def verbatim(self) -> frozenset[type]:
        """Values of just these classes are their own dump."""
        return PLAIN

    @property
    def only(self) -> Node | None:
        """The one type that this is, None aside, if there is just one."""
        return self

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        """Check and convert a Python value, reading a str as text. Raises `Mismatch`."""
        raise NotImplementedError

    def holds(self, value: Any) -> bool:
        """Whether `value` has this type already."""
        return type(value) in type(self).exact

    def dump(self, value: Any) -> Any:
        """Plain data that reads back as `value`, which this node holds."""
        return value

    def can_dump(self, value: Any) -> bool:
        return self.holds(value)

    def json_schema(self, definitions: Any) -> Json:
        """What a file may have here."""
        return {}

    def read_text(self, text: Text, at: At, reader: Reading) -> Any:
        """Read unquoted text."""
        return self.read(text.value, at, reader)

    def unfold(self, text: Text) -> Given | None:
        """The list or mapping that `text` spells, if this type takes it as one. Raises `Mismatch`."""
        return None


def checked_str(value: Any) -> str:
    if not isinstance(value, str):
        raise Mismatch
    return value
