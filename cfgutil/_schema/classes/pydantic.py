"""pydantic's models and dataclasses. pydantic fills in the defaults, and runs its validators."""

from __future__ import annotations

import datetime
import enum
import functools
import types
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Annotated, Any

import pydantic
from pydantic.fields import FieldInfo

from cfgutil._schema.classes.dataclass import Dataclass
from cfgutil._schema.classes.kind import Declared, Kind, Unbuilt, Values
from cfgutil._schema.given import Keys

_EARLY_VALIDATORS = (pydantic.BeforeValidator, pydantic.WrapValidator, pydantic.PlainValidator)


def pydantic_kind(cls: type[Any]) -> Kind | None:
    if issubclass(cls, pydantic.BaseModel):
        return None if cls is pydantic.BaseModel or issubclass(cls, pydantic.RootModel) else Model(cls)
    # A plain dataclass may inherit from one of pydantic's.
    return PydanticDataclass(cls) if pydantic.dataclasses.is_pydantic_dataclass(cls) else Dataclass(cls)


class _Input(Unbuilt):
    """Arguments as pydantic takes them, by alias. `names` leads back from each key to its field."""

    def __init__(self, kind: _Pydantic, arguments: Values) -> None:
        self.cls = kind.cls
        self.arguments = arguments
        self.infos = kind.cls.__pydantic_fields__
        self.names: dict[str, str] = {}
        for name, value in arguments.items():
            *outer, last = kind.input_path(name)
            self.names[outer[0] if outer else last] = name
            holder: dict[str, Any] = self
            for key in outer:
                holder = holder.setdefault(key, {})
            holder[last] = _as_data(value) if name in kind.wants_data else value


class _Pydantic(Kind):
    runs_code = checks_types = True

    def __init__(self, cls: type[Any], settings: pydantic.ConfigDict) -> None:
        super().__init__(cls)
        self._settings = settings
        if settings.get("extra") == "allow" and issubclass(cls, pydantic.BaseModel):
            self.unknown_keys = "keep"

    def fields(self) -> Iterator[Declared]:
        reads_environment = hasattr(self.cls, "settings_customise_sources")  # It is a `BaseSettings`.
        for name, info in self.cls.__pydantic_fields__.items():
            annotation: Any = info.annotation
            if info.metadata:
                annotation = Annotated[annotation, *info.metadata]
            owner = next(base for base in self.cls.__mro__[::-1] if name in _fields_of(base))
            declared = Declared(name, annotation, owner)
            declared.metadata = {"help": info.description}
            declared.aliases = tuple(path[0] for path in _alias_paths(info) if len(path) == 1)
            declared.converts = self._has_early_validator(name) or _takes_other_forms(annotation)
            # A validator that sees the whole input may fill a value in.
            may_be_filled = _reshapes_input(self.cls) and not _fields_of(info.annotation)
            declared.may_be_left_out = reads_environment or may_be_filled or not info.is_required()
            if info.default_factory is None:
                declared.default = declared.default if info.is_required() else info.default
            elif not info.default_factory_takes_validated_data:
                declared.factory = typing.cast("Callable[[], object]", info.default_factory)
            yield declared
        for name in self.cls.__pydantic_decorators__.computed_fields:
            declared = Declared(name, Any, self.cls)
            declared.role = "computed"
            yield declared

    @functools.cached_property
    def wants_data(self) -> set[str]:
        """The fields whose early validators expect a path, a date or an Enum as a file would give it."""
        return {
            name
            for name, info in self.cls.__pydantic_fields__.items()
            if self._has_early_validator(name) or any(map(_takes_other_forms, info.metadata))
            if _has_one_reading(info.annotation)
            if not any(getattr(extra, "strict", False) for extra in info.metadata)
            if not self._settings.get("strict")
        }

    def constructor(self, names: tuple[str, ...]) -> Callable[[Values], object]:
        return self._construct

    def problems(self, error: Exception, arguments: Values) -> list[tuple[Keys, str]]:
        if not isinstance(error, pydantic.ValidationError):
            return []
        given = _Input(self, arguments)
        return [
            (_keys_of(given, each["loc"]), each["msg"].removeprefix("Value error, "))
            for each in error.errors()
        ]

    def builds_nested(self, other: Kind) -> bool:
        """Given an instance, pydantic would run its model validators a second time."""
        return isinstance(other, _Pydantic) and not self._settings.get("strict")

    def unbuilt(self, arguments: Values) -> Unbuilt:
        return _Input(self, arguments)

    def parser_of(self, annotation: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]] | None:
        try:
            adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(annotation)
        except pydantic.PydanticUserError:  # It is an arbitrary type, whose instances pass through.
            return None
        return functools.partial(_parse, adapter), functools.partial(adapter.dump_python, mode="json")

    def input_path(self, name: str) -> list[Any]:
        """An `AliasPath` may have an index. pydantic finds that among the keys of a dict too."""
        info = self.cls.__pydantic_fields__.get(name)
        if info is None or self._settings.get("validate_by_alias") is False:
            return [name]
        return min(_alias_paths(info), key=len, default=[name])

    def _construct(self, arguments: Values) -> object:
        given = _Input(self, arguments)
        try:
            return self.cls(**given)
        except pydantic.ValidationError as error:
            # pydantic does not check a default, so one must also pass when a saved file gives it.
            dropped = [_drop_if_default(given, each["loc"]) for each in error.errors()]
            if not any(dropped):
                raise
        return self.cls(**given)

    def _has_early_validator(self, name: str) -> bool:
        decorators = self.cls.__pydantic_decorators__
        if _reshapes_input(self.cls):
            return True
        validators = [*decorators.field_validators.values(), *decorators.validators.values()]
        return any(each.info.mode != "after" and {name, "*"} & {*each.info.fields} for each in validators)


class Model(_Pydantic):
    is_late_addition = True

    def __init__(self, cls: type[pydantic.BaseModel]) -> None:
        super().__init__(cls, cls.model_config)

    def fields(self) -> Iterator[Declared]:
        self.cls.model_rebuild(raise_errors=False)  # It may name a class that was defined after it.
        return super().fields()

    def values(self, instance: Any, fields: Mapping[str, object]) -> Values:
        state = vars(instance)  # Reading a deprecated field as an attribute would warn.
        values = {name: state[name] for name in fields if name in state}
        if self._settings.get("use_enum_values"):  # pydantic does this to what is given, but not to defaults.
            values |= {name: value.value for name, value in values.items() if isinstance(value, enum.Enum)}
        return values | (instance.model_extra or {})

    def assemble(self, values: Values) -> object:
        own = {name: value for name, value in values.items() if name in self.cls.__pydantic_fields__}
        extra = {name: value for name, value in values.items() if name not in own}
        state = {"__dict__": own, "__pydantic_fields_set__": set(values), "__pydantic_extra__": extra or None}
        return super().assemble(state | {"__pydantic_private__": None})

    def reconstruct(self, base: Any, arguments: Values, changed: Collection[str]) -> object:
        """A default that nobody has set stays a default, unless it may have been changed in place."""
        unset = self.cls.__pydantic_fields__.keys() - base.model_fields_set - set(changed)
        return self._construct(
            {name: value for name, value in arguments.items() if name not in unset or not value.__hash__}
        )

    def is_frozen(self) -> bool:
        return bool(self._settings.get("frozen"))


class PydanticDataclass(_Pydantic):
    def __init__(self, cls: type[Any]) -> None:
        super().__init__(cls, cls.__pydantic_config__)
        self._dataclass = Dataclass(cls)

    def fields(self) -> Iterator[Declared]:
        pydantic.dataclasses.rebuild_dataclass(self.cls, raise_errors=False)
        own = {declared.name: declared for declared in super().fields()}
        for plain in self._dataclass.fields():
            declared = own.pop(plain.name, plain)
            declared.role = "computed" if getattr(plain.default, "init", None) is False else plain.role
            declared.owner = plain.owner
            declared.metadata = {**declared.metadata, **plain.metadata}
            yield declared
        yield from own.values()

    def is_frozen(self) -> bool:
        return self._dataclass.is_frozen()


def _fields_of(cls: object) -> Collection[str]:
    return getattr(cls, "__pydantic_fields__", ())


def _alias_paths(info: FieldInfo) -> list[list[Any]]:
    alias = info.validation_alias or info.alias
    choices = alias.choices if isinstance(alias, pydantic.AliasChoices) else [alias]
    return [each.path if isinstance(each, pydantic.AliasPath) else [each] for each in choices if each]


def _takes_other_forms(annotation: object) -> bool:
    """Whether pydantic may take what our type refuses. It writes a `timedelta` as `PT1H`."""
    if isinstance(annotation, _EARLY_VALIDATORS) or annotation is datetime.timedelta:
        return True
    return _reshapes_input(annotation) or any(map(_takes_other_forms, typing.get_args(annotation)))


def _reshapes_input(cls: object) -> bool:
    """Whether it is a pydantic class with a validator that gets its whole input."""
    decorators = getattr(cls, "__pydantic_decorators__", None)
    validators = decorators.model_validators.values() if decorators else ()
    return any(each.info.mode != "after" for each in validators)


def _has_one_reading(annotation: object) -> bool:
    """Whether pydantic turns `_as_data` of a value back into that value."""
    origin = typing.get_origin(annotation)
    parts = [part for part in typing.get_args(annotation) if part not in (type(None), ...)]
    if origin in (list, tuple) or (origin in (typing.Union, types.UnionType) and len(parts) == 1):
        return all(map(_has_one_reading, parts))
    return isinstance(annotation, type) and issubclass(annotation, (enum.Enum, PurePath, datetime.date))


def _as_data(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_data, value))
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value) if isinstance(value, PurePath) else value


def _parse(adapter: pydantic.TypeAdapter[Any], data: object) -> object:
    try:
        return adapter.validate_python(data)
    except pydantic.ValidationError as error:
        raise ValueError(error.errors()[0]["msg"]) from None


def _steps(given: object, location: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Each container on the way to an error, with the key taken in it. A union's member is no step."""
    for key in location:
        is_entry = isinstance(given, dict) and key in given
        is_item = isinstance(given, (list, tuple)) and isinstance(key, int) and key < len(given)
        if is_entry or is_item:
            yield given, key
            given = given[key]  # type: ignore[index]
        elif isinstance(given, _Input) and key in given.infos:
            yield given, key
            return


def _keys_of(given: _Input, location: Iterable[Any]) -> Keys:
    steps = _steps(given, location)
    return tuple(holder.names.get(key, key) if isinstance(holder, _Input) else key for holder, key in steps)


def _drop_if_default(given: _Input, location: Iterable[Any]) -> bool:
    for holder, key in _steps(given, location):
        info = holder.infos.get(holder.names.get(key)) if isinstance(holder, _Input) else None
        if info and key in holder and _is_default(info, holder[key]):
            del holder[key]
            return True
    return False


def _is_default(info: FieldInfo, value: object) -> bool:
    """Reprs are compared, since `==` may raise, and takes 1 for True."""
    if info.is_required() or info.default_factory_takes_validated_data:
        return False
    return repr(value) == repr(info.get_default(call_default_factory=True))
