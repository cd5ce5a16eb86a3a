"""A config class, compiled: its fields, their nodes and their defaults."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Sequence

from cfgutil._schema.classes.kind import Declared, Kind, Values
from cfgutil._schema.copying import state_of
from cfgutil._schema.deferred import signature_of
from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT, DEFAULT, Kept
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import is_concrete


class Field:
    """One argument of a class's constructor."""

    def __init__(self, declared: Declared, node: Node, gaps: Sequence[str] = ()) -> None:
        self.name = declared.name
        self.node = node
        self.declared = declared
        self.gaps = gaps  # Why some parts of the annotation count as `Any`, and what to do.
        choices = declared.metadata.get("choices")
        self.choices = choices if isinstance(choices, Collection) and not isinstance(choices, str) else None
        self.exact = frozenset() if gaps or self.choices is not None else node.exact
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

        self.prefers_default = self.has_default and (node.prefers_default or _holds_callable(self.value))
        """Whether the written default gives the default itself, since reading it would lose something."""

    def has_odd_default(self) -> bool:
        """Whether the default is a class, or one item in a tuple, where the type takes no such thing."""
        value = self.value
        if isinstance(value, tuple):
            return len(value) == 1 and not self.node.takes_list and not self.node.holds(value)
        return isinstance(value, type) and not self.node.holds(value)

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
        section = self.node.as_section
        if self.default_schema or self.has_default or self.may_be_left_out:
            return self.default_schema
        return section.sole if section is self.node and not section.takes_dict else None

    def shown_default(self, within: tuple[Schema, ...] = ()) -> object:
        """The default to look at. A section made of its own defaults is a stand-in: see `Schema.defaults`."""
        schema = self.implied_schema()
        if schema:
            return ABSENT if schema in within else schema.defaults(within)
        if not self.has_default and not self.may_be_left_out and self.node.is_optional:
            return None
        value = self.default_if_any()
        return ABSENT if means_no_default(value) else value


def _holds_callable(value: object) -> bool:
    """Under `Any`, the name of a function or class in a tuple would be read as text."""
    return isinstance(value, tuple) and any(callable(item) or _holds_callable(item) for item in value)


class Schema:
    """A config class. Its fields are compiled on first use, which is what lets a class refer to itself."""

    def __init__(self, kind: Kind, compile_fields: Callable[[list[Declared]], Iterable[Field]]) -> None:
        self.cls = kind.cls
        self.kind = kind
        self._compile_fields = compile_fields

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
    def oversights(self) -> dict[str, str]:
        """The slips in the class's definition, by the name of the field."""
        is_subclass = self.kind.shape == "object" and self.cls.__bases__ != (object,)
        if not is_subclass and not any(field.has_odd_default() for field in self.fields.values()):
            return {}
        from cfgutil._schema.oversights import oversights_of

        return oversights_of(self.cls, self.stored.values())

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
        if self.kind.unknown_keys == "refuse":
            return {}
        return {name: value for name, value in values.items() if name not in self.fields}

    def values(self, instance: object) -> Values:
        return self.kind.values(instance, self.stored)

    def arguments(self, instance: object) -> Values:
        """The values, and each InitVar that the class has stored under its own name."""
        values = self.kind.values(instance, self.stored)
        if len(self.stored) == len(self.fields):
            return values
        state = state_of(instance)
        return {name: state[name] for name in self.fields if name in state} | values

    def stand_in(self, arguments: Values) -> object:
        """An instance with these values, and defaults for the rest. No `__post_init__` or validator runs."""
        values = {name: value for name, value in arguments.items() if name in self.stored}
        values |= {name: field.shown_default() for name, field in self.stored.items() if name not in values}
        return self.kind.assemble(values | self.extras(arguments))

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

    def made(self) -> object:
        """As `get`, but a late addition is no stand-in, since its class's own code may change its values."""
        schema = self.field.default_schema
        if schema and schema.kind.is_late_addition and self._inherited() is None:
            with contextlib.suppress(Exception):  # It has a required field.
                return schema.cls()
        return self.get()

    def _inherited(self) -> Kept | None:
        parent = self.above
        if isinstance(parent, Default):
            parent = parent._inherited() or Kept(parent.field.default_if_any(), DEFAULT)
        if parent is None or self.field.name not in self.schema.stored:
            return None
        is_typed_dict = self.schema.kind.shape == "dict" and isinstance(parent.value, dict)
        if type(parent.value) is not self.schema.cls and not is_typed_dict:
            return None
        values = self.schema.kind.values(parent.value, {self.field.name: self.field})
        return Kept(values.get(self.field.name, ABSENT), DEFAULT)
