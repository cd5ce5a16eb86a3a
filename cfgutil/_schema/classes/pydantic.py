"""pydantic's models and dataclasses. pydantic is handed plain data, and constructs its own classes."""

from __future__ import annotations

import collections
import contextlib
import datetime
import enum
import functools
import json
import pathlib
import sys
import types
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any

import pydantic
from pydantic.fields import FieldInfo

from cfgutil._schema.classes.dataclass import Dataclass
from cfgutil._schema.classes.kind import MISSING, Declared, Kind, Unbuilt, Values
from cfgutil._schema.classes.settings_sources import sources_of
from cfgutil._schema.given import Keys
from cfgutil._support.credentials import is_credential
from cfgutil._support.known_secrets import SECRETS, holds_key

_EARLY_VALIDATORS = (pydantic.BeforeValidator, pydantic.WrapValidator, pydantic.PlainValidator)


def pydantic_kind(cls: type[Any]) -> Kind | None:
    if not issubclass(cls, pydantic.BaseModel):
        # A plain dataclass may inherit from one of pydantic's.
        return PydanticDataclass(cls) if pydantic.dataclasses.is_pydantic_dataclass(cls) else Dataclass(cls)
    if cls is pydantic.BaseModel or issubclass(cls, pydantic.RootModel):
        return None
    return Settings(cls) if hasattr(cls, "settings_customise_sources") else Model(cls)


class _Pydantic(Kind):
    runs_code = converts = checks_types = True

    def __init__(self, cls: type[Any], settings: pydantic.ConfigDict) -> None:
        super().__init__(cls)
        self._settings = settings
        self.keeps_unknown_keys = settings.get("extra") == "allow" and issubclass(cls, pydantic.BaseModel)

    def fields(self) -> Iterator[Declared]:
        for name, info in _fields_of(self.cls).items():
            annotation: Any = Annotated[info.annotation, *info.metadata] if info.metadata else info.annotation
            owner = next(base for base in self.cls.__mro__[::-1] if name in _fields_of(base))
            declared = Declared(name, annotation, owner)
            declared.metadata = {"help": info.description}
            declared.aliases = tuple(path[0] for path in _alias_paths(info) if len(path) == 1)
            declared.converts = self._has_early_validator(name) or _has_early_marker(annotation)
            # A validator that sees the whole input may fill a value in.
            declared.may_be_left_out = _reshapes_input(self.cls) or not info.is_required()
            if info.default_factory is None:
                declared.default = declared.default if info.is_required() else info.default
            elif not info.default_factory_takes_validated_data:
                declared.factory = typing.cast("Callable[[], object]", info.default_factory)
            yield declared
        for name in self.cls.__pydantic_decorators__.computed_fields:
            declared = Declared(name, Any, self.cls)
            declared.role = "computed"
            yield declared

    def construct(self, arguments: Values) -> object:
        try:
            return self._validate(self.as_input(arguments))
        except pydantic.ValidationError as error:
            # pydantic does not check a default, so one must also pass when a saved file gives it.
            dropped = [
                _drop_if_default(Unbuilt(self, arguments), arguments, each["loc"]) for each in error.errors()
            ]
            if not any(dropped):
                raise
        return self._validate(self.as_input(arguments))

    def as_input(self, arguments: Values) -> dict[str, Any]:
        """The arguments as a file for pydantic would have them: by alias, and as plain data."""
        given: dict[str, Any] = {}
        for name, value in arguments.items():
            *outer, last = self.input_path(name)
            holder = given
            for key in outer:
                holder = holder.setdefault(key, {})
            if last != name and is_credential(last, value):  # Only the alias tells what the field holds.
                SECRETS.add_field(name, str(value))
            holder[last] = self._as_data(name, _with_inputs(value))
        return given

    def input_path(self, name: str) -> list[Any]:
        """An `AliasPath` may have an index. pydantic finds that among the keys of a dict too."""
        info = _fields_of(self.cls).get(name)
        if info is None or self._settings.get("validate_by_alias") is False:
            return [name]
        return min(_alias_paths(info), key=len, default=[name])

    def problems(self, error: Exception, arguments: Values) -> list[tuple[Keys, str]]:
        problems = []
        for each in error.errors() if isinstance(error, pydantic.ValidationError) else ():
            keys = tuple(key for _, key in _steps(Unbuilt(self, arguments), each["loc"]))
            message = MISSING if each["type"] == "missing" else each["msg"].removeprefix("Value error, ")
            problems.append((keys, message))
        return problems

    def builds_nested(self, other: Kind) -> bool:
        takes_no_dict = isinstance(other, PydanticDataclass) and other._settings.get("strict")
        return isinstance(other, _Pydantic) and not takes_no_dict

    def parser_of(self, annotation: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]] | None:
        try:
            adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(annotation)
        except pydantic.PydanticUserError:  # It is an arbitrary type, whose instances pass through.
            return None
        return functools.partial(_parse, adapter), functools.partial(adapter.dump_python, mode="json")

    def _validate(self, given: dict[str, Any]) -> object:
        return self.cls(**given)

    def _as_data(self, name: str, value: object) -> object:
        info = _fields_of(self.cls).get(name)
        if info and _is_json(info) and not isinstance(value, (str, bytes, types.NoneType)):
            return json.dumps(_plain(value))
        return _plain(value) if name in self._read_from_data else value

    @functools.cached_property
    def _read_from_data(self) -> set[str]:
        """The fields whose values pydantic makes again from `_plain` of them."""
        return {
            name
            for name, info in _fields_of(self.cls).items()
            if _has_one_reading(info.annotation) and not self._settings.get("strict")
            if not any(getattr(extra, "strict", False) for extra in info.metadata)
        }

    def _has_early_validator(self, name: str) -> bool:
        decorators = self.cls.__pydantic_decorators__
        validators = [*decorators.field_validators.values(), *decorators.validators.values()]
        return any(each.info.mode != "after" and {name, "*"} & {*each.info.fields} for each in validators)


class Model(_Pydantic):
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

    def unset(self, instance: Any) -> Collection[str]:
        return [name for name in _fields_of(self.cls) if name not in instance.model_fields_set]

    def assemble(self, values: Values) -> object:
        own = {name: value for name, value in values.items() if name in _fields_of(self.cls)}
        extra = {name: value for name, value in values.items() if name not in own}
        state = {"__dict__": own, "__pydantic_fields_set__": set(values), "__pydantic_extra__": extra or None}
        return super().assemble(state | {"__pydantic_private__": None})

    def is_frozen(self) -> bool:
        return bool(self._settings.get("frozen"))


class Settings(Model):
    """A `BaseSettings`. The command line is ours to read, so it is shown none."""

    def environment(self) -> list[tuple[str, Values]]:
        library = sys.modules["pydantic_settings"]
        names = {library.EnvSettingsSource: "environment", library.DotEnvSettingsSource: "the .env file"}
        with _no_arguments():
            found = [(source, source()) for source in reversed(sources_of(self.cls))]
        for source, values in found:
            prefix = getattr(source, "env_prefix", "")
            self._remember_secrets(values, prefix, isinstance(source, library.SecretsSettingsSource))
        # The class itself decides what becomes of a variable that is no field.
        keys = {self.input_path(name)[0] for name in _fields_of(self.cls)} | _fields_of(self.cls).keys()
        return [
            (
                names.get(type(source), type(source).__name__),
                {key: values[key] for key in keys & values.keys()},
            )
            for source, values in found
        ]

    def _remember_secrets(self, values: Values, prefix: str, are_all_secret: bool) -> None:
        """What comes from `secrets_dir` is a secret, and so is what a variable such as `HUB_KEY` has."""
        for name, info in _fields_of(self.cls).items():
            for key in {name, *(path[0] for path in _alias_paths(info))} & values.keys():
                if isinstance(values[key], str) and (are_all_secret or holds_key(prefix + key, values[key])):
                    SECRETS.add_field(name, values[key])

    def builds_nested(self, other: Kind) -> bool:
        return super().builds_nested(other) and not isinstance(other, Settings)

    def _validate(self, given: dict[str, Any]) -> object:
        with _no_arguments():
            return self.cls(**given)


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


@contextlib.contextmanager
def _no_arguments() -> Iterator[None]:
    argv, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    finally:
        sys.argv = argv


def _fields_of(cls: object) -> dict[str, FieldInfo]:
    return getattr(cls, "__pydantic_fields__", {})


def _alias_paths(info: FieldInfo) -> list[list[Any]]:
    alias = info.validation_alias or info.alias
    choices = alias.choices if isinstance(alias, pydantic.AliasChoices) else [alias]
    return [each.path if isinstance(each, pydantic.AliasPath) else [each] for each in choices if each]


def _is_json(info: FieldInfo) -> bool:
    extras = [
        *info.metadata,
        *(each for part in typing.get_args(info.annotation) for each in typing.get_args(part)),
    ]
    return any(type(extra) is pydantic.Json for extra in extras)


def _has_early_marker(annotation: object) -> bool:
    return isinstance(annotation, _EARLY_VALIDATORS) or any(
        map(_has_early_marker, typing.get_args(annotation))
    )


def _reshapes_input(cls: Any) -> bool:
    """Whether the class has a validator that gets its whole input."""
    return any(each.info.mode != "after" for each in cls.__pydantic_decorators__.model_validators.values())


def _has_one_reading(annotation: Any) -> bool:
    origin = typing.get_origin(annotation)
    parts = [part for part in typing.get_args(annotation) if part not in (type(None), ...)]
    if origin in (list, tuple) or (origin in (typing.Union, types.UnionType) and len(parts) == 1):
        return all(map(_has_one_reading, parts))
    if annotation in (bool, int, float, str, pathlib.Path, datetime.date, datetime.datetime):
        return True
    return isinstance(annotation, type) and issubclass(annotation, enum.Enum)


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return list(map(_plain, value))
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value) if isinstance(value, pathlib.PurePath) else value


def _with_inputs(value: Any) -> Any:
    """`value` with each nested section as the dict that its class takes."""
    if type(value) is Unbuilt and isinstance(value.kind, _Pydantic):
        return value.kind.as_input(value)
    if isinstance(value, Mapping) and _has_unbuilt(value):
        return {key: _with_inputs(item) for key, item in value.items()}
    if _has_unbuilt(value):
        return (tuple if isinstance(value, tuple) else list)(map(_with_inputs, value))
    return value


def _has_unbuilt(value: object) -> bool:
    if isinstance(value, Mapping):
        return type(value) is Unbuilt or any(map(_has_unbuilt, value.values()))
    return isinstance(value, (list, tuple, collections.deque)) and any(map(_has_unbuilt, value))


def _parse(adapter: pydantic.TypeAdapter[Any], data: object) -> object:
    try:
        return adapter.validate_python(data)
    except pydantic.ValidationError as error:
        raise ValueError(error.errors()[0]["msg"]) from None


def _steps(given: Any, location: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Each container on the way to an error, with the key taken in it. A union's member is no step."""
    for step in location:
        names = _fields_of(given.kind.cls) if type(given) is Unbuilt else {}
        key = next((name for name in names if given.kind.input_path(name)[0] == step), step)
        is_item = isinstance(given, (list, tuple)) and isinstance(key, int) and key < len(given)
        if is_item or (isinstance(given, dict) and key in given):
            yield given, key
            given = given[key]
        elif key in names:
            yield given, key
            given = None
        elif given is None and isinstance(key, str) and key.isidentifier():
            yield given, key


def _drop_if_default(top: Unbuilt, arguments: Values, location: Iterable[Any]) -> bool:
    for holder, key in _steps(top, location):
        info = _fields_of(holder.kind.cls).get(key) if type(holder) is Unbuilt else None
        if info and key in holder and _is_default(info, holder[key]):
            (arguments if holder is top else holder).pop(key, None)
            return True
    return False


def _is_default(info: FieldInfo, value: object) -> bool:
    """Reprs are compared, since `==` may raise, and takes 1 for True."""
    if info.is_required() or info.default_factory_takes_validated_data:
        return False
    return repr(value) == repr(info.get_default(call_default_factory=True))
