"""What every node can do, and what its dump may hold."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

from cfgutil._schema.given import ABSENT, Text
from cfgutil._schema.syntax.scalars import read_digits

if TYPE_CHECKING:
    from cfgutil._schema.nodes.containers import DictOf, ListOf
    from cfgutil._schema.nodes.marked import Bound
    from cfgutil._schema.nodes.sections import Section
    from cfgutil._schema.schema import Schema

    class Definitions(Protocol):
        """What a node asks for the JSON Schema of its parts."""

        def of(self, node: Node) -> Json: ...
        def value(self, node: Node) -> Json: ...
        def reference(self, schema: Schema, section: Section) -> Json: ...
        def names(self, section: Section, schemas: list[Schema]) -> Json: ...


Json = dict[str, Any]
PLAIN = frozenset({type(None), bool, int, float, str})

Dump = Callable[["Node", Any], Any]
"""Dumps a part of a value, by the part's own class where its node does not describe it."""


class Mismatch(Exception):
    """A value does not fit its node. The message says what was expected and what came, then the `hint`.

    `wanted` and `got` take the place of the node's type and of the value, and `message` that of it all.
    """

    def __init__(self, hint: str = "", *, wanted: str = "", got: object = ABSENT, message: str = "") -> None:
        self.hint = hint
        self.wanted = wanted
        self.got = got
        self.message = message


class Unnamed:
    """In a dump, a value with no name of its own, such as a lambda. It cannot be written without an `alias`.

    An alias is no part of a config's identity, since another process may not know it.
    """

    def __init__(self, value: object, alias: str | None = None) -> None:
        self.value = value
        self.alias = alias


class Hidden:
    """In a dump, a secret."""

    def __init__(self, value: object) -> None:
        self.value = value


class ArrayData(list[Any]):
    """In a dump, an array. It reads back as an array only if the annotation says so."""

    is_typed = True


class PartlyIncidental:
    """In a dump, the dict or list of a `TypedDict` or a named tuple that has `Incidental` fields."""

    essential: Any
    """The same without those. An item of a list becomes None."""


class Node:
    """One annotation, compiled. A leaf type defines `convert`, `holds`, `dump` and `json_schema`."""

    name: str
    """The type, as help shows it."""

    expected: str
    """The type, as it follows the word "expected"."""

    exact: frozenset[type] = frozenset()
    """Values of just these classes are right as they are, and need no conversion."""

    verbatim: frozenset[type] = PLAIN
    """Values of just these classes are their own dump."""

    by_text: Mapping[str, object] = {}
    """The few strings that name this type's values, if it is a choice."""

    placeholder: type = object
    """The type of a ConfigDict placeholder. Stock `config_flags` parses a flag by it."""

    json_type = ""
    nullable = False

    is_optional = False
    """Whether None is a declared member, so that a field with no default is None. `Any` is only nullable."""

    is_untyped = False
    """Whether it takes any value at all, as `Any` does."""

    secret = incidental = False
    old_names: tuple[str, ...] = ()
    old_paths: tuple[str, ...] = ()  # Where the field was before it moved, from the top of the config.
    bounds: tuple[Bound, ...] = ()

    has_sections = False
    """Whether a value may be a section or hold one. Only then is it normalised."""

    takes_list = takes_dict = False
    """Whether a whole list, or a whole mapping, is a value of this type."""

    takes_str_first = False
    """Whether a union gives a str to this member before it settles for `str`, as with a dtype's name."""

    wants_plain_data = False
    """Whether `convert` is given lists and dicts with the text in them already read."""

    prefers_default = False
    """Whether the written form loses something, such as a dtype, that the field's default can give back."""

    # The node that a path enters: this one, a member of this union, or None.
    as_section: Section | None = None
    as_list: ListOf | None = None
    as_dict: DictOf | None = None

    @property
    def members(self) -> Sequence[Node]:
        """The members of a union. Any other type is its own one member."""
        return (self,)

    @property
    def only(self) -> Node | None:
        """The one type that this is, None aside, if there is just one."""
        return self

    def convert(self, value: object) -> object:
        """Check and convert a leaf, reading a str as text. Raises `Mismatch`."""
        raise NotImplementedError

    def unfold(self, text: Text) -> object:
        """The list, mapping or None that `text` stands for here, or else `text` itself. Raises `Mismatch`."""
        return text

    def part(self, key: object) -> Node | None:
        """The node of the entry or item that a path names with `key`."""
        index = read_digits(key) if isinstance(key, str) else key
        if self.as_list and type(index) is int and (self.as_dict is None or self.as_list.has_sections):
            return self.as_list.item(index)
        return self.as_dict.entry if self.as_dict else None

    def takes_as_leaf(self, text: str) -> bool:
        """Whether a member that is no section or container takes this text."""
        for member in self.members:
            if member.is_untyped:
                return True
            if not (member.as_section or member.as_list or member.as_dict):
                with contextlib.suppress(Mismatch):
                    member.convert(text)
                    return True
        return False

    def infer(self, text: Text) -> object:
        """What unquoted text is before it is converted. Most types read the str itself."""
        return text.value

    def holds(self, value: object) -> bool:
        """Whether `value` has this type already."""
        return type(value) in type(self).exact

    def can_dump(self, value: object) -> bool:
        return self.holds(value)

    def dump(self, value: Any) -> Any:
        """Plain data that reads back as `value`, which this node holds."""
        return value

    def json_schema(self, definitions: Definitions) -> Json:
        """What a file may have here."""
        return {"type": self.json_type} if self.json_type else {}

    def twin(self) -> Self:
        """A copy, to be given markers of its own."""
        twin = copy.copy(self)
        for role in ("as_section", "as_list", "as_dict"):
            if getattr(self, role) is self:
                setattr(twin, role, twin)
        return twin


def checked_str(value: object) -> str:
    if not isinstance(value, str):
        raise Mismatch
    return value
