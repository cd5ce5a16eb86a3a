"""Dataclasses and function signatures as ConfigDicts, fit for stock `config_flags` and for mlxu."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ml_collections import ConfigDict, FieldReference

from cfgutil._config.defaults import Trail, default_at, overrules_default
from cfgutil._config.unset import is_all_none
from cfgutil._schema.compile import ANY, node_of_parameter, root_of
from cfgutil._schema.fields import Field, Schema
from cfgutil._schema.foreign import entries_of, is_linen_module, is_mapping, means_no_default
from cfgutil._schema.given import ABSENT, TAG
from cfgutil._schema.node import PLAIN, Node
from cfgutil._schema.sections import Section
from cfgutil._schema.values import IMMUTABLE, clone, is_instance


class _Dotted(ConfigDict):  # type: ignore[misc]
    """ml_collections forgets `allow_dotted_keys` when it copies or unpickles, unless that is the default."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"allow_dotted_keys": True})


def config_from_dataclass(dataclass: Any, defaults_to_none: bool = False) -> ConfigDict:
    """The defaults of a class, or the values of an instance, as a nested ConfigDict.

    A field that is required or None is a typed placeholder. With `defaults_to_none`, every leaf is one.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int), ("lr", float, 0.1)])
    >>> cfgutil.config_from_dataclass(Train).to_dict()
    {'lr': 0.1, 'steps': None}
    """
    root = root_of(dataclass)
    schema = root.sole or root.variants()[0]
    instance = dataclass if is_instance(dataclass) else schema.defaults()
    return _placeholders(schema, instance, ()) if defaults_to_none else _section(schema, instance, None)


def function_args_to_config(
    fn: Callable[..., Any],
    none_arg_types: Mapping[str, type] | None = None,
    exclude_args: Collection[str] | None = None,
    override_args: Mapping[str, Any] | None = None,
) -> ConfigDict:
    """The parameters of a function, class or partial that have defaults, as a ConfigDict.

    A None default is a placeholder of the type in `none_arg_types`, or else of its annotation.

    >>> import cfgutil
    >>> def adam(params, lr: float = 0.1, *, clip: float | None = None): ...
    >>> cfgutil.function_args_to_config(adam, override_args={"lr": 0.5}).to_dict()
    {'clip': None, 'lr': 0.5}
    """
    entries = {}
    for name, (node, default) in _parameters(fn).items():
        if name in (exclude_args or ()):
            continue
        if override_args is not None and name in override_args:
            entries[name] = clone(override_args[name])
        elif default is None and none_arg_types is not None and name in none_arg_types:
            entries[name] = FieldReference(None, field_type=none_arg_types[name])
        elif default is None:
            entries[name] = None if node is ANY else _placeholder(node)
        else:
            entries[name] = _as_declared(node, clone(default))
    return _config_dict(entries)


def _parameters(fn: Any) -> dict[str, tuple[Node, Any]]:
    inner = fn
    while isinstance(inner, functools.partial):
        inner = inner.func
    fields = root_of(inner).roots[0].fields if _is_config_class(inner) else {}
    owner = inspect.unwrap(inspect.getattr_static(inner, "__init__") if isinstance(inner, type) else inner)
    found = {}
    for name, parameter in inspect.signature(fn).parameters.items():
        default, hint = parameter.default, parameter.annotation
        if default is parameter.empty or (fields and is_linen_module(inner) and name not in fields):
            continue
        if name in fields:
            is_bound = name in getattr(fn, "keywords", ())
            found[name] = fields[name].node, default if is_bound else _made(fields[name])
        else:
            found[name] = node_of_parameter(owner, Any if hint is parameter.empty else hint, default), default
    return found


def _is_config_class(cls: Any) -> bool:
    return isinstance(cls, type) and dataclasses.is_dataclass(cls) and not inspect.isabstract(cls)


def _made(field: Field) -> Any:
    default = field.default_schema.cls() if field.default_schema else field.default()
    return None if default is ABSENT else default


def _section(schema: Schema, instance: Any, trail: Trail) -> ConfigDict:
    config = ConfigDict()
    for name, field in schema.fields.items():
        value = getattr(instance, name, ABSENT)
        if type(value) is field.node.placeholder is not tuple and not field.is_marked_required:
            config[name] = value
        elif (value := _field(field, value, (trail, schema, field))) is not ABSENT:
            config = _keeping_dicts(config) if type(value) is dict else config
            config[name] = value
    return config


def _field(field: Field, value: Any, trail: Trail) -> Any:
    """What the ConfigDict holds for a field, or ABSENT to leave it out."""
    node = field.node
    if value is None:
        if node.as_section and _is_section_only(node):
            return ABSENT if default_at(trail) is None else None
        return FieldReference(None, node.placeholder)
    if value is ABSENT and not field.stored and field.has_value:
        return _field(field, field.default(), trail)
    if value is ABSENT or (field.is_marked_required and means_no_default(value)):
        return FieldReference(None, node.placeholder)
    converted = _converted(node, value, trail)
    if converted is value and node.placeholder is object and not isinstance(value, (tuple, frozenset)):
        # Stock `config_flags` has no parser for a Path or a dtype, but takes any text for an `object`.
        return FieldReference(value, object)
    return converted


def _converted(node: Node, value: Any, trail: Trail = None) -> Any:
    kind, section = type(value), node.as_section
    if type(node) is Section and node.sole and kind is node.sole.cls and not node.subclasses():
        return _section(node.sole, value, trail)
    if kind in IMMUTABLE:
        return _as_declared(node, value) if kind is int else value
    if section and is_instance(value):
        return _tagged(node, value, trail)
    if node.as_items and kind in (list, tuple):
        if PLAIN.issuperset(map(type, value)):
            return kind(value)
        member = node.as_items.member
        return kind([_converted(member(index) or ANY, item) for index, item in enumerate(value)])
    if node.as_entries and is_mapping(value) and not is_instance(value):
        keys, items = node.as_entries.key, node.as_entries.member
        return _mapping({_key(keys, key): _converted(items, item) for key, item in entries_of(value).items()})
    return clone(value)


def _as_declared(node: Node, value: Any) -> Any:
    """A ConfigDict takes a key's type from its value, so `wd: float = 0` has to be held as 0.0."""
    return float(value) if type(value) is int and node.placeholder is float and node.holds(value) else value


def _tagged(node: Node, instance: Any, trail: Trail) -> ConfigDict:
    section: Section = node.as_section
    schema = section.schema_of(type(instance))
    config = _section(schema, instance, trail)
    is_plain = (
        schema is section.sole and not node.as_entries and not overrules_default(section, schema.cls, trail)
    )
    if not is_plain or (node.nullable and is_all_none(config)):
        config[TAG] = section.tag_of(schema)
    return config


def _key(node: Node, key: Any) -> Any:
    return (
        node.dump(key) if isinstance(key, enum.Enum) and not node.holds(key.name) and node.holds(key) else key
    )


def _mapping(entries: dict[Any, Any]) -> Any:
    """A ConfigDict, unless it has keys that one cannot hold or sort. Then it stays a dict."""
    kinds = set(map(type, entries))
    return _config_dict(entries) if kinds <= {str} or kinds == {int} else entries


def _config_dict(entries: Mapping[Any, Any]) -> ConfigDict:
    dotted = "." in "".join(map(str, entries))
    values = [_mapping(value) if type(value) is dict else value for value in entries.values()]
    config = (_Dotted if dotted else ConfigDict)(convert_dict=dict not in map(type, values))
    for key, value in zip(entries, values, strict=True):
        config[key] = value
    return config


def _keeping_dicts(config: ConfigDict) -> ConfigDict:
    twin = ConfigDict(convert_dict=False)
    for key, value in config.items(preserve_field_references=True):
        twin[key] = value
    return twin


def _placeholders(schema: Schema, instance: Any, within: tuple[Schema, ...]) -> ConfigDict:
    config, within = ConfigDict(), (*within, schema)
    for name, field in schema.fields.items():
        section, value = field.node.as_section, getattr(instance, name, None)
        inner = section and (section.schema_of(type(value)) if is_instance(value) else section.sole)
        if not inner or (inner in within and not is_instance(value)):
            config[name] = _placeholder(field.node)
        elif nested := _placeholders(inner, value if is_instance(value) else inner.defaults(), within):
            config[name] = nested
    return config


def _placeholder(node: Node) -> FieldReference:
    return FieldReference(None, field_type=node.placeholder)


def _is_section_only(node: Node) -> bool:
    return isinstance(node.only, Section) and bool(node.only.sole or node.only.variants())
