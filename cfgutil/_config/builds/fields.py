"""Making a `Builds` class a dataclass, from its body, its bases and its target's parameters."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from cfgutil._config.builds.annotations import readable, type_of_default, union_of
from cfgutil._config.builds.target import Target
from cfgutil._schema.classes import is_config_object, kind_of
from cfgutil._schema.classes.kind import Declared
from cfgutil._schema.copying import copy_of
from cfgutil._schema.signatures import annotations_of, signature_of
from cfgutil._support.text import did_you_mean

_FROM_TARGET = "cfgutil.from_target"
"""The key in the metadata of a field that no class's body has written."""

_FACTORY_MARKS = ("<factory>", "NOTHING")
"""How a signature shows a default that a factory makes: with dataclasses or pydantic, and with attrs."""

_Fields = dict[str, tuple[object, dataclasses.Field[Any] | None]]
"""For each name, its annotation and its `field(...)`. That is None where the body's own attribute stands."""

_new_field: Callable[..., dataclasses.Field[Any]] = dataclasses.field


def make_dataclass(cls: type, target: Target | None) -> None:
    fields = _fields(cls, target)
    cls.__annotations__ = {name: annotation for name, (annotation, _) in fields.items()}
    for name, (_, field) in fields.items():
        if field is not None:
            setattr(cls, name, field)
    dataclasses.dataclass(frozen=True, kw_only=True)(cls)
    if target:
        _check_fields(cls, target)
        _check_attributes(cls, target)


def is_from_target(field: dataclasses.Field[Any]) -> bool:
    return _FROM_TARGET in field.metadata


def _fields(cls: type, target: Target | None) -> _Fields:
    """What the class declares itself. It inherits the fields that its bases' bodies have written."""
    body, annotated = vars(cls), annotations_of(cls)
    parameters = target.parameters if target else {}
    inherited = _inherited(cls)
    fields: _Fields = {}
    for name, (owner, field) in inherited.items():
        is_unwanted = name not in parameters if is_from_target(field) else target and name in target.excluded
        if is_unwanted:
            fields[name] = ClassVar, None  # That is how a dataclass drops a field of its base.
        elif name in body and not is_from_target(field):
            fields[name] = _with_default(readable(field.type, owner), body[name])
    for name, parameter in parameters.items():
        is_written_in_base = name in inherited and not is_from_target(inherited[name][1])
        if target and not is_written_in_base:
            annotation, field = _of_parameter(target, parameter)
            fields[name] = _with_default(annotation, body[name]) if name in body else (annotation, field)
    for name, annotation in annotated.items():
        fields[name] = annotation, _of_annotated(cls, name, annotation, target)
    return fields


def _inherited(cls: type) -> dict[str, tuple[type, dataclasses.Field[Any]]]:
    """Each field of the bases, with the class that declared it."""
    inherited: dict[str, tuple[type, dataclasses.Field[Any]]] = {}
    for base in reversed(cls.__mro__[1:]):
        for name, field in vars(base).get("__dataclass_fields__", {}).items():
            if field not in dataclasses.fields(base):
                inherited.pop(name, None)
            elif name not in inherited or inherited[name][1] is not field:
                inherited[name] = base, field
    return inherited


def _of_annotated(
    cls: type, name: str, annotation: object, target: Target | None
) -> dataclasses.Field[Any] | None:
    """A field that the body annotates and gives no default keeps the one that it had."""
    if name in vars(cls):
        return None if "ClassVar" in str(annotation) else _field(vars(cls)[name])
    if not target or name not in target.parameters or "ClassVar" in str(annotation):
        return None
    _, before = _inherited(cls).get(name, (None, None))
    if before is None or is_from_target(before):
        _, before = _of_parameter(target, target.parameters[name])
    return _new_field(default=before.default, default_factory=before.default_factory, hash=before.hash)


def _with_default(annotation: object, default: object) -> tuple[object, dataclasses.Field[Any]]:
    """A field that the body only gives a default keeps its type, and takes that default's class too."""
    field = _field(default)
    if annotation is Any and not isinstance(default, dataclasses.Field):
        annotation = type_of_default(default)
    elif is_config_object(field.default):
        annotation = union_of(annotation, type(field.default))
    return annotation, field


def _of_parameter(target: Target, parameter: inspect.Parameter) -> tuple[object, dataclasses.Field[Any]]:
    declared = _declared(target, parameter.name)
    default = dataclasses.MISSING if parameter.default is parameter.empty else parameter.default
    metadata = {_FROM_TARGET: True}
    if declared and declared.factory and repr(default) in _FACTORY_MARKS:
        default = dataclasses.MISSING
        field = _new_field(default_factory=declared.factory, hash=False, metadata=metadata)
    else:
        field = _field(default, metadata)
    if parameter.annotation is parameter.empty:
        return type_of_default(default), field
    is_its_own = declared and declared.annotation == parameter.annotation
    owner = declared.owner if declared and is_its_own else _annotator(target.source, parameter.name)
    return readable(parameter.annotation, owner), field


def _declared(target: Target, name: str) -> Declared | None:
    """The field behind a parameter, if the target is a dataclass or the like."""
    kind = kind_of(target.source) if isinstance(target.source, type) else None
    return next((field for field in kind.fields() if field.name == name), None) if kind else None


def _annotator(source: Any, name: str) -> object:
    """The function or class in whose scope the parameter was annotated."""
    if not isinstance(source, type):
        return inspect.unwrap(source)
    inits = {base: vars(base).get("__init__") for base in source.__mro__}
    written = (
        base
        for base, init in inits.items()
        if inspect.isfunction(init) and name in signature_of(init).parameters
    )
    return next(written, source)


def _field(default: Any, metadata: dict[str, bool] | None = None) -> dataclasses.Field[Any]:
    """A mutable default is copied for each instance. It stays out of the hash, which `jit` needs."""
    if isinstance(default, dataclasses.Field):
        return default
    try:
        hash(default)
    except TypeError:
        return _new_field(default_factory=functools.partial(copy_of, default), hash=False, metadata=metadata)
    return _new_field(default=default, metadata=metadata)


def _check_fields(cls: type, target: Target) -> None:
    owner = cls.__name__
    names = [field.name for field in dataclasses.fields(cls)]
    for name in names:
        target.check_takes(name, f"{owner} has the field {name}")
        if name in target.excluded:
            raise TypeError(f"{owner} both excludes {name} and has it as a field; do one or the other")
        if name == "build":
            raise TypeError(f'a field of {owner} would hide its build(); write exclude=["build"]')
    for name in target.parameters:
        if name not in names:
            lost = f"{name} is no field of {owner}, so {target.name} would not get it"
            raise TypeError(f"{lost}; make it one, or exclude it")


def _check_attributes(cls: type, target: Target) -> None:
    """A value in the body that has no annotation, and is no field, would never reach the target."""
    owner = cls.__name__
    for name, value in vars(cls).items():
        is_known = name in cls.__annotations__ or any(hasattr(base, name) for base in cls.__bases__)
        is_constant = name[0] == "_" or name.isupper()
        if is_known or is_constant or callable(value) or hasattr(value, "__get__"):
            continue
        if name in target.excluded:
            raise TypeError(f"{owner} both excludes {name} and gives it a default; do one or the other")
        names = [field.name for field in dataclasses.fields(cls)]
        hint = did_you_mean(name, names) or "; annotate it, as a field or as a ClassVar"
        raise TypeError(f"{owner} sets {name}, which is no field{hint}")
