"""What a trial's function reaches in the script or the notebook that starts its sweep.

Each global name that is reached gets a digest. In a script that is of the statements which set the name, so
`STARTED = time.time()` is the same code on every day. What comes from the command line or the environment
counts by its value too. A notebook has no such source, and there every name counts by its value.
"""

import ast
import dataclasses
import functools
import linecache
import os
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from cfgutil._code import live, settings
from cfgutil._code.inputs import inputs_of
from cfgutil._code.script import Script, attributes_read, digest_of_nodes, used_names
from cfgutil._schema import descriptions
from cfgutil._schema.classes import is_config_object, kind_of, values_of
from cfgutil._support import python_source
from cfgutil._support.project import is_of_project
from cfgutil._support.python_source import closure_of, digest_of, globals_of, instructions

METHODS = " (methods)"
"""Ends the key of a config's class. Its fields are left out, since the config has their values."""

VALUE = " (its value)"
"""Ends the key of a setting from the command line or the environment."""

_PLAIN = frozenset({type(None), bool, int, float, complex, bytes, range})
_DEEPEST = 20
_DEFINITIONS = python_source.Function | ast.ClassDef
_CONTAINERS = (list, tuple, set, frozenset, dict)


class Reach:
    def __init__(self, module: str, script: Script | None, home: str, config_classes: set[type]) -> None:
        """`module` starts the sweep. Paths below `home` count as relative, so that a checkout can move."""
        self.digests: dict[str, str] = {}
        """By `module:name`."""
        self.written: dict[str, str] = {}
        """The same, of the script's statements alone."""
        self.met: list[Any] = []
        """The functions and classes on the way, whichever file they are of."""
        self.settings: set[str] = set()
        """The flags and variables that the functions on the way read for themselves."""
        self._module = module
        self._globals = live.own_attributes(sys.modules.get(module))
        self._script = script
        self._home = home
        self._config_classes = config_classes
        self._entered: set[int] = set()
        self._described: dict[int, tuple[str, Any]] = {}
        """Each value is kept, so that no other gets its id."""

    def describe(self, value: Any, *, by_name: bool = True) -> str:
        """Text that is equal for values which do the same. The globals that they use are reached."""
        if type(value) in _PLAIN:
            return hex(value) if type(value) is int else ascii(value)
        if id(value) in self._entered or len(self._entered) > _DEEPEST:
            return "..."
        if not by_name or id(value) not in self._described:
            self._entered.add(id(value))
            try:
                text = self._describe_object(live.unwrapped(value), by_name)
            except Exception:  # A proxy may raise for anything, and an array may have been donated.
                text = type(value).__qualname__
            self._entered.remove(id(value))
            if not by_name:
                return text
            self._described[id(value)] = (text, value)
        return self._described[id(value)][0]

    def add_registered(self, registry: Any) -> None:
        """A decorator may have put the script's functions into a dict, from which a trial picks by name."""
        for value in list(registry.values()) if type(registry) is dict else ():
            if callable(value) and getattr(value, "__module__", None) == self._module:
                self.describe(value)

    def _describe_object(self, value: Any, by_name: bool) -> str:
        kind = type(value)
        if issubclass(kind, str | os.PathLike):
            return ascii(os.fspath(value)).replace(f"{self._home}{os.sep}", "")
        if kind is types.FunctionType or issubclass(kind, type):
            return self._describe_definition(value, by_name)
        if issubclass(kind, types.ModuleType):
            return str(live.own_attributes(value).get("__name__"))
        if kind is types.MethodType:
            return self.describe(value.__func__) + self._held(value.__self__)
        if issubclass(kind, functools.partial):
            return self.describe(value.func) + self._held(value.args, sorted(value.keywords.items()))
        if issubclass(kind, set | frozenset):
            return digest_of(repr(sorted(map(self.describe, value))))
        if issubclass(kind, _CONTAINERS):
            return self.describe(kind) + self._held(*(value.items() if issubclass(kind, dict) else value))
        return self.describe(kind) + self._held(*_state(value))

    def _held(self, *values: Any) -> str:
        return f"#{digest_of(','.join(map(self.describe, values)))}" if values else ""

    def _describe_definition(self, value: Any, by_name: bool) -> str:
        self.met.append(value)
        is_class = isinstance(value, type)
        namespace = self._globals if is_class else value.__globals__
        name = f"{value.__module__}:{value.__qualname__}"
        if not self._is_own(value):
            is_top_level = is_class or "<" not in value.__qualname__
            return name if is_top_level else name + self._held(_place_of(value), *_cells(value).values())
        if by_name and live.unwrapped(namespace.get(value.__qualname__)) is value:
            self._add(value.__qualname__, namespace)
            return name
        return name + (self._describe_class(value) if is_class else self._describe_function(value))

    def _is_own(self, value: Any) -> bool:
        """Whether it is of the script or the notebook, or else of no file that a module has loaded."""
        if isinstance(value, type):
            return value.__module__ == self._module or value.__module__ not in sys.modules
        namespace = value.__globals__
        is_of_module = namespace is live.own_attributes(sys.modules.get(namespace.get("__name__")))
        return namespace is self._globals or not is_of_module or "__file__" not in namespace

    def _add(self, name: str, namespace: Mapping[str, Any]) -> None:
        value = namespace.get(name)
        is_config = isinstance(value, type) and value in self._config_classes
        key = f"{namespace.get('__name__')}:{name}{METHODS if is_config else ''}"
        script = self._script if namespace is self._globals else None
        nodes = script.nodes(name, without_fields=is_config) if script else []
        if key in self.digests or not (nodes or name in namespace):
            return
        self.digests[key] = ""
        # What is being described may be this very value.
        entered, self._entered = self._entered, set()
        if script and nodes:
            self.digests[key] = self.written[key] = digest_of_nodes(nodes)
            for used in sorted(used_names(nodes)):
                self._add(used, namespace)
            self._add_inputs(name, nodes, script)
            self.met.append(value)
            self.add_registered(value)
            if name in script.rebound and (callable(value) or type(value) in (*_PLAIN, str)):
                self.digests[key] = digest_of(self.digests[key] + self.describe(value, by_name=False))
        elif not name.startswith("__"):
            self.digests[key] = digest_of(self.describe(value, by_name=False))
        self._entered = entered

    def _add_inputs(self, name: str, nodes: list[Any], script: Script) -> None:
        self.settings |= settings.read_by(node for node in nodes if isinstance(node, _DEFINITIONS))
        for path, value in inputs_of(name, nodes, script, self._globals).items():
            self.digests[f"{self._module}:{path}{VALUE}"] = digest_of(self.describe(value))

    def _describe_function(self, function: types.FunctionType) -> str:
        code, cells = function.__code__, _cells(function)
        script = self._script if code.co_filename == self._globals.get("__file__") else None
        definition = python_source.definition_of(code, script.tree) if script else _definition(code)
        held = [function.__defaults__, function.__kwdefaults__]
        names = globals_of(code)
        if script and definition:
            nodes: list[Any] = [definition]
            for name, value in sorted(cells.items()):
                own, takes_argument = script.surroundings(definition, name)
                nodes += own
                held += _used_of(value, attributes_read(definition, name)) if takes_argument else []
            names |= used_names(nodes) - cells.keys()
            text = digest_of_nodes(nodes)
            self._add_inputs(function.__name__, nodes, script)
        else:
            held += cells.values()
            text = digest_of_nodes([definition]) if definition else repr(instructions(code))
            self.settings |= settings.read_by([definition] if definition else [])
        for name in sorted(names):
            self._add(name, function.__globals__)
        return self._held(text, *held)

    def _describe_class(self, cls: type) -> str:
        """What Python and `dataclass` add to the class is left out, and so are a config's fields."""
        members = {name: value for name, value in vars(cls).items() if _is_written(cls, name, value)}
        if cls in self._config_classes:
            fields = {name for base in cls.__mro__ for name in _fields(base)}
            members = {name: value for name, value in members.items() if name not in fields}
        elif dataclasses.is_dataclass(cls):
            members["factories"] = [field.default_factory for field in dataclasses.fields(cls)]
        return self._held(*cls.__bases__, *members.items())


def _is_written(cls: type, name: str, value: Any) -> bool:
    if not name.startswith("__"):
        return True
    function = live.unwrapped(value)
    return (
        type(function) is types.FunctionType and function.__code__.co_qualname == f"{cls.__qualname__}.{name}"
    )


def parts_of(configs: Iterable[Any]) -> tuple[set[type], list[Any]]:
    """The config classes in `configs`, and whatever else in them may hold code."""
    classes: set[type] = set()
    others: dict[int, Any] = {}
    waiting = list(configs)
    seen: dict[int, Any] = {}
    while waiting:
        value = waiting.pop()
        kind = type(value)
        if kind in _PLAIN or kind is str or id(value) in seen:
            continue
        seen[id(value)] = value
        if is_config_object(value):
            classes.add(kind)
            waiting += (live.own_attributes(value) or values_of(value)).values()
        elif issubclass(kind, _CONTAINERS):
            waiting += value.values() if isinstance(value, dict) else value
        else:
            part = value if callable(value) else kind
            others[id(part)] = part
    return {base for cls in classes for base in cls.__mro__}, list(others.values())


def _state(value: Any) -> list[Any]:
    """What an object holds. The project's own may hold its functions."""
    if is_config_object(value):
        return list(values_of(value).items())
    path = live.path_of(type(value).__module__)
    if type(value).__module__ == "__main__" or (path and is_of_project(path)):
        return list(live.own_attributes(value).items())
    return [descriptions.describe(value)]


def _used_of(value: Any, attributes: list[str] | None) -> list[Any]:
    """A function that reads `args.scale` does not depend on `args.seeds`."""
    parts = [getattr(value, attribute, None) for attribute in attributes or ()]
    return [value] if attributes is None or any(map(callable, parts)) else parts


def _fields(cls: type) -> Iterable[str]:
    kind = kind_of(cls)
    return [field.name for field in kind.fields()] if kind else []


def _cells(function: types.FunctionType) -> dict[str, Any]:
    return {name: value for name, value in closure_of(function).items() if not name.startswith("__class")}


def _place_of(function: types.FunctionType) -> str:
    """The lambdas of one of the project's files have one name, and their source tells them apart."""
    code = function.__code__
    definition = _definition(code) if code.co_name == "<lambda>" and is_of_project(code.co_filename) else None
    return digest_of_nodes([definition]) if definition else ""


def _definition(code: types.CodeType) -> python_source.Function | None:
    """IPython leaves each cell's source in `linecache`. For `python -c` there may be none."""
    try:
        tree = python_source.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return None
    return python_source.definition_of(code, tree)
