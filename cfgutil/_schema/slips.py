"""Slips in a class's own definition, which Python takes without a word."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.classes.kind import Declared
from cfgutil._schema.equality import same
from cfgutil._schema.signatures import annotations_of
from cfgutil._support.text import shown

if TYPE_CHECKING:
    from cfgutil._schema.schema import Field


def slips_of(cls: type, fields: Collection[Field]) -> dict[str, str]:
    """A message for each default that is not what it seems, and for each field that is lost."""
    declared = {field.name: field.declared for field in fields}
    about_defaults = {field.name: _about_odd_default(field) for field in fields}
    slips = {name: message for name, message in about_defaults.items() if message}
    for position, base in enumerate(cls.__mro__):
        is_decorated = not {"__dataclass_fields__", "__attrs_attrs__"}.isdisjoint(vars(base))
        if not is_decorated and "__init__" in vars(base):  # The class sees to its values itself.
            break
        for name in vars(base).keys() & declared.keys():
            if declared[name].owner in cls.__mro__[position + 1 :] and _is_new_default(base, declared[name]):
                slips.setdefault(name, _about_default(base, declared[name], is_decorated))
        if base is cls and not is_decorated and hasattr(cls, "__dataclass_fields__"):
            lost = f"is no field, since {cls.__name__} lacks @dataclass; decorate it"
            slips |= dict.fromkeys(_own_fields(cls) - cls.__dataclass_fields__.keys(), lost)
    return dict(sorted(slips.items()))


def _about_odd_default(field: Field) -> str:
    value: Any = field.value
    if not isinstance(value, (tuple, type)) or field.node.holds(value):
        return ""
    if isinstance(value, tuple):
        is_stray_comma = len(value) == 1 and not field.node.takes_list and field.node.holds(value[0])
        return f"has the tuple {shown(value)} for its default; remove the comma" if is_stray_comma else ""
    section, name = field.node.as_section, value.__name__
    is_section = (
        section is not None and is_config_class(value) and section.schema_of(value) in section.variants()
    )
    if is_section or (value is list and field.node.as_list) or (value is dict and field.node.as_dict):
        return f"has the class {name} itself for its default; write field(default_factory={name})"
    return ""


def _is_new_default(cls: type, field: Declared) -> bool:
    value = vars(cls)[field.name]
    return not hasattr(type(value), "__set__") and not same(value, field.default)


def _about_default(cls: type, field: Declared, is_decorated: bool) -> str:
    repairs = []
    if field.name not in annotations_of(cls):
        repairs.append("annotate it")
    if not is_decorated:
        repairs.append(f"decorate {cls.__name__} as {field.owner.__name__} is")
    written = f"{field.name} = {shown(vars(cls)[field.name])}"
    return f"`{written}` in {cls.__name__} is not its default; {' and '.join(repairs) or 'declare it again'}"


def _own_fields(cls: type) -> set[str]:
    annotations = annotations_of(cls).items()
    return {name for name, hint in annotations if name[0] != "_" and "ClassVar" not in str(hint)}
