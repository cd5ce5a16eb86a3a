"""Turning annotations that are strings into the objects that they name."""

from __future__ import annotations

import ast
import builtins
import collections.abc
import contextlib
import inspect
import pathlib
import pkgutil
import re
import sys
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from cfgutil._schema import markers
from cfgutil._schema.given import ABSENT
from cfgutil._schema.markers import Secret, Unresolved
from cfgutil._schema.signatures import annotations_of
from cfgutil._support.caching import cached

_WELL_KNOWN = (typing, collections.abc, pathlib, markers)
"""The modules whose names resolve without their import."""

_SAFE_TO_IMPORT = ("typing", "typing_extensions", "collections", "pathlib", "cfgutil")


def text_of(annotation: object) -> str | None:
    """The source of an annotation that is a string or a forward reference, else None."""
    return annotation if isinstance(annotation, str) else getattr(annotation, "__forward_arg__", None)


class Scope(Mapping[str, Any]):
    """The names that `annotation`, of a class or function, can see. They are looked up as they are needed."""

    def __init__(self, owner: Any, annotation: object) -> None:
        self._owner = owner
        self._annotation = annotation

    def evaluate(self) -> Any:
        """What the annotation names. A part that is not to be had is `Any`, marked as `Unresolved`."""
        text = text_of(self._annotation) or ""
        try:
            tree = ast.parse(f"({text}\n)", mode="eval").body
        except (SyntaxError, ValueError):
            unresolved = Unresolved(text, lambda: False)
            return Annotated[Any, unresolved, Secret if re.search(r"\bSecret\b", text) else None]
        return self._by_parts(tree)

    def _by_parts(self, tree: ast.expr) -> Any:
        code = compile(ast.Expression(tree), "<annotation>", "eval")
        with contextlib.suppress(Exception):
            return eval(code, self._globals(), self)
        if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr):
            with contextlib.suppress(TypeError):
                return typing.Union[self._by_parts(tree.left), self._by_parts(tree.right)]  # noqa: UP007
        if isinstance(tree, ast.Tuple):
            return tuple(map(self._by_parts, tree.elts))
        if isinstance(tree, ast.List):
            return list(map(self._by_parts, tree.elts))
        if isinstance(tree, ast.Subscript):
            generic = self._by_parts(tree.value)
            if typing.get_origin(generic) is Annotated:
                return generic
            if generic is not typing.Literal:
                with contextlib.suppress(Exception):
                    return generic[self._by_parts(tree.slice)]
            if isinstance(generic, type):  # It is generic only to type checkers.
                return generic
        return Annotated[Any, Unresolved(ast.unparse(tree), lambda: self._resolves(code))]

    def _resolves(self, code: types.CodeType) -> bool:
        try:
            eval(code, self._globals(), self)
        except Exception:
            return False
        return True

    def __getitem__(self, name: str) -> Any:
        for names in self._namespaces(name):
            if name in names:
                return names[name]
        found = ABSENT if self._is_global(name) else _well_known(name, self._globals().get("__name__"))
        if found is ABSENT:
            raise KeyError(name)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def _is_global(self, name: str) -> bool:
        return name in self._globals() or hasattr(builtins, name)

    def _globals(self) -> dict[str, Any]:
        """A module that was loaded by its path may not be in `sys.modules`, but its functions remember it."""
        # A TypedDict merges the annotations of its bases, and notes the module of each.
        noted = sys.modules.get(getattr(self._annotation, "__forward_module__", None) or "")
        if noted:
            return vars(noted)
        owner = self._owner
        module = getattr(owner, "__module__", None)
        function = vars(owner).get("__init__") if isinstance(owner, type) else owner
        names: dict[str, Any] = getattr(function, "__globals__", {})
        if names.get("__name__") == module:
            return names
        return getattr(sys.modules.get(module or ""), "__dict__", {})

    def _namespaces(self, name: str) -> Iterator[Mapping[str, Any]]:
        owner = self._owner
        yield _names_held_by(self._annotation)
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
        if not self._is_global(name):
            # Code that `exec` runs, as doctest and some notebooks do, has globals that are no module's.
            yield from (frame.f_globals for frame in _frames_in(owner.__module__))


def _names_held_by(reference: object) -> dict[str, Any]:
    """From Python 3.14 on, a forward reference holds the parts that did resolve, and its closure."""
    names = dict(getattr(reference, "__extra_names__", None) or {})
    closure = getattr(reference, "__cell__", None) or {}
    cells = closure if isinstance(closure, dict) else {text_of(reference): closure}
    for name, cell in cells.items():
        with contextlib.suppress(ValueError):  # The variable is not set yet.
            names[name] = cell.cell_contents
    return names


def _well_known(name: str, module: str | None) -> object:
    """A name that a module imports only under `TYPE_CHECKING`, if it is a standard one. Else ABSENT."""
    origin = _imports_of(sys.modules.get(module or "")).get(name)
    if origin is None:
        names = (vars(library).get(name) for library in _WELL_KNOWN if name in library.__all__)
        return next(names, ABSENT)
    return pkgutil.resolve_name(origin) if origin.partition(".")[0] in _SAFE_TO_IMPORT else ABSENT


@cached
def _imports_of(module: types.ModuleType | None) -> dict[str, str]:
    """The full name behind each name that the module imports. Another library's `Path` is not pathlib's."""
    try:
        statements = ast.walk(ast.parse(inspect.getsource(module))) if module else ()
    except (OSError, TypeError, SyntaxError):
        return {}
    imports: dict[str, str] = {}
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            prefix = "." * statement.level + (statement.module or "")
            imports |= {each.asname or each.name: f"{prefix}.{each.name}" for each in statement.names}
        elif isinstance(statement, ast.Import):
            for each in statement.names:
                package = each.name.partition(".")[0]
                imports[each.asname or package] = each.name if each.asname else package
    return imports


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
        name = frame.f_globals.get("__name__", "builtins")
        # Before Python 3.12, `make_dataclass` puts every class in `types`, so any caller may be its maker.
        if name == module or (module == "types" and not name.startswith("cfgutil.")):
            yield frame
        frame = frame.f_back
