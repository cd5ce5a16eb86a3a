"""Turning annotations that are strings into the objects that they name."""

from __future__ import annotations

import builtins
import re
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from cfgutil._schema.markers import Secret


class Scope(Mapping[str, Any]):
    """The names that the annotations of a class or function can see, looked up only as they are needed."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def evaluate(self, annotation: str) -> Any:
        """What `annotation` names, or `Any` if that is not to be had, as with a `TYPE_CHECKING` import."""
        try:
            return eval(annotation, self._globals(), self)
        except Exception:
            return Annotated[Any, Secret] if re.search(r"\bSecret\b", annotation) else Any

    def __getitem__(self, name: str) -> Any:
        for names in self._namespaces(name):
            if name in names:
                return names[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def _globals(self) -> dict[str, Any]:
        """A module that was loaded by its path may not be in `sys.modules`, but its functions remember it."""
        owner = self._owner
        module = getattr(owner, "__module__", None)
        names: dict[str, Any] = getattr(
            vars(owner).get("__init__") if isinstance(owner, type) else owner, "__globals__", {}
        )
        return (
            names
            if names.get("__name__") == module
            else getattr(sys.modules.get(module or ""), "__dict__", {})
        )

    def _namespaces(self, name: str) -> Iterator[Mapping[str, Any]]:
        owner = self._owner
        yield {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
        if not isinstance(owner, type):
            return
        # In `date: date = None`, the class's attribute is the default and not the type.
        if name not in getattr(owner, "__dataclass_fields__", ()) and _is_type_like(vars(owner).get(name)):
            yield vars(owner)
        yield {owner.__name__: owner}
        function, is_local, _ = owner.__qualname__.rpartition(".<locals>.")
        if is_local:
            yield {cls.__name__: cls for cls in _classes_of_defaults(owner)}
            for frame in _frames_in(owner.__module__):
                if f"{function}.".startswith(f"{frame.f_code.co_qualname}."):
                    yield frame.f_locals
        if name not in self._globals() and not hasattr(builtins, name):
            # Code that `exec` runs, as doctest and some notebooks do, has globals that are no module's.
            yield from (frame.f_globals for frame in _frames_in(owner.__module__))
            if is_local:
                yield _survivors(f"{function}.<locals>.{name}", owner.__module__)


def _is_type_like(value: Any) -> bool:
    return value is not None and not isinstance(
        value, (types.FunctionType, property, classmethod, staticmethod)
    )


def _classes_of_defaults(cls: type) -> Iterator[type]:
    for field in getattr(cls, "__dataclass_fields__", {}).values():
        for found in (field.default_factory, type(field.default)):
            if isinstance(found, type) and "<locals>" in found.__qualname__:
                yield found


def _frames_in(module: str) -> Iterator[types.FrameType]:
    """The module's code that is still running, which may include the function that defined a class."""
    frame: types.FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__", "builtins") == module:
            yield frame
        frame = frame.f_back


def _survivors(qualname: str, module: str) -> dict[str, type]:
    """Once that function has returned, the classes that it defined can still be found among all classes."""
    found, unseen = {}, [object]
    while unseen:
        subclasses = type.__subclasses__(unseen.pop())
        unseen += subclasses
        for cls in subclasses:
            if cls.__qualname__ == qualname and cls.__module__ == module:
                found[cls.__name__] = cls
    return found
