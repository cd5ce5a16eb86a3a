"""The node for unions and optionals. It says in which order its members are tried."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import ABSENT, Patch, Text
from cfgutil._schema.nodes.anything import Anything, in_quotes, unfold_if_well_formed
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.node import PLAIN, Json, Node
from cfgutil._schema.nodes.scalars import Bool, Choice, FilePath, Float, Int, Null, Str
from cfgutil._schema.nodes.sections import Fields, Section
from cfgutil._schema.nodes.tuples_and_dicts import TupleSection
from cfgutil._schema.syntax import scalars

if TYPE_CHECKING:
    from cfgutil._schema.nodes.node import Definitions

_SWITCHES = {"build": True, "true": True, "True": True, "1": True, "false": False, "False": False, "0": False}
"""The words by which a flag makes or removes an optional section. `build` is that of stock `config_flags`."""


def union_of(nodes: Iterable[Node], untyped: Anything) -> Node:
    """One node for all of these. Inner unions are opened, and config classes become one section."""
    members: list[Node] = []
    for node in nodes:
        is_marked = node.bounds or node.secret or node.incidental or node.old_names or node.old_paths
        members += (node,) if is_marked else node.members
    members = list(dict.fromkeys(members))
    classes = [member for member in members if type(member) is Section]
    if len(classes) > 1:
        members = [Section.joined(classes), *(member for member in members if member not in classes)]
    return members[0] if len(members) == 1 else _shared_union(tuple(members), untyped)


class Union(Node):
    """Any of `members`."""

    def __init__(self, members: Sequence[Node], untyped: Anything) -> None:
        self._members = members
        self._dump = untyped.dump_as
        self._types = {type(member) for member in members}
        self._takes_str = any(isinstance(member, (Str, Anything)) for member in members)
        self.others = [member for member in members if not isinstance(member, Null)]
        self._only = self.others[0] if len(self.others) == 1 else None
        self.exact = frozenset().union(*(member.exact for member in members))
        if any(member.takes_str_first for member in members):
            self.exact -= {str}
        self.exact_members = self.exact  # Bounds on the union itself empty `exact`, and leave this.
        self.verbatim = self._only.verbatim if self._only else PLAIN - {int, str}
        self.placeholder = self._only.placeholder if self._only else object
        self.is_optional = Null in self._types
        for member in members:
            self.takes_list |= member.takes_list
            self.takes_dict |= member.takes_dict
            self.has_sections |= member.has_sections
            self.prefers_default |= member.prefers_default
            self.nullable |= member.nullable
            self.is_untyped |= member.is_untyped
            self.secret |= member.secret
            self.incidental |= member.incidental
            self.old_names += member.old_names
            self.old_paths += member.old_paths
        self.name = " or ".join(dict.fromkeys(member.name for member in members))
        self.as_section = self._joined_sections()
        self.as_list = self._joined_lists(untyped)
        self.as_dict = self._joined_dicts(untyped)

    def _joined_sections(self) -> Section | None:
        sections = [member.as_section for member in self.members if member.as_section]
        if self.takes_dict:
            for section in sections:
                section.is_built_by_parent = False  # Given a dict, the parent might choose another member.
        return Section.joined(sections) if len(sections) > 1 else next(iter(sections), None)

    def _joined_lists(self, untyped: Anything) -> ListOf | None:
        """Only the build chooses among several lists. Until then, an item may be that of any of them."""
        lists = [member.as_list for member in self.members if member.as_list]
        if len(lists) > 1 and any(each.has_sections for each in lists):
            item = union_of((item for each in lists for item in each.items), untyped)
            return ListOf(Sequence, list, [item], self._dump)
        return next(iter(lists), None)

    def _joined_dicts(self, untyped: Anything) -> DictOf | None:
        dicts = [member.as_dict for member in self.members if member.as_dict]
        if len(dicts) > 1 and any(each.has_sections for each in dicts):
            return DictOf(dict, dict, untyped, union_of((each.entry for each in dicts), untyped), self._dump)
        return next(iter(dicts), None)

    @property
    def expected(self) -> str:  # type: ignore[override]
        return " or ".join(dict.fromkeys(member.expected for member in self.members))

    @property
    def members(self) -> Sequence[Node]:
        return self._members

    @property
    def only(self) -> Node | None:
        return self._only

    def unfold(self, text: Text) -> object:
        if text.is_quoted and self._takes_str:
            return text
        if self.means_none(text.value) or (text.is_blank and self.nullable):
            return text if text.is_quoted else None
        if self._only and self._only.as_section and text.is_flag and text.value in _SWITCHES:
            return Patch() if _SWITCHES[text.value] else None
        if self._only:
            return self._only.unfold(text)
        if not scalars.is_bracketed(text.value):
            is_choice = any(text.value in member.by_text for member in self.members)
            is_choice |= self._takes_str and self._is_draccus_name(text.value)
            # Beside other members, a named tuple needs its brackets, as a list does.
            return Section.unfold(self.as_section, text) if self.as_section and not is_choice else text
        member: Node | None = self.as_section or self.as_dict
        if not text.value.lstrip().startswith("{"):
            member = next((each for each in self.members if each.takes_list), None)
        if member is None:
            return text
        return unfold_if_well_formed(text) if self._takes_str else member.unfold(text)

    def _is_draccus_name(self, text: str) -> bool:
        """draccus takes the names in its registries only under `type:`. Beside a str, one alone is text."""
        section = self.as_section
        return bool(
            section and text in section.names() and text not in map(section.tag_of, section.variants())
        )

    def infer(self, text: Text) -> object:
        """Text stays `Text` for the members to read, unless quotes make it a str."""
        quoted = in_quotes(text)
        return text if quoted is None else quoted

    def means_none(self, text: str) -> bool:
        is_empty_path = FilePath in self._types and not text
        is_loosely_none = not self._takes_str and (text.lower() == "none" or is_empty_path)
        if not self.nullable or not (text in scalars.NONES or is_loosely_none):
            return False
        return all(choice.find(text) is ABSENT for choice in self.members if isinstance(choice, Choice))

    def members_for_str(self, value: str) -> list[Node]:
        """The members to try for a str that is a value of one of them as it is. Otherwise there are none."""
        holders = [member for member in self.members if isinstance(member, Str) or member.holds(value)]
        return [member for member in self.members if member.takes_str_first] + holders if holders else []

    def members_for_text(self, text: str) -> Iterator[Node]:
        """The members that may read unquoted text, in the order in which they are tried."""
        is_numeric = not self._types.isdisjoint((Int, Float))
        is_digits = scalars.read_digits(text) is not None
        yield from (member for member in self.members if text in member.by_text)
        if scalars.read_bool(text) is not None and not (is_digits and is_numeric):
            yield from self._of(Bool)
        if is_digits or self._types.isdisjoint((Float, Str)):
            yield from self._of(Int)
        if scalars.read_float(text) is not None:
            yield from self._of(Float)
        for member in self.others:
            is_structure = member.as_section or member.as_list or member.as_dict
            if not is_structure and not isinstance(member, (Bool, Int, Float, Str, FilePath)):
                yield member
        yield from self._of(Str) + self._of(FilePath) + self._of(Anything)

    def members_for_value(self, value: object) -> list[Node]:
        """Members that hold the value come first, and bool comes last, since it would take 0 and 1."""

        def rank(member: Node) -> tuple[bool, bool, bool]:
            return type(value) not in member.exact, not member.holds(value), isinstance(member, Bool)

        return sorted(self.others, key=rank)

    def containers_for(self, value: object) -> list[Node]:
        """The members that take a whole mapping, if `value` is one, and else those that take a list."""
        members = self.members_for_value(value)
        if is_mapping(value):
            return [each for each in members if each.takes_dict]

        def is_short(member: Node) -> bool:
            """Whether it is a named tuple that would have to add its defaults."""
            return member.as_section is not None and len(member.as_section.roots[0].fields) > len(value)  # type: ignore[arg-type]

        return sorted((each for each in members if each.takes_list), key=is_short)

    def holds(self, value: object) -> bool:
        return any(member.holds(value) for member in self.members)

    def dump(self, value: Any) -> Any:
        if isinstance(value, str) and self._takes_str and not self._only:
            return self._dump_str(value)
        member = self._only or self._member_holding(value)
        dumped = self._dump(member, value)
        needs_tag = self.takes_dict if isinstance(dumped, Fields) else self._has_earlier_twin(member)
        if member.as_section and needs_tag:
            return member.as_section.dump_fields(value, tagged=True)
        return dumped

    def json_schema(self, definitions: Definitions) -> Json:
        return {"anyOf": [definitions.of(member) for member in self.members]}

    def _member_holding(self, value: object) -> Node:
        for member in self.members:
            if type(value) in member.exact:
                return member
        return next(member for member in self.members if member.holds(value))

    def _has_earlier_twin(self, member: Node) -> bool:
        """Whether it is a named tuple whose list could be read as an earlier one of the same length."""
        tuples = [each for each in self.members if isinstance(each, TupleSection)]
        if member not in tuples:
            return False
        *earlier, length = (len(each.roots[0].fields) for each in tuples[: tuples.index(member) + 1])
        return length in earlier

    def _dump_str(self, value: str) -> str:
        """A str goes in quotes if another member would read it. A str Enum equals its value either way."""
        text = str.__str__(value)
        stays_text = type(value) is not str or isinstance(next(self.members_for_text(text)), (Str, Anything))
        names_a_class = self.as_section and self.as_section.find(text)
        return text if stays_text and not names_a_class else scalars.Quoted(text)

    def _of(self, kind: type[Node]) -> list[Node]:
        return [member for member in self.members if isinstance(member, kind)]


_shared_union = functools.lru_cache(maxsize=256)(Union)
