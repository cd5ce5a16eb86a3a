"""All that cfgutil knows of a class: its fields, how to construct it, and an instance's values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, ClassVar, Literal

from cfgutil._schema.given import ABSENT, Keys

Values = dict[str, Any]
"""The arguments or the current values of an instance, by the names of its fields."""

MISSING = "is missing"
"""What `Kind.problems` says of a required field that was not given."""


class Declared:
    """A field as the class `owner` declares it. A kind sets what differs from the values below."""

    default: object = ABSENT
    factory: Callable[[], object] | None = None
    metadata: Mapping[str, Any] = {}
    aliases: tuple[str, ...] = ()

    role: Literal["stored", "argument", "computed"] = "stored"
    """An instance does not keep an "argument", such as an `InitVar`. A "computed" field cannot be given."""

    may_be_left_out = False
    """Whether the class itself sees to this field when nobody gives it."""

    must_be_given = False
    """Whether it is missing if nobody gives it, even if it is optional or a section."""

    converts = False
    """Whether the class converts the value, and so may take one that the annotation does not allow."""

    def __init__(self, name: str, annotation: object, owner: type) -> None:
        self.name = name
        self.annotation = annotation
        self.owner = owner


class Unbuilt(dict[str, Any]):
    """The arguments of a section that its parent's class constructs, as pydantic does."""

    def __init__(self, kind: Kind, arguments: Values) -> None:
        super().__init__(arguments)
        self.kind = kind


class Kind:
    """One class, as its library defines it. Each kind defines `fields`, and overrides what else differs.

    By itself it stands for a class that is no config class, and so has no fields.
    """

    shape: ClassVar[Literal["object", "tuple", "dict"]] = "object"

    runs_code = False
    """Whether constructing may change the values, as `__post_init__` and validators do."""

    converts = False
    """Whether the class converts some of its input, and so may take what an annotation does not allow."""

    checks_types = False
    """Whether the class checks all of its input by itself."""

    keeps_unknown_keys = False

    def __init__(self, cls: type[Any]) -> None:
        self.cls = cls

    def fields(self) -> Iterable[Declared]:
        return ()

    def construct(self, arguments: Values) -> object:
        return self.cls(**arguments)

    def values(self, instance: Any, fields: Mapping[str, object]) -> Values:
        """The current values of those of these fields that the instance has. They are only to be read."""
        values = {}
        for name in fields:
            value = getattr(instance, name, ABSENT)
            if value is not ABSENT:
                values[name] = value
        return values

    def assemble(self, values: Values) -> object:
        """An instance that has these values, made without the class's checks. It may be incomplete."""
        instance = object.__new__(self.cls)
        for name, value in values.items():
            object.__setattr__(instance, name, value)
        return instance

    def unset(self, instance: Any) -> Collection[str]:
        """The fields that an instance knows it was not given."""
        return ()

    def environment(self) -> list[tuple[str, Values]]:
        """What the class reads by itself, lowest first, each with the name of where it is from."""
        return []

    def is_frozen(self) -> bool:
        return False

    def problems(self, error: Exception, arguments: Values) -> list[tuple[Keys, str]]:
        """What the constructor's error says of each field, if it is the library's own kind of error."""
        return []

    def builds_nested(self, other: Kind) -> bool:
        """Whether the constructor takes a nested section of that class as `Unbuilt`."""
        return False

    def parser_of(self, annotation: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]] | None:
        """The library's own `parse` and `dump` for a type that cfgutil does not know."""
        return None
