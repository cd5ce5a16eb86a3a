"""Values as a layer gives them, before anything is checked. Plain Python data needs none of these types."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Final, Literal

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


ABSENT: Final = Absent()


class Origin:
    """Where a value came from. The origins of one layer have the same `layer`.

    A "file" holds data, a "script" has a `get_config()`, and a "record" is the file that a run has saved.
    A "preset" is one that is an instance, and so gives values that it does not change too.
    """

    __slots__ = ("is_reused", "kind", "layer", "line", "name")

    def __init__(
        self,
        kind: Literal["default", "python", "file", "script", "record", "preset", "flag"],
        name: str = "",
        line: int = 0,
        layer: object = None,
    ) -> None:
        self.kind: Final = kind
        self.name = name
        self.line = line
        self.layer = layer or object()
        self.is_reused = False  # Whether an alias or a reference puts the value in a second place.

    def __str__(self) -> str:
        return f"{self.name}:{self.line}" if self.line else self.name


DEFAULT = Origin("default", "default")
NOWHERE = Origin("python")


class Given:
    """A value and its origin. What is inside it has the same origin, unless that is a `Given` too."""

    __slots__ = ("origin", "value")

    def __init__(self, value: object, origin: Origin) -> None:
        self.value = value
        self.origin = origin

    def part(self, value: object) -> Given:
        """An item or entry of this value, with its origin."""
        return value if isinstance(value, Given) else Given(value, self.origin)

    def holding(self, value: object) -> Given:
        """The same in all but its value."""
        twin = copy.copy(self)
        twin.value = value
        return twin


class Kept(Given):
    """A default, or an instance's current value. It is copied and not checked."""

    __slots__ = ()

    def part(self, value: object) -> Given:
        return Kept(value, self.origin)


class Blank(Given):
    """YAML's `key:` with nothing after it. It is None, except that it leaves a required section alone."""

    __slots__ = ()


class Text(Given):
    """Text from a file or flag, which the declared type has yet to read.

    Quoted text is a str wherever a str will do. A flag's text has looser rules, such as `a,b` for a list.
    """

    __slots__ = ("has_reference", "is_flag", "is_quoted")
    value: str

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


class BareKey(str):
    """A key written without quotes that may be a number or a bool. The type of the dict's keys decides."""

    __slots__ = ()


class AnchorKey(str):
    """A key at the top of a YAML file, under which aliases find an anchor. It need not be a field."""

    __slots__ = ()


class BareList(list[Any]):
    """A list written as text, which does not say whether a list or a tuple is meant."""

    __slots__ = ()


class Patch(dict[Any, Any]):
    """Entries to change in a section, dict or list, keeping the rest. A dotted path is nested patches."""

    __slots__ = ()


class Append:
    """What `+=` adds to a list."""

    __slots__ = ("text",)

    def __init__(self, text: Text) -> None:
        self.text = text


def patch_at(keys: Sequence[object], given: Given) -> Given:
    """The patch that puts `given` at the end of these keys."""
    for key in reversed(keys):
        given = Given(Patch({key: given}), given.origin)
    return given
