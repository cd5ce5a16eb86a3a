"""The node for unions and optionals."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cfgutil._schema import inline, words
from cfgutil._schema.anything import Anything, in_quotes, unfold_if_well_formed
from cfgutil._schema.containers import Dump
from cfgutil._schema.foreign import as_python, is_mapping
from cfgutil._schema.given import ABSENT, TAG, Draft, Given, Text
from cfgutil._schema.node import PLAIN, Json, Mismatch, Node, Reading
from cfgutil._schema.objects import DType
from cfgutil._schema.paths import At
from cfgutil._schema.scalars import Bool, Choice, FilePath, Float, Int, Null, Str
from cfgutil._schema.values import is_instance


class Union(Node):
    """Any of `members`, among which there is at most one section: it stands for all the dataclasses."""

    def __init__(self, members: Sequence[Node], dump: Dump) -> None:
        self.members, self._dump = members, dump
        self._others = [member for member in members if not isinstance(member, Null)]
        self._only = self._others[0] if len(self._others) == 1 else None
        self._kinds = {type(member) for member in members}
        self._takes_str = not self._kinds.isdisjoint((Str, Anything))
        self.exact = self._exact = frozenset().union(*(member.exact for member in members))
        if DType in self._kinds:  # There a str may be a dtype's name.
            self.exact = self._exact = self._exact - {str}
        self.nullable = any(member.nullable for member in members)
        self.is_optional = Null in self._kinds
        self.secret = any(member.secret for member in members)
        self.old_names = tuple(name for member in members for name in member.old_names)
        self.placeholder = self._only.placeholder if self._only else object
        self.as_section = _first(member.as_section for member in members)
        self.as_items = _first(member.as_items for member in members)
        self.as_entries = _first(member.as_entries for member in members)
        self.name = " or ".join(dict.fromkeys(member.name for member in members))
        self.expected = " or ".join(dict.fromkeys(member.expected for member in members))

    @property
    def verbatim(self) -> frozenset[type]:
        return self._only.verbatim if self._only else PLAIN - {int, str}

    @property
    def only(self) -> Node | None:
        return self._only

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if type(value) in self._exact:
            return value
        if value is None:
            raise Mismatch
        if isinstance(value, str):
            return self._read_str(value, at, reader)
        if self._only:
            return self._read_as(self._only, value, at, reader)
        if is_for_section(self, value):
            return reader.read(self.as_section, value, at)
        return self._read_other(value, at, reader)

    def read_text(self, text: Text, at: At, reader: Reading) -> Any:
        if (quoted := in_quotes(text)) is not None:
            return self.read(quoted, at, reader)
        if self._only:
            return self._read_as(self._only, text, at, reader)
        return self._first_fit(self._for_text(text.value), text, at, reader)

    def holds(self, value: Any) -> bool:
        return any(member.holds(value) for member in self.members)

    def dump(self, value: Any) -> Any:
        if isinstance(value, str) and self._takes_str and not self._only:
            return self._dump_text(value)
        own = (member for member in self.members if type(value) in member.exact)
        member = self._only or next(own, None) or next(m for m in self.members if m.holds(value))
        dumped = self._dump(member, value)
        if member is self.as_section and self.as_entries and isinstance(dumped, dict):
            return member.as_section.dump(value, tagged=True)
        return dumped

    def json_schema(self, definitions: Any) -> Json:
        return {"anyOf": [definitions.of(member) for member in self.members]}

    def unfold(self, text: Text) -> Given | None:
        if text.quoted and self._takes_str:
            return None
        if self._is_none(text.value):
            return None if text.quoted else Given(None, text.origin)
        if self._only:
            return self._only.unfold(text)
        if not inline.is_bracketed(text.value):
            spelled = any(text.value in member.spelled for member in self.members)
            return self.as_section.unfold(text) if self.as_section and not spelled else None
        opens_mapping = text.value.lstrip().startswith("{")
        member = (self.as_section or self.as_entries) if opens_mapping else self.as_items
        if member is None:
            return None
        return unfold_if_well_formed(text) if self._takes_str else member.unfold(text)

    def _dump_text(self, value: str) -> str:
        """In quotes where another member would take it. A str Enum equals its value, so any will do."""
        text = str.__str__(value)
        stays_text = type(value) is not str or isinstance(next(self._for_text(text)), (Str, Anything))
        names_a_class = self.as_section and self.as_section.find(text)
        return text if stays_text and not names_a_class else inline.Quoted(text)

    def _is_none(self, text: str) -> bool:
        if not self.nullable or (text not in words.NONES and (self._takes_str or text.lower() != "none")):
            return False
        return not any(isinstance(m, Choice) and m.find(text) is not ABSENT for m in self.members)

    def _read_str(self, value: str, at: At, reader: Reading) -> Any:
        holders = [member for member in self.members if isinstance(member, Str) or member.holds(value)]
        if holders:
            return self._first_fit(self._of(DType) + holders, value, at, reader)
        text = Text(value, "", final=True)
        if self._is_none(value):  # In quotes it is None only if it can be nothing else.
            read = (reader.attempt(member, value, at) for member in self._others)
            return next((each for each in read if each is not ABSENT), None)
        unfolded = self.unfold(text)
        return self.read(unfolded.value, at, reader) if unfolded else self.read_text(text, at, reader)

    def _read_other(self, value: Any, at: At, reader: Reading) -> Any:
        """Members that hold the value come first, and bool comes last: it would take 0 and 1."""
        if type(number := as_python(value)) in PLAIN:
            value = number
        members = sorted(
            self._others, key=lambda m: (type(value) not in m.exact, not m.holds(value), isinstance(m, Bool))
        )
        shaped = [m for m in members if (m.as_entries if is_mapping(value) else m.as_items)]
        if len(shaped) == 1 and (is_mapping(value) or isinstance(value, list)):
            return reader.read(shaped[0], value, at)  # Its own problems say more than "no member fits".
        return self._first_fit(members, value, at, reader)

    def _for_text(self, text: str) -> Iterator[Node]:
        """The members that may read unquoted text, in the order in which they are tried."""
        is_numeric = not self._kinds.isdisjoint((Int, Float))
        is_digits = words.read_digits(text) is not None
        yield from (member for member in self.members if text in member.spelled)
        if words.read_bool(text) is not None and not (is_digits and is_numeric):
            yield from self._of(Bool)
        if is_digits or self._kinds.isdisjoint((Float, Str)):
            yield from self._of(Int)
        if words.read_float(text) is not None:
            yield from self._of(Float)
        for member in self._others:
            is_structure = member.as_section or member.as_items or member.as_entries
            if not is_structure and not isinstance(member, (Bool, Int, Float, Str, FilePath)):
                yield member
        yield from self._of(Str) + self._of(FilePath) + self._of(Anything)

    def _of(self, kind: type[Node]) -> list[Node]:
        return [member for member in self.members if isinstance(member, kind)]

    def _read_as(self, member: Node, value: Any, at: At, reader: Reading) -> Any:
        """Read as the one real member, so that a mismatch is still told as this union's."""
        if member.bounds:
            return reader.read(member, value, at)
        return (
            member.read_text(value, at, reader) if isinstance(value, Text) else member.read(value, at, reader)
        )

    def _first_fit(self, members: Iterable[Node], value: Any, at: At, reader: Reading) -> Any:
        for member in members:
            if (read := reader.attempt(member, value, at)) is not ABSENT:
                return read
        is_bare_list = isinstance(value, Text) and "," in value.value and self.as_items
        raise Mismatch("; write a list in brackets" if is_bare_list else "")


def is_for_section(node: Node, value: Any) -> bool:
    """Whether `value` is a mapping for the node's section.

    Beside a declared dict that takes a tag. Beside `Any` it is enough that just one class has its keys.
    """
    if node.as_section is None or not is_mapping(value) or is_instance(value):
        return False
    if node.as_entries is None or isinstance(value, Draft) or TAG in value:
        return True
    is_last_resort = isinstance(node, Union) and isinstance(
        _first(m for m in node.members if m.as_entries), Anything
    )
    return is_last_resort and len(value) > 0 and len(node.as_section.fitting(value)) == 1


def _first(nodes: Iterable[Any]) -> Any:
    return next((node for node in nodes if node is not None), None)
