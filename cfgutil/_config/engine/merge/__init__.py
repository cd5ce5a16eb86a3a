"""The merge stage: from layers to one tree. It chooses classes and adds defaults, and checks no value.

It goes from the top down. The *stack* of a path is what each layer gives there, lowest first. The last whole
value in it, or else the default, is opened if changes follow it. Closing it merges the stacks of its parts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from cfgutil._config.engine.merge.complete import as_dicts, is_complete
from cfgutil._config.engine.merge.containers import OpenDict, OpenList
from cfgutil._config.engine.merge.defaults import default_of
from cfgutil._config.engine.merge.sections import OpenSection
from cfgutil._config.engine.report import Note, Report
from cfgutil._config.engine.tree import Alternatives, Complete, Failed, Pending, unfolded
from cfgutil._schema.classes import is_config_class, is_config_object, kind_of
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import entries_of, is_array, is_configdict, is_mapping
from cfgutil._schema.given import (
    ABSENT,
    DEFAULT,
    HYDRA_TAG,
    NOWHERE,
    TAG,
    Append,
    Given,
    Kept,
    Keys,
    Patch,
    Text,
)
from cfgutil._schema.nodes.containers import ListOf, is_list_like
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.nodes.unions import Union, asks_for_section
from cfgutil._schema.schema import Field, Schema
from cfgutil._schema.syntax.scalars import opens_bracket

_Open = OpenSection | OpenList | OpenDict
_State = Given | _Open
_SETTLED = (Kept, Complete)
_EDITS = (Patch, Append)
_NOTHING = Kept(None, NOWHERE)


LookUp = Callable[[Node, Given, Keys], Sequence[Given] | None]
"""Gives the mappings that the name of a preset or a file stands for in a section, if it is such a name."""


def merge(root: Node, stack: Sequence[Given], report: Report, look_up: LookUp | None = None) -> Given:
    """The tree of a config, given the mappings of its layers on top of its default, if it has one."""
    return _Merger(report, look_up).merge(root, stack or [Given(Patch(), NOWHERE)], ())


class _NeedsReference(Exception):
    def __init__(self, text: Text) -> None:
        self.text = text


class _Merger:
    def __init__(self, report: Report, look_up: LookUp | None) -> None:
        self._report = report
        self._look_up = look_up
        self._resolved: dict[tuple[str, Keys], Given] = {}

    def merge(self, node: Node, stack: Sequence[Given], keys: Keys, field: Field | None = None) -> Given:
        if not node.has_sections and type(stack[-1].value) not in _EDITS:
            self._note_replaced(node, stack, len(stack) - 1, keys)
            return stack[-1]
        try:
            state = self._fold(node, stack, keys, field)
        except _NeedsReference as waiting:
            return self._pending(waiting.text, node, stack, keys, field)
        if isinstance(state, Given):
            state = self._open_whole(node, state, keys)
        if isinstance(state, OpenSection):
            return state.close(keys, self.merge, self._report)
        return state if isinstance(state, Given) else state.close(keys, self.merge)

    def _fold(self, node: Node, stack: Sequence[Given], keys: Keys, field: Field | None) -> _State:
        """The last whole value of the stack, with the changes that follow it."""
        state: _State | None = None
        changes = []  # The last one is first.
        for given in reversed(stack):
            if type(given.value) is Patch:
                changes.append(given)
                continue
            structure = given if type(given) in _SETTLED else self._structure(node, given, keys)
            if type(structure) in _SETTLED or not _is_change(node, structure):
                state, place = structure, len(stack) - len(changes) - 1
                if isinstance(state.value, str) and node.as_section and type(state) is not Kept:
                    named = self._look_up(node, state, keys) if self._look_up else None
                    if named is not None:
                        return self._fold(node, _with_named(stack, place, named), keys, field)
                self._note_replaced(node, stack, place, keys)
                break
            changes.append(structure)
        # A complete mapping hides all of a default, and all of another complete mapping.
        while changes and type(changes[-1].value) is dict and (state is None or type(state) in _SETTLED):
            if not is_complete(node, changes[-1]):
                break
            first = changes.pop()
            state = Complete(first.value, first.origin)
        if state is None:
            state = self._fold(node, default_of(field, keys), keys, None) if field else _NOTHING
        for change in reversed(changes):
            state = self._change(node, state, change, keys, field)
        return state

    def _note_replaced(self, node: Node, stack: Sequence[Given], whole: int, keys: Keys) -> None:
        if whole and stack[whole - 1].origin.layer is stack[whole].origin.layer:
            from cfgutil._config.engine.merge.overlaps import note_overlap

            note_overlap(node, stack[whole - 1], stack[whole], keys, self._report)

    def _structure(self, node: Node, given: Given, keys: Keys) -> Given:
        """Text as the list or mapping that it stands for or refers to, and a ConfigDict as a dict."""
        if not isinstance(given.value, str):
            return as_dicts(node, given) if is_configdict(given.value) else given
        try:
            if isinstance(given, Text) and given.has_reference:
                # In `[${a}, b]` the list comes first, so that a comma in the value of `a` stays in its item.
                inline = node.unfold(given) if opens_bracket(given.value) else None
                given = inline or self._value_of(given, keys)
            structure = unfolded(node, given)
        except Mismatch:  # The build will meet it too, and report it.
            return given
        is_tag = type(structure.value) is Patch and isinstance(given.value, str)
        if is_tag and node.as_section and given.value in node.as_section.presets():
            message = f"{given.value} names a class, which hides the preset of that name; rename the preset"
            self._report.warn(keys, message, given.origin)
        return structure

    def _value_of(self, given: Given, keys: Keys) -> Given:
        if not isinstance(given, Text) or not given.has_reference:
            return given
        if (given.value, keys) not in self._resolved:
            raise _NeedsReference(given)
        return self._resolved[given.value, keys]

    def _pending(
        self, text: Text, node: Node, stack: Sequence[Given], keys: Keys, field: Field | None
    ) -> Given:
        def resume(value: Given) -> Given:
            self._resolved[text.value, keys] = value
            return self.merge(node, stack, keys, field)

        return Given(Pending(text, resume), text.origin)

    def _change(self, node: Node, state: _State, change: Given, keys: Keys, field: Field | None) -> _State:
        opened = _open(node, state) if isinstance(state, Given) else state
        value = change.value
        if opened is None and isinstance(state, Given) and _is_mistake(node, state):
            if isinstance(value, Append) and not isinstance(state.value, Failed):
                return self._append(node, state, value.text, keys)
            if not (node.as_section and state.origin is DEFAULT and is_mapping(value)):
                return state
            opened = OpenSection(node.as_section, node.as_section.sole)
            opened.failed_default = state
        if isinstance(value, Append):
            return self._append(node, opened or state, value.text, keys)
        if node.as_section and (type(node) is Section or _is_for_section(node, opened, value)):
            if opened is None and isinstance(state, Given) and type(state) is not Kept:
                from cfgutil._config.engine.merge.overlaps import note_displaced

                note_displaced(node, state, change, keys, self._report)
            return self._change_section(node.as_section, opened, change, keys, field)
        if not isinstance(value, Patch) or not (node.as_dict or node.as_list):
            return change
        if not isinstance(opened, (OpenList, OpenDict)):
            held = state.value if isinstance(state, Given) else None
            if held is not None and held is not ABSENT and not isinstance(held, (str, int, float)):
                message = f"holds an instance of {type(held).__name__}, which has no entries; give it whole"
                self._report.fail(keys, message, change.origin)
            opened = _empty_container(node, value, change)
        opened.patch(value, change, keys, self._report)
        return opened

    def _append(self, node: Node, state: _State, text: Text, keys: Keys) -> _State:
        if node.as_list is None or isinstance(state, (OpenDict, OpenSection)):
            message = f"+= adds to a list, and this is {node.expected}; use = to set it"
            return Given(Failed(Note(keys, message, origin=text.origin)), text.origin)
        if isinstance(state, Given):
            if state.value is not None and state.value is not ABSENT:
                message = "holds a single value, so there is no list to add to; give it whole"
                self._report.fail(keys, message, text.origin)
            state = OpenList(node.as_list, _NOTHING)
        state.append(text)
        return state

    def _change_section(
        self, section: Section, opened: _Open | None, change: Given, keys: Keys, field: Field | None
    ) -> _State:
        if not isinstance(opened, OpenSection):
            opened = self._fresh(section, None, keys, field)
            if opened.schema is None and not section.variants():
                return change
        mapping: Any = change.value
        if TAG in mapping or HYDRA_TAG in mapping or section.may_vary():
            return self._follow_tag(opened, change, keys, field)
        opened.add(change)
        return opened

    def _follow_tag(self, opened: OpenSection, change: Given, keys: Keys, field: Field | None) -> OpenSection:
        """Add a mapping that may name a class. If it names another, what earlier layers set is dropped."""
        from cfgutil._config.engine.merge.variants import UnknownClass, read_tag

        if opened.parts and opened.origin.layer is not change.origin.layer:
            opened.choose_by_keys()
        entries = entries_of(change.value)

        def value_of(key: str) -> object:
            return self._value_of(change.part(entries[key]), keys).value

        try:
            tag = read_tag(opened.section, opened.schema, entries, value_of)
        except UnknownClass as error:
            origin = change.part(entries[error.key]).origin
            opened.refusal = Note((*keys, error.key), error.message, origin=origin)
            opened.add(change, tuple(entries))  # It is kept only for whoever takes the section with no type.
            return opened
        if tag is None:
            opened.may_switch = self._report.strict and opened.is_first_from_a_file(change.origin)
            opened.add(change)
            return opened
        key, schema = tag
        if opened.section.old_tags and opened.section.renamed_to(value_of(key)) is schema:
            message = f"the class {value_of(key)} is now called {opened.section.tag_of(schema)}"
            self._report.warn(keys, message, change.part(entries[key]).origin)
        if schema is not opened.schema:
            old, opened = opened, self._fresh(opened.section, schema, keys, field)
            opened.carry_over(old, change.origin)
        opened.settle(change.part(entries[key]).origin)
        opened.add(change, () if schema.knows(key) else (key,))
        return opened

    def _fresh(self, section: Section, schema: Schema | None, keys: Keys, field: Field | None) -> OpenSection:
        """A section that no layer has touched: the field's default, if that is of the class wanted."""
        if field:
            default = self._fold(section, default_of(field, keys), keys, None)
            opened = _open(section, default) if isinstance(default, Given) else default
            if isinstance(opened, OpenSection) and schema in (None, opened.schema):
                return opened
        return OpenSection(section, schema or section.sole)

    def _open_whole(self, node: Node, whole: Given, keys: Keys) -> _State:
        """A whole value that has sections in it is opened too, since those have defaults and tags."""
        value = whole.value
        if type(whole) in _SETTLED or not node.has_sections or type(value) is Patch:
            return whole
        if is_config_object(value) and not (node.as_section and node.as_section.holds(value)):
            return whole
        is_container = is_mapping(value) or (is_list_like(value) and not is_config_class(type(value)))
        if is_container and node.only is None and isinstance(node, Union):
            members = node.containers_for(value)
            if not any(member.has_sections for member in members):
                return whole
            if len(members) > 1:
                merged = {member: self._try(member, whole, keys) for member in members}
                return Given(Alternatives(merged), whole.origin)
        return _open(node, whole) or whole

    def _try(self, member: Node, whole: Given, keys: Keys) -> Given:
        """Merge for one member of a union. Its problems count only if the build gets to choose it."""
        before = len(self._report.notes)
        merged = self.merge(member, [whole], keys)
        notes = self._report.notes[before:]
        if not any(note.is_fatal(strict=True) for note in notes):
            return merged
        del self._report.notes[before:]
        return Given(Failed(*notes), whole.origin)


def _with_named(stack: Sequence[Given], place: int, named: Sequence[Given]) -> list[Given]:
    """The stack with the mappings that a name stands for. They come before the keys of its own layer."""
    layer = stack[place].origin.layer
    below: list[Given] = []
    keys_of_layer: list[Given] = []
    for given in stack[:place]:
        has_keys = is_mapping(given.value) or (isinstance(given.value, str) and given.value.startswith("{"))
        (keys_of_layer if has_keys and given.origin.layer is layer else below).append(given)
    return [*below, *named, *keys_of_layer, *stack[place + 1 :]]


def _is_change(node: Node, given: Given) -> bool:
    """Whether `given` changes a part of what is there, and does not replace it."""
    value = given.value
    if type(value) in _EDITS:
        return True
    if node.as_section is None or not is_mapping(value) or is_config_object(value):
        return False
    is_typed_dict = node.takes_dict and node.only is not None
    return not is_typed_dict or TAG in value


def _is_for_section(node: Node, opened: _Open | None, mapping: Any) -> bool:
    """In a union of a section and a container, a mapping stays with the section that is there, if it fits."""
    is_patch = type(mapping) is Patch
    if not node.takes_dict:
        return not (is_patch and isinstance(opened, OpenList))
    if is_patch and isinstance(opened, OpenDict) and opened.has_entries() and node.as_dict is not ANY.as_dict:
        return TAG in mapping
    if asks_for_section(node, mapping):
        return True
    if not isinstance(opened, OpenSection) or opened.schema is None:
        return is_patch and node.as_dict is None
    return is_patch or (opened.schema.kind.shape == "object" and all(map(opened.schema.knows, mapping)))


def _is_mistake(node: Node, whole: Given) -> bool:
    """Whether a value that cannot be opened, such as a misspelt class, must stay to be reported."""
    value = whole.value
    if isinstance(value, Failed):
        return True
    if isinstance(whole, Kept) or value is None or value is ABSENT or node.only is None:
        return False
    if isinstance(node, Union) and isinstance(value, str) and node.means_none(value):
        return False
    return bool(node.as_section or node.as_list or node.as_dict) and not node.holds(value)


def _open(node: Node, whole: Given) -> _Open | None:
    """A whole value as something whose parts can be changed. None if it has no parts that `node` knows."""
    value, section = whole.value, node.as_section
    if section:
        sole = section.sole
        if sole and type(value) is (dict if type(whole) is Complete else sole.cls):
            return OpenSection(section, sole, whole)
        kind = kind_of(type(value))
        if kind and (section.holds(value) or (kind.shape == "object" and _may_be_any_class(node, whole))):
            return OpenSection(section, section.schema_of(kind.cls), whole)
        if isinstance(value, Schema):
            return OpenSection(section, value)
        if sole and type(value) is dict and not node.takes_dict and all(map(sole.knows, value)):
            # A default may be a dict of the fields, for a validator or a converter to build.
            return _opened_with(section, sole, Given(value, whole.origin))
    if value is None or isinstance(value, str):
        return None
    has_keys = is_mapping(value)
    takers = (each for each in node.members if (each.takes_dict if has_keys else each.takes_list))
    member = next(takers, None)
    if member is None:
        return None
    if member.as_dict and has_keys:
        return OpenDict(member.as_dict, whole, entries_of(value))
    if member.as_list and not has_keys:
        return _open_list(member.as_list, whole)
    return _open_record(member.as_section, section, whole) if member.as_section and section else None


def _may_be_any_class(node: Node, whole: Given) -> bool:
    """A default is opened whatever its class, and so is an instance that the union takes as `Any`."""
    return type(whole) is Kept or node.holds(whole.value)


def _open_list(node: ListOf, whole: Given) -> OpenList | None:
    value: Any = whole.value
    is_unchecked = isinstance(whole, Kept) and is_list_like(value)
    try:
        return OpenList(node, whole, value if is_unchecked else node.unpack(value))
    except Mismatch:
        return None


def _open_record(record: Section, section: Section, whole: Given) -> OpenSection | None:
    """A mapping for a `TypedDict`, or a list for a `NamedTuple`."""
    schema = record.roots[0]
    value: Any = whole.value
    if record.takes_dict and isinstance(whole, Kept):
        return OpenSection(section, schema, whole)
    if record.takes_list:
        required = sum(not field.has_default for field in schema.fields.values())
        value = value.tolist() if is_array(value) else value
        if not isinstance(value, Sequence) or not required <= len(value) <= len(schema.fields):
            return None
        whole = Given(dict(zip(schema.fields, map(whole.part, value), strict=False)), whole.origin)
    return _opened_with(section, schema, whole)


def _opened_with(section: Section, schema: Schema, mapping: Given) -> OpenSection:
    opened = OpenSection(section, schema)
    opened.add(mapping)
    return opened


def _empty_container(node: Node, patch: Patch, change: Given) -> OpenList | OpenDict:
    """What a path starts where there is nothing yet: a dict, unless only a list will do or the key is 0."""
    if node.as_list and (node.as_dict is None or str(next(iter(patch), "")) == "0"):
        return OpenList(node.as_list, _NOTHING)
    return OpenDict(node.as_dict, _NOTHING, {})  # type: ignore[arg-type]
