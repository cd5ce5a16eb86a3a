"""The types that fit all the values which the samples have at one place."""

from __future__ import annotations

import dataclasses
import keyword
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from cfgutil._cli.infer.leaves import ANY, DTYPES, FLOAT, INT, Name, leaf_of, leaf_of_class
from cfgutil._cli.infer.samples import Entries, Unset
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.given import TAG

_SEQUENCES = (list, tuple)
_SETS = (set, frozenset)
_TAG_KEYS = ("_target_", "class_path", "target", "type", "kind")
"""The keys with which other tools' files say what a mapping is."""

Presence = Literal["always", "sometimes", "required"]


@dataclasses.dataclass(frozen=True)
class Shape:
    """A union. With no members nothing is known, and it is `Any`."""

    members: tuple[Name | Container | Section, ...] = ()
    is_nullable: bool = False


@dataclasses.dataclass(frozen=True)
class Container:
    """A `list`, `Sequence`, set or tuple of one shape, a dict of two, or if `is_fixed` a tuple of several."""

    name: Name
    parts: tuple[Shape, ...]
    is_fixed: bool = False


@dataclasses.dataclass(frozen=True)
class Field:
    shape: Shape
    presence: Presence
    """Whether every sample has a value, some lack the key, or some leave the value to a flag."""

    is_incidental: bool
    """Whether a value depends on the time, which only an `Incidental` field may."""


class Tag(NamedTuple):
    key: str
    value: str


@dataclasses.dataclass(eq=False)
class Section:
    """A class. It has the values of `defaults`, unless it is for the items of a container."""

    fields: dict[str, Field]
    defaults: Entries | None
    tag: Tag | None
    is_dict: bool
    """Whether it is a `TypedDict`, which unlike a dataclass may lack a key."""

    docs: dict[str, str]
    places: list[Place] = dataclasses.field(default_factory=list)

    def is_chosen_by(self, mapping: Entries) -> bool:
        return mapping.get(self.tag.key) == self.tag.value if self.tag else _own_tag(mapping) is None

    def also_serves(self, other: Section, place: Place) -> bool:
        """Two sections share a class if they have the same fields, and their keys say that they are akin."""
        if not place.words or (self.tag, self.is_dict, self.fields) != (
            other.tag,
            other.is_dict,
            other.fields,
        ):
            return False
        is_akin = any(place.noun == each.noun or place.words[-1] == each.words[-1] for each in self.places)
        return place.is_item == self.places[0].is_item and (is_akin or self.tag is not None)


@dataclasses.dataclass(frozen=True)
class Place:
    """Where values stand. `noun` says what they are: `data` at `train_data`, and `eval` under `evals`."""

    words: tuple[str, ...] = ()
    noun: str = ""
    is_item: bool = False

    def field(self, key: str, is_one_of_many: bool) -> Place:
        last_word = re.split(r"[\W_]+", key.rstrip("0123456789_"))[-1]
        noun = _singular(self.words[-1]) if is_one_of_many else last_word
        return Place((*self.words, key), noun, self.is_item)

    def item(self) -> Place:
        if self.is_item and self.words[-1] == self.noun and not _is_plural(self.noun):
            return self
        noun = _singular(self.words[-1])
        return Place((*self.words[:-1], noun), noun, is_item=True)


def sections_of(samples: Sequence[Entries]) -> list[Section]:
    """The classes, each after those that it uses. The last is the top of the config."""
    uniter = _Uniter()
    uniter.section(samples, Place(), None)
    return uniter.sections


class _Uniter:
    def __init__(self) -> None:
        self.sections: list[Section] = []

    def shape(self, values: Sequence[Any], place: Place) -> Shape:
        is_nullable = any(map(_is_none, values))
        values = [_example(value) for value in values]
        leaves = _leaves([value for value in values if value is not None and not _has_parts(value)])
        mappings = [value for value in values if type(value) is Entries]
        sequences = [value for value in values if type(value) in _SEQUENCES]
        sets = [value for value in values if type(value) in _SETS]
        # cfgutil would read any text beside a dtype as one.
        is_beside_dtype = not DTYPES.isdisjoint(leaves) and (len(leaves) > 1 or mappings or sequences or sets)
        if ANY in leaves or is_beside_dtype:
            return Shape()
        members: list[Name | Container | Section] = [*leaves]
        if sequences:
            members.append(self._sequence(sequences, place.item()))
        if sets:
            members.append(Container(_container_of(sets, "Set"), (self._items(sets, place.item()),)))
        if mappings:
            members += self._mappings(mappings, place)
        return Shape(tuple(members), is_nullable) if members else Shape()

    def section(
        self, mappings: Sequence[Entries], place: Place, tag: Tag | None, is_dict: bool = False
    ) -> Section:
        keys = dict.fromkeys(key for mapping in mappings for key in mapping if key != TAG)
        given = {key: [mapping[key] for mapping in mappings if key in mapping] for key in keys}
        is_collection = bool(place.words) and _is_plural(place.words[-1]) and _are_alike(given)
        fields = {}
        for key, values in given.items():
            inner = place.field(key, is_collection)
            is_lacking = len(values) < len(mappings)
            is_required = any(isinstance(value, Unset) and value.is_required for value in values)
            shape = self.shape([*values, None] if is_lacking and not is_dict else values, inner)
            presence: Presence = "sometimes" if is_lacking else "required" if is_required else "always"
            fields[key] = Field(shape, presence, any(map(_is_timed, values)))
        docs = {key: doc for mapping in reversed(mappings) for key, doc in mapping.docs.items()}
        new = Section(fields, None if place.is_item or is_dict else mappings[0], tag, is_dict, docs)
        section = next((each for each in self.sections if each.also_serves(new, place)), new)
        if section is new:
            self.sections.append(new)
        section.places.append(place)
        return section

    def _items(self, containers: Sequence[Any], place: Place) -> Shape:
        return self.shape([item for container in containers for item in container], place)

    def _sequence(self, sequences: Sequence[Any], place: Place) -> Container:
        name = _container_of(sequences, "Sequence")
        if name.name == "tuple" and len(set(map(len, sequences))) == 1:
            columns = list(zip(*sequences, strict=True))
            if len(set(map(_kinds_in, columns)) - {frozenset()}) > 1:
                return Container(name, tuple(self.shape(column, place) for column in columns), is_fixed=True)
        return Container(name, (self._items(sequences, place),))

    def _mappings(self, mappings: Sequence[Entries], place: Place) -> Sequence[Container | Section]:
        """Classes where each mapping keeps its own keys in them, and else a dict."""
        if any(mappings) and all(mapping.has_names() for mapping in mappings):
            variants = _variants(mappings)
            if variants:
                return [self.section(alike, place, tag) for tag, alike in variants.items()]
            if all(is_field_name(key) for mapping in mappings for key in mapping):
                return [self.section(mappings, place, None, is_dict=True)]
        keys = self._items(mappings if any(mappings) else [[""]], place.item())
        entries = self._items([mapping.values() for mapping in mappings], place.item())
        return [Container(Name("builtins", "dict"), (keys, entries))]


def _variants(mappings: Sequence[Entries]) -> dict[Tag | None, list[Entries]]:
    """The mappings for each dataclass, or nothing if dataclasses would give some mapping a new key."""
    as_written = _grouped(mappings, list(map(_own_tag, mappings)))
    if any(as_written):
        return as_written
    groupings = [as_written]
    for key in _TAG_KEYS:
        if all(type(each.get(key)) is str and key not in each.references for each in mappings):
            groupings.append(_grouped(mappings, [Tag(key, mapping[key]) for mapping in mappings]))
    for groups in groupings:
        if all(mapping.keys() == alike[0].keys() for alike in groups.values() for mapping in alike):
            return groups
    return as_written if any(mapping.is_section for mapping in mappings) else {}


def _grouped(mappings: Sequence[Entries], tags: Sequence[Tag | None]) -> dict[Tag | None, list[Entries]]:
    groups: dict[Tag | None, list[Entries]] = {}
    for tag, mapping in zip(tags, mappings, strict=True):
        groups.setdefault(tag, []).append(mapping)
    return groups


def _own_tag(mapping: Entries) -> Tag | None:
    name = mapping.get(TAG)
    return Tag(TAG, name) if isinstance(name, str) else None


def is_field_name(key: str) -> bool:
    """Python would change a name that starts with `__` or is not normalised, and every class has `mro`."""
    is_kept = not key.startswith("__") and unicodedata.normalize("NFKC", key) == key
    return key.isidentifier() and is_kept and not keyword.iskeyword(key) and key != "mro"


def _is_none(value: object) -> bool:
    return value is None or (isinstance(value, Unset) and not value.is_required)


def _is_timed(value: object) -> bool:
    """In a mapping that becomes a class, it is that class's field which is marked."""
    if isinstance(value, Entries) and not value.has_names():
        return any(map(_is_timed, value.values()))
    if isinstance(value, list):
        return any(map(_is_timed, value))
    return isinstance(value, Unset) and value.is_timed


def _has_parts(value: object) -> bool:
    return type(value) in (Entries, *_SEQUENCES, *_SETS)


def _example(value: object) -> object:
    """A placeholder for a container counts as an empty one, and one that knows nothing as None."""
    if not isinstance(value, Unset):
        return value
    if value.cls in (*_SEQUENCES, *_SETS):
        return value.cls()
    if value.cls is dict or getattr(value.cls, "__name__", "") == "ConfigDict":
        return Entries()
    return None if value.cls in (None, object) else value


def _leaves(values: Sequence[Any]) -> list[Name]:
    names = dict.fromkeys(
        leaf_of_class(each.cls) if type(each) is Unset else leaf_of(each) for each in values
    )
    # Beside floats, 0 and 1 are surely floats too. A larger int may be a size, and must stay an int.
    if FLOAT in names and all(abs(value) <= 1 for value in values if type(value) is int):
        names.pop(INT, None)
    return list(names)


def _container_of(containers: Sequence[object], abstract: str) -> Name:
    [cls, *others] = dict.fromkeys(map(type, containers))
    return Name("collections.abc", abstract) if others else Name("builtins", cls.__name__)


def _kinds_in(values: Sequence[object]) -> frozenset[type]:
    return frozenset(float if type(value) is int else type(value) for value in values if value is not None)


def _are_alike(given: dict[str, list[Any]]) -> bool:
    """Whether the fields are several mappings, as the evaluators under `evals` are."""
    return len(given) > 1 and all(is_mapping(value) for values in given.values() for value in values)


def _is_plural(word: str) -> bool:
    return len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is", "as", "args"))


def _singular(word: str) -> str:
    if not _is_plural(word):
        return f"{word}_item"
    return re.sub(r"(?<=ss)es$|(?<=[cs]h)es$|s$", "", re.sub(r"ies$", "ys", word))
