"""Turning annotations that are strings into the objects that they name."""

from __future__ import annotations

import builtins
import inspect
import re
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from cfgutil._schema.markers import Secret


def annotations_of(cls: type) -> dict[str, Any]:
    return dict(inspect.get_annotations(cls))


def text_of(annotation: object) -> str | None:
    """The source of an annotation that is a string or a forward reference, else None."""
    return annotation if isinstance(annotation, str) else getattr(annotation, "__forward_arg__", None)


class Scope(Mapping[str, Any]):
    """The names that the annotations of a class or function can see, looked up only as they are needed."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def evaluate(self, annotation: object) -> Any:
        """What `annotation` names, or `Any` if that is not to be had, as with a `TYPE_CHECKING` import."""
        text = text_of(annotation) or ""
        # A TypedDict merges the annotations of its bases, and notes the module of each.
        module = sys.modules.get(getattr(annotation, "__forward_module__", None) or "")
        try:
            return eval(text, vars(module) if module else self._globals(), self)
        except Exception:
            return Annotated[Any, Secret] if re.search(r"\bSecret\b", text) else Any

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
        function = vars(owner).get("__init__") if isinstance(owner, type) else owner
        names: dict[str, Any] = getattr(function, "__globals__", {})
        if names.get("__name__") == module:
            return names
        return getattr(sys.modules.get(module or ""), "__dict__", {})

    def _namespaces(self, name: str) -> Iterator[Mapping[str, Any]]:
        owner = self._owner
        yield {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
        if not isinstance(owner, type):
            return
        # In `date: date = None`, the class's attribute is the default and not the type.
        if _is_type_like(vars(owner).get(name)) and name not in annotations_of(owner):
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
                yield _local_classes(f"{function}.<locals>.{name}", owner.__module__)


def _is_type_like(value: Any) -> bool:
    methods = (types.FunctionType, property, classmethod, staticmethod)
    return value is not None and not isinstance(value, (*methods, types.MemberDescriptorType))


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


def _local_classes(qualname: str, module: str) -> dict[str, type]:
    """The class with this name, found among all classes, since the function that defined it has returned."""
    found, unseen = {}, [object]
    while unseen:
        subclasses = type.__subclasses__(unseen.pop())
        unseen += subclasses
        for cls in subclasses:
            if cls.__qualname__ == qualname and cls.__module__ == module:
                found[cls.__name__] = cls
    return found
