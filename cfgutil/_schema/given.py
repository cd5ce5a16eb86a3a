"""Values as a layer gives them: not yet checked, and with where they came from."""

from __future__ import annotations

from typing import Any

TAG = "_type_"
NOT_GIVEN = "???"
DEFAULT = "default"
MAX_DEPTH = 100
MAX_VALUES = 1_000_000
MAX_TEXT = 16 * 2**20


class _Absent:
    def __repr__(self) -> str:
        return NOT_GIVEN


ABSENT: Any = _Absent()
"""No value at all, as opposed to None."""


class Given:
    """A value and its origin. What is inside it has the same origin, unless that is a `Given` too."""

    __slots__ = ("origin", "value")

    def __init__(self, value: Any, origin: str) -> None:
        self.value = value
        self.origin = origin


class Kept(Given):
    """A default, or an instance's current value. It is copied and not checked."""

    __slots__ = ()


class Blank(Given):
    """YAML's `key:` with nothing after it: None, except on a section that cannot be None."""

    __slots__ = ()


class Text(Given):
    """Text from a file or flag, which the declared type has yet to read.

    Quoted text is a str wherever a str will do. `final` text holds no references, or no more.
    """

    __slots__ = ("final", "flag", "quoted")

    def __init__(
        self, value: str, origin: str, quoted: bool = False, flag: bool = False, final: bool = False
    ) -> None:
        self.value = value
        self.origin = origin
        self.quoted = quoted
        self.flag = flag
        self.final = final


class Bare(str):
    """A key written without quotes that may be a number or a bool. The type of the dict's keys decides."""

    __slots__ = ()


class Listed(list[Any]):
    """A list written as text, which does not say whether a list or a tuple is meant."""

    __slots__ = ()


class Mapped(dict[Any, Any]):
    """A mapping from a file, whose values may be `Blank` or ABSENT."""

    __slots__ = ()


class Patch(dict[Any, Any]):
    """Entries to change in a section, dict or list, keeping the rest. A dotted path is nested patches."""

    __slots__ = ()


class Draft(dict[Any, Any]):
    """What the layers have given to a section so far, by field, on top of the instance `base`, if any.

    `schema` is None until a class is chosen. `log` has what was given, to give again if the class changes.
    """

    __slots__ = ("base", "chosen_by", "log", "refusal", "schema")

    def __init__(self, schema: Any, base: Given | None = None) -> None:
        self.schema = schema
        self.base = base
        self.chosen_by = DEFAULT if base is None else base.origin
        self.log: tuple[Given, ...] = ()
        self.refusal: Any = None  # The problem, if the last class that a layer named does not exist.


class Added:
    """What `+=` adds to a list."""

    __slots__ = ("text",)

    def __init__(self, text: Text) -> None:
        self.text = text


def as_given(value: Any, origin: str) -> Given:
    return value if isinstance(value, Given) else Given(value, origin)
