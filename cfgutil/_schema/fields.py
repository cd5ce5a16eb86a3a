"""A dataclass, compiled: its fields, their nodes and their defaults."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT
from cfgutil._schema.node import Node
from cfgutil._schema.values import assemble, clone, is_instance


class Field:
    """One argument of a dataclass's `__init__`."""

    def __init__(self, declared: dataclasses.Field[Any], node: Node, stored: bool) -> None:
        self.name = declared.name
        self.node = node
        self.metadata = declared.metadata
        self.stored = stored  # False for an InitVar.

        missing: Any = dataclasses.MISSING
        self._value = ABSENT if declared.default is missing else declared.default
        self._factory: Any = None if declared.default_factory is missing else declared.default_factory
        self.is_marked_required = means_no_default(self._value)
        if self.is_marked_required:
            self._value = ABSENT

        self.default_schema: Schema | None = None
        """The class whose own defaults are this field's, as with `default_factory=Section`."""
        if node.as_section and isinstance(self._factory, type) and dataclasses.is_dataclass(self._factory):
            self.default_schema, self._factory = node.as_section.schema_of(self._factory), None

        self.has_factory = self._factory is not None
        self.has_value = self._value is not ABSENT or self.has_factory
        is_constant = clone(self._value) is self._value and not is_instance(self._value)
        self.constant = self._value if is_constant else ABSENT
        """The default, if it is immutable."""

        self.is_loose = self._value is not ABSENT and (bool(node.bounds) or not node.holds(self._value))
        """Whether the default may not be what the annotation says."""

        self.verbatim = frozenset() if node.secret else node.verbatim
        self.needs_care = node.secret or self.is_loose or self.has_factory
        """Whether reading it may involve masking, or a comparison with the default."""

        # The shortcuts for a field of one type, with nothing else to check.
        only: Any = None if self.needs_care or node.bounds or (node.only and node.only.bounds) else node.only
        self.spelled: Mapping[str, Any] = only.spelled if only else {}
        self.section: Any = only if only and only is node.as_section and node.as_section.sole else None

    def default(self) -> Any:
        """The declared value or the factory's, which may be shared. ABSENT if there is neither."""
        return self._value if self._factory is None else self._factory()

    def implied_schema(self) -> Schema | None:
        """The class that is built from its own defaults when nobody sets this field."""
        section: Any = self.node.as_section
        if self.default_schema or self.has_value or section is not self.node:
            return self.default_schema
        return self.node.as_section.sole  # type: ignore[no-any-return]

    def default_view(self, within: tuple[Schema, ...] = ()) -> Any:
        """The default to look at. A section made of its own defaults is a stand-in: see `Schema.defaults`."""
        if schema := self.implied_schema():
            return ABSENT if schema in within else schema.defaults(within)
        if not self.has_value and self.node.is_optional:
            return None
        value = self.default()
        return ABSENT if means_no_default(value) else value


class Schema:
    """A dataclass. Its fields are compiled on first use, which is what lets a class refer to itself."""

    def __init__(self, cls: type, compile_fields: Callable[[], Iterable[Field]]) -> None:
        self.cls = cls
        self._compile_fields = compile_fields
        self.has_post_init = hasattr(cls, "__post_init__")

    @functools.cached_property
    def fields(self) -> dict[str, Field]:
        return {field.name: field for field in self._compile_fields()}

    @functools.cached_property
    def plan(self) -> Plan:
        return Plan(self)

    @functools.cached_property
    def ignored(self) -> frozenset[str]:
        """The fields that the class computes, and a linen module's `parent` and `name`."""
        return frozenset(field.name for field in dataclasses.fields(self.cls)).difference(self.fields)

    @functools.cached_property
    def renamed(self) -> dict[str, str]:
        return {old: name for name, field in self.fields.items() for old in field.node.old_names}

    @functools.cached_property
    def from_dict(self) -> Callable[[dict[str, Any]], Any] | None:
        """The class's own way to be built from a dict, if it has one."""
        method: Callable[[dict[str, Any]], Any] | None = getattr(self.cls, "from_dict", None)
        if method is None:
            return None
        try:
            inspect.signature(method).bind({})
        except TypeError:
            return None
        return method

    def knows(self, key: object) -> bool:
        return key in self.fields or key in self.ignored or key in self.renamed

    def defaults(self, within: tuple[Schema, ...] = ()) -> Any:
        """A stand-in with the declared defaults, ABSENT where there is none. No `__post_init__` runs."""
        within = (*within, self)
        return assemble(self.cls, {name: field.default_view(within) for name, field in self.stored.items()})

    @functools.cached_property
    def stored(self) -> dict[str, Field]:
        """The fields that an instance holds, which leaves out each InitVar."""
        return {name: field for name, field in self.fields.items() if field.stored}


class Plan:
    """What the builder asks about a class for every value, worked out once."""

    __slots__ = (
        "is_direct",
        "make",
        "optional_sections",
        "schema",
        "steps",
        "subclasses",
        "unrolled",
        "uses",
    )

    def __init__(self, schema: Schema) -> None:
        self.schema, fields = schema, schema.fields
        self.steps = [(name, field.node.exact, field) for name, field in fields.items()]
        self.uses = 0
        self.unrolled: Any = None
        self.make = _positional(schema.cls, tuple(fields))
        self.subclasses = type.__subclasses__.__get__(schema.cls)
        self.optional_sections = [name for name, field in fields.items() if _is_optional_section(field.node)]

        direct = frozenset(name for name, field in fields.items() if not _starts_elsewhere(field))
        self.is_direct = (lambda keys: False) if schema.from_dict else direct.issuperset
        """Whether a mapping with these keys needs no merge: they are fields with no default under them."""


def _positional(cls: type, names: tuple[str, ...]) -> Callable[..., Any]:
    """A way to call `cls` with its fields in order. Keywords take twice as long, so they are the fallback."""
    code = getattr(vars(cls).get("__init__"), "__code__", None)
    is_usual = type(cls) is type and getattr(cls, "__new__", None) is object.__new__
    if is_usual and code and code.co_varnames[1 : code.co_argcount] == names:
        return cls
    return lambda *values: cls(**dict(zip(names, values, strict=True)))


def _is_optional_section(node: Node) -> bool:
    return node.nullable and node.as_section is not None and node.as_entries is None


def _starts_elsewhere(field: Field) -> bool:
    section = field.node.as_section
    if section is None or field.constant is None:
        return False
    if field.default_schema is None:
        return field.has_value
    return field.default_schema is not section.sole or field.node.only is not section
