"""The one way to copy a config or any value in it."""

from __future__ import annotations

import copy
import enum
import os
import types
from collections.abc import Callable, Container, MutableMapping, MutableSequence, MutableSet
from typing import Any, TypeVar

from cfgutil._schema.classes import kind_of
from cfgutil._schema.foreign import is_linen_module
from cfgutil._support.caching import cached
from cfgutil._support.extras import loaded

T = TypeVar("T")

_Copies = dict[int, Any]
"""The copies under way, by the ids of their originals, since a section may have a link back to its parent.

An object that merely stands in two places, as in `[Layer()] * 3`, is copied for each.
"""

_Copier = Callable[[Any, _Copies], Any]

_new, _set_attribute = object.__new__, object.__setattr__
_SCALARS = frozenset({type(None), bool, int, float, str})


def copy_of(value: T) -> T:
    """A copy that shares nothing mutable. An object that is compared by identity stays itself."""
    copier = _COPIERS[type(value)]
    return value if copier is None else copier(value, {})


def copy_values(entries: dict[Any, Any], but: Container[object] = ()) -> None:
    """Replace each value of a dict by its copy, except under the keys in `but`."""
    _copy_entries(entries, {}, but)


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


def _copier_of(cls: type) -> _Copier | None:
    """How to copy an instance of `cls`, or None if it needs no copy."""
    if issubclass(cls, (enum.Enum, os.PathLike, loaded("jax", "Array"))) or is_linen_module(cls):
        return None
    kind = kind_of(cls)
    if kind is None:
        return _copy_other if cls.__hash__ is None else None
    if kind.shape == "tuple":
        return _copy_tuple
    return _copy_slotted if _slots_of(cls) or not cls.__dictoffset__ else _copy_object


def _copy_entries(entries: dict[Any, Any], copies: _Copies, but: Container[object] = ()) -> None:
    for key, item in entries.items():
        if type(item) not in _SCALARS and key not in but:
            copier = _COPIERS[type(item)]
            if copier is not None:
                entries[key] = copier(item, copies)


def _copy_dict(value: dict[Any, Any], copies: _Copies) -> object:
    if id(value) in copies:
        return copies[id(value)]
    twin = copies[id(value)] = value.copy()
    _copy_entries(twin, copies)
    return copies.pop(id(value))


def _copy_list(value: list[Any], copies: _Copies) -> object:
    if _SCALARS.issuperset(map(type, value)):
        return value.copy()
    if id(value) in copies:
        return copies[id(value)]
    twin = copies[id(value)] = []
    twin += _copied_items(value, copies)
    return copies.pop(id(value))


def _copy_tuple(value: tuple[Any, ...], copies: _Copies) -> object:
    if _SCALARS.issuperset(map(type, value)):
        return value
    return tuple.__new__(type(value), _copied_items(value, copies))


def _copied_items(items: list[Any] | tuple[Any, ...], copies: _Copies) -> list[Any]:
    copied = []
    for item in items:
        copier = _COPIERS[type(item)]
        copied.append(item if copier is None else copier(item, copies))
    return copied


def _copy_object(value: object, copies: _Copies) -> object:
    identity = id(value)
    if identity in copies:
        return copies[identity]
    twin = copies[identity] = _new(type(value))
    state = value.__dict__.copy()
    for name, item in state.items():
        if type(item) not in _SCALARS:
            copier = _COPIERS[type(item)]
            if copier is not None:
                state[name] = copier(item, copies)
    _set_attribute(twin, "__dict__", state)
    del copies[identity]
    return twin


def _copy_slotted(value: object, copies: _Copies) -> object:
    if id(value) in copies:
        return copies[id(value)]
    twin = copies[id(value)] = object.__new__(type(value))
    state = state_of(value)
    _copy_entries(state, copies)
    for name, item in state.items():
        store(twin, name, item)
    return copies.pop(id(value))


def _copy_other(value: object, copies: _Copies) -> object:
    try:
        return copy.deepcopy(value)
    except Exception:  # It holds a lock, a file or the like.
        return value


class _Copiers(dict[type, _Copier | None]):
    """`_copier_of`, remembered. It depends on the class alone, and a subscript is quicker than a call."""

    def __missing__(self, cls: type) -> _Copier | None:
        return self.setdefault(cls, _copier_of(cls))


_COPIERS = _Copiers({dict: _copy_dict, list: _copy_list, tuple: _copy_tuple})
