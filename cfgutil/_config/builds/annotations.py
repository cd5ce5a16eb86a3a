"""A parameter's annotation as that of a field. A library wrote it for callers, and not for config files."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import pathlib
import types
import typing
from collections import abc
from typing import Annotated, Any, Literal, Union

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.foreign import members_of_array_like
from cfgutil._schema.markers import Unresolved
from cfgutil._schema.scopes import Scope, text_of
from cfgutil._support.extras import loaded


def readable(annotation: Any, owner: object, within: tuple[object, ...] = ()) -> Any:
    """The annotation with its strings resolved as `owner` sees them, and with numbers for array-like types.

    A name that cannot be resolved becomes `Any` with no warning, since the user cannot mend it. So does an
    alias inside itself; `within` has those that are being expanded.
    """
    text = text_of(annotation)
    if text is not None:
        resolved = Any if text in within else Scope(owner, annotation).evaluate()
        return readable(resolved, owner, (*within, text))
    if isinstance(annotation, dataclasses.InitVar):
        return readable(annotation.type, owner, within)
    if type(annotation).__name__ == "TypeAliasType":
        value = Any if annotation in within else _value_of(annotation)
        return readable(value, annotation, (*within, annotation))
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is None or origin is Literal or not arguments:
        return annotation
    if origin is abc.Callable:
        return abc.Callable
    if origin is Annotated:
        inner = readable(arguments[0], owner, within)
        extras = [extra for extra in arguments[1:] if not isinstance(extra, Unresolved)]
        return Annotated[inner, *extras] if extras else inner
    parts = tuple(readable(argument, owner, within) for argument in arguments)
    if origin is Union or origin is types.UnionType:
        return union_of(*_with_plain_numbers(parts))
    with contextlib.suppress(TypeError):
        return annotation if parts == arguments else origin[parts[0] if len(parts) == 1 else parts]
    return annotation


def union_of(*members: object) -> Any:
    return Union[members]  # noqa: UP007


def _value_of(alias: Any) -> object:
    try:
        return alias.__value__
    except NameError:  # The value of a `type` statement is evaluated only now.
        return Any


def _with_plain_numbers(members: tuple[Any, ...]) -> tuple[Any, ...]:
    """JAX's `ArrayLike`, NumPy's, `chex.Numeric` and optax's `ScalarOrSchedule` are all unions."""
    jax_array = loaded("jax", "Array")
    array_like = members_of_array_like()
    if not array_like or not all(member in members for member in array_like):
        if float not in members or (jax_array not in members and loaded("numpy", "number") not in members):
            return members
        array_like = (jax_array, *(loaded("numpy", name) for name in ("ndarray", "bool_", "number")))
    others = [member for member in members if member not in (*array_like, bool, int, float, complex)]
    return int, float, *others


def type_of_default(default: Any) -> Any:
    """The type of a parameter that has no annotation. As `Any`, a dtype or a function still reads text."""
    cls = type(default)
    if cls in (bool, int, float, str) or isinstance(default, enum.Enum) or is_config_class(cls):
        return cls
    if isinstance(default, pathlib.Path):
        return pathlib.Path
    if cls is tuple:
        return tuple[_type_of_all(default), ...]  # type: ignore[misc]
    if cls in (list, set, frozenset):
        return cls[_type_of_all(default)]
    if cls is dict:
        return dict[_type_of_all(default), _type_of_all(default.values())]  # type: ignore[misc]
    return Any


def _type_of_all(values: abc.Iterable[object]) -> Any:
    members = tuple(map(type_of_default, values))
    return union_of(*members) if members and Any not in members else Any
