"""A sample's values as the expressions that make them."""

import dataclasses
import datetime
import enum
import keyword
import math
import pathlib
import sys
from collections.abc import Iterable
from typing import Any

from cfgutil._cli.infer.layout import Code, Imports, call, quoted
from cfgutil._cli.infer.leaves import FLOAT, INT, PATH, SPEC, Name, importable_name
from cfgutil._cli.infer.naming import field_names
from cfgutil._cli.infer.samples import Entries, Unset
from cfgutil._cli.infer.shapes import Container, Section, Shape, tag_of
from cfgutil._schema.classes import kind_of
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import is_dtype
from cfgutil._support.extras import loaded

_UNKNOWN = Shape()
_MOST_NUMBERS = 64  # A larger array is data, and is better left to the file.


class Unwritable(Exception):
    """A value cannot be written as a default. `what` says what it is, unless there is no value at all."""

    def __init__(self, what: str = "") -> None:
        self.what = what


class Values:
    def __init__(self, imports: Imports, classes: dict[Section, str]) -> None:
        self._imports = imports
        self._classes = classes
        self.defaults: dict[Section, dict[str, object]] = {}
        """The defaults that each class has got, by key. A call need not repeat them."""

    def code(self, value: Any, shape: Shape = _UNKNOWN) -> Code:
        """Raises `Unwritable`."""
        if isinstance(value, Unset):
            if value.is_required:
                raise Unwritable
            return Code("None")
        if type(value) in (Entries, dict):
            return self._mapping(value, shape)
        if type(value) in (list, tuple):
            return self._sequence(value, shape)
        if type(value) in (set, frozenset):
            return self._set(value)
        if type(value) is int and FLOAT in shape.members and INT not in shape.members:
            value = float(value)
        if type(value) in (int, float):
            return Code(self._number(value))
        if value is None or type(value) is bool:
            return Code(repr(value))
        return Code(quoted(value)) if type(value) in (str, bytes) else self._object(value)

    def _number(self, number: float) -> str:
        if isinstance(number, float) and not math.isfinite(number):
            sign = "-" if number < 0 else ""
            return sign + self._imports.dotted(Name("math", "nan" if math.isnan(number) else "inf"))
        return format(number, "_" if abs(number) >= 10_000 and number % 100 == 0 else "").replace("e+", "e")

    def _sequence(self, items: Any, shape: Shape) -> Code:
        container = _container_in(shape, "list", "tuple", "Sequence")
        shapes = container.parts if container else (_UNKNOWN,)
        codes = [self.code(item, shapes[index % len(shapes)]) for index, item in enumerate(items)]
        if isinstance(items, list):
            return Code("[", codes, "]", is_constant=False)
        return Code("(", codes, ",)", is_constant=all(code.is_constant for code in codes))

    def _set(self, items: Any) -> Code:
        codes = sorted(map(self.code, items), key=str)
        literal = Code("{", codes, "}", is_constant=False)
        if codes and isinstance(items, set):
            return literal
        return call(
            self._imports.short(Name("builtins", type(items).__name__)), *([literal] if codes else [])
        )

    def _mapping(self, mapping: Entries, shape: Shape) -> Code:
        for member in shape.members:
            if isinstance(member, Section) and member.tag == tag_of(mapping):
                return call(self._classes[member], *self._arguments(mapping, member))
        container = _container_in(shape, "dict")
        keys, entries = container.parts if container else (_UNKNOWN, _UNKNOWN)
        codes = [
            self.code(entry, entries).after(f"{self.code(key, keys)}: ") for key, entry in mapping.items()
        ]
        return Code("{", codes, "}", is_constant=False)

    def _arguments(self, mapping: Entries, section: Section) -> Iterable[Code]:
        defaults = self.defaults[section]
        for key, name in field_names(section.fields).items():
            field = section.fields[key]
            # A file is merged into a section's default, so one that lacks this key would get this value.
            is_left_out = field.presence == "sometimes" and section.defaults is not None
            if field.presence == "required":
                raise Unwritable
            if (
                key in mapping
                and not is_left_out
                and not (key in defaults and same(mapping[key], defaults[key]))
            ):
                yield self.code(mapping[key], field.shape).after(f"{name}=")

    def _object(self, value: Any) -> Code:
        if is_dtype(value):
            return self._dtype(value)
        if isinstance(value, enum.Enum) and _is_name(value.name):
            return Code(f"{self._imports.short(_name_of(type(value)))}.{value.name}")
        if isinstance(value, pathlib.Path):
            return dataclasses.replace(
                call(self._imports.short(PATH), Code(quoted(str(value)))), is_constant=True
            )
        if type(value) in (datetime.date, datetime.time, datetime.datetime):
            parse = self._imports.dotted(Name("datetime", f"{type(value).__name__}.fromisoformat"))
            return call(parse, Code(quoted(value.isoformat())))
        if type(value) is datetime.timedelta:
            seconds = self.code(value.total_seconds()).after("seconds=")
            return call(self._imports.dotted(Name("datetime", "timedelta")), seconds)
        if isinstance(value, loaded("jax.sharding", "PartitionSpec")):
            return call(self._imports.short(SPEC), *map(self.code, value))
        if type(value) is loaded("numpy", "ndarray") or isinstance(value, loaded("jax", "Array")):
            return self._array(value)
        return self._instance(value) if kind_of(type(value)) else self._named(value)

    def _dtype(self, dtype: Any) -> Code:
        if isinstance(dtype, loaded("torch", "dtype")):
            return Code(self._imports.dotted(Name("torch", str(dtype).removeprefix("torch."))))
        if not isinstance(dtype, type):
            return call(self._imports.dotted(Name("numpy", "dtype")), Code(quoted(str(dtype))))
        is_of_jax = vars(sys.modules.get("jax.numpy", sys)).get(dtype.__name__) is dtype
        return Code(self._imports.dotted(Name("jax.numpy", dtype.__name__) if is_of_jax else _name_of(dtype)))

    def _array(self, array: Any) -> Code:
        if not 0 < array.size <= _MOST_NUMBERS or getattr(array.dtype, "kind", "") not in (
            "b",
            "i",
            "u",
            "f",
        ):
            raise Unwritable("an array")
        library = "numpy" if isinstance(array, loaded("numpy", "ndarray")) else "jax.numpy"
        numbers = sys.modules["numpy"].asarray(array)
        if numbers.dtype.kind == "f":  # As text, a float32 has no more digits than it needs.
            numbers = numbers.astype(str).astype(float)
        dtype = Code(quoted(array.dtype.name)).after("dtype=")
        return call(self._imports.dotted(Name(library, "array")), self.code(numbers.tolist()), dtype)

    def _instance(self, instance: object) -> Code:
        """An instance of a dataclass or the like, with the values that differ from its class's defaults."""
        cls = self._imports.short(_name_of(type(instance)))
        kind: Any = kind_of(type(instance))
        fields = {field.name: field for field in kind.fields() if field.role == "stored"}
        values = kind.values(instance, fields).items()
        changed = {name: value for name, value in values if not same(value, fields[name].default)}
        return call(cls, *(self.code(value).after(f"{name}=") for name, value in changed.items()))

    def _named(self, value: object) -> Code:
        name = _name_of(value)
        is_short = isinstance(value, type) or name.module == "builtins"
        return Code(self._imports.short(name) if is_short else self._imports.dotted(name))


def _container_in(shape: Shape, *names: str) -> Container | None:
    containers = (member for member in shape.members if isinstance(member, Container))
    return next((container for container in containers if container.name.name in names), None)


def _name_of(value: object) -> Name:
    name = importable_name(value) if callable(value) else None
    if name is None:
        own = getattr(value, "__name__", None)
        is_named = isinstance(own, str) and _is_name(own)
        raise Unwritable(
            f"{own}, which cannot be imported" if is_named else f"an instance of {type(value).__name__}"
        )
    return name


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
