"""Calling a section's class, which is the one way in which a config is made.

Some classes convert their own input: pydantic's, those of attrs with converters, and any with `from_dict`.
For these, a value that does not fit or a key that is no field is only a *doubt*, which the class may settle.
"""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.data import Draft
from cfgutil._config.engine.findings import Finding
from cfgutil._schema.classes import is_config_object, kind_of
from cfgutil._schema.classes.kind import MISSING, Values
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.copying import copy_of
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.given import ABSENT, Keys, Origin, Text, as_text
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.scalars import Bool, FilePath, Float, Int, Null, Str
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import nodes_along
from cfgutil._schema.schema import Schema
from cfgutil._schema.syntax import paths
from cfgutil._support.text import describe_error

if TYPE_CHECKING:
    from cfgutil._config.engine.build import Builder

_Make = Callable[[Values], object]


def construct(
    builder: Builder, section: Section, draft: Draft, arguments: Values, kept: Values, keys: Keys, since: int
) -> object:
    """The instance. The builder's findings from `since` on are those of its arguments."""
    schema = draft.schema
    # The top class's own `from_dict` may be our caller.
    uses_from_dict = bool(schema.from_dict and keys and draft)
    if uses_from_dict or schema.kind.converts:
        return _Conversion(builder, section, draft, keys, since, uses_from_dict).instance(arguments)
    if len(builder.findings) > since:
        if builder.has_failed(since):
            return builder.plain(draft)
        arguments = _fields_only(schema, arguments)
    if schema.kind.shape == "dict":  # A dict keeps the order in which its keys were given.
        arguments = {name: arguments[name] for name in (*kept, *draft, *arguments) if name in arguments}
    try:
        instance = schema.kind.construct(arguments)
    except Exception as error:
        builder.findings += _explained(schema, error, arguments, keys)
        return None
    if schema.computed:
        builder.findings += _about_computed(builder, draft, instance, keys)
    return instance


class _Conversion:
    """The construction of a class that converts its own input."""

    def __init__(
        self, builder: Builder, section: Section, draft: Draft, keys: Keys, since: int, uses_from_dict: bool
    ) -> None:
        self._builder = builder
        self._draft = draft
        self._schema = draft.schema
        self._keys = keys
        self._since = since
        self._uses_from_dict = uses_from_dict
        self._section = section

    def instance(self, arguments: Values) -> object:
        builder, schema = self._builder, self._schema
        findings = builder.findings[self._since :]
        if schema.kind.checks_types:
            arguments |= self._unread_text()
        unbuilt = None if self._uses_from_dict else self._section.unbuilt(schema, arguments)
        if unbuilt is not None:
            self._check_computed_alone(arguments)
            return unbuilt
        doubts = [finding for finding in findings if self._is_doubt(finding)]
        if any(finding.is_fatal(builder.strict) for finding in findings if finding not in doubts):
            return builder.plain(self._draft)
        if not (schema.kind.checks_types or self._uses_from_dict):
            arguments = _fields_only(schema, arguments)
        try:
            instance = self._make(arguments)
        except Exception as error:
            return self._after_refusal(error, arguments, doubts)
        settled = [doubt for doubt in doubts if self._is_settled(doubt, arguments, instance)]
        builder.findings[self._since :] = (finding for finding in findings if finding not in settled)
        if self._uses_from_dict:
            builder.findings += self._ignored_fields(arguments, instance)
        builder.findings += _about_computed(builder, self._draft, instance, self._keys)
        return instance

    def _unread_text(self) -> Values:
        """A validator that runs before the type gets a str as it was written, as it would from pydantic."""
        texts = {}
        for name, value in self._draft.items():
            field = self._schema.fields.get(name)
            if (
                field
                and field.declared.converts
                and isinstance(value, (str, Text))
                and as_text(value).is_quoted
            ):
                texts[name] = as_text(value).value
        return {
            name: text for name, text in texts.items() if not _is_ours_to_read(self._schema.node_of(name))
        }

    def _make(self, arguments: Values) -> object:
        """The class gets a copy, since it may change what it is given."""
        from_dict = self._schema.from_dict
        if from_dict is None or not self._uses_from_dict:
            return self._schema.kind.construct(copy_of(arguments))
        try:
            return from_dict(copy_of(arguments))
        except Exception:
            # One that was written for JSON builds its own sections, and looks its own Enums up.
            with contextlib.suppress(Exception):
                return from_dict(_as_json(arguments))
            raise

    def _is_doubt(self, finding: Finding) -> bool:
        if finding.level not in ("mismatch", "unknown", "undecided") or len(finding.keys) == len(self._keys):
            return False
        if self._uses_from_dict or self._schema.kind.checks_types:
            return True
        field = self._schema.fields.get(finding.keys[len(self._keys)])
        return field is not None and field.declared.converts

    def _is_settled(self, doubt: Finding, arguments: Values, instance: object) -> bool:
        keys = doubt.keys[len(self._keys) :]
        is_checked = self._schema.kind.checks_types and not self._uses_from_dict
        field = None if is_checked else self._schema.fields.get(keys[0])
        if field and not field.node.holds(getattr(instance, field.name, ABSENT)):
            return False
        if doubt.level != "unknown":
            return True
        depth = doubt.unknown_in[2] - len(self._keys) + 1 if doubt.unknown_in else len(keys)
        return self._matters(keys[:depth], arguments, instance)

    def _matters(self, keys: Keys, arguments: Values, instance: object) -> bool:
        """Whether the class reads the argument at `keys`. If so, it notices when that is spoilt."""
        spoilt = holder = copy_of(arguments)
        try:
            for key in keys[:-1]:
                holder = holder[key]
            holder[keys[-1]] = object()
        except (LookupError, TypeError):  # The key never reached the class.
            return False
        try:
            return not same(self._make(spoilt), instance) and same(self._make(arguments), instance)
        except Exception:
            return True

    def _ignored_fields(self, arguments: Values, instance: object) -> Iterator[Finding]:
        for name in self._draft.keys() & arguments.keys() & self._schema.stored.keys():
            value = getattr(instance, name, ABSENT)
            is_taken = same(value, arguments[name]) or not same(
                value, self._schema.fields[name].shown_default()
            )
            if not is_taken and not self._matters((name,), arguments, instance):
                message = (
                    f"is ignored by {self._schema.cls.__name__}.from_dict; remove it, or mend that method"
                )
                yield Finding((*self._keys, name), message, "unknown")

    def _after_refusal(self, error: Exception, arguments: Values, doubts: list[Finding]) -> object:
        """Where the class refuses what we doubted, our own message is the clearer one."""
        builder = self._builder
        unknown = [doubt for doubt in doubts if doubt.level == "unknown"]
        if unknown and not builder.strict:
            for doubt in unknown:
                _drop(
                    arguments,
                    doubt.keys[len(self._keys) : doubt.unknown_in[2] + 1 if doubt.unknown_in else None],
                )
            with contextlib.suppress(Exception):
                return self._make(arguments)
        refusals = _explained(self._schema, error, arguments, self._keys)
        confirmed = [doubt for doubt in doubts if any(_overlap(doubt, each) for each in refusals)]
        has_paths = any(each.keys != self._keys for each in refusals)
        stay = [*unknown, *confirmed] if has_paths or not self._schema.kind.checks_types else unknown
        others = [each for each in builder.findings[self._since :] if each not in doubts or each in stay]
        is_new = [
            each.keys == self._keys or not any(_overlap(doubt, each) for doubt in stay) for each in refusals
        ]
        builder.findings[self._since :] = [
            *others,
            *(each for each, new in zip(refusals, is_new, strict=True) if new),
        ]
        if not builder.has_failed(self._since):
            builder.findings += refusals
        return None

    def _check_computed_alone(self, arguments: Values) -> None:
        if not self._schema.computed.isdisjoint(self._draft):
            with contextlib.suppress(Exception):  # The parent will meet the same error, and that is reported.
                self._builder.findings += _about_computed(
                    self._builder, self._draft, self._make(arguments), self._keys
                )


def _is_ours_to_read(node: Node) -> bool:
    """Whether we write its values in a way that pydantic does not read, such as an Enum by its name."""
    return not all(
        type(member) in (Bool, Int, Float, Str, Null, FilePath, ListOf, DictOf) for member in node.members
    )


def is_way_to_write(builder: Builder, given: object, value: object) -> bool:
    """Whether `given` is `value`, or is how cfgutil or `dataclasses.asdict` would write it."""
    from cfgutil._schema.syntax import inline

    written = ANY.dump(value)
    if type(given) is Text and given.value in (str(written), inline.write(written)):
        return True
    data, findings = builder.attempt(ANY, given, ())
    if findings:
        return False
    if same(data, value) or same(ANY.dump(data), written):
        return True
    return is_config_object(value) and same(_as_json(data), _as_json(value))


def _as_json(value: Any) -> Any:
    """`value` with each section as a dict and each Enum as its name."""
    if is_config_object(value):
        kind = kind_of(type(value))
        stored = [each.name for each in kind.fields() if each.role == "stored"] if kind else []
        value = {name: getattr(value, name) for name in stored}
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_as_json, value))
    return value.name if isinstance(value, enum.Enum) else value


def _fields_only(schema: Schema, arguments: Values) -> Values:
    """Under `strict=False`, unknown keys are dropped."""
    return {name: value for name, value in arguments.items() if name in schema.fields}


def _drop(arguments: Any, keys: Keys) -> None:
    with contextlib.suppress(LookupError, TypeError):
        for key in keys[:-1]:
            arguments = arguments[key]
        del arguments[keys[-1]]


def _overlap(one: Finding, other: Finding) -> bool:
    length = min(len(one.keys), len(other.keys))
    return one.keys[:length] == other.keys[:length]


def _about_computed(builder: Builder, draft: Draft, instance: object, keys: Keys) -> Iterator[Finding]:
    """Other tools write computed fields too, so only a value that differs is a mistake."""
    for name in draft.schema.computed.intersection(draft):
        given = draft[name]
        is_given = given is not ABSENT and builder.plain(given) is not None
        if is_given and not is_way_to_write(builder, given, getattr(instance, name, ABSENT)):
            message = f"is computed by {draft.schema.cls.__name__}, so it cannot be set; remove it"
            yield Finding((*keys, name), message, "unknown")


def _explained(schema: Schema, error: Exception, arguments: Values, keys: Keys) -> list[Finding]:
    """What the class's own code raised, without the secrets that it may have quoted."""
    from cfgutil._schema.secrets import scrubbed

    findings = [Finding((*keys, *inner), text) for inner, text in schema.kind.problems(error, arguments)]
    for finding in findings:
        nodes = (
            [*nodes_along(root_of(schema.cls), finding.keys[len(keys) :])]
            if finding.message == MISSING
            else []
        )
        if nodes and nodes[-1]:
            finding.message, finding.level = f"is missing; give {nodes[-1][0].expected}", "missing"
    for problem in error.problems if isinstance(error, ConfigError) else ():
        inner = paths.steps_of(problem.path) if problem.path else ()
        origin = Origin(problem.source) if problem.source else None
        findings.append(Finding((*keys, *inner), problem.message, origin=origin))
    findings = findings or [Finding(keys, describe_error(error))]
    for finding in findings:
        finding.message = scrubbed(finding.message, schema, arguments)
    return findings
