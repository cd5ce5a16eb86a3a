"""The node for a field that holds a config class, and how it tells one variant from another."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.classes.kind import Unbuilt, Values
from cfgutil._schema.given import ABSENT, TAG, Patch, Text
from cfgutil._schema.nodes.anything import in_quotes, unfold_if_well_formed
from cfgutil._schema.nodes.containers import unfold_mapping
from cfgutil._schema.nodes.node import Dump, Hidden, Json, Node
from cfgutil._schema.nodes.scalars import Choice
from cfgutil._schema.presets import Preset, presets_of
from cfgutil._schema.syntax.paths import head_of
from cfgutil._schema.syntax.scalars import infer, is_bracketed

if TYPE_CHECKING:
    from cfgutil._schema.nodes.node import Definitions
    from cfgutil._schema.schema import Default, Schema


class Fields(dict[str, Any]):
    """In a dump, a section. It has its class under TAG where the annotation alone would not give that."""

    __slots__ = ("instance", "is_typed", "schema", "section")

    def __init__(self, section: Section, schema: Schema, instance: object = None) -> None:
        self.instance = instance
        self.section = section
        self.schema = schema
        self.is_typed = True  # It is False under `Any`, where a section reads back as a dict.


class Section(Node):
    """An instance of one of the declared classes, the `roots`, or of a subclass.

    Any class that is no known leaf is a root. Its instances pass through, and those of its subclasses that
    are config classes, whenever they are defined, are its variants.
    """

    has_sections = True
    as_section: Section

    is_built_by_parent = False
    """Whether the class that has this field constructs the section itself, as pydantic does."""

    old_tags: Mapping[str, Schema] = {}
    """The names that variants had before they were `Renamed`."""

    def __init__(self, roots: Sequence[Schema], schema_for: Callable[[type], Schema], dump: Dump) -> None:
        self.roots = roots
        self._schema_for = schema_for
        self._dump = dump
        self._declared = {root.cls: root for root in roots}
        self._classes = tuple(root.cls for root in roots if root.kind.shape != "dict")
        self.as_section = self
        self.name = " or ".join(root.cls.__name__ for root in roots)

        self.sole = roots[0] if len(roots) == 1 and is_concrete(roots[0].cls) else None
        """The class to build when nothing names another."""

        self.may_vary: Callable[[], object] = type.__subclasses__.__get__(roots[0].cls)
        """Whether there may be a class to choose. It is a call, since subclasses may come later."""
        if self.sole is None:
            self.may_vary = lambda: True

    @staticmethod
    def joined(sections: Sequence[Section]) -> Section:
        """One section that may be any class that these may be."""
        roots = list(dict.fromkeys(root for section in sections for root in section.roots))
        joined = Section(roots, sections[0]._schema_for, sections[0]._dump)
        joined.is_built_by_parent = all(section.is_built_by_parent for section in sections)
        joined.secret = any(section.secret for section in sections)
        joined.incidental = all(section.incidental for section in sections)
        # On one of several classes, `Renamed` gives the old name of that class.
        old_tags = {name: section.roots[0] for section in sections for name in section.old_names}
        joined.old_tags = {name: old for each in sections for name, old in each.old_tags.items()} | old_tags
        return joined

    @property
    def expected(self) -> str:  # type: ignore[override]
        variants = self.variants()
        if len(variants) > 1 or (variants and not self.sole):
            return f"one of {', '.join(self.names())}"
        return f"the fields of {self.name}" if variants else f"an instance of {self.name}"

    def unfold(self, text: Text) -> object:
        if text.value.lstrip().startswith("{"):
            return unfold_mapping(text)
        if text.is_flag and is_bracketed(text.value) and self.holds([]) and not self.variants():
            return unfold_if_well_formed(text)
        if self.find(text.value):
            return Patch({TAG: text})
        for key, choices in self.tag_fields().items():
            if any(text.value in choice.by_text for choice, _ in choices):
                return Patch({key: text})
        return text

    def infer(self, text: Text) -> object:
        """A class such as `numbers.Real` takes the number that the text is."""
        value = in_quotes(text) or infer(text.value)
        return value if self.holds(value) else text.value

    def holds(self, value: object) -> bool:
        try:
            return type(value) in self._declared or isinstance(value, self._classes)
        except TypeError:  # A Protocol that cannot be checked. Text and mappings are for its variants.
            return value is not None and not isinstance(value, (str, dict))

    def can_dump(self, value: object) -> bool:
        return is_config_object(value) and self.holds(value)

    def dump(self, value: object) -> Any:
        return self.dump_fields(value)

    def dump_fields(self, value: object, tagged: bool = False) -> Fields:
        schema = self.schema_of_value(value)
        fields = Fields(self, schema, value)
        if tagged or schema is not self.sole:
            fields[TAG] = schema.cls
        values = schema.values(value)
        for name, field in schema.stored.items():
            item = values.get(name, ABSENT)
            if type(item) not in field.verbatim:
                item = Hidden(item) if field.node.secret else self._dump(field.node, item)
            fields[name] = item
        for name, extra in schema.extras(values).items():
            fields[name] = self._dump(_UNDECLARED, extra)
        return fields

    def json_schema(self, definitions: Definitions) -> Json:
        variants = self.variants()
        if not variants:
            return {}
        choices = [definitions.reference(schema, self) for schema in variants]
        if variants != [self.sole]:
            choices.append(definitions.names(self, variants))
        if self.presets():
            choices.append({"enum": list(self.presets())})
        return {"anyOf": [*choices, {"type": "string", "pattern": r"\.(yaml|yml|json|toml)$"}]}

    def schema_of(self, cls: type) -> Schema:
        return self._declared.get(cls) or self._schema_for(cls)

    def schema_of_value(self, value: object) -> Schema:
        return self.class_of(value) or self.roots[0]

    def class_of(self, value: object) -> Schema | None:
        """The class of a value, if it is a section. The dict of a `TypedDict` does not know its class."""
        if type(value) is Unbuilt:
            return self.schema_of(value.kind.cls)
        if is_config_class(type(value)):
            return self.schema_of(type(value))
        return next(
            (root for root in self.roots if root.kind.shape != "object" and root.is_class_of(value)), None
        )

    def offers(self, schema: Schema) -> bool:
        return not self._declared.keys().isdisjoint(schema.cls.__mro__) or any(
            map(is_protocol, self._declared)
        )

    def unbuilt(self, schema: Schema, arguments: Values, is_settled: bool) -> Unbuilt | None:
        """The arguments for the parent's class to construct from, if it would arrive at this class.

        Among several that fit, the parent may choose for itself, unless the class `is_settled`.
        """
        if not self.is_built_by_parent or schema not in self.roots:
            return None
        if self.sole:
            return Unbuilt(schema.kind, arguments)
        tags = {}
        for key, choices in self.tag_fields().items():
            for literal in (literal for literal, owner in choices if owner is schema):
                tags[key] = schema.fields[key].value if schema.fields[key].has_default else literal.options[0]
        first, *others = (root for root in self.roots if root is schema or all(map(root.knows, arguments)))
        arrives = first is schema and not (others and is_settled)
        return Unbuilt(schema.kind, tags | arguments) if tags or arrives else None

    def variants(self) -> list[Schema]:
        """The classes that this section may be, now."""
        # `slots=True` and a notebook cell that runs again each leave an older class of the same name behind.
        latest = {_full_name(cls): cls for root in self._declared for cls in _subclasses(root)}
        for root in self._declared:
            latest.pop(_full_name(root), None)
        return [self.schema_of(cls) for cls in (*self._declared, *latest.values()) if is_concrete(cls)]

    def presets(self) -> dict[str, list[Preset]]:
        return presets_of(self._declared)

    def names(self) -> list[str]:
        """What users call the variants. A draccus registry has names of its own."""
        known = [name for root in self._declared for name in getattr(root, "get_known_choices", dict)()]
        return known or list(map(self.tag_of, self.variants()))

    def tag_of(self, schema: Schema) -> str:
        """The class's name, with its module if another variant has that name too."""
        name = short_name(schema.cls)
        rivals = [other for other in self.variants() if short_name(other.cls) == name and other is not schema]
        return _full_name(schema.cls) if rivals else name

    def needs_tag(self, schema: Schema, default: Default | None) -> bool:
        """Whether a record must name this class. Even the annotated one must, if the default is another."""
        if schema is not self.sole:
            return True
        value = default.get() if default and self.may_vary() else None
        return is_config_object(value) and type(value) is not schema.cls

    def find(self, tag: object, current: Schema | None = None) -> Schema | None:
        """The variant that a class or a name stands for."""
        if isinstance(tag, str):
            tag = self._registered_choice(tag) or tag
        if isinstance(tag, type):
            return self.schema_of(tag) if is_concrete(tag) else None
        if not isinstance(tag, str):
            return None
        variants = list(dict.fromkeys(filter(None, (*self.variants(), current))))
        scripts = (root.cls.__module__ for root in self.roots)
        if tag.startswith("__main__.") and all(each.cls.__module__ != "__main__" for each in variants):
            return next(filter(None, (self.find(tag.replace("__main__", name, 1)) for name in scripts)), None)
        for name_of in (short_name, _full_name, _own_name, _folded_name):
            wanted = _fold(tag) if name_of is _folded_name else tag.strip()
            found = most_basic([schema for schema in variants if name_of(schema.cls) == wanted])
            if len(found) == 1:
                return found[0]
        return self.renamed_to(tag)

    def renamed_to(self, tag: object) -> Schema | None:
        """The variant whose old name this is."""
        name = _fold(tag.rpartition(".")[2]) if isinstance(tag, str) else None
        return next((schema for old, schema in self.old_tags.items() if _fold(old) == name), None)

    def fitting(self, keys: Iterable[object]) -> list[Schema]:
        """The variants that have all of these keys, which may be paths."""
        heads = heads_of(keys)
        return [schema for schema in self.variants() if all(map(schema.knows, heads))]

    def tag_fields(self) -> dict[str, list[tuple[Choice, Schema]]]:
        """The `Literal` fields that tell the variants apart, each with what it takes in each variant."""
        variants = self.variants()
        basic = most_basic([schema for schema in variants if schema is not self.sole])
        names = list(basic[0].fields) if len(variants) > 1 else []
        literals = {name: self._literals(name, variants) for name in names}
        return {name: found for name, found in literals.items() if len(found) > 1 or (found and self.sole)}

    def _literals(self, name: str, variants: list[Schema]) -> list[tuple[Choice, Schema]]:
        """A subclass that has no values of its own is passed over, so that it cannot spoil its base's tag."""
        if self.sole and name not in self.sole.fields:
            return []
        must_differ = [] if self.sole else self.roots if len(self.roots) > 1 else most_basic(variants)
        found: list[tuple[Choice, Schema]] = []
        for schema in sorted(variants, key=lambda schema: len(schema.cls.__mro__)):
            node = schema.node_of(name)
            if type(node) is Choice and not any(node.names.keys() & literal.names for literal, _ in found):
                found.append((node, schema))
            elif schema in must_differ:
                return []
        return found if any(schema is not self.sole for _, schema in found) else []

    def _registered_choice(self, name: str) -> type | None:
        """Ask a draccus registry, whose names are not those of the classes."""
        for root in self._declared:
            look_up: Callable[[str], type] | None = getattr(root, "get_choice_class", None)
            try:
                if callable(look_up):
                    return look_up(name)
            except (KeyError, ValueError):
                continue
        return None


_UNDECLARED = Node()
"""It holds nothing, so a value that has no field is dumped by its own class."""


def heads_of(keys: Iterable[object]) -> set[object]:
    """The fields that these keys, which may be paths, start with."""
    return set(map(head_of, keys)) - {TAG}


def most_basic(schemas: list[Schema]) -> list[Schema]:
    """Those that are no subclass of another, since a subclass must not change what its base's tag means."""
    classes = {schema.cls for schema in schemas}
    return [schema for schema in schemas if classes.isdisjoint(schema.cls.__mro__[1:])]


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


def is_concrete(cls: type) -> bool:
    return is_config_class(cls) and not inspect.isabstract(cls) and not is_protocol(cls)


def is_protocol(cls: type) -> bool:
    return any(base.__name__ == "Protocol" and base.__module__.startswith("typing") for base in cls.__bases__)
