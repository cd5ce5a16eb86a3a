"""Laying one layer over those before it. Nothing is checked or built here, and no input is changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from cfgutil._config import patches, variants
from cfgutil._config.defaults import Failed, start_of
from cfgutil._config.report import Report, problem_at
from cfgutil._config.unset import without_unset
from cfgutil._schema import paths
from cfgutil._schema.fields import Field, Schema
from cfgutil._schema.foreign import entries_of, is_configdict, is_mapping
from cfgutil._schema.given import ABSENT, TAG, Added, Blank, Draft, Given, Kept, Patch, Text, as_given
from cfgutil._schema.node import Mismatch, Node
from cfgutil._schema.paths import At
from cfgutil._schema.sections import Section
from cfgutil._schema.unions import is_for_section
from cfgutil._schema.values import is_instance

Resolve = Callable[[Node, Given, At], Given]


class Deferred(Given):
    """A merge that needs the value of a reference, and so has to wait for the last layer."""

    __slots__ = ("field", "old")

    def __init__(self, old: Given | None, new: Given, field: Field | None) -> None:
        super().__init__(new, new.origin)
        self.old, self.field = old, field


class _MustWait(Exception):
    pass


def has_reference(given: Given) -> bool:
    return type(given) is Deferred or (type(given) is Text and not given.final and "${" in given.value)


class Merger:
    """Merges one layer. What needs the value of a reference is `Deferred`.

    Once all layers are in, a merger is given `resolve`, for the one place `where` it is then needed.
    """

    def __init__(self, report: Report, resolve: Resolve | None = None, where: At = None) -> None:
        self._report = report
        self._resolve, self._where = resolve, where
        self._own: dict[int, Any] = {}  # What this layer has copied already, and may now change in place.

    def merge(
        self, node: Node, old: Given | None, new: Given, at: At, field: Field | None = None, base: Any = None
    ) -> Given:
        """`new` over `old`. With no `old`, it goes over the field's value in `base`, or its default."""
        if node.as_section is None and type(new.value) not in (Patch, Added):
            return new
        try:
            given = self._structured(node, new, at) if isinstance(new.value, str) else new
            if not _is_partial(node, given):
                return given
            old = old or (start_of(field, base) if field else None)
            return self._combine(node, old and self._structured(node, old, at), given, at, field)
        except _MustWait:
            return Deferred(old or (start_of(field, base) if field else None), new, field)

    def open(self, node: Node, given: Given, at: At) -> Any:
        """The draft, dict or list in `given`, with each part a `Given`. None if it is a single value."""
        return self._open(node, self._structured(node, given, at), at)

    def settle(self, section: Section, draft: Draft, at: At) -> Draft:
        """Choose a class by the keys given, if there is no class yet and just one fits."""
        fits = [] if draft.schema or draft.refusal else section.fitting(variants.logged_keys(draft))
        if len(fits) != 1:
            return draft
        chosen = self._restart(draft, Draft(fits[0]), at)
        chosen.chosen_by, chosen.log = draft.log[-1].origin if draft.log else "", ()
        return chosen

    def _combine(self, node: Node, old: Given | None, new: Given, at: At, field: Field | None) -> Given:
        opened = old and self._open(node, old, at)
        if old and opened is None and _is_mistake(node, old):
            return old
        if type(new.value) is Added:
            if node.as_items and not isinstance(opened, dict):
                return self._keep(patches.added(node, old, opened, new, at, self._report), new)
            self._report.fail((at, new), f"+= adds to a list, and this is {node.expected}; use = to set it")
            return old or new.value.text
        if _goes_to_section(node, opened, new.value):
            draft = opened if type(opened) is Draft else self._fresh(node.as_section, field)
            if draft.schema is None and not node.as_section.variants():
                return new
            return Given(self._into_section(node.as_section, draft, new, at, field), new.origin)
        if type(new.value) is not Patch or not (node.as_entries or node.as_items):
            return new
        return self._keep(patches.patched(node, old, opened, new, at, self._report, self.merge), new)

    def _keep(self, container: Any, new: Given) -> Given:
        if type(container) is not tuple:
            self._own[id(container)] = container
        return Given(container, new.origin)

    def _structured(self, node: Node, given: Given, at: At) -> Given:
        """`given`, as a list or mapping if it is text that spells one or refers to one."""
        if has_reference(given) and not (type(given) is Text and given.value.lstrip()[0] in "[({"):
            given = self._resolved(node, given, at)
        if type(given) is Kept or not isinstance(given.value, str):
            return given
        try:
            text = given if isinstance(given, Text) else Text(given.value, given.origin, True, final=True)
            return node.unfold(text) or given
        except Mismatch:  # The reader will meet it too, and report it.
            return given

    def _resolved(self, node: Node, given: Given, at: At) -> Given:
        if self._resolve is None or at is not self._where:
            raise _MustWait
        return self._resolve(node, given, at)

    def _open(self, node: Node, old: Given, at: At) -> Any:
        value = old.value
        if id(value) in self._own:
            return value
        opened: Any
        if type(value) is Draft:
            opened = self._copy(self.settle(node.as_section, value, at))
        elif node.as_section and is_instance(value):
            opened = draft_of(node.as_section, old)
        elif is_for_section(node, value):
            merged = Merger(self._report, self._resolve, self._where).merge(node, None, old, at)
            return self.open(node, merged, at) if type(merged.value) is not type(value) else None
        else:
            opened = patches.opened(node, old)
        self._own[id(opened)] = opened
        return opened

    def _copy(self, draft: Draft) -> Draft:
        twin = Draft(draft.schema, draft.base)
        twin.update(draft)
        twin.chosen_by, twin.refusal = draft.chosen_by, draft.refusal
        twin.log = () if draft.schema else draft.log
        return twin

    def _fresh(self, section: Section, field: Field | None, schema: Schema | None = None) -> Draft:
        """A section that nothing has been given to: the field's default, if that is of the class wanted."""
        default = field and start_of(field, None)
        draft = self._open(section, default, None) if default and _is_section(default.value) else None
        if draft is None or schema not in (None, draft.schema):
            draft = Draft(schema or section.sole)
        self._own[id(draft)] = draft
        return draft

    def _into_section(self, section: Section, draft: Draft, new: Given, at: At, field: Field | None) -> Draft:
        entries = entries_of(new.value)
        if TAG in entries or section.may_vary():
            draft, entries = self._choose(section, draft, new, at, field)
        if draft.schema is not None:
            self._give(draft, entries, new, at)
        return draft

    def _choose(
        self, section: Section, draft: Draft, new: Given, at: At, field: Field | None
    ) -> tuple[Draft, Mapping[Any, Any]]:
        """Follow the tag in `new`, if it has one, and take that out of its entries."""
        entries = entries_of(new.value)

        def resolve(tag: Given) -> Given:
            return self._resolved(section, tag, at) if has_reference(tag) else tag

        try:
            key, schema = variants.read_tag(section, draft.schema, entries, resolve) or (TAG, None)
        except variants.UnknownClass as error:
            tag = as_given(entries[error.key], new.origin)
            draft.refusal = problem_at(((at, error.key), tag), error.message)
            return draft, {}
        if schema is not None:
            draft.refusal = None
            if schema is not draft.schema:
                draft = self._restart(draft, self._fresh(section, field, schema), at)
            draft.chosen_by = as_given(entries[key], new.origin).origin
        rest = {name: value for name, value in entries.items() if name not in (key, TAG)}
        draft.log += (Given(rest, new.origin) if schema else new,)
        return draft, entries if schema and schema.knows(key) else rest

    def _restart(self, old: Draft, draft: Draft, at: At) -> Draft:
        """Give to another class what is in the log. That is how, within one layer, the class comes first."""
        for given in old.log:
            self._give(draft, entries_of(given.value), given, at)
        draft.log = old.log
        return draft

    def _give(self, draft: Draft, entries: Mapping[Any, Any], new: Given, at: At) -> None:
        schema, origin = draft.schema, new.origin
        if type(new.value) is not Patch and is_configdict(new.value):
            entries = without_unset(schema, entries, at, self._report)
        for key, value in entries.items():
            given = value if isinstance(value, Given) else Given(value, origin)
            if key in schema.fields:
                self._give_field(draft, schema.fields[key], given, at)
            elif key != TAG:
                self._give_other(draft, key, given, at, entries)

    def _enter(self, draft: Draft, name: str, origin: str) -> Draft | None:
        """The draft of a section on a dotted path, if there is nothing to choose or resolve on the way in."""
        field = draft.schema.fields.get(name)
        if field is None or field.section is None or field.section.subclasses():
            return None
        old, schema = draft.get(name), field.section.sole
        if old is None and draft.base and type(value := getattr(draft.base.value, name, None)) is schema.cls:
            inner = Draft(schema, Kept(value, draft.base.origin))
            self._own[id(inner)] = inner
        elif type((old := old or start_of(field, draft.base)).value) is Draft:
            inner = self._open(field.section, old, None)
        else:
            return None
        draft[name] = Given(inner, origin)
        return inner

    def _give_field(self, draft: Draft, field: Field, given: Given, at: At) -> None:
        node, name = field.node, field.name
        if given.value is ABSENT or (type(given) is Blank and node.as_section and not node.nullable):
            return
        if node.as_section or type(given.value) in (Patch, Added):
            given = self.merge(node, draft.get(name), given, (at, name), field, draft.base)
        draft[name] = given

    def _give_other(self, draft: Draft, key: Any, given: Given, at: At, entries: Mapping[Any, Any]) -> None:
        """A key that is no field: a path, an old name, a computed field, or a slip to report later."""
        if isinstance(key, str) and ("." in key or "[" in key):
            try:
                key, *rest = paths.split(key)
            except ValueError as error:
                return self._report.fail(((at, key), given), str(error))
            while rest and rest[0] != TAG and (inner := self._enter(draft, key, given.origin)) is not None:
                draft, at, key, entries = inner, (at, key), rest.pop(0), {}
            given = patches.nested(rest, given)
        schema, here = draft.schema, ((at, key), given)
        if key in schema.fields:
            self._give_field(draft, schema.fields[key], given, at)
        elif name := schema.renamed.get(key):
            if name in entries:
                self._report.fail(here, f"is the old name of {name}, which is given too; keep one")
            self._report.warn(here, f"is now called {name}")
            self._give_field(draft, schema.fields[name], given, at)
        elif key not in schema.ignored:
            draft[key] = patches.beside(draft.get(key), given)
        elif given.origin.startswith("--"):
            self._report.fail(here, f"is computed by {schema.cls.__name__}, so it cannot be set")


def draft_of(section: Section, given: Given) -> Draft:
    """An instance as a draft. One that was given is checked, unless its class may convert its values."""
    schema = section.schema_of(type(given.value))
    if type(given) is Kept or schema.has_post_init or schema.from_dict:
        return Draft(schema, given)
    draft = Draft(schema)
    draft.chosen_by = given.origin
    for name in schema.stored:
        draft[name] = Given(getattr(given.value, name, ABSENT), given.origin)
    return draft


def _is_partial(node: Node, given: Given) -> bool:
    """Whether `given` changes a part of what is there, and does not replace it."""
    value = given.value
    if type(value) in (Patch, Added):
        return True
    if node.as_section is None or type(value) is Draft or type(given) is Kept:
        return False
    return is_mapping(value) and not is_instance(value)


def _is_mistake(node: Node, old: Given) -> bool:
    """Whether `old`, such as a misspelled class, has to stay for the reader to report, not be built over."""
    if type(old) is Kept or old.value is None or old.value is ABSENT:
        return False
    return type(old) is Failed or not (node.only is None or node.holds(old.value))


def _is_section(value: Any) -> bool:
    return type(value) is Draft or is_instance(value)


def _goes_to_section(node: Node, opened: Any, mapping: Any) -> bool:
    """In a union of a section and a container, a mapping stays with the section that is there, if it fits."""
    if node.as_entries is None:
        return node.as_section is not None and not (isinstance(opened, list) and type(mapping) is Patch)
    if is_for_section(node, mapping):
        return True
    schema = opened.schema if type(opened) is Draft else None
    return schema is not None and (type(mapping) is Patch or all(map(schema.knows, mapping)))
