"""The kinds of classes that can be a config. Each is recognised without importing its library."""

from __future__ import annotations

from cfgutil._schema.classes.dataclass import Dataclass
from cfgutil._schema.classes.kind import Kind
from cfgutil._support.caching import cached


@cached
def kind_of(cls: type) -> Kind | None:
    """How to read and construct `cls`, or None if it is no config class."""
    if hasattr(cls, "__pydantic_fields__"):
        from cfgutil._schema.classes.pydantic import pydantic_kind

        return pydantic_kind(cls)
    # Either kind may inherit from the other, so the nearest class that is decorated decides.
    for base in cls.__mro__:
        if "__dataclass_fields__" in vars(base):
            return Dataclass(cls)
        if "__attrs_attrs__" in vars(base):
            break
    if hasattr(cls, "__attrs_attrs__"):
        from cfgutil._schema.classes.attrs import Attrs

        return Attrs(cls)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        from cfgutil._schema.classes.named_tuple import NamedTuple

        return NamedTuple(cls)
    if issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
        from cfgutil._schema.classes.typed_dict import TypedDict

        return TypedDict(cls)
    return None


def is_config_class(value: object) -> bool:
    return isinstance(value, type) and kind_of(value) is not None


def is_config_object(value: object) -> bool:
    """Whether this is an instance of a dataclass, or of a pydantic or attrs class."""
    kind = kind_of(type(value))
    return kind is not None and kind.shape == "object"


def values_of(instance: object) -> dict[str, object]:
    """Every field that a config object holds, the computed ones too."""
    kind = kind_of(type(instance))
    return kind.values(instance, {field.name: field for field in kind.fields()}) if kind else {}
