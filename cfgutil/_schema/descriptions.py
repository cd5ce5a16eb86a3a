"""A value that no file can give, such as a lambda, as text that tells it from other such values.

The text is a part of the config's identity. So it is the same in every process, and has none of a library's
code, which an upgrade would change.
"""

from __future__ import annotations

import contextlib
import copyreg
import functools
import math
import sys
import types
from collections.abc import Iterable, Mapping, Set
from typing import Any

from cfgutil._schema.classes import is_config_object
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.copying import state_of
from cfgutil._schema.foreign import entries_of, is_array, is_mapping
from cfgutil._schema.function_source import file_of, is_copy_of_named, source_of
from cfgutil._schema.nodes.node import PLAIN, Hidden, Unnamed
from cfgutil._schema.nodes.sections import short_name
from cfgutil._schema.schema import Schema
from cfgutil._schema.syntax.names import package_of
from cfgutil._support.credentials import is_credential, names_credential, without_credentials
from cfgutil._support.extras import loaded
from cfgutil._support.project import is_of_project
from cfgutil._support.python_source import closure_of, digest_of, globals_of
from cfgutil._support.text import MASK

UNSEEN = "(...)"
"""Follows the class of an object whose state does not count."""

_MOST_NUMBERS = 100
_DEEPEST = 20

Within = tuple[int, ...]
"""The ids of the values that hold the one at hand."""


def describe(value: Any, within: Within = ()) -> str:
    """Such as `jax.normal.init(stddev=0.02)`, `lambda x: x * k (k=2)` or `Tokenizer(...)`."""
    if type(value) in PLAIN or type(value) in (bytes, complex):
        return repr(without_credentials(value)) if type(value) is str else repr(value)
    if id(value) not in within and len(within) < _DEEPEST:
        with contextlib.suppress(Exception):  # A proxy may raise for anything, and a handle has no state.
            return _describe(value, (*within, id(value)))
    return f"{short_name(type(value))}{UNSEEN}"


def describe_init_vars(schema: Schema, instance: object) -> dict[str, str]:
    """An `InitVar` counts by its value if the instance has kept that, and else by all that it may have set.

    That is a hash, since it may hold a secret. Where the instance has only its fields, they say it all.
    """
    state = {
        name: value
        for name, value in state_of(instance).items()
        if name not in schema.stored and not _is_cached(schema.cls, name)
    }
    descriptions = {}
    for name in schema.init_vars if state else ():
        node = schema.fields[name].node
        if not (node.secret or node.incidental or names_credential(name)):
            descriptions[name] = describe(state[name]) if name in state else digest_of(describe(state))
    return descriptions


def _describe(value: Any, within: Within) -> str:
    if is_mapping(value):
        return "{" + ", ".join(sorted(_entries(entries_of(value), within))) + "}"
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(describe(item, within) for item in value)) + "}"
    if type(value) in (list, tuple):
        return f"[{', '.join(describe(item, within) for item in value)}]"
    if is_array(value) and not isinstance(value, (type, loaded("numpy", "generic"))):
        return _array(value, within)
    if is_config_object(value) or (isinstance(value, tuple) and hasattr(value, "_fields")):
        return _section(value, within)
    dump = ANY.dump(value)
    if isinstance(dump, Hidden) or hasattr(type(value), "get_secret_value"):
        return MASK
    if isinstance(dump, str) and callable(value):
        return dump
    if not isinstance(dump, Unnamed):
        return describe(dump, within)
    return _unnamed(value, within)


def _unnamed(value: Any, within: Within) -> str:
    if isinstance(value, functools.partial):
        return _call("partial", [value.func, *value.args], value.keywords, within)
    if isinstance(value, types.FunctionType):
        return _function(value, within)
    if isinstance(value, types.MethodType):
        return f"{describe(value.__self__, within)}.{value.__name__}"
    if isinstance(value, (type, types.ModuleType)):
        return value.__name__
    if isinstance(value, loaded("jax.sharding", "Mesh")):
        return _call("Mesh", [list(value.shape.items())], {}, within)
    if callable(value) and hasattr(value, "__wrapped__"):  # Such as what `jax.jit` returns.
        return describe(value.__wrapped__, within)
    if callable(value) and package_of(type(value)) == "jaxlib":  # The same, once it has been pickled.
        return describe(value.__getstate__()["fun"], within)
    return _object(value, within)


def _function(function: types.FunctionType, within: Within) -> str:
    code = function.__code__
    if is_copy_of_named(function):
        return f"__main__.{code.co_qualname}"
    held = _held_by(function)
    if not is_of_project(file_of(function)):
        # A library moves its functions between modules, and adds arguments that are None by default.
        package = function.__globals__["__name__"].partition(".")[0]
        name = f"{package}.{code.co_qualname.replace('<locals>.', '')}"
        return _call(name, [], {name: value for name, value in held.items() if value is not None}, within)
    # At the top of a script, what a lambda takes from a loop around it is a global.
    scope = function.__globals__
    held |= {name: scope[name] for name in globals_of(code) & scope.keys() if _is_constant(scope[name])}
    source = without_credentials(source_of(function))
    return _call(f"{source} ", [], held, within) if held else source


def _held_by(function: types.FunctionType) -> dict[str, Any]:
    """The values of a function's closure, and its defaults."""
    code, defaults = function.__code__, function.__defaults__ or ()
    held = dict(zip(reversed(code.co_varnames[: code.co_argcount]), reversed(defaults), strict=False))
    return held | closure_of(function) | (function.__kwdefaults__ or {})


def _is_constant(value: object) -> bool:
    """Whether a global is a setting, as opposed to a module, a named function or the program's state."""
    if type(value) is tuple:
        return all(map(_is_constant, value))
    is_closure = isinstance(value, types.FunctionType) and "<" in value.__qualname__
    return type(value) in PLAIN or is_closure or isinstance(value, functools.partial)


def _array(array: Any, within: Within) -> str:
    if str(array.dtype).startswith("key<"):
        return _call("key", [sys.modules["jax"].random.key_data(array)], {}, within)
    if math.prod(array.shape) <= _MOST_NUMBERS or str(array.dtype) == "object":
        return describe(array.tolist(), within)
    return f"{array.dtype}{list(array.shape)} {digest_of(sys.modules['numpy'].asarray(array).tobytes())}"


def _section(instance: object, within: Within) -> str:
    schema = root_of(instance).schema_of_value(instance)
    values = schema.values(instance)
    secrets = {name for name, field in schema.fields.items() if field.node.secret}
    counted = {name: value for name, value in values.items() if name not in secrets | schema.incidental}
    return _call(short_name(schema.cls), [], counted, within)


def _object(value: object, within: Within) -> str:
    """Only a class that defines `__eq__` says that its state matters. Pickle knows what that state is."""
    cls = type(value)
    if cls.__eq__ is object.__eq__:
        return f"{short_name(cls)}{UNSEEN}"
    reduced: Any = copyreg.dispatch_table.get(cls, lambda each: each.__reduce_ex__(2))(value)
    arguments = [argument for argument in reduced[1] if argument is not cls]
    state, *contents = reduced[2:] or [None]
    arguments += [list(items) for items in contents[:2] if items is not None]
    named: dict[str, Any] = {}
    for part in state if type(state) is tuple else [state]:  # A class with slots gives two dicts.
        if isinstance(part, dict):
            named |= {name: item for name, item in part.items() if not _is_cached(cls, name)}
        elif part is not None:
            arguments.append(part)
    return _call(short_name(cls), arguments, named, within)


def _is_cached(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), functools.cached_property)


def _call(name: str, arguments: Iterable[Any], named: Mapping[str, Any], within: Within) -> str:
    parts = [describe(argument, within) for argument in arguments]
    parts += [f"{key}={_value_of(key, named[key], within)}" for key in sorted(named)]
    return f"{name}({', '.join(parts)})"


def _entries(mapping: Mapping[Any, Any], within: Within) -> Iterable[str]:
    return (f"{describe(key, within)}: {_value_of(key, item, within)}" for key, item in mapping.items())


def _value_of(name: object, value: object, within: Within) -> str:
    return MASK if is_credential(name, value) else describe(value, within)
