"""A config class, compiled: its fields, their nodes and their defaults."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable

from cfgutil._schema.classes.kind import Declared, Kind, Unbuilt, Values
from cfgutil._schema.copying import state_of
from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT, NOT_GIVEN, Kept
from cfgutil._schema.nodes.containers import ListOf
from cfgutil._schema.nodes.node import PLAIN, Node
from cfgutil._schema.nodes.sections import Section, is_concrete
from cfgutil._schema.signatures import signature_of
from cfgutil._schema.slips import slips_of


class Field:
    """One argument of a class's constructor."""

    is_public = False
    """Whether its annotation has `Public` anywhere in it."""

    def __init__(self, declared: Declared, node: Node, kind: Kind) -> None:
        self.name = declared.name
        self.node = node
        self.declared = declared
        choices = declared.metadata.get("choices")
        self.choices = choices if isinstance(choices, Collection) and not isinstance(choices, str) else None
        self.exact = node.exact if self.choices is None else frozenset()
        self.by_text = node.by_text if self.choices is None and not node.bounds else {}
        self.verbatim = frozenset() if node.secret else node.verbatim
        self.is_marked_required = means_no_default(declared.default)
        self.value = ABSENT if self.is_marked_required else declared.default
        self.factory = declared.factory
        self.may_be_left_out = declared.may_be_left_out and not self.is_marked_required

        self.default_schema: Schema | None = None
        """The class whose own defaults are this field's, as with `default_factory=Section`."""
        if node.as_section and isinstance(self.factory, type) and is_concrete(self.factory):
            self.default_schema = node.as_section.schema_of(self.factory)
            self.factory = None

        self.has_default = self.value is not ABSENT or self.factory is not None
        self.has_any_default = self.has_default or self.default_schema is not None

        is_implied = not (self.has_any_default or self.may_be_left_out or declared.must_be_given)
        self.is_none_by_default = is_implied and node.is_optional
        self._sole = node.sole if is_implied and isinstance(node, Section) and not node.takes_dict else None

        self.is_left_to_class = self.may_be_left_out or type(self.value) in PLAIN
        """Whether the constructor needs no argument for it, if nobody gives one."""
        if kind.checks_types and not (self.is_marked_required or self.is_none_by_default or self._sole):
            self.is_left_to_class = True  # A validator further up may still fill it in.

        self.prefers_default = node.prefers_default or _is_lossy(node, self.value, self.factory)
        """Whether a value that is written as the default is the default. Reading it would give another."""

    def is_marker(self, value: object) -> bool:
        """Whether a default instance leaves this field to be given. Beside a default, `???` is just text."""
        if type(value) is str:
            return value == NOT_GIVEN and not self.has_default
        return type(value) not in PLAIN and means_no_default(value)

    def default(self) -> object:
        """The declared value or the factory's, which may be shared. ABSENT if there is neither."""
        return self.value if self.factory is None else self.factory()

    def made_default(self) -> object:
        """As `default`, but a section that is made of its own defaults is constructed too."""
        return self.default_schema.cls() if self.default_schema else self.default()

    def default_if_any(self) -> object:
        """As `default`, where the value is only to be looked at. A factory that raises gives none."""
        try:
            return self.default()
        except Exception:
            return ABSENT

    def implied_schema(self) -> Schema | None:
        """The class that is built from its own defaults when nobody sets this field."""
        return self.default_schema or self._sole

    def shown_default(self, within: tuple[Schema, ...] = ()) -> object:
        """The default to look at. A section made of its own defaults is a stand-in: see `Schema.defaults`."""
        schema = self.implied_schema()
        if schema:
            return ABSENT if schema in within else schema.defaults(within)
        if self.is_none_by_default:
            return None
        value = self.default_if_any()
        return ABSENT if means_no_default(value) else value


def _is_lossy(node: Node, default: object, factory: object) -> bool:
    """A tuple is written as a list, and only a declared tuple is read back as one."""
    only = node.only
    if isinstance(only, ListOf) and issubclass(list, only.cls) and issubclass(tuple, only.cls):
        return True
    is_declared = (
        isinstance(only, ListOf) and only.cls is tuple and not any(item.is_untyped for item in only.items)
    )
    if isinstance(default, tuple) or factory is tuple:
        return not is_declared and node.as_section is None
    return is_declared and factory is list


class Schema:
    """A config class. Its fields are compiled on first use, which is what lets a class refer to itself."""

    def __init__(
        self, kind: Kind, compile_fields: Callable[[list[Declared]], Iterable[Field]], untyped: Node
    ) -> None:
        self.cls = kind.cls
        self.kind = kind
        self._compile_fields = compile_fields
        self._untyped = untyped

    @functools.cached_property
    def fields(self) -> dict[str, Field]:
        arguments = [declared for declared in self.kind.fields() if declared.role != "computed"]
        return {field.name: field for field in self._compile_fields(arguments)}

    @functools.cached_property
    def stored(self) -> dict[str, Field]:
        """The fields that an instance holds, which leaves out each InitVar."""
        return {name: field for name, field in self.fields.items() if field.declared.role == "stored"}

    @functools.cached_property
    def computed(self) -> frozenset[str]:
        """The fields that the class computes, and a linen module's `parent` and `name`."""
        return frozenset(declared.name for declared in self.kind.fields() if declared.role == "computed")

    @functools.cached_property
    def incidental(self) -> frozenset[str]:
        return frozenset(name for name, field in self.fields.items() if field.node.incidental)

    @functools.cached_property
    def renamed(self) -> dict[str, str]:
        return {old: name for name, field in self.fields.items() for old in field.node.old_names}

    @functools.cached_property
    def aliases(self) -> dict[object, str]:
        """The other keys that stand for fields, with no warning. Those of a named tuple are its indices."""
        aliases: dict[object, str] = {}
        for index, (name, field) in enumerate(self.fields.items()):
            aliases |= dict.fromkeys(field.declared.aliases, name)
            if self.kind.shape == "tuple":
                from_end = index - len(self.fields)
                aliases |= dict.fromkeys((index, str(index), from_end, str(from_end)), name)
        return aliases

    @functools.cached_property
    def from_dict(self) -> Callable[[Values], object] | None:
        """The class's own way to be built from a dict, if it has one."""
        method: Callable[[Values], object] | None = getattr(self.cls, "from_dict", None)
        if method is None or self.kind.shape != "object":
            return None
        try:
            signature_of(method).bind({})
        except TypeError:
            return None
        return method

    @functools.cached_property
    def slips(self) -> dict[str, str]:
        """The mistakes in the class's own definition, by the name of the field."""
        return slips_of(self.cls, self.stored.values()) if self.kind.shape == "object" else {}

    @functools.cached_property
    def nested(self) -> dict[str, Node]:
        """The nodes of the fields that may hold sections."""
        return {name: field.node for name, field in self.fields.items() if field.node.has_sections}

    @functools.cached_property
    def init_vars(self) -> list[str]:
        return [name for name in self.fields if name not in self.stored]

    @functools.cached_property
    def prefers_defaults(self) -> bool:
        return any(field.prefers_default for field in self.fields.values())

    def node_of(self, name: object) -> Node:
        """A key that is no field has no type."""
        field = self.fields.get(name)  # type: ignore[call-overload]
        return field.node if field else self._untyped

    def is_class_of(self, value: object) -> bool:
        """Whether `value` is an instance. A default may also be a dict of the fields, or a plain tuple."""
        if type(value) is Unbuilt:
            return value.kind.cls is self.cls
        if isinstance(value, dict) and self.kind.shape != "tuple":
            return self.kind.shape == "dict" or (type(value) is dict and all(map(self.knows, value)))
        if type(value) in (list, tuple):
            return self.takes_positions(len(value))  # type: ignore[arg-type]
        return type(value) is self.cls

    def takes_positions(self, count: int) -> bool:
        """Whether this is a named tuple, and so many items are enough and not too many."""
        required = sum(not field.has_default for field in self.fields.values())
        return self.kind.shape == "tuple" and required <= count <= len(self.fields)

    def has_required(self, keys: Collection[object]) -> bool:
        optional = (field.has_any_default or field.may_be_left_out for field in self.fields.values())
        return all(
            name in keys for name, is_optional in zip(self.fields, optional, strict=True) if not is_optional
        )

    def is_set(self, name: str, value: object) -> bool:
        """Whether an instance's value is another than the declared default."""
        field = self.fields.get(name)
        return field is not None and field.factory is None and value is not field.value

    def field(self, key: object) -> Field | None:
        """The field that has this name, alias or old name."""
        if key in self.fields:
            return self.fields[key]
        name = self.aliases.get(key) or self.renamed.get(key)  # type: ignore[call-overload]
        return self.fields[name] if name else None

    def knows(self, key: object) -> bool:
        return self.field(key) is not None or key in self.computed

    def extras(self, values: Values) -> Values:
        """Those of an instance's values that are no fields."""
        if not self.kind.keeps_unknown_keys and self.kind.shape != "dict":
            return {}
        return {name: value for name, value in values.items() if name not in self.fields}

    def values(self, instance: object) -> Values:
        return self.kind.values(instance, self.stored)

    def arguments(self, instance: object) -> Values:
        """The values, and each InitVar that the class has stored under its own name."""
        values = self.kind.values(instance, self.stored)
        if not self.init_vars:
            return values
        state = state_of(instance)
        return {name: state[name] for name in self.init_vars if name in state} | values

    def defaults(self, within: tuple[Schema, ...] = ()) -> object:
        """A stand-in with the declared defaults, ABSENT where there is none. No `__post_init__` runs."""
        within = (*within, self)
        return self.kind.assemble({name: field.shown_default(within) for name, field in self.stored.items()})


class Default:
    """What a config has at one path if nobody sets it. An instance that is a default further up decides."""

    __slots__ = ("above", "field", "schema")

    def __init__(self, above: Default | Kept | None, schema: Schema, field: Field) -> None:
        self.above = above
        self.schema = schema
        self.field = field

    def get(self) -> object:
        """The default, or ABSENT if there is none."""
        inherited = self._inherited()
        if inherited is None:
            return self.field.shown_default()
        return ABSENT if means_no_default(inherited.value) else inherited.value

    def _inherited(self) -> Kept | None:
        parent = self.above
        if isinstance(parent, Default):
            parent = parent._inherited() or Kept(parent.field.default_if_any())
        if parent is None or self.field.name not in self.schema.stored:
            return None
        is_typed_dict = self.schema.kind.shape == "dict" and isinstance(parent.value, dict)
        if type(parent.value) is not self.schema.cls and not is_typed_dict:
            return None
        values = self.schema.kind.values(parent.value, {self.field.name: self.field})
        return Kept(values.get(self.field.name, ABSENT))
