"""Calling a class that converts its own input: pydantic's, attrs' with converters, or any with `from_dict`.

For such a class, a value that does not fit or a key that is no field is only a *doubt*. The class settles it
by making a value of the right type, or by reading the key.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.build.construction import about_computed, as_json, explained, fields_only
from cfgutil._config.engine.data import Draft
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.origins import value_at
from cfgutil._schema.classes.kind import Values
from cfgutil._schema.copying import copy_of
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, Keys, Text, as_text
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.scalars import Bool, FilePath, Float, Int, Null, Str
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Field

if TYPE_CHECKING:
    from cfgutil._config.engine.build import Builder

_READ_ALIKE = (Bool, Int, Float, Str, Null, FilePath, ListOf, DictOf)
"""The types that pydantic reads as we write them. It does not read an Enum by its name, for one."""


class Conversion:
    """One construction. The builder's findings from `since` on are those of its arguments."""

    def __init__(self, builder: Builder, draft: Draft, keys: Keys, since: int) -> None:
        self._builder = builder
        self._draft = draft
        self._schema = draft.schema
        self._keys = keys
        self._since = since
        self._from_dict = draft.schema.from_dict if uses_from_dict(draft, keys) else None
        self._takes_any_key = draft.schema.kind.checks_types or self._from_dict is not None

    def instance(self, section: Section, arguments: Values, has_its_class: bool) -> object:
        builder, schema = self._builder, self._schema
        findings = builder.findings[self._since :]
        if schema.kind.checks_types:
            arguments |= dict(self._unread_text())
        unbuilt = None if self._from_dict else section.unbuilt(schema, arguments, has_its_class)
        if unbuilt is not None:
            self._check_computed_alone(arguments)
            return unbuilt
        doubts = [finding for finding in findings if self._is_doubt(finding)]
        if any(finding.is_fatal(builder.strict) for finding in findings if finding not in doubts):
            return builder.plain(self._draft)
        if not self._takes_any_key:
            arguments = fields_only(schema, arguments)
        try:
            instance = self._make(arguments)
        except Exception as error:
            return self._after_refusal(error, arguments, doubts)
        self._forget([doubt for doubt in doubts if self._is_settled(doubt, arguments, instance)])
        if self._from_dict:
            builder.findings += self._ignored_fields(arguments, instance)
        builder.findings += about_computed(builder, self._draft, instance, self._keys)
        return instance

    def _unread_text(self) -> Iterator[tuple[str, str]]:
        """A validator that runs before the type gets a str as it was written, as it would from pydantic."""
        for name, field in self._schema.fields.items():
            value = self._draft.get(name)
            if _reads_own_text(field) and isinstance(value, (str, Text)) and as_text(value).is_quoted:
                yield name, as_text(value).value

    def _make(self, arguments: Values) -> object:
        """The class gets a copy, since it may change what it is given."""
        if self._from_dict is None:
            return self._schema.kind.construct(copy_of(arguments))
        try:
            return self._from_dict(copy_of(arguments))
        except Exception:
            # One that was written for JSON builds its own sections, and looks its own Enums up.
            with contextlib.suppress(Exception):
                return self._from_dict(as_json(arguments))
            raise

    def _is_doubt(self, finding: Finding) -> bool:
        keys = finding.keys[len(self._keys) :]
        if finding.level not in ("mismatch", "unknown", "undecided") or not keys:
            return False
        field = self._schema.fields.get(keys[0])
        return self._takes_any_key or (field is not None and field.declared.converts)

    def _is_settled(self, doubt: Finding, arguments: Values, instance: object) -> bool:
        keys = self._argument_of(doubt)
        is_checked = self._schema.kind.checks_types and not self._from_dict
        field = None if is_checked else self._schema.fields.get(keys[0])
        if field:
            made = getattr(instance, field.name, ABSENT)
            if not field.node.holds(made) or _is_passed_on(arguments, keys, made):
                return False
        if doubt.level == "mismatch":
            return True
        # A class that has chosen the class of a section must have read each key of that section.
        section = value_at(arguments, keys) if doubt.level == "undecided" else None
        doubted = [(*keys, key) for key in section] if isinstance(section, dict) else [keys]
        return all(self._is_read(each, arguments, instance) for each in doubted)

    def _argument_of(self, doubt: Finding) -> Keys:
        """Where a doubt lies in the arguments. An unknown path ends at its first key that is no field."""
        end = doubt.unknown_in[2] + 1 if doubt.unknown_in else None
        return doubt.keys[len(self._keys) : end]

    def _is_read(self, keys: Keys, arguments: Values, instance: object) -> bool:
        """Whether the class reads the argument at `keys`. If so, it notices when that is spoilt."""
        if value_at(arguments, keys) is ABSENT:  # The key never reached the class.
            return False
        spoilt = copy_of(arguments)
        try:
            _holder_of(spoilt, keys)[keys[-1]] = object()
        except (LookupError, TypeError):  # It lies in a section that is constructed already.
            return False
        try:
            return not same(self._make(spoilt), instance) and same(self._make(arguments), instance)
        except Exception:
            return True

    def _ignored_fields(self, arguments: Values, instance: object) -> Iterator[Finding]:
        for name in self._draft.keys() & arguments.keys() & self._schema.stored.keys():
            value = getattr(instance, name, ABSENT)
            is_default = same(value, self._schema.fields[name].shown_default())
            if (
                is_default
                and not same(value, arguments[name])
                and not self._is_read((name,), arguments, instance)
            ):
                title = self._schema.cls.__name__
                message = f"is ignored by {title}.from_dict; remove it, or mend that method"
                yield Finding((*self._keys, name), message, "unknown")

    def _after_refusal(self, error: Exception, arguments: Values, doubts: list[Finding]) -> object:
        """Where the class refuses what we doubted, our own message is the clearer one."""
        builder = self._builder
        unknown = [doubt for doubt in doubts if doubt.level == "unknown"]
        if unknown and not builder.strict:
            with contextlib.suppress(Exception):
                return self._make(self._without(unknown, arguments))
        refusals = explained(self._schema, error, arguments, self._keys)
        in_fields = [refusal for refusal in refusals if refusal.keys != self._keys]
        # pydantic names each field that it refuses, so it has taken the others.
        suspects = refusals if in_fields or not self._schema.kind.checks_types else []
        confirmed = [doubt for doubt in doubts if doubt in unknown or _overlaps(doubt, suspects)]
        self._forget([doubt for doubt in doubts if doubt not in confirmed])
        repeated = [refusal for refusal in in_fields if _overlaps(refusal, confirmed)]
        builder.findings += (refusal for refusal in refusals if refusal not in repeated)
        if not builder.has_failed(self._since):
            builder.findings += repeated
        return None

    def _without(self, unknown: list[Finding], arguments: Values) -> Values:
        fewer = copy_of(arguments)
        for keys in map(self._argument_of, unknown):
            with contextlib.suppress(LookupError, TypeError):
                del _holder_of(fewer, keys)[keys[-1]]
        return fewer

    def _forget(self, doubts: list[Finding]) -> None:
        findings = self._builder.findings
        findings[self._since :] = [finding for finding in findings[self._since :] if finding not in doubts]

    def _check_computed_alone(self, arguments: Values) -> None:
        if not self._schema.computed.isdisjoint(self._draft):
            with contextlib.suppress(Exception):  # The parent will meet the same error, and that is reported.
                instance = self._make(arguments)
                self._builder.findings += about_computed(self._builder, self._draft, instance, self._keys)


def uses_from_dict(draft: Draft, keys: Keys) -> bool:
    """The top class's own `from_dict` is never called, since it may be our caller."""
    return bool(draft.schema.from_dict and keys and draft)


def _reads_own_text(field: Field) -> bool:
    return field.declared.converts and all(type(member) in _READ_ALIKE for member in field.node.members)


def _is_passed_on(arguments: Values, keys: Keys, made: object) -> bool:
    """Whether a part of an argument is still there, as it was, in what the class has made of that."""
    given = value_at(arguments, keys)
    return len(keys) > 1 and given is not ABSENT and same(given, value_at(made, keys[1:]))


def _holder_of(arguments: Any, keys: Keys) -> Any:
    for key in keys[:-1]:
        arguments = arguments[key]
    return arguments


def _overlaps(finding: Finding, others: list[Finding]) -> bool:
    """Whether one of the others is about the same value, a part of it, or what holds it."""
    return any(finding.keys[: len(other.keys)] == other.keys[: len(finding.keys)] for other in others)
