"""Comparing config values, whatever their annotations say."""

from __future__ import annotations

import enum
import functools
import types
from typing import Any

from cfgutil._schema.classes import is_config_object, values_of
from cfgutil._schema.foreign import is_array


def same(a: object, b: object) -> bool:
    """Equality that never raises, and holds for NaN, for arrays, and for a function made twice."""
    try:
        return _same(a, b)
    except Exception:
        return False


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, (int, float)) and isinstance(b, (int, float)):
        both_nan = a != a and b != b
        return isinstance(a, bool) == isinstance(b, bool) and (a == b or both_nan)
    if is_array(a) or is_array(b):
        return type(a) is type(b) and _same(a.tolist(), b.tolist())
    if isinstance(a, (list, tuple)) and type(a) is type(b):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(item, b[key]) for key, item in a.items())
    parts = _parts(a) if type(a) is type(b) else None
    return bool(a == b) if parts is None else _same(parts, _parts(b))


def _parts(value: object) -> object:
    """What an object is made of, where its own `==` would look at identity or could raise."""
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if is_config_object(value):
        return values_of(value)
    is_by_identity = not any("__eq__" in vars(cls) for cls in type(value).__mro__[:-1])
    if is_by_identity and not isinstance(value, (type, enum.Enum, types.ModuleType)):
        return getattr(value, "__dict__", None)
    return None
