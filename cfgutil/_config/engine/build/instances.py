"""The arguments that an instance was constructed from, so that a changed one is as its class would make it.

If the class runs no code of its own, they are its values. Otherwise they are found by constructing it again:
a value counts as filled in if the class arrives at the same instance without it.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any

from cfgutil._schema.classes import is_config_object, values_of
from cfgutil._schema.classes.kind import Unbuilt, Values
from cfgutil._schema.compile import root_of
from cfgutil._schema.copying import copy_of, state_of, store
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, Keys
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.schema import Schema
from cfgutil._support.text import listed


class Unrecoverable(Exception):
    """No arguments were found that give the instance."""


def arguments_of(schema: Schema, base: Any, changed: Container[object]) -> Values:
    """Arguments that give `base`. The fields in `changed` are about to get other values."""
    if isinstance(base, dict):
        return base
    arguments = schema.arguments(base)
    if not schema.kind.runs_code:
        return arguments
    for name in schema.kind.unset(base):
        if name in arguments and not _was_changed(schema, name, arguments[name]):
            del arguments[name]
    for name in schema.nested.keys() & arguments.keys():
        arguments[name] = _unbuilt(schema.nested[name], arguments[name])
    return _Search(schema, base, changed).narrowed(arguments) if arguments or schema.init_vars else arguments


def _was_changed(schema: Schema, name: str, value: object) -> bool:
    """What nobody has set may have been changed in place, or by `object.__setattr__` in a parent's code."""
    is_made_anew = schema.fields[name].value is ABSENT and value.__hash__ is not None
    return not is_made_anew and not same(value, _default(schema, name))


def _default(schema: Schema, name: str) -> object:
    try:
        return schema.fields[name].made_default()
    except Exception:
        return ABSENT


def _unbuilt(node: Node, value: Any) -> object:
    """`value` with each section that its parent constructs as the arguments of that section."""
    if node.as_list and type(value) in (list, tuple):
        return type(value)(_unbuilt(node.part(index) or node, item) for index, item in enumerate(value))
    if node.as_dict and type(value) is dict:
        return {key: _unbuilt(node.as_dict.entry, item) for key, item in value.items()}
    section = node.as_section
    if section is None or not section.is_built_by_parent or not is_config_object(value):
        return value
    schema = section.schema_of(type(value))
    try:
        unbuilt = section.unbuilt(schema, arguments_of(schema, value, ()), is_settled=True)
    except Unrecoverable:  # Its parent may have changed it, and may well take it as it is.
        return value
    return value if unbuilt is None else unbuilt


class _Search:
    """Leaves out one argument at a time, for as long as the class still makes the same instance."""

    def __init__(self, schema: Schema, base: object, changed: Container[object]) -> None:
        self._schema = schema
        self._changed = changed
        # An `InitVar` that the instance has not stored shows only in what was computed from it.
        self._lost = [name for name in schema.init_vars if name not in state_of(base)]
        self._wanted = self._contents(base)

    def narrowed(self, arguments: Values) -> Values:
        made = self._made(arguments)
        wrong = self._differing(made)
        if wrong:
            arguments, wrong = self._without_altered(arguments, made, wrong)
        # Where either of two fields fills in the other, the one that is not being changed is the filled one.
        candidates = self._candidates(self._schema, arguments)
        for keys in sorted(candidates, key=lambda keys: keys[0] in self._changed):
            fewer = _without(arguments, keys)
            made = self._made(fewer)
            differing = self._differing(made)
            if keys[0] not in differing and differing <= wrong:
                arguments, wrong = fewer, differing
            elif (self._lost or wrong) and keys[0] not in self._changed and self._has_filled(made, keys):
                wrong = wrong | {keys[0]}  # It may have been filled in from something that is lost.
        unexplained = sorted(name for name in wrong if name not in self._changed)
        if unexplained and not all(name in self._changed for name in self._lost or unexplained):
            raise Unrecoverable(self._why(unexplained))
        return arguments

    def _without_altered(self, arguments: Values, made: Values, wrong: set[str]) -> tuple[Values, set[str]]:
        """The class has changed these values again. Either it overwrites them, or they were not given."""
        fewer = {name: value for name, value in arguments.items() if name not in wrong}
        without, again = self._made(fewer), self._made(arguments)
        for name in wrong if made and again else ():
            value = made.get(name)
            is_ignored = name in arguments and bool(without) and same(value, without.get(name))
            is_overwritten = is_ignored and not self._lost and self._is_stable(arguments, name, value)
            is_random = not same(value, again.get(name))
            if is_overwritten or is_random:
                self._wanted.pop(name, None)
        if without and not self._differing(without):
            return fewer, set()
        return arguments, self._differing(made)

    def _is_stable(self, arguments: Values, name: str, value: object) -> bool:
        return same(self._made(arguments | {name: value}).get(name, ABSENT), value)

    def _candidates(self, schema: Schema, arguments: Values, above: Keys = ()) -> Iterator[Keys]:
        """What the class may have filled in: its own fields, and what is None by default in its sections."""
        for name, value in arguments.items():
            field, keys = schema.fields.get(name), (*above, name)
            if field is None or same(value, field.value):
                continue
            if type(value) is Unbuilt:
                yield keys
                yield from self._candidates(root_of(value.kind.cls).roots[0], value, keys)
                continue
            if field.may_be_left_out or (field.has_any_default and not above):
                yield keys
            if field.node.as_section and is_config_object(value):
                yield from _optional_values(value, keys)

    def _has_filled(self, made: Values, keys: Keys) -> bool:
        field = self._schema.fields[keys[0]]
        if not made or len(keys) > 1 or field.node.has_sections or field.factory:
            return False
        return field.value is ABSENT or (not field.value and not same(made.get(field.name), field.value))

    def _made(self, arguments: Values) -> Values:
        """What the class makes of these arguments. It is empty if the class does not take them."""
        try:
            return self._contents(self._schema.kind.construct(copy_of(arguments)))
        except Exception:
            return {}

    def _contents(self, instance: object) -> Values:
        return (state_of(instance) if self._lost else {}) | self._schema.arguments(instance)

    def _differing(self, made: Values) -> set[str]:
        pairs = ((name, value, made.get(name, ABSENT)) for name, value in self._wanted.items())
        return {name for name, old, new in pairs if type(old) is not type(new) or not same(old, new)}

    def _why(self, names: list[str]) -> str:
        title = self._schema.cls.__name__
        if self._lost:
            cause = f"it does not store its InitVar {listed(self._lost)}; give that again"
        else:
            cause = f"its own code alters {listed(names)} each time; give that again"
        return f"this {title} cannot be changed, since {cause}, or load the class with all of its sources"


def _optional_values(instance: object, above: Keys) -> Iterator[Keys]:
    schema = root_of(instance).roots[0]
    for name, value in values_of(instance).items():
        field = schema.stored.get(name)
        if field and field.value is None and value is not None:
            yield (*above, name)
        if field and field.node.as_section and is_config_object(value):
            yield from _optional_values(value, (*above, name))


def _without(arguments: Values, keys: Keys) -> Values:
    """The arguments without one value. In a section that is an instance already, that value becomes None."""
    fewer = dict(arguments)
    if len(keys) > 1 and keys[0] in fewer:
        fewer[keys[0]] = copy_of(fewer[keys[0]])
    holder: Any = fewer
    for key in keys[:-1]:
        holder = holder.get(key) if isinstance(holder, dict) else getattr(holder, key, None)
    if isinstance(holder, dict):
        holder.pop(keys[-1], None)
    elif is_config_object(holder) and holder is not arguments.get(keys[0]):
        store(holder, keys[-1], None)
    return fewer
