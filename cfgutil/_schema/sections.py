"""The node for a field that holds a dataclass, and how it tells one variant from another."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from cfgutil._schema.containers import Dump, unfold_brackets
from cfgutil._schema.fields import Schema
from cfgutil._schema.given import ABSENT, TAG, Given, Patch, Text
from cfgutil._schema.node import Hidden, Json, Node, Reading
from cfgutil._schema.paths import At
from cfgutil._schema.scalars import Choice
from cfgutil._schema.values import is_instance
from cfgutil._schema.words import infer


class Fields(dict[str, Any]):
    """In a dump, a dataclass. It has its class under TAG where the annotation alone would not give that."""

    __slots__ = ("schema", "section")

    def __init__(self, section: Section, schema: Schema) -> None:
        self.section = section
        self.schema = schema


class Section(Node):
    """An instance of one of the `roots`, or of a subclass.

    Any class that is no known leaf is a root. Its instances pass through, and its dataclass subclasses,
    whenever they are defined, are its variants.
    """

    def __init__(self, roots: Sequence[Schema], schema_for: Callable[[type], Schema], dump: Dump) -> None:
        self.roots, self._schema_for, self._dump = roots, schema_for, dump
        self._declared = {root.cls: root for root in roots}
        self.as_section = self
        self.name = " or ".join(root.cls.__name__ for root in roots)
        self.sole = roots[0] if len(roots) == 1 and _is_concrete(roots[0].cls) else None
        """The class to build when nothing names another."""
        self.subclasses = type.__subclasses__.__get__(roots[0].cls)

    @property
    def expected(self) -> str:  # type: ignore[override]
        variants = self.variants()
        if len(variants) > 1 or (variants and not self.sole):
            return f"one of {', '.join(self.names())}"
        return f"the fields of {self.name}" if variants else f"an instance of {self.name}"

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        return reader.section(self, value, at)

    def holds(self, value: Any) -> bool:
        try:
            return type(value) in self._declared or isinstance(value, tuple(self._declared))
        except TypeError:  # A Protocol that cannot be checked. Text and mappings are for its variants.
            return value is not None and not isinstance(value, (str, dict))

    def read_text(self, text: Text, at: At, reader: Reading) -> Any:
        """A class such as `numbers.Real` takes what the text is by itself."""
        value = infer(text.value)
        return value if self.holds(value) else self.read(text.value, at, reader)

    def can_dump(self, value: Any) -> bool:
        return is_instance(value) and self.holds(value)

    def dump(self, value: Any, tagged: bool = False) -> Fields:
        fields = Fields(self, schema := self.schema_of(type(value)))
        if tagged or schema is not self.sole:
            fields[TAG] = type(value)
        for name, field in schema.stored.items():
            item = getattr(value, name, ABSENT)
            if type(item) not in field.verbatim:
                item = Hidden(item) if field.node.secret else self._dump(field.node, item)
            fields[name] = item
        return fields

    def json_schema(self, definitions: Any) -> Json:
        variants = self.variants()
        choices = [definitions.reference(schema, self) for schema in variants]
        if variants != [self.sole] and variants:
            choices.append(definitions.names(self, variants))
        return {"anyOf": choices} if len(choices) > 1 else choices[0] if choices else {}

    def unfold(self, text: Text) -> Given | None:
        if text.value.lstrip().startswith("{"):
            return unfold_brackets(text)
        if self.find(text.value):
            return Given(Patch({TAG: text}), text.origin)
        keys = (
            key
            for key, tags in self.tag_fields().items()
            if any(text.value in tag.spelled for tag, _ in tags)
        )
        return next((Given(Patch({key: text}), text.origin) for key in keys), None)

    def schema_of(self, cls: type) -> Schema:
        return self._declared.get(cls) or self._schema_for(cls)

    def may_vary(self) -> bool:
        """A quick test, which the section of one class with no subclasses fails."""
        return self.sole is None or bool(self.subclasses())

    def variants(self) -> list[Schema]:
        """The classes that this section may be, now."""
        # `slots=True` and a notebook cell that runs again each leave an older class of the same name behind.
        latest = {_full_name(cls): cls for root in self._declared for cls in _subclasses(root)}
        for root in self._declared:
            latest.pop(_full_name(root), None)
        return [self.schema_of(cls) for cls in (*self._declared, *latest.values()) if _is_concrete(cls)]

    def names(self) -> list[str]:
        """What users call the variants."""
        known = [name for root in self._declared for name in getattr(root, "get_known_choices", dict)()]
        return known or list(map(self.tag_of, self.variants()))

    def tag_of(self, schema: Schema) -> str:
        """The class's name, with its module if another variant has that name too."""
        name = short_name(schema.cls)
        rivals = [other for other in self.variants() if short_name(other.cls) == name and other is not schema]
        return _full_name(schema.cls) if rivals else name

    def find(self, tag: Any, current: Schema | None = None) -> Schema | None:
        """The variant that a class or a name stands for."""
        if isinstance(tag, str):
            tag = self._registered_choice(tag) or tag
        if isinstance(tag, type):
            return self.schema_of(tag) if _is_concrete(tag) else None
        if not isinstance(tag, str):
            return None
        variants = list(dict.fromkeys(filter(None, (*self.variants(), current))))
        for spell in (short_name, _full_name, _own_name, _folded_name):
            wanted = _fold(tag) if spell is _folded_name else tag.strip()
            found = [schema for schema in variants if spell(schema.cls) == wanted]
            if len(found) == 1:
                return found[0]
        return None

    def fitting(self, keys: Iterable[Any]) -> list[Schema]:
        """The variants that have all of these keys, which may be paths."""
        heads = {re.split(r"[.\[]", key)[0] if isinstance(key, str) else key for key in keys} - {TAG}
        return [schema for schema in self.variants() if all(map(schema.knows, heads))]

    def tag_fields(self) -> dict[str, list[tuple[Choice, Schema]]]:
        """The `Literal` fields that tell the variants apart, each with what it takes in each variant."""
        variants = self.variants()
        if len(variants) < 2:
            return {}
        shared = set.intersection(*(set(schema.fields) for schema in variants))
        return {name: choices for name in shared if (choices := self._choices(name, variants))}

    def _choices(self, name: str, variants: list[Schema]) -> list[tuple[Choice, Schema]]:
        nodes = [(schema.fields[name].node, schema) for schema in variants]
        if any(schema is not self.sole and type(node) is not Choice for node, schema in nodes):
            return []
        choices = [(node, schema) for node, schema in nodes if type(node) is Choice]
        uses = Counter(spelling for node, _ in choices for spelling in node.spellings)
        return choices if max(uses.values()) == 1 else []

    def _registered_choice(self, name: str) -> type | None:
        """Ask a draccus registry, whose names are not those of the classes."""
        for root in self._declared:
            if callable(lookup := getattr(root, "get_choice_class", None)):
                try:
                    return lookup(name)  # type: ignore[no-any-return]
                except (KeyError, ValueError):
                    continue
        return None


def short_name(cls: type) -> str:
    """Such as `Sgd` or `Sgd.Config`."""
    return cls.__qualname__.rpartition("<locals>.")[2]


def _own_name(cls: type) -> str:
    return cls.__name__


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _folded_name(cls: type) -> str:
    return _fold(short_name(cls))


def _fold(name: str) -> str:
    return name.strip().lower().replace("_", "").replace("-", "")


def _subclasses(cls: type) -> Iterator[type]:
    subclass: type
    for subclass in type.__subclasses__(cls):
        yield subclass
        yield from _subclasses(subclass)


def _is_concrete(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) and not inspect.isabstract(cls) and not is_protocol(cls)


def is_protocol(cls: type) -> bool:
    return any(base.__name__ == "Protocol" and base.__module__.startswith("typing") for base in cls.__bases__)
