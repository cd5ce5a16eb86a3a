"""Nodes for the standard library's single values, and for types that users register."""

from __future__ import annotations

import enum
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from cfgutil._schema import words
from cfgutil._schema.foreign import as_python
from cfgutil._schema.given import ABSENT
from cfgutil._schema.node import PLAIN, Json, Mismatch, Node, Reading, checked_str
from cfgutil._schema.paths import At
from cfgutil._schema.values import IMMUTABLE
from cfgutil._support.extras import loaded
from cfgutil._support.text import did_you_mean


class Bool(Node):
    name, expected = "bool", "true or false"
    exact = frozenset({bool})
    placeholder = bool

    def read(self, value: Any, at: At, reader: Reading) -> bool:
        value = words.read_bool(value) if isinstance(value, str) else as_python(value)
        if not isinstance(value, int) or value not in (0, 1):
            raise Mismatch
        return bool(value)

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "boolean"}


class Int(Node):
    name, expected = "int", "an int"
    exact = frozenset({int})
    placeholder = int

    def read(self, value: Any, at: At, reader: Reading) -> int:
        number = _number(value, words.read_int)
        if number % 1:  # Also true of NaN and infinity.
            raise Mismatch
        return int(number)

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "integer"}


class Float(Node):
    name, expected = "float", "a float"
    exact = frozenset({float})
    placeholder = float

    def read(self, value: Any, at: At, reader: Reading) -> float:
        try:
            return float(_number(value, words.read_float))
        except OverflowError:
            raise Mismatch from None

    @property
    def verbatim(self) -> frozenset[type]:
        return PLAIN - {int}

    def holds(self, value: Any) -> bool:
        return type(value) is float or (type(value) is int and abs(value) <= 2**53)

    def dump(self, value: Any) -> float:
        return float(value)

    def json_schema(self, definitions: Any) -> Json:
        # Tools that follow YAML 1.1 hand `3e-4` to a validator as a string.
        return {"type": ["number", "string"], "pattern": r"^[-+]?[0-9]+\.?[0-9]*[eE][-+]?[0-9]+$"}


def _number(value: Any, read_text: Callable[[str], float | None]) -> Any:
    number = read_text(value) if isinstance(value, str) else as_python(value)
    if isinstance(number, (int, float, loaded("numbers", "Real"))) and not isinstance(number, bool):
        return number
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[\d.]+,[\d.,]+([eE][-+]?\d+)?\s*", value):
        raise Mismatch("; a comma is ambiguous: write a decimal point, and group digits with _")
    raise Mismatch


class Str(Node):
    name, expected = "str", "a str"
    exact = frozenset({str})
    placeholder = str

    def read(self, value: Any, at: At, reader: Reading) -> str:
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, (int, float)):
            raise Mismatch("; put it in quotes")
        return str.__str__(checked_str(value))

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "string"}


class Null(Node):
    name = expected = "None"
    exact = frozenset({type(None)})
    nullable = is_optional = True

    def read(self, value: Any, at: At, reader: Reading) -> None:
        if value is not None and checked_str(value).strip().lower() not in ("none", "null", "~"):
            raise Mismatch

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "null"}


class FilePath(Node):
    name, expected = "path", "a path"

    def __init__(self, cls: type) -> None:
        import pathlib

        self._cls = cls
        self._make: type = pathlib.Path if cls is os.PathLike else cls
        self._mangles_urls = self._make.__module__.partition(".")[0] == "pathlib"

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if type(value) is not str:
            if isinstance(value, self._cls):
                return value
            value = checked_str(os.fspath(value) if isinstance(value, os.PathLike) else value)
        if "://" in value and self._mangles_urls:
            raise Mismatch("; pathlib would mangle a URL, so declare the field as str")
        try:
            return self._make(value)
        except Exception as error:
            raise Mismatch(f"; {error}") from None

    def holds(self, value: Any) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: Any) -> Any:
        return os.fspath(value)

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "string"}


class Choice(Node):
    """A `Literal` or an Enum: one of a few values, each with a spelling."""

    def __init__(self, options: Iterable[Any], aliases: Iterable[tuple[str, Any]] = ()) -> None:
        self.options = list(options)
        self.spellings = {str(self.dump(option)): option for option in self.options} | dict(aliases)
        self.spelled = {_core(option): option for option in self.options if isinstance(_core(option), str)}
        self.spelled = self.spelled | {
            text: option for text, option in self.spellings.items() if _is_named(option)
        }
        self.name = "|".join(self.spellings)
        self.expected = f"one of {', '.join(self.spellings)}"
        self._typed = [(type(option), option) for option in self.options]
        self._kinds = set(map(type, self.options))
        self.placeholder = type(self.options[0]) if len(self._kinds) == 1 else object

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        option = self.find(value)
        if option is ABSENT:
            raise Mismatch(self._suggest(value))
        return option

    def find(self, value: Any) -> Any:
        """The option that `value` is or spells, else ABSENT."""
        if type(value) is str:
            return self._find_text(value)
        if self.holds(value):
            return value
        if isinstance(value, enum.Enum) and not isinstance(value, str):
            return ABSENT
        value = as_python(value)
        if isinstance(value, str):
            return self._find_text(str.__str__(value))
        found = (option for option in self.options if _equals(_core(option), value))
        return next(found, ABSENT)

    def holds(self, value: Any) -> bool:
        return type(value) in self._kinds and (type(value), value) in self._typed

    def dump(self, value: Any) -> Any:
        return value.name if isinstance(value, enum.Enum) else value

    def json_schema(self, definitions: Any) -> Json:
        values = [*map(self.dump, self.options), *map(_core, self.options)]
        return {"enum": list(dict.fromkeys(v for v in values if isinstance(v, (str, int, float))))}

    def _find_text(self, text: str) -> Any:
        if text in self.spelled:
            return self.spelled[text]
        lower = text.strip().lower()
        alike = {o for t, o in self.spelled.items() if isinstance(o, enum.Enum) and t.lower() == lower}
        if len(alike) == 1:
            return alike.pop()
        readings = (words.read_int(text), words.read_float(text), words.read_bool(text))
        found = (self.find(reading) for reading in readings if reading is not None)
        return next((option for option in found if option is not ABSENT), ABSENT)

    def _suggest(self, value: Any) -> str:
        # With a few options in plain sight, a guess adds nothing.
        return did_you_mean(value, self.spellings) if len(self.options) > 3 else ""


def _core(option: Any) -> Any:
    return option.value if isinstance(option, enum.Enum) else option


def _is_named(option: Any) -> bool:
    return isinstance(option, (str, enum.Enum))


def _equals(option: Any, value: Any) -> bool:
    comparable = isinstance(value, (int, float, tuple, bytes)) or value is None
    return comparable and isinstance(option, bool) == isinstance(value, bool) and bool(option == value)


class Member(Choice):
    """A member of an Enum, or several of a Flag, spelled `READ|WRITE`."""

    def __init__(self, cls: type[enum.Enum]) -> None:
        self._cls = cls
        super().__init__(dict.fromkeys(cls.__members__.values()), cls.__members__.items())
        self.exact = frozenset({cls})
        IMMUTABLE.add(cls)

    def find(self, value: Any) -> Any:
        member = super().find(value)
        if member is not ABSENT or not issubclass(self._cls, enum.Flag) or not isinstance(value, str):
            return member
        parts = [Choice.find(self, part) for part in value.split("|") if part != "0"]
        return ABSENT if ABSENT in parts else self._cls(sum({part.value for part in parts}))

    def holds(self, value: Any) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: Any) -> Any:
        return value.name or "0"

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "string"} if issubclass(self._cls, enum.Flag) else super().json_schema(definitions)


class Registered(Node):
    """A leaf of the user's own, from `register_type`."""

    def __init__(self, cls: type, parse: Callable[[Any], Any], dump: Callable[[Any], Any]) -> None:
        self._cls, self._parse, self._dump = cls, parse, dump
        self.name = cls.__name__
        self.expected = f"a {self.name}"

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if self.holds(value):
            return value
        if value is None:
            raise Mismatch
        data = reader.plain(value, at)
        try:
            return self._parse(data)
        except Exception as error:
            raise Mismatch(f"; {error}") from None

    def holds(self, value: Any) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: Any) -> Any:
        return self._dump(value)
