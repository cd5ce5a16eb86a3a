"""Calling a section's class, which is the one way in which a config is made."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.data import Draft
from cfgutil._config.engine.findings import Finding
from cfgutil._schema.classes import is_config_object, kind_of
from cfgutil._schema.classes.kind import MISSING, Values
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.given import ABSENT, Keys, Origin, Text
from cfgutil._schema.options import nodes_along
from cfgutil._schema.schema import Schema
from cfgutil._schema.syntax import paths
from cfgutil._support.text import describe_error

if TYPE_CHECKING:
    from cfgutil._config.engine.build import Builder


def construct(
    builder: Builder, draft: Draft, arguments: Values, kept: Values, keys: Keys, since: int
) -> object:
    """The instance. The builder's findings from `since` on are those of its arguments."""
    schema = draft.schema
    if len(builder.findings) > since:
        if builder.has_failed(since):
            return builder.plain(draft)
        arguments = fields_only(schema, arguments)
    if schema.kind.shape == "dict":  # A dict keeps the order in which its keys were given.
        arguments = {name: arguments[name] for name in (*kept, *draft, *arguments) if name in arguments}
    try:
        instance = schema.kind.construct(arguments)
    except Exception as error:
        builder.findings += explained(schema, error, arguments, keys)
        return None
    if schema.computed:
        builder.findings += about_computed(builder, draft, instance, keys)
    return instance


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
    return is_config_object(value) and same(as_json(data), as_json(value))


def as_json(value: Any) -> Any:
    """`value` with each section as a dict and each Enum as its name."""
    if is_config_object(value):
        kind = kind_of(type(value))
        stored = [each.name for each in kind.fields() if each.role == "stored"] if kind else []
        value = {name: getattr(value, name) for name in stored}
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(as_json, value))
    return value.name if isinstance(value, enum.Enum) else value


def fields_only(schema: Schema, arguments: Values) -> Values:
    """Under `strict=False`, unknown keys are dropped."""
    return {name: value for name, value in arguments.items() if name in schema.fields}


def about_computed(builder: Builder, draft: Draft, instance: object, keys: Keys) -> Iterator[Finding]:
    """Other tools write computed fields too, so only a value that differs is a mistake."""
    for name in draft.schema.computed.intersection(draft):
        given = draft[name]
        is_given = given is not ABSENT and builder.plain(given) is not None
        if is_given and not is_way_to_write(builder, given, getattr(instance, name, ABSENT)):
            message = f"is computed by {draft.schema.cls.__name__}, so it cannot be set; remove it"
            yield Finding((*keys, name), message, "unknown")


def explained(schema: Schema, error: Exception, arguments: Values, keys: Keys) -> list[Finding]:
    """What the class's own code raised, without the secrets that it may have quoted."""
    from cfgutil._schema.secrets import scrubbed

    findings = [Finding((*keys, *inner), text) for inner, text in schema.kind.problems(error, arguments)]
    for finding in findings:
        is_missing = finding.message == MISSING
        nodes = list(nodes_along(root_of(schema.cls), finding.keys[len(keys) :])) if is_missing else []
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
