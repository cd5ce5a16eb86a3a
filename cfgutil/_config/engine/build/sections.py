"""Constructing each section, once, from the values that were read and the values that were kept."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._config.engine.build.trouble import (
    FAILURES,
    Reader,
    Readers,
    Trouble,
    as_trouble,
    local_note,
    only_warn,
    read_or_note,
)
from cfgutil._config.engine.report import Note
from cfgutil._config.engine.tree import Draft
from cfgutil._schema.classes.kind import Unbuilt, Values
from cfgutil._schema.compile import ANY
from cfgutil._schema.copying import copy_of, copy_values
from cfgutil._schema.deferred import annotations_of
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.given import ABSENT, BareKey, BareList, Given, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.containers import is_list_like
from cfgutil._schema.nodes.node import Mismatch
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Schema
from cfgutil._schema.syntax import paths, scalars
from cfgutil._support.caching import cached
from cfgutil._support.text import describe_error, did_you_mean

_Failures = dict[str, Exception]
"""What reading each field raised, if it did."""


def section_reader(section: Section, readers: Readers) -> Reader:
    # A class may hold itself, so its fields are compiled only when one of its values comes.
    builder_of = cached(functools.partial(_Builder, section, readers))
    sole: _Builder | None = None

    def read(value: Any) -> object:
        nonlocal sole
        if type(value) is not dict or section.sole is None:
            return builder_of(value.schema).build(value) if type(value) is Draft else read_other(value)
        # The merge leaves a dict as it is only if it has every field and is plain data.
        builder = sole = sole or builder_of(section.sole)
        arguments = builder.in_order | value
        failures: _Failures = {}
        for name, exact, read_field in builder.plain_steps:
            if type(value[name]) not in exact:
                try:
                    arguments[name] = read_field(value[name])
                except FAILURES as error:
                    failures[name] = error
        if failures:
            return builder.finish(arguments, builder.review(value, arguments, failures), None)
        try:
            return builder.construct(arguments)
        except Exception as error:
            raise Trouble(builder.explain(error, arguments)) from None

    def read_other(value: object) -> object:
        # A class such as jaxtyping's `PyTree` holds plain data, whose text has yet to be read.
        is_data = type(value) in (dict, Patch, BareList) and not section.variants()
        if section.holds(readers.plain(value) if is_data else value):
            return readers.of(ANY)(value)
        if isinstance(value, str):
            section.unfold(Text(value))  # Malformed brackets raise a mismatch that says more.
        raise Mismatch(hint_for(section, value))

    return read


def hint_for(section: Section, value: Any) -> str:
    if section.takes_list and is_list_like(value):
        return f", which has {len(value)}"
    if isinstance(value, dict) and not section.variants() and annotations_of(section.roots[0].cls):
        return f"; to give its fields, decorate {section.name} with @dataclass"
    if not isinstance(value, str):
        return ""
    if re.match(r"\w+:[^\s/]", value):
        return "; in YAML, put a space after the colon"
    if section.presets():
        from cfgutil._schema.presets import about_presets

        return about_presets(value, section.presets(), section.names())
    if section.may_vary() and section.variants():
        return did_you_mean(value, section.names())
    if section.takes_list:
        return "; write a list in brackets"
    return did_you_mean(value, section.names()) or "; to read it from text, teach its type with register_type"


class _Builder:
    """What it takes to build one class for one section, worked out once."""

    def __init__(self, section: Section, readers: Readers, schema: Schema) -> None:
        self._section = section
        self._readers = readers
        self._schema = schema
        self._required = schema.kind.required()
        self._exact = {name: field.exact for name, field in schema.fields.items()}
        self._reader_of = cached(self._reader)
        self._is_ordered = schema.kind.shape != "dict"  # A dict keeps the order in which its keys were given.
        self.in_order = dict.fromkeys(schema.fields)
        self._is_left_to_parent = (
            section.is_built_by_parent and readers.goal == "config" and schema is section.sole
        )
        self._is_stand_in = readers.goal == "stand-in"
        self._construct = (
            schema.stand_in if self._is_stand_in else schema.kind.constructor(tuple(schema.fields))
        )
        self.construct = schema.kind.unbuilt if self._is_left_to_parent else self._construct

    @functools.cached_property
    def plain_steps(self) -> list[tuple[str, frozenset[type], Reader]]:
        return [(name, exact, self._reader_of(name, False)) for name, exact in self._exact.items()]

    def build(self, draft: Draft) -> object:
        if draft.base and not draft.given and not draft.extra:  # A tag has only named the class that it has.
            return copy_of(draft.base.value)
        arguments = draft.kept | draft.given
        if self._is_ordered and draft.base is None and len(arguments) == len(self.in_order):
            arguments = self.in_order | arguments
        if draft.kept:
            copy_values(arguments, but=draft.given)
        if draft.uses_from_dict and self._schema.from_dict and not self._is_stand_in:
            return self._by_from_dict(self._schema.from_dict, draft, arguments)
        failures: _Failures = {}
        exact = self._exact
        for name, value in draft.given.items():
            if type(value) not in exact[name]:
                try:
                    arguments[name] = self._reader_of(name, isinstance(value, Given))(value)
                except FAILURES as error:
                    failures[name] = error
        notes: list[Note] = []
        if draft.unknown or draft.extra or self._required:
            notes += self._about_keys(draft, arguments)
        if failures:
            notes += self.review(draft.given, arguments, failures)
        return self.finish(arguments, notes, draft)

    def review(self, given: Values, arguments: Values, failures: _Failures) -> list[Note]:
        """The notes on the fields that failed, in the class's order. What was kept of each is an argument."""
        from cfgutil._config.engine.build.fields import review_field

        notes = []
        for name, field in self._schema.fields.items():
            if name in failures:
                trouble = as_trouble(failures[name], field.node, given[name], self._readers)
                trouble = review_field(field, given[name], trouble, self._readers)
                if self._schema.kind.shape == "dict" and _is_none(given[name]):
                    trouble.soften()  # Nothing holds a dict to its TypedDict, and None often means "not set".
                arguments[name] = trouble.value
                notes += trouble.under(name)
        return notes

    def finish(self, arguments: Values, notes: list[Note], draft: Draft | None) -> object:
        """Construct the class, unless a note is fatal."""
        doubts = []
        if notes:
            doubts = [note for note in notes if note.level == "doubt"]
            notes = [note for note in notes if note.level != "doubt"]
            fatal = {note.level for note in notes if note.is_fatal(self._readers.strict)}
            # Only the class can settle a doubt, and an unknown key is no reason not to ask it.
            if fatal and not (doubts and fatal == {"unknown"}) and not self._is_stand_in:
                raise Trouble(notes)
        try:
            instance = self._instance(arguments, notes, draft)
        except Exception as error:
            raise Trouble(notes + self.explain(error, arguments)) from None
        if doubts and not (self._schema.kind.checks_types or self._is_stand_in):
            notes += self._unmended(doubts, instance)
        if draft and draft.extra and not self._is_stand_in:
            notes += self._about_computed(draft, instance)
        if notes:
            raise Trouble(notes, instance)
        return instance

    def _instance(self, arguments: Values, notes: list[Note], draft: Draft | None) -> object:
        if draft is None or draft.base is None:
            return self.construct(arguments)
        if self._is_stand_in or not self._schema.kind.runs_code:
            return self._construct(arguments)
        from cfgutil._config.engine.build.post_init import reconstruct

        return reconstruct(draft, arguments, notes)

    def _unmended(self, doubts: list[Note], instance: object) -> Iterator[Note]:
        values = self._schema.values(instance)
        for note in doubts:
            name = note.keys[0]
            if not self._schema.fields[name].node.holds(values.get(name)):
                note.level = "mismatch"
                yield note

    def _about_computed(self, draft: Draft, instance: object) -> Iterator[Note]:
        """Other tools write computed fields too, so only a value that differs is worth a warning."""
        from cfgutil._config.engine.build.fields import is_way_to_write

        names = [name for name in draft.extra if name in self._schema.computed]
        if names and isinstance(instance, Unbuilt):
            try:
                instance = self._construct(instance.arguments)
            except Exception:  # The parent will meet the same error, and that is reported.
                return
        for name in names:
            given, value = draft.extra[name], getattr(instance, str(name), ABSENT)
            is_given = given.value is not None and given.value is not ABSENT
            if is_given and not is_way_to_write(given, value, self._readers):
                message = f"is ignored, since {self._schema.cls.__name__} computes another value; remove it"
                yield local_note(message, "warning", (name,))

    def explain(self, error: Exception, arguments: Values) -> list[Note]:
        """What the class's own code raised, without the secrets that it may have quoted."""
        from cfgutil._schema.secrets import scrubbed

        notes = []
        for problem in error.problems if isinstance(error, ConfigError) else ():
            origin = Origin("python", problem.source) if problem.source else None
            notes.append(local_note(problem.message, keys=_keys_in(problem.path), origin=origin))
        notes += (local_note(text, keys=keys) for keys, text in self._schema.kind.problems(error, arguments))
        notes = notes or [local_note(describe_error(error))]
        for note in notes:
            note.message = scrubbed(note.message, self._schema, arguments)
        return notes

    def _reader(self, name: str, is_given: bool) -> Reader:
        field = self._schema.fields[name]
        read = self._readers.of(field.node) if is_given else self._readers.of_plain(field.node)
        if field.prefers_default or field.gaps or field.choices is not None:
            from cfgutil._config.engine.build.fields import read_with_care

            return functools.partial(read_with_care, field, read, self._readers)
        return read

    def _about_keys(self, draft: Draft, arguments: Values) -> Iterator[Note]:
        """The notes on unknown and missing keys. What the class takes beside its fields joins `arguments`."""
        policy = self._schema.kind.unknown_keys
        for keys, origin in draft.unknown.items() if policy != "keep" else ():
            note = local_note("unknown key", "warning" if policy == "warn" else "unknown", keys, origin)
            note.unknown_in = self._section, self._schema, len(keys)
            yield note
        if policy != "refuse":
            yield from self._read_extra(draft, arguments)
        for name in self._required:
            if name not in arguments and draft.base is None:
                expected = self._schema.fields[name].node.expected
                yield local_note(f"is missing; give {expected}", "warning", (name,))

    def _read_extra(self, draft: Draft, arguments: dict[Any, Any]) -> Iterator[Note]:
        for key, given in draft.extra.items():
            if key in self._schema.computed:
                continue
            extra = read_or_note(ANY, given, self._readers)
            arguments[scalars.infer(str(key)) if isinstance(key, BareKey) else key] = extra.value
            yield from extra.under(key)

    def _by_from_dict(self, from_dict: Callable[[Values], object], draft: Draft, values: Values) -> object:
        """Values are read by their fields' types where they fit, and nothing is refused."""
        notes = list(self._read_extra(draft, values))
        for name, given in draft.given.items():
            attempt = read_or_note(self._schema.fields[name].node, given, self._readers.strictly())
            if not only_warn(attempt.notes):
                attempt = read_or_note(ANY, given, self._readers)
            values[name] = attempt.value
            notes += attempt.under(name)
        if not only_warn(notes):
            raise Trouble(notes)
        try:
            instance = _call_from_dict(from_dict, values)
        except Exception as error:
            raise Trouble(self.explain(error, values)) from None
        if notes:
            raise Trouble(notes, instance)
        return instance


def _is_none(given: object) -> bool:
    return (given.value if isinstance(given, Given) else given) is None


def _call_from_dict(from_dict: Callable[[Values], object], values: Values) -> object:
    from cfgutil._config.engine.build.fields import as_json

    try:
        return from_dict(copy_of(values))
    except Exception:
        # One that was written for JSON builds its own sections, and looks its own Enums up.
        with contextlib.suppress(Exception):
            return from_dict(as_json(values))
        raise


def _keys_in(path: str) -> Keys:
    try:
        return paths.split(path) if path else ()
    except ValueError:
        return (path,)
