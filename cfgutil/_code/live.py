"""The functions that are live in this process, and whether a file still says what they do.

Python keeps no copy of the source that it has imported. So whether a file was edited afterwards can only be
told from what the import left behind.
"""

import ast
import collections
import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from cfgutil._support import python_source
from cfgutil._support.python_source import codes_in, instructions

_IMMUTABLE = (bool, int, float, str, bytes, tuple)


def own_attributes(value: object) -> Mapping[str, Any]:
    """Like `vars`, but it wakes no lazy module and no proxy."""
    try:
        return object.__getattribute__(value, "__dict__")  # type: ignore[no-any-return]
    except AttributeError:
        return {}


def path_of(module: str) -> str | None:
    """The file of a module that is loaded, if it has one."""
    path = own_attributes(sys.modules.get(module)).get("__file__")
    return path if isinstance(path, str) else None


def unwrapped(value: Any) -> Any:
    """The function behind `jax.jit`, a property, or any decorator that uses `functools.wraps`."""
    seen = set()
    while id(value) not in seen:
        seen.add(id(value))
        if issubclass(type(value), property):
            value = value.fget
        elif type(value) is functools.cached_property:
            value = value.func
        elif type(value) in (staticmethod, classmethod):
            value = value.__func__
        else:
            value = own_attributes(value).get("__wrapped__", value)
    return value


def functions_by_file(values: Iterable[Any]) -> dict[str, list[types.FunctionType]]:
    """The functions among `values`, and the methods of the classes, by the path that they were read from."""
    found = collections.defaultdict(list)
    for value in list(values):
        members = list(vars(value).values()) if issubclass(type(value), type) else [value]
        for member in map(unwrapped, members):
            if type(member) is types.FunctionType:
                found[member.__code__.co_filename].append(member)
    return found


def are_as_written(functions: Iterable[types.FunctionType], tree: ast.Module) -> bool:
    """A function that `tree` lacks does not count, since a reload leaves deleted names behind."""
    written = collections.defaultdict(list)
    for code in codes_in(python_source.compiled(tree)):
        written[code.co_qualname].append(code)
    return all(
        any(_is_as_written(function, code, tree) for code in written[function.__code__.co_qualname])
        for function in functions
        if function.__code__.co_qualname in written
    )


def _is_as_written(function: types.FunctionType, code: types.CodeType, tree: ast.Module) -> bool:
    if code != function.__code__ and instructions(code) != instructions(function.__code__):
        return False
    if not function.__defaults__ and not function.__kwdefaults__:
        return True
    definition = python_source.definition_of(code, tree)
    written = [*definition.args.defaults, *filter(None, definition.args.kw_defaults)] if definition else []
    parameters = inspect.signature(function).parameters.values()
    defaults = [parameter.default for parameter in parameters if parameter.default is not parameter.empty]
    return all(map(_may_equal, written, defaults))


def has_constants_of(scope: ast.Module | ast.ClassDef, namespace: Mapping[str, Any]) -> bool:
    """Whether the names that `scope` sets once, to a literal, have those values."""
    targets = [node for node in ast.walk(scope) if isinstance(getattr(node, "ctx", None), ast.Store)]
    times_set = collections.Counter(
        getattr(node, "id", None) or getattr(node, "attr", "") for node in targets
    )
    for statement in scope.body:
        match statement:
            case ast.ClassDef(name) if isinstance(namespace.get(name), type):
                if not has_constants_of(statement, vars(namespace[name])):
                    return False
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if times_set[name] == 1 and not _may_equal(value, namespace.get(name)):
                    return False
    return True


def _may_equal(written: ast.expr, value: object) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return type(value) not in _IMMUTABLE or bool(ast.literal_eval(written) == value)
    return True
