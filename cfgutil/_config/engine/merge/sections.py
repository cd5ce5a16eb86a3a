"""Merging one section: first its class is chosen, and then what it was given is sorted by field."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from cfgutil._config.engine.merge.complete import is_unset
from cfgutil._config.engine.merge.defaults import default_of, split_defaults
from cfgutil._config.engine.report import Note, Report
from cfgutil._config.engine.tree import Complete, Draft, Failed
from cfgutil._schema.compile import ANY
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import entries_of, is_configdict, is_mapping, means_no_default
from cfgutil._schema.given import (
    ABSENT,
    DEFAULT,
    TAG,
    AnchorKey,
    Append,
    Blank,
    Given,
    Kept,
    Keys,
    Origin,
    Patch,
    Text,
    patch_at,
)
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Field, Schema
from cfgutil._schema.syntax import paths, scalars
from cfgutil._support.text import closest

Merge = Callable[[Node, Sequence[Given], Keys, Field | None], Given]

_Part = tuple[Given, Collection[object]]
"""A mapping for a section, and those of its keys that only named a class."""


class OpenSection:
    """A section that is being merged: the mappings given so far, on top of a whole value if there is one."""

    refusal: Note | None = None
    """Set while the last class that a layer named does not exist."""

    failed_default: Given | None = None
    """Set if the default's factory raised. That does no harm if the layers give all that it would."""

    may_switch = False
    """Whether only one file has given the section, with no tag, so that its keys may choose the class."""

    _is_tagged = False
    _guessed_from: Origin | None = None
    _dropped: Mapping[str, Given] = {}

    def __init__(self, section: Section, schema: Schema | None, whole: Given | None = None) -> None:
        self.section = section
        self.schema = schema
        self.whole = whole
        self.parts: list[_Part] = []
        self.origin = self.chosen_by = whole.origin if whole else DEFAULT

    def add(self, mapping: Given, tags: Collection[object] = ()) -> None:
        self.parts.append((mapping, tags))
        self.origin = mapping.origin

    def settle(self, origin: Origin) -> None:
        """A tag has named the class that the section has."""
        self.chosen_by = origin
        self.refusal = self.failed_default = None
        self.may_switch, self._is_tagged = False, True

    def carry_over(self, old: OpenSection, origin: Origin) -> None:
        """Take what still counts after a change of class, which is what the same layer gave."""
        tag_fields, dropped = self.section.tag_fields(), {}
        for mapping, tags in old.parts:
            if old.schema is None or mapping.origin.layer is origin.layer:
                self.parts.append((mapping, {*tags, *tag_fields}))
            elif mapping.origin is not DEFAULT:
                for key, value in entries_of(mapping.value).items():
                    if key not in tags and key not in tag_fields:
                        dropped[str(key).partition(".")[0]] = mapping.part(value)
        self._dropped = dropped

    def is_first_from_a_file(self, origin: Origin) -> bool:
        earlier = [mapping.origin for mapping, _ in self.parts] + ([self.whole.origin] if self.whole else [])
        is_untouched = all(each is DEFAULT or each.layer is origin.layer for each in earlier)
        return origin.kind in ("file", "script") and is_untouched and not self._is_tagged

    def choose_by_keys(self) -> None:
        from cfgutil._config.engine.merge.variants import most_basic, takes_keys

        may_switch, self.may_switch = self.may_switch, False
        keys = self._given_keys()
        if self.refusal or (self.schema and (not may_switch or takes_keys(self.schema, keys))):
            return
        fitting = self.section.fitting(keys)
        chosen = most_basic(fitting) if may_switch and keys else fitting
        if len(chosen) == 1:
            if self.schema or len(fitting) > 1:
                self._guessed_from = self.origin
            if self.schema:
                self.parts = [part for part in self.parts if part[0].origin is not DEFAULT]
            self.schema, self.chosen_by, self.whole = chosen[0], self.origin, None

    def close(self, keys: Keys, merge: Merge, report: Report) -> Given:
        if self.schema is None or self.may_switch:
            self.choose_by_keys()
            report.has_strays |= self.schema is None or self._guessed_from is not None
        if self.refusal:
            return Given(Failed(self.refusal, data=self._as_given()), self.origin)
        if self.schema is None:
            from cfgutil._config.engine.merge.variants import why_undecided

            undecided = Note(keys, why_undecided(self.section, self._given_keys()))
            return self.failed_default or Given(Failed(undecided, data=self._as_given()), self.origin)
        fields = _Fields(Draft(self.schema, self.chosen_by), keys, report)
        if self.whole:
            fields.start_from(self.whole)
        for mapping, tags in self.parts:
            fields.add(mapping, tags)
        if self.failed_default and len(fields.draft.given) < len(self.schema.fields):
            return self.failed_default
        if self._guessed_from or self._dropped:
            self._remark(fields.draft, keys, report)
        return fields.close(merge, self.origin, bool(self.parts))

    def _remark(self, draft: Draft, keys: Keys, report: Report) -> None:
        tag = self.section.tag_of(draft.schema)
        if self._guessed_from:
            message = f"is taken for {tag}, by its keys; add `{TAG}: {tag}` to say so"
            report.warn(keys, message, self._guessed_from)
        for name, given in self._dropped.items():
            field = draft.schema.fields.get(name)
            if field and name not in draft.given and not _is_written_default(draft, field, given):
                message = (
                    f"is reset, since {self.chosen_by} changes the class to {tag}; set it again after that"
                )
                report.warn((*keys, name), message, given.origin)

    def _as_given(self) -> dict[object, Given]:
        return {
            key: part.part(item) for part, _ in self.parts for key, item in entries_of(part.value).items()
        }

    def _given_keys(self) -> list[object]:
        return list(dict.fromkeys(key for mapping, _ in self.parts for key in entries_of(mapping.value)))


class _Fields:
    """Fills a draft. A leaf takes its last value, and a field with parts to merge gets a stack."""

    __slots__ = ("_keys", "_report", "_stacks", "_unknown", "draft")

    def __init__(self, draft: Draft, keys: Keys, report: Report) -> None:
        self.draft = draft
        self._keys = keys
        self._report = report
        self._stacks: dict[str, list[Given]] = {}
        self._unknown: dict[object, list[Given]] = {}

    def start_from(self, whole: Given) -> None:
        """An instance that a layer gives is checked, unless its class may have converted its values."""
        draft, schema, value = self.draft, self.draft.schema, whole.value
        if type(whole) is Complete and isinstance(value, dict):
            draft.complete = whole
            draft.given = value.copy()
        elif type(whole) is Kept or schema.kind.runs_code or schema.from_dict:
            draft.base = whole
            draft.kept = schema.arguments(value)
        else:
            values = {name: item for name, item in schema.values(value).items() if not _is_marker(item)}
            # Where a field may be a section or a dict, the instance's dict must not change the default.
            draft.kept = {name: None for name, item in values.items() if type(item) is dict}
            self.add(Given(values, whole.origin), ())

    def add(self, mapping: Given, tags: Collection[object]) -> None:
        entries: Any = mapping.value
        if not isinstance(entries, dict):
            entries = self._entries_of(entries)
        fields, origin = self.draft.schema.fields, mapping.origin
        for key, value in entries.items():
            if key in tags:
                self.draft.tag = {key: mapping.part(value)}
            elif key in fields:
                self._add_field(fields[key], value, origin)
            elif key != TAG:
                self._add_other(key, value, mapping)

    def close(self, merge: Merge, origin: Origin, is_touched: bool) -> Given:
        draft, schema, keys = self.draft, self.draft.schema, self._keys
        if schema.oversights:
            self._note_oversights()
        if draft.base and not draft.given and not self._unknown and not draft.tag:
            return Kept(draft.base.value, draft.base.origin)
        for name, stack in self._stacks.items():
            field = schema.fields[name]
            draft.given[name] = merge(field.node, stack, (*keys, name), field)
        if schema.from_dict and keys and is_touched:  # The top class's own `from_dict` may be our caller.
            draft.uses_from_dict = True
        elif len(schema.fields) not in (len(draft.given), len(draft.kept)):
            self._add_defaults(merge)
        if self._unknown:
            self._close_unknown(merge)
        return Given(draft, origin)

    def _note_oversights(self) -> None:
        draft = self.draft
        for name, message in draft.schema.oversights.items():
            field = draft.schema.fields.get(name)
            is_changed = (
                field and field.factory is None and draft.kept.get(name, field.value) is not field.value
            )
            if name not in draft.given and not is_changed:
                self._report.warn((*self._keys, name), message, DEFAULT)

    def _close_unknown(self, merge: Merge) -> None:
        draft, stacks = self.draft, self._unknown.items()
        strays = [
            (key, given) for key, stack in stacks if key not in draft.schema.computed for given in stack
        ]
        self._report.has_strays |= bool(strays)
        draft.unknown = dict(end for key, given in strays for end in _path_ends((key,), given))
        draft.extra = {key: merge(ANY, stack, (*self._keys, key), None) for key, stack in stacks}

    def _add_defaults(self, merge: Merge) -> None:
        draft = self.draft
        constants, others = split_defaults(draft.schema)
        draft.kept = constants | draft.kept
        for field in others:
            if field.name in draft.given or field.name in draft.kept:
                continue
            keys = (*self._keys, field.name)
            if field.default_schema:
                inner = _Fields(Draft(field.default_schema, DEFAULT), keys, self._report)
                default = inner.close(merge, DEFAULT, is_touched=False)
            else:
                default = merge(field.node, default_of(field, keys), keys, None)
            if type(default) is Kept:
                draft.kept[field.name] = default.value
            else:
                draft.given[field.name] = default

    def _add_field(self, field: Field, value: object, origin: Origin) -> None:
        name, inner = field.name, value
        if isinstance(value, Given):
            if _leaves_alone(field.node, value):
                return
            inner = value.value
        if name in self._stacks:
            self._stacks[name].append(value if isinstance(value, Given) else Given(value, origin))
        elif field.node.has_sections or type(inner) is Patch or type(inner) is Append:
            self._start_stack(name, value if isinstance(value, Given) else Given(value, origin))
        else:
            origins = self.draft.origins
            if name in origins and origins[name].layer is origin.layer:
                self._start_stack(name, value if isinstance(value, Given) else Given(value, origin))
            else:
                self.draft.given[name] = value
                origins[name] = origin

    def _start_stack(self, name: str, given: Given) -> None:
        draft = self.draft
        below = draft.entry(name)
        self._stacks[name] = [below, given] if below else [given]
        draft.given[name] = None  # This keeps the key's place in a TypedDict.

    def _add_other(self, key: object, value: object, mapping: Given) -> None:
        """A key that is no field's name: a path, an alias, an old name, a computed field, or a mistake."""
        schema = self.draft.schema
        origin = value.origin if isinstance(value, Given) else mapping.origin
        if type(key) is AnchorKey and _only_holds_anchors(schema, key):
            return None
        name: Any = key
        rest: Sequence[str] = ()
        is_literal = self._keys and schema.kind.shape == "dict"  # The keys of a dict are no paths.
        if isinstance(key, str) and ("." in key or "[" in key) and not (is_literal or key in schema.aliases):
            try:
                name, rest = paths.split_first(key)
            except ValueError as error:
                return self._report.fail((*self._keys, key), str(error), origin)
            if name in self._stacks and _joins(self._stacks[name][-1], rest, value, origin):
                return None
            value = _nested(rest, value)
        field = schema.fields.get(name) or schema.field(name)
        if field is None:
            return self._add_unknown(name, mapping.part(value))
        if name != field.name:
            is_twice = type(mapping.value) is not Patch and field.name in entries_of(mapping.value)
            self._check_other_name(name, field, origin, is_twice)
        return self._add_field(field, value, origin)

    def _check_other_name(self, name: object, field: Field, origin: Origin, is_twice: bool) -> None:
        keys, is_old = (*self._keys, name), name in self.draft.schema.renamed
        if is_twice:
            what = "the old name" if is_old else "another name"
            self._report.fail(keys, f"is {what} of {field.name}, which is given too; keep one", origin)
        if is_old:
            self._report.warn(keys, f"is now called {field.name}", origin)

    def _add_unknown(self, key: object, given: Given) -> None:
        schema = self.draft.schema
        if key in schema.computed and given.origin.kind == "flag":
            message = f"is computed by {schema.cls.__name__}, so it cannot be set"
            self._report.fail((*self._keys, key), message, given.origin)
        else:
            below = [Kept(self.draft.kept[key], DEFAULT)] if key in self.draft.kept else []
            self._unknown.setdefault(key, [*below]).append(given)

    def _entries_of(self, mapping: object) -> Mapping[Any, Any]:
        entries = entries_of(mapping)
        if not is_configdict(mapping):
            return entries
        given, fields = {}, self.draft.schema.fields
        for name, value in entries.items():
            field = fields.get(name)
            if field is None or not is_unset(field.node, value):
                given[name] = value
            elif not field.node.nullable and (field.has_default or field.default_schema):
                self._report.unset.append((*self._keys, name))
        return given


def _is_marker(value: object) -> bool:
    """`tyro.MISSING` gives nothing. The text `???` from Python is taken literally."""
    return type(value) is not str and means_no_default(value)


def _leaves_alone(node: Node, given: Given) -> bool:
    """`???` gives nothing, and neither does YAML's bare `key:` on a section that cannot be None."""
    if given.value is ABSENT:
        return given.origin is not DEFAULT
    return type(given) is Blank and node.as_section is not None and not node.nullable


def _only_holds_anchors(schema: Schema, key: str) -> bool:
    """A key that is nearly a field's name is more likely a typo, unless its first letter says otherwise."""
    if key.startswith(("x-", ".")):
        return True
    return not schema.knows(key) and key.isidentifier() and (key[0] == "_" or not closest(key, schema.fields))


def _is_written_default(draft: Draft, field: Field, given: Given) -> bool:
    """A saved config gives every field, and one that is reset to the same value has lost nothing."""
    default = draft.kept[field.name] if field.name in draft.kept else field.shown_default()
    return _spells(given, ANY.dump_as(field.node, default))


def _spells(given: Given, data: object) -> bool:
    """Whether `given` is a way to write the dump `data`."""
    value: Any = given.value
    if isinstance(given, Text):
        return same(value, data) or same(scalars.infer(value), data)
    if isinstance(data, dict) and is_mapping(value):
        entries = entries_of(value)
        is_whole = type(value) is not Patch and type(data) is dict
        has_keys = entries.keys() == data.keys() if is_whole else entries.keys() <= data.keys()
        return has_keys and all(_spells(given.part(item), data[key]) for key, item in entries.items())
    if isinstance(data, list) and isinstance(value, (list, tuple)):
        return len(value) == len(data) and all(map(_spells, map(given.part, value), data))
    return same(ANY.dump(value), data)


def _joins(last: Given, keys: Sequence[str], value: object, origin: Origin) -> bool:
    """Put a path into the patch that earlier paths of the same mapping made, unless it overlaps with one."""
    patch = last.value if last.origin is origin and not isinstance(value, Given) else None
    for number, key in enumerate(keys, 1):
        if type(patch) is not Patch:
            break
        if key not in patch:
            patch[key] = _nested(keys[number:], value)
            return True
        patch = patch[key]
    return False


def _nested(keys: Sequence[str], value: object) -> object:
    if isinstance(value, Given):
        return patch_at(keys, value)
    for key in reversed(keys):
        value = Patch({key: value})
    return value


def _path_ends(keys: Keys, given: Given) -> Iterator[tuple[Keys, Origin]]:
    """The dotted paths that were written under an unknown key, so that each is reported as it was typed."""
    if isinstance(given.value, Patch) and given.value:
        for key, value in given.value.items():
            yield from _path_ends((*keys, key), given.part(value))
    elif not isinstance(given, Kept):
        yield keys, given.origin
