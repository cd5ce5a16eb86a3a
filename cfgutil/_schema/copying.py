"""The one way to copy a config or any value in it."""

from __future__ import annotations

import copy
import enum
import os
import types
from collections.abc import Callable, MutableMapping, MutableSequence, MutableSet
from typing import Any, TypeVar, cast

from cfgutil._schema.classes import kind_of
from cfgutil._schema.classes.kind import Unbuilt
from cfgutil._schema.foreign import is_linen_module
from cfgutil._support.caching import cached
from cfgutil._support.extras import loaded

T = TypeVar("T")

_Open = dict[int, Any]
"""The copies under way, by the ids of their originals, since a section may have a link back to its parent.

An object that merely stands in two places, as in `[Layer()] * 3`, is copied for each.
"""

_SCALARS = frozenset({type(None), bool, int, float, str})


def copy_of(value: T) -> T:
    """A copy that shares nothing mutable. An object that is compared by identity stays itself."""
    return cast("T", _copy(value, {}))


def refilled(container: Any, parts: Any) -> object:
    """A container of the same class, which carries the same things beside its parts, with these parts."""
    if isinstance(container, (MutableMapping, MutableSequence, MutableSet)):
        twin: Any = copy.copy(container)
        twin.clear()
        (twin.extend if isinstance(twin, MutableSequence) else twin.update)(parts)
        return twin
    make = getattr(container, "_make", type(container))  # A named tuple takes its items one by one.
    return make(parts)


def state_of(instance: object) -> dict[str, Any]:
    """What an instance stores, in its `__dict__` and its slots. No property or descriptor is asked."""
    state = dict(getattr(instance, "__dict__", ()))
    for name, slot in _slots_of(type(instance)).items():
        try:
            state[name] = slot.__get__(instance)
        except AttributeError:  # The slot is empty.
            continue
    return state


def store(instance: object, name: str, value: object) -> None:
    """Set one entry of an instance's state, whether or not the class is frozen."""
    slot = _slots_of(type(instance)).get(name)
    if slot is None:
        instance.__dict__[name] = value
    else:
        slot.__set__(instance, value)


@cached
def _slots_of(cls: type) -> dict[str, types.MemberDescriptorType]:
    slots: dict[str, types.MemberDescriptorType] = {}
    for base in reversed(cls.__mro__):
        if "__slots__" in vars(base):
            members = vars(base).items()
            slots |= {name: slot for name, slot in members if type(slot) is types.MemberDescriptorType}
    # A subclass that declares a field again hides its base's slot.
    return {name: slot for name, slot in slots.items() if getattr(cls, name, None) is slot}


def _copy(value: Any, under_way: _Open) -> Any:
    copier = _copier_of(type(value))
    if copier is None:
        return value
    return under_way[id(value)] if id(value) in under_way else copier(value, under_way)


@cached
def _copier_of(cls: type) -> Callable[[Any, _Open], Any] | None:
    """How to copy an instance of `cls`, or None if it needs no copy."""
    if cls in (dict, list, Unbuilt):
        return _copy_container
    if issubclass(cls, (enum.Enum, os.PathLike, loaded("jax", "Array"))) or is_linen_module(cls):
        return None
    kind = kind_of(cls)
    if cls is tuple or (kind and kind.shape == "tuple"):
        return _copy_tuple
    if kind:
        return _copy_object
    return _copy_other if cls.__hash__ is None else None


def _copy_container(value: Any, under_way: _Open) -> object:
    twin = under_way[id(value)] = copy.copy(value)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if type(item) not in _SCALARS:
            twin[key] = _copy(item, under_way)
    return under_way.pop(id(value))


def _copy_tuple(value: tuple[Any, ...], under_way: _Open) -> object:
    if _SCALARS.issuperset(map(type, value)):
        return value
    return tuple.__new__(type(value), [_copy(item, under_way) for item in value])


def _copy_object(value: object, under_way: _Open) -> object:
    twin = under_way[id(value)] = object.__new__(type(value))
    state = state_of(value)
    for name, item in state.items():
        if type(item) not in _SCALARS:
            state[name] = _copy(item, under_way)
    if _slots_of(type(value)):
        for name, item in state.items():
            store(twin, name, item)
    elif state:
        vars(twin).update(state)
    return under_way.pop(id(value))


def _copy_other(value: object, under_way: _Open) -> object:
    try:
        return copy.deepcopy(value)
    except Exception:  # It holds a lock, a file or the like.
        return value
