"""Dataclasses and function signatures as ConfigDicts, fit for stock `config_flags` and for mlxu."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ml_collections import ConfigDict, FieldReference

from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.compile import ANY, node_of_parameter, root_of
from cfgutil._schema.copying import copy_of
from cfgutil._schema.foreign import entries_of, is_all_none, is_linen_module, is_mapping, means_no_default
from cfgutil._schema.given import ABSENT, TAG
from cfgutil._schema.nodes.anything import ByExample
from cfgutil._schema.nodes.node import PLAIN, Node
from cfgutil._schema.nodes.sections import Section, is_concrete
from cfgutil._schema.schema import Default, Field, Schema
from cfgutil._schema.signatures import signature_of, without_partials
from cfgutil._support.caching import cached
from cfgutil._support.known_secrets import SECRETS

_Convert = Callable[[object, Default | None], object]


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
    instance = dataclass if is_config_class(type(dataclass)) else schema.defaults()
    config = _placeholders(schema, instance, ()) if defaults_to_none else _section(schema, instance, None)
    if SECRETS.is_declared:
        from cfgutil._schema.secrets import remember_secrets

        remember_secrets(root, instance)
    return config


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
            entries[name] = copy_of(override_args[name])
        elif default is None and none_arg_types is not None and name in none_arg_types:
            entries[name] = FieldReference(None, field_type=none_arg_types[name])
        elif default is None:
            entries[name] = None if node is ANY else _placeholder(node)
        else:
            entries[name] = _as_declared(node, copy_of(default))
    return _config_dict(entries)


def _parameters(fn: Any) -> dict[str, tuple[Node, Any]]:
    inner = without_partials(fn)
    fields = root_of(inner).roots[0].fields if is_concrete(inner) else {}
    owner = inspect.unwrap(inspect.getattr_static(inner, "__init__") if isinstance(inner, type) else inner)
    found = {}
    for name, parameter in signature_of(fn).parameters.items():
        default, hint = parameter.default, parameter.annotation
        if default is parameter.empty or (fields and is_linen_module(inner) and name not in fields):
            continue
        if name in fields:
            is_bound = name in getattr(fn, "keywords", ())
            found[name] = fields[name].node, default if is_bound else _made(fields[name])
        else:
            found[name] = node_of_parameter(owner, Any if hint is parameter.empty else hint, default), default
    return found


def _made(field: Field) -> Any:
    default = field.made_default()
    return None if default is ABSENT else default


def _section(schema: Schema, instance: object, default: Default | None) -> ConfigDict:
    config, values = ConfigDict(), schema.arguments(instance)
    for name, held_as_is, convert in _steps_for(schema):
        value = values.get(name, ABSENT)
        if type(value) is not held_as_is:
            value = convert(value, default)
            if value is ABSENT:
                continue
            if type(value) is dict:
                config = _keeping_dicts(config)
        config[name] = value
    if schema.kind.keeps_unknown_keys or schema.kind.shape == "dict":
        config.update(copy_of(schema.extras(values)))
    return config


@cached
def _steps_for(schema: Schema) -> list[tuple[str, type | None, _Convert]]:
    """For each field, the class whose values a ConfigDict holds as they are, and what to do with others."""
    steps = []
    for name, field in schema.fields.items():
        is_as_is = field.node.placeholder not in (tuple, object) and not field.is_marked_required
        steps.append((name, field.node.placeholder if is_as_is else None, _converter(schema, field)))
    return steps


def _converter(schema: Schema, field: Field) -> _Convert:
    node, section = field.node, field.node.as_section
    inner = section.sole if section and node is section else None
    is_optional_leaf = node.nullable and not (section and _is_section_only(node))

    def convert(value: object, above: Default | None) -> object:
        if value is None and is_optional_leaf:
            return _placeholder(node)
        default = Default(above, schema, field) if section else None
        if section and inner and type(value) is inner.cls and not (section.takes_list or section.may_vary()):
            return _section(inner, value, default)
        return _field(field, value, default)

    return convert


def _field(field: Field, value: object, default: Default | None) -> object:
    """What the ConfigDict holds for a field, or ABSENT to leave it out."""
    node = field.node
    if value is None:
        if default and _is_section_only(node):
            return ABSENT if default.get() is None else None
        return _placeholder(node)
    if value is ABSENT and field.declared.role == "argument" and field.has_default:
        return _field(field, field.default(), default)
    if value is ABSENT or (field.is_marked_required and means_no_default(value)):
        return _placeholder(node)
    converted = _converted(node, value, default)
    if converted is value and node.placeholder is object and not isinstance(value, (tuple, frozenset)):
        # Stock `config_flags` has no parser for a Path or a dtype, but takes any text for an `object`.
        return FieldReference(value, object)
    return converted


def _converted(node: Node, value: Any, default: Default | None = None) -> object:
    kind = type(value)
    if kind in PLAIN:
        return _as_declared(node, value)
    is_in_configdict = type(node) is ByExample and kind in (list, tuple)  # Its dicts are to stay dicts.
    if is_in_configdict or not (node.as_section or node.takes_list or node.takes_dict):
        return copy_of(value)
    if node.as_section and is_config_object(value):
        return _tagged(node, node.as_section, value, default)
    if node.as_list and kind in (list, tuple):
        if PLAIN.issuperset(map(type, value)):
            return kind(value)
        return kind([_converted(node.as_list.item(index) or ANY, item) for index, item in enumerate(value)])
    if node.takes_dict and is_mapping(value) and not is_config_object(value):
        return _mapping(dict(_converted_entries(node, entries_of(value))))
    return copy_of(value)


def _converted_entries(node: Node, entries: Mapping[Any, Any]) -> Iterator[tuple[object, object]]:
    declared = node.as_dict or ANY.as_dict
    typed = node.as_section.roots[0].fields if node.as_section and not node.as_dict else {}
    for key, item in entries.items():
        yield _key(declared.key, key), _converted(typed[key].node if key in typed else declared.entry, item)


def _as_declared(node: Node, value: object) -> object:
    """A ConfigDict takes a key's type from its value, so `wd: float = 0` has to be held as 0.0."""
    return float(value) if type(value) is int and node.placeholder is float and node.holds(value) else value


def _tagged(node: Node, section: Section, instance: object, default: Default | None) -> ConfigDict:
    schema = section.schema_of(type(instance))
    config = _section(schema, instance, default)
    # With no tag it would be read back as a dict, as another class, or as not given.
    if node.takes_dict or section.needs_tag(schema, default) or (node.nullable and is_all_none(config)):
        config[TAG] = section.tag_of(schema)
    return config


def _key(node: Node, key: object) -> object:
    is_by_name = isinstance(key, enum.Enum) and node.holds(key) and not node.holds(key.name)
    return node.dump(key) if is_by_name else key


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


def _placeholders(schema: Schema, instance: object, within: tuple[Schema, ...]) -> ConfigDict:
    config, within = ConfigDict(), (*within, schema)
    values = schema.values(instance)
    for name, field in schema.fields.items():
        section, value = field.node.as_section, values.get(name)
        if section and is_config_object(value):
            nested = _placeholders(section.schema_of(type(value)), value, within)
        elif type(section) is Section and section.sole and section.sole not in within:
            nested = _placeholders(section.sole, section.sole.defaults(), within)
        else:
            config[name] = _placeholder(field.node)
            continue
        if nested:
            config[name] = nested
    return config


def _placeholder(node: Node) -> FieldReference:
    return FieldReference(None, node.placeholder)


def _is_section_only(node: Node) -> bool:
    only = node.only
    return type(only) is Section and bool(only.sole or only.variants())
