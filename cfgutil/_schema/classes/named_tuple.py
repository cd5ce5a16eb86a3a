"""Named tuples, from `typing` or from `collections`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from cfgutil._schema.classes.kind import Declared, Kind, Values
from cfgutil._schema.given import ABSENT
from cfgutil._schema.signatures import annotations_of


class NamedTuple(Kind):
    shape = "tuple"

    def fields(self) -> Iterator[Declared]:
        owner = next(base for base in self.cls.__mro__ if "_fields" in vars(base))
        annotations = annotations_of(owner)
        defaults = getattr(self.cls, "_field_defaults", {})
        for name in self.cls._fields:
            declared = Declared(name, annotations.get(name, Any), owner)
            declared.default = defaults.get(name, ABSENT)
            yield declared

    def values(self, instance: Any, fields: Mapping[str, object]) -> Values:
        """By position, since a default may be a plain tuple."""
        return {name: item for name, item in zip(self.cls._fields, instance, strict=False) if name in fields}

    def assemble(self, values: Values) -> object:
        return tuple.__new__(self.cls, [values.get(name, ABSENT) for name in self.cls._fields])

    def is_frozen(self) -> bool:
        return True
