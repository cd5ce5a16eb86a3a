"""A dataclass, compiled: its fields, their nodes and their defaults."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT
from cfgutil._schema.node import Node
from cfgutil._schema.values import IMMUTABLE, assemble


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
        self.is_implied = self._value is not ABSENT and type(self._value) in IMMUTABLE
        """Whether `__init__` can be left to supply the default."""

        fits = self._value is ABSENT or (node.holds(self._value) and not node.bounds)
        self.is_loose = not fits
        self.needs_care = node.secret or self.is_loose or self.has_factory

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
    def exact(self) -> dict[str, frozenset[type]]:
        return {name: field.node.exact for name, field in self.fields.items()}

    @functools.cached_property
    def direct(self) -> frozenset[str]:
        """The fields whose given value can be read as it is, with no default to be merged under it."""
        return frozenset(name for name, field in self.fields.items() if not _starts_elsewhere(field))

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
        if not isinstance(inspect.getattr_static(self.cls, "from_dict", None), (classmethod, staticmethod)):
            return None
        method: Callable[[dict[str, Any]], Any] = self.cls.from_dict  # type: ignore[attr-defined]
        try:
            inspect.signature(method).bind({})
        except TypeError:
            return None
        return method

    def knows(self, key: object) -> bool:
        return key in self.fields or key in self.ignored or key in self.renamed

    def defaults(self, within: tuple[Schema, ...] = ()) -> Any:
        """A stand-in with the declared defaults, and ABSENT where there is none. `__post_init__` does not run."""
        within = (*within, self)
        return assemble(self.cls, {name: field.default_view(within) for name, field in self.kept_fields()})

    def kept_fields(self) -> list[tuple[str, Field]]:
        """The fields that an instance holds, which leaves out each InitVar."""
        return [(name, field) for name, field in self.fields.items() if field.stored]


def _starts_elsewhere(field: Field) -> bool:
    section = field.node.as_section
    if section is None or (field.is_implied and field.default() is None):
        return False
    if field.default_schema is None:
        return field.has_value
    return field.default_schema is not section.sole or field.node.only is not section
