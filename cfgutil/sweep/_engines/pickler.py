"""cloudpickle, mended for config classes.

It copies every class of `__main__`, which breaks ours in two ways. `dataclasses.MISSING` loses its identity,
and an annotation in a string names what the other process's `__main__` lacks. So what the other process can
import is only named, and a copy brings along the names that it needs.
"""

import ast
import contextlib
import dataclasses
import inspect
import io
import pickle
import sys
import threading
import types
import typing
from typing import Any

import cloudpickle

from cfgutil._code.files import MAIN
from cfgutil.sweep._engines.script import is_under_guard
from cfgutil.sweep._search.space import locks_in


def dumps(content: Any, *, copies_main: bool) -> bytes:
    file = io.BytesIO()
    pickler = _Pickler(file, copies_main)
    pickler.dump(content)
    # Further pickles of one pickler share its objects, and may bring up further names.
    while pickler.unsent:
        names, pickler.unsent = pickler.unsent, {}
        pickler.dump(names)
    pickler.dump(None)
    pickler.dump(list(pickler.functions.values()))
    return file.getvalue()


def loads(data: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    content = unpickler.load()
    names = {name: value for more in iter(unpickler.load, None) for name, value in more.items()}
    vars(sys.modules["__main__"]).update(names)
    # Copied functions share globals of their own, and annotations are looked up in those of `__init__`.
    for function in unpickler.load():
        function.__globals__.update(names)
    return content


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, copies_main: bool) -> None:
        super().__init__(file)
        self.unsent: dict[str, Any] = {}
        self.functions: dict[int, Any] = {}
        """One of the copied functions for each dict of globals."""
        self._copies_main = copies_main
        self._seen: set[str] = set()
        self._samplers_locks: set[int] = set()

    def reducer_override(self, value: Any) -> Any:
        if value is dataclasses.MISSING:
            return getattr, (dataclasses, "MISSING")
        self._samplers_locks.update(map(id, locks_in(value)))
        if id(value) in self._samplers_locks:
            return _new_lock, ()
        if isinstance(value, type | types.FunctionType) and value.__module__ in MAIN:
            if not self._copies_main and _has_name(value) and not is_under_guard(_top_name(value)):
                return NotImplemented
            self._bring_along(value)
        return super().reducer_override(value)

    def _bring_along(self, value: Any) -> None:
        main = vars(sys.modules["__main__"])
        if isinstance(value, types.FunctionType) and value.__globals__.get("__name__") in MAIN:
            self.functions.setdefault(id(value.__globals__), value)
        names = _annotation_names(value) if isinstance(value, type) else set()
        if _has_name(value):  # A saved config refers to a function or a class by its name.
            names.add(_top_name(value))
        for name in (names & main.keys()) - self._seen:
            self._seen.add(name)
            self.unsent[name] = main[name]


def _new_lock() -> object:
    return threading.Lock()


def _top_name(value: Any) -> str:
    return str(value.__qualname__).partition(".")[0]


def _has_name(value: Any) -> bool:
    found: Any = sys.modules["__main__"]
    for part in value.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is value


def _annotation_names(cls: type) -> set[str]:
    try:
        return _names_in(list(inspect.get_annotations(cls).values()))
    except NameError:  # From Python 3.14, this evaluates them.
        return set()


def _names_in(annotation: Any) -> set[str]:
    """The names in an annotation's strings, be they all of it or a part, as in `list["Layer"]`."""
    annotation = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(annotation, str):
        with contextlib.suppress(SyntaxError):
            return {name for node in ast.walk(ast.parse(annotation)) for name in _named_by(node)}
    if isinstance(annotation, list):
        return set().union(*map(_names_in, annotation))
    origin, arguments = typing.get_origin(annotation), list(typing.get_args(annotation))
    if origin is None or origin is typing.Literal:
        return set()
    return _names_in(arguments[:1] if origin is typing.Annotated else arguments)


def _named_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):  # It may be mere text.
        return [node.value] if isinstance(vars(sys.modules["__main__"]).get(node.value), type) else []
    return [node.id] if isinstance(node, ast.Name) else []
