"""Dataclasses, which include those of `flax.struct` and linen modules."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Iterator
from typing import Any

from cfgutil._schema.classes.kind import Declared, Kind
from cfgutil._schema.foreign import is_linen_module
from cfgutil._schema.signatures import signature_of

CONFIG_KEY = "config_key"
"""In a field's metadata, the key that files and flags may use, where Python allows no field of that name."""

_NO_SETTERS = frozenset({type(None), bool, int, float, str, tuple, types.MemberDescriptorType})


class Dataclass(Kind):
    def __init__(self, cls: type[Any]) -> None:
        super().__init__(cls)
        self.runs_code = hasattr(cls, "__post_init__") or self._has_setters()

    def fields(self) -> Iterator[Declared]:
        stored = {field.name for field in dataclasses.fields(self.cls)}
        managed = ("parent", "name") if is_linen_module(self.cls) else ()
        for name, field in self.cls.__dataclass_fields__.items():
            declared = Declared(name, field.type, self._owner_of(field))
            declared.metadata = field.metadata
            if CONFIG_KEY in field.metadata:
                declared.aliases = (field.metadata[CONFIG_KEY],)
            if field.default is not dataclasses.MISSING:
                declared.default = field.default
            if field.default_factory is not dataclasses.MISSING:
                declared.factory = field.default_factory
            if name not in stored:
                if name not in signature_of(self.cls).parameters:
                    continue  # It is a ClassVar.
                declared.role = "argument"
            elif not field.init or name in managed:
                declared.role = "computed"
            yield declared

    def is_frozen(self) -> bool:
        return bool(self.cls.__dataclass_params__.frozen)

    def _has_setters(self) -> bool:
        """Whether `__setattr__`, or a descriptor such as a property, may change what a field is set to."""
        if any("__setattr__" in vars(base) for base in self.cls.__mro__[:-1]) and not self.is_frozen():
            return True
        for base in self.cls.__mro__[:-1]:
            for name in vars(base).keys() & self.cls.__dataclass_fields__.keys():
                kind = type(vars(base)[name])
                if kind not in _NO_SETTERS and hasattr(kind, "__set__"):
                    return True
        return False

    def _owner_of(self, field: dataclasses.Field[Any]) -> type:
        """An inherited `Field` is the same object, so the furthest base that has it declared it."""
        for base in reversed(self.cls.__mro__[1:-1]):
            if vars(base).get("__dataclass_fields__", {}).get(field.name) is field:
                return base
        return self.cls
