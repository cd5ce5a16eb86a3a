"""A sample's values as the expressions that make them."""

import datetime
import enum
import keyword
import math
import pathlib
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from cfgutil._cli.infer.imports import Imports
from cfgutil._cli.infer.leaves import FLOAT, INT, PATH, SPEC, Name, importable_name
from cfgutil._cli.infer.naming import field_names
from cfgutil._cli.infer.samples import Entries, Unset
from cfgutil._cli.infer.shapes import Container, Section, Shape
from cfgutil._schema.classes import kind_of
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import is_dtype
from cfgutil._support.extras import loaded

_UNKNOWN = Shape()
_MOST_NUMBERS = 64  # A larger array is data, and is better left to the file.


class Code(NamedTuple):
    text: str
    is_constant: bool = True
    """Whether it may stand as a default. Anything else needs a factory."""


def call(function: str, *arguments: str) -> Code:
    return Code(f"{function}({', '.join(arguments)})", is_constant=False)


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
        if value is None or type(value) in (bool, str, bytes):
            return Code(repr(value))
        return self._object(value)

    def _number(self, number: float) -> str:
        if isinstance(number, float) and not math.isfinite(number):
            sign = "-" if number < 0 else ""
            return sign + self._imports.dotted(Name("math", "nan" if math.isnan(number) else "inf"))
        return format(number, "_" if abs(number) >= 10_000 and number % 100 == 0 else "").replace("e+", "e")

    def _sequence(self, items: Any, shape: Shape) -> Code:
        container = _container_in(shape, "list", "tuple", "Sequence")
        shapes = container.parts if container else (_UNKNOWN,)
        codes = [self.code(item, shapes[index % len(shapes)]) for index, item in enumerate(items)]
        inside = ", ".join(code.text for code in codes)
        if isinstance(items, list):
            return Code(f"[{inside}]", is_constant=False)
        comma = "," if len(codes) == 1 else ""
        return Code(f"({inside}{comma})", is_constant=all(code.is_constant for code in codes))

    def _set(self, items: Any) -> Code:
        inside = ", ".join(sorted(self.code(item).text for item in items))
        literal = f"{{{inside}}}" if items else ""
        if literal and isinstance(items, set):
            return Code(literal, is_constant=False)
        return call(self._imports.short(Name("builtins", type(items).__name__)), literal)

    def _mapping(self, mapping: Entries, shape: Shape) -> Code:
        for member in shape.members:
            if isinstance(member, Section) and member.is_chosen_by(mapping):
                return call(self._classes[member], *self._arguments(mapping, member))
        container = _container_in(shape, "dict")
        keys, entries = container.parts if container else (_UNKNOWN, _UNKNOWN)
        pairs = (
            f"{self.code(key, keys).text}: {self.code(entry, entries).text}" for key, entry in mapping.items()
        )
        return Code(f"{{{', '.join(pairs)}}}", is_constant=False)

    def _arguments(self, mapping: Entries, section: Section) -> Iterable[str]:
        defaults = self.defaults[section]
        for key, name in field_names(section.fields).items():
            field = section.fields[key]
            if field.presence == "required":
                raise Unwritable
            # A file is merged into a section's default, so one that lacks this key would get this value.
            if key not in mapping or (field.presence == "sometimes" and section.defaults is not None):
                continue
            if key not in defaults or not same(mapping[key], defaults[key]):
                yield f"{name}={self.code(mapping[key], field.shape).text}"

    def _object(self, value: Any) -> Code:
        if is_dtype(value):
            return self._dtype(value)
        if isinstance(value, enum.Enum) and _is_name(value.name):
            return Code(f"{self._imports.short(_name_of(type(value)))}.{value.name}")
        if isinstance(value, pathlib.Path):
            return Code(f"{self._imports.short(PATH)}({str(value)!r})")
        if type(value) in (datetime.date, datetime.time, datetime.datetime):
            parse = self._imports.dotted(Name("datetime", f"{type(value).__name__}.fromisoformat"))
            return call(parse, repr(value.isoformat()))
        if type(value) is datetime.timedelta:
            seconds = f"seconds={self._number(value.total_seconds())}"
            return call(self._imports.dotted(Name("datetime", "timedelta")), seconds)
        if isinstance(value, loaded("jax.sharding", "PartitionSpec")):
            return call(self._imports.short(SPEC), *(self.code(axis).text for axis in value))
        if type(value) is loaded("numpy", "ndarray") or isinstance(value, loaded("jax", "Array")):
            return self._array(value)
        return self._instance(value) if kind_of(type(value)) else self._named(value)

    def _dtype(self, dtype: Any) -> Code:
        if isinstance(dtype, loaded("torch", "dtype")):
            return Code(self._imports.dotted(Name("torch", str(dtype).removeprefix("torch."))))
        if not isinstance(dtype, type):
            return call(self._imports.dotted(Name("numpy", "dtype")), repr(str(dtype)))
        is_of_jax = vars(sys.modules.get("jax.numpy", sys)).get(dtype.__name__) is dtype
        return Code(self._imports.dotted(Name("jax.numpy", dtype.__name__) if is_of_jax else _name_of(dtype)))

    def _array(self, array: Any) -> Code:
        is_numeric = getattr(array.dtype, "kind", "") in ("b", "i", "u", "f")
        if not (is_numeric and 0 < array.size <= _MOST_NUMBERS):
            raise Unwritable("an array")
        library = "numpy" if isinstance(array, loaded("numpy", "ndarray")) else "jax.numpy"
        numbers = sys.modules["numpy"].asarray(array)
        if numbers.dtype.kind == "f":  # As text, a float32 has no more digits than it needs.
            numbers = numbers.astype(str).astype(float)
        dtype = f"dtype={array.dtype.name!r}"
        return call(self._imports.dotted(Name(library, "array")), self.code(numbers.tolist()).text, dtype)

    def _instance(self, instance: object) -> Code:
        """An instance of a dataclass or the like, with the values that differ from its class's defaults."""
        cls = self._imports.short(_name_of(type(instance)))
        kind: Any = kind_of(type(instance))
        fields = {field.name: field for field in kind.fields() if field.role == "stored"}
        values = kind.values(instance, fields).items()
        changed = {name: value for name, value in values if not same(value, fields[name].default)}
        return call(cls, *(f"{name}={self.code(value).text}" for name, value in changed.items()))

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
