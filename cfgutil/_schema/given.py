"""What a source may hold beside plain Python data: text that its type has yet to read, and edits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

TAG = "_type_"
HYDRA_TAG = "_target_"
NOT_GIVEN = "???"
MAX_DEPTH = 100
MAX_VALUES = 1_000_000
MAX_TEXT = 16 * 2**20

Keys = tuple[Any, ...]
"""The way from the top of a config to a value: names of fields, keys of dicts and indices of lists."""


class Absent:
    """The class of `ABSENT`, which is no value at all, as opposed to None."""

    def __repr__(self) -> str:
        return NOT_GIVEN

    def __reduce__(self) -> str:
        return "ABSENT"


ABSENT: Final = Absent()


class Origin(NamedTuple):
    """Where a value was written: a file and its line, a flag, or the name of another source."""

    name: str = ""
    line: int = 0
    is_file: bool = False  # Whether `name` is a data file, to which the names of other files are relative.
    is_reused: bool = False  # Whether a YAML alias or a reference puts the value in a second place.

    def __str__(self) -> str:
        return f"{self.name}:{self.line}" if self.line else self.name


NOWHERE = Origin()


class Text:
    """Text from a file or flag, which the declared type has yet to read.

    Quoted text is a str wherever a str will do. A flag's text has looser rules, such as `a,b` for a list.
    """

    __slots__ = ("has_reference", "is_flag", "is_quoted", "origin", "value")

    def __init__(
        self,
        value: str,
        origin: Origin = NOWHERE,
        *,
        is_quoted: bool = False,
        is_flag: bool = False,
        references: bool = False,
    ) -> None:
        self.value = value
        self.origin = origin
        self.is_quoted = is_quoted
        self.is_flag = is_flag
        self.has_reference = references and "${" in value

    @property
    def is_blank(self) -> bool:
        """Whether this is YAML's `key:` with nothing after it."""
        return not (self.value or self.is_quoted or self.is_flag) and self.origin.is_file


def as_text(value: str | Text) -> Text:
    """A str from Python is read as quoted text is."""
    return value if isinstance(value, Text) else Text(value, is_quoted=True)


class Kept:
    """A default, or an instance's current value. It is copied and not checked."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value


class BareKey(str):
    """A key written without quotes that may be a number or a bool. The type of the dict's keys decides."""

    __slots__ = ()


class AnchorKey(str):
    """A key at the top of a YAML file, under which aliases find an anchor."""

    __slots__ = ()


class BareList(list[Any]):
    """A list written as `a,b` or `(a, b)`, which does not say whether a list or a tuple is meant."""

    __slots__ = ()


class Patch(dict[Any, Any]):
    """Entries to change in a section, dict or list, keeping the rest. A dotted path is nested patches."""

    __slots__ = ()


class Append:
    """What `+=` adds to a list: text at first, and a list of items once it is normalised."""

    __slots__ = ("items",)

    def __init__(self, items: Text | list[Any]) -> None:
        self.items = items


def patch_at(keys: Sequence[object], value: object) -> Any:
    """The patch that puts `value` at the end of these keys."""
    for key in reversed(keys):
        value = Patch({key: value})
    return value
