"""Copying and comparing config values, whatever their annotations say."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import os
import types
from collections.abc import Mapping
from typing import Any

from cfgutil._schema.foreign import is_array, is_linen_module
from cfgutil._schema.given import ABSENT
from cfgutil._support.extras import loaded

IMMUTABLE: set[type] = {type(None), bool, int, float, str, bytes, frozenset, type}
"""Classes whose instances need no copy. Enums and paths join as they are met."""

_PLAIN_DATACLASSES: set[type] = set()


def is_instance(value: object) -> bool:
    """Whether this is an instance of a dataclass."""
    return type(value) is not type and hasattr(type(value), "__dataclass_fields__")


def state_of(instance: Any) -> dict[str, Any]:
    """The attributes of a dataclass instance, in slots or not."""
    names = (field.name for field in dataclasses.fields(instance))
    fields = {name: value for name in names if (value := getattr(instance, name, ABSENT)) is not ABSENT}
    return fields | getattr(instance, "__dict__", {})


def assemble(cls: type, state: Mapping[str, Any]) -> Any:
    """An instance with these attributes, made without `__init__` and `__post_init__`."""
    instance: Any = object.__new__(cls)
    for name, value in state.items():
        object.__setattr__(instance, name, value)
    return instance


def clone(value: Any) -> Any:
    """A copy that shares nothing mutable. An object that is compared by identity stays itself."""
    try:
        return value if type(value) in IMMUTABLE else _clone(value)
    except RecursionError:  # A `__post_init__` may have given a section a link back to its parent.
        return copy.deepcopy(value)


def _clone(value: Any) -> Any:
    cls = type(value)
    if cls in _PLAIN_DATACLASSES:
        twin, state = object.__new__(cls), value.__dict__.copy()
        for name, item in state.items():
            if type(item) not in IMMUTABLE:
                state[name] = _clone(item)
        object.__setattr__(twin, "__dict__", state)
        return twin
    if cls is list or cls is tuple:
        return cls(value if IMMUTABLE.issuperset(map(type, value)) else map(_clone, value))
    if cls is dict:
        return {key: item if type(item) in IMMUTABLE else _clone(item) for key, item in value.items()}
    return value if cls in IMMUTABLE else _clone_other(value)


def _clone_other(value: Any) -> Any:
    cls = type(value)
    if isinstance(value, (enum.Enum, os.PathLike, loaded("jax", "Array"))) or is_linen_module(cls):
        IMMUTABLE.add(cls)
        return value
    if is_instance(value):
        if not any(vars(base).get("__slots__") for base in cls.__mro__) and hasattr(value, "__dict__"):
            _PLAIN_DATACLASSES.add(cls)
        return assemble(cls, _clone(state_of(value)))
    if isinstance(value, tuple) and hasattr(cls, "_make"):
        return cls._make(map(_clone, value))
    if cls.__hash__ is not None:
        return value
    try:
        return copy.deepcopy(value)
    except TypeError:  # It holds a lock, a file or the like.
        return value


def same(a: Any, b: Any) -> bool:
    """Equality that never raises, and holds for NaN, for arrays, and for a function made twice."""
    try:
        return _same(a, b)
    except Exception:
        return False


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, (int, float)) and isinstance(b, (int, float)):
        return isinstance(a, bool) == isinstance(b, bool) and (a == b or (a != a and b != b))
    if is_array(a) or is_array(b):
        return type(a) is type(b) and _same(a.tolist(), b.tolist())
    if isinstance(a, (list, tuple)) and type(a) is type(b):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(item, b[key]) for key, item in a.items())
    if type(a) is type(b) and (parts := _parts(a)) is not None:
        return _same(parts, _parts(b))
    return bool(a == b)


def _parts(value: Any) -> Any:
    """What an object is made of, where its own `==` would look at identity or could raise."""
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if is_instance(value):
        return [getattr(value, field.name, ABSENT) for field in dataclasses.fields(value)]
    is_by_identity = not any("__eq__" in vars(cls) for cls in type(value).__mro__[:-1])
    if is_by_identity and not isinstance(value, (type, enum.Enum, types.ModuleType)):
        return getattr(value, "__dict__", None)
    return None
