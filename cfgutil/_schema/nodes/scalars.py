"""Nodes for the standard library's single values, and for types that users register."""

from __future__ import annotations

import enum
import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from cfgutil._schema.foreign import as_python
from cfgutil._schema.given import ABSENT
from cfgutil._schema.nodes.node import PLAIN, Json, Mismatch, Node, checked_str
from cfgutil._schema.syntax.scalars import read_bool, read_float, read_int
from cfgutil._support.extras import loaded
from cfgutil._support.text import did_you_mean

if TYPE_CHECKING:
    from cfgutil._schema.nodes.node import Definitions


class Bool(Node):
    name, expected, json_type = "bool", "true or false", "boolean"
    exact = frozenset({bool})
    placeholder = bool

    def convert(self, value: object) -> bool:
        value = read_bool(value) if isinstance(value, str) else as_python(value)
        if not isinstance(value, int) or value not in (0, 1):
            raise Mismatch
        return bool(value)


class Int(Node):
    name, expected, json_type = "int", "an int", "integer"
    exact = frozenset({int})
    placeholder = int

    def convert(self, value: object) -> int:
        number = _number(value, read_int)
        if number % 1:  # Also true of NaN and infinity.
            raise Mismatch
        return int(number)


class Float(Node):
    name, expected = "float", "a float"
    exact = frozenset({float})
    verbatim = PLAIN - {int}
    placeholder = float

    def convert(self, value: object) -> float:
        try:
            return float(_number(value, read_float))
        except OverflowError:
            raise Mismatch from None

    def holds(self, value: object) -> bool:
        return type(value) is float or (type(value) is int and abs(value) <= 2**53)

    def dump(self, value: float) -> float:
        return float(value)

    def json_schema(self, definitions: Definitions) -> Json:
        # Tools that follow YAML 1.1 hand `3e-4` to a validator as a string.
        return {"type": ["number", "string"], "pattern": r"^[-+]?[0-9]+\.?[0-9]*[eE][-+]?[0-9]+$"}


def _number(value: object, read_text: Callable[[str], float | None]) -> Any:
    number = read_text(value) if isinstance(value, str) else as_python(value)
    if isinstance(number, (int, float, loaded("numbers", "Real"))) and not isinstance(number, bool):
        return number
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[\d.]+,[\d.,]+([eE][-+]?\d+)?\s*", value):
        raise Mismatch("; a comma is ambiguous: write a decimal point, and group digits with _")
    raise Mismatch


class Str(Node):
    name, expected, json_type = "str", "a str", "string"
    exact = frozenset({str})
    placeholder = str

    def convert(self, value: object) -> str:
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, (int, float)):
            raise Mismatch("; put it in quotes")
        return str.__str__(checked_str(value))


class Null(Node):
    name, expected, json_type = "None", "None", "null"
    exact = frozenset({type(None)})
    nullable = is_optional = True

    def convert(self, value: object) -> None:
        if value is not None and checked_str(value).strip().lower() not in ("none", "null", "~"):
            raise Mismatch


class FilePath(Node):
    name, expected, json_type = "path", "a path", "string"

    def __init__(self, cls: type) -> None:
        import pathlib

        self._cls = cls
        self._make: type = pathlib.Path if cls is os.PathLike else cls
        self._mangles_urls = self._make.__module__.partition(".")[0] == "pathlib"

    def convert(self, value: object) -> object:
        if type(value) is not str:
            if isinstance(value, self._cls):
                return value
            value = checked_str(os.fspath(value) if isinstance(value, os.PathLike) else value)
        if not value:
            raise Mismatch("; write . for the working directory")
        if "://" in value and self._mangles_urls:
            raise Mismatch("; pathlib would mangle a URL, so declare the field as str")
        try:
            return self._make(value)
        except Exception as error:
            raise Mismatch(f"; {error}") from None

    def holds(self, value: object) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: os.PathLike[str]) -> str:
        return os.fspath(value)


class Choice(Node):
    """A `Literal` or an Enum: one of a few values. `names` has each of them as messages list it."""

    def __init__(self, options: Iterable[Any], aliases: Iterable[tuple[str, Any]] = ()) -> None:
        self.options = list(options)
        self.names = {str(self.dump(option)): option for option in self.options} | dict(aliases)
        by_value = {str(_value_of(each)): each for each in self.options if isinstance(_value_of(each), str)}
        by_name = {name: each for name, each in self.names.items() if isinstance(each, (str, enum.Enum))}
        self.by_text = {**by_value, **by_name}
        self.name = "|".join(self.names)
        self.expected = f"one of {', '.join(self.names)}"
        self._typed = [(type(option), option) for option in self.options]
        self._types = set(map(type, self.options))
        self.placeholder = type(self.options[0]) if len(self._types) == 1 else object

    def convert(self, value: object) -> object:
        if type(value) is str and value in self.by_text:
            return self.by_text[value]
        option = self.find(value)
        if option is ABSENT:
            # With a few options in plain sight, a guess adds nothing.
            raise Mismatch(did_you_mean(value, self.names) if len(self.options) > 3 else "")
        return option

    def find(self, value: object) -> object:
        """The option that `value` is or names, else ABSENT."""
        if type(value) is str:
            return self._find_text(value)
        if self.holds(value):
            return value
        if isinstance(value, enum.Enum) and not isinstance(value, str):
            return ABSENT
        value = as_python(value)
        if isinstance(value, str):
            return self._find_text(str.__str__(value))
        return next((option for option in self.options if _equals(_value_of(option), value)), ABSENT)

    def holds(self, value: object) -> bool:
        return type(value) in self._types and (type(value), value) in self._typed

    def dump(self, value: object) -> object:
        return value.name if isinstance(value, enum.Enum) else value

    def json_schema(self, definitions: Definitions) -> Json:
        values = [*map(self.dump, self.options), *map(_value_of, self.options)]
        return {"enum": list(dict.fromkeys(v for v in values if isinstance(v, (str, int, float))))}

    def _find_text(self, text: str) -> object:
        if text in self.by_text:
            return self.by_text[text]
        lower = text.strip().lower()
        in_any_case = {
            option
            for name, option in self.by_text.items()
            if isinstance(option, enum.Enum) and name.lower() == lower
        }
        if len(in_any_case) == 1:
            return in_any_case.pop()
        readings = (read_int(text), read_float(text), read_bool(text))
        found = (self.find(reading) for reading in readings if reading is not None)
        return next((option for option in found if option is not ABSENT), ABSENT)


def _value_of(option: object) -> object:
    return option.value if isinstance(option, enum.Enum) else option


def _equals(option: object, value: object) -> bool:
    comparable = isinstance(value, (int, float, tuple, bytes)) or value is None
    return comparable and isinstance(option, bool) == isinstance(value, bool) and bool(option == value)


class Member(Choice):
    """A member of an Enum, or several of a Flag, written `READ|WRITE`."""

    def __init__(self, cls: type[enum.Enum]) -> None:
        self._cls = cls
        super().__init__(dict.fromkeys(cls.__members__.values()), cls.__members__.items())
        self.exact = frozenset({cls})

    def find(self, value: object) -> object:
        member = super().find(value)
        if member is ABSENT and isinstance(value, str):  # `str` and OmegaConf write `Mode.AUTO`.
            member = super().find(value.removeprefix(f"{self._cls.__name__}."))
        if member is not ABSENT or not issubclass(self._cls, enum.Flag) or not isinstance(value, str):
            return member
        parts: list[Any] = [Choice.find(self, part) for part in value.split("|") if part != "0"]
        return ABSENT if ABSENT in parts else self._cls(sum({part.value for part in parts}))

    def holds(self, value: object) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: Any) -> object:
        return value.name or "0"

    def json_schema(self, definitions: Definitions) -> Json:
        return {"type": "string"} if issubclass(self._cls, enum.Flag) else super().json_schema(definitions)


class Registered(Node):
    """A leaf with functions of its own to parse and dump it, as from `register_type`."""

    wants_plain_data = True

    def __init__(self, cls: type, parse: Callable[[Any], Any], dump: Callable[[Any], Any]) -> None:
        self._cls = cls
        self._parse = parse
        self._dump = dump
        self.name = cls.__name__
        self.expected = f"a {self.name}"

    def convert(self, value: object) -> object:
        if self.holds(value):
            return value
        if value is None:
            raise Mismatch
        try:
            return self._parse(value)
        except Exception as error:
            raise Mismatch(f"; {error}") from None

    def holds(self, value: object) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: object) -> object:
        return self._dump(value)
