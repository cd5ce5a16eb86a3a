"""Constructing each section, once, from what the layers gave it and from its defaults."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
from collections.abc import Mapping
from typing import Any

from cfgutil._config import variants
from cfgutil._config.merge import draft_of
from cfgutil._config.reader import Reader
from cfgutil._config.unset import without_unset
from cfgutil._schema import paths
from cfgutil._schema.fields import Field, Plan, Schema
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, Draft, Given, Patch, Text
from cfgutil._schema.node import Mismatch
from cfgutil._schema.paths import At
from cfgutil._schema.problems import ConfigError, Problem
from cfgutil._schema.sections import Section
from cfgutil._schema.values import IMMUTABLE, clone, is_instance
from cfgutil._support.text import describe_error

_MOST_SUGGESTIONS = 100
_USES_TO_UNROLL = 50


class Builder(Reader):
    def build(self) -> Any:
        """The checked config. Raises `ConfigError`."""
        config = self.read(self.root, self.merged, None)
        self.report.finish()
        return config

    def section(self, node: Section, value: Any, at: At) -> Any:
        """A plain mapping of fields, with no default under it and no class to choose, needs no merge."""
        schema = node.sole
        entries: Any = value
        if type(value) is not dict:
            if type(value) is Draft:
                return self._from_draft(node, value, at)
            entries = entries_of(value)  # Only for a ConfigDict is that another object.
            if entries is value or not schema or node.subclasses():
                return self._from_other(node, value, at)
            entries = without_unset(schema, entries, at, self.report)
        if schema:
            plan = schema.plan
            if plan.unrolled and (built := plan.unrolled(self, entries, at)) is not ABSENT:
                return built
            if plan.is_direct(entries) and not plan.subclasses():
                return self._from_direct(plan, entries, at)
        return self._from_other(node, value, at)

    def _from_direct(self, plan: Plan, entries: dict[str, Any], at: At) -> Any:
        plan.uses += 1
        if plan.uses == _USES_TO_UNROLL:
            from cfgutil._config.unroll import unroll

            unroll(plan)
        return self._construct(plan, entries, at, None, len(self.report.problems))

    def _from_other(self, node: Section, value: Any, at: At) -> Any:
        given = Given(value, paths.origin_of(at))
        if node.holds(value) and is_instance(value):
            return self._from_draft(node, draft_of(node, given), at)
        if node.holds(value):
            return self.plain(value, at)
        if isinstance(value, str):
            given = node.unfold(Text(value, given.origin, final=True)) or given
        if is_mapping(given.value) and not is_instance(value):
            draft = self.merger(at).merge(node, None, given, at).value
            if type(draft) is Draft:
                return self._from_draft(node, draft, at)
        raise Mismatch(variants.hint_for(node, value))

    def _from_draft(self, node: Section, draft: Draft, at: At) -> Any:
        if draft.refusal:
            return self.report.problems.append(draft.refusal)
        if draft.schema is None and (draft := self.merger(at).settle(node, draft, at)).schema is None:
            return self.fail(at, variants.why_undecided(node, draft))
        schema, base = draft.schema, draft.base
        if not draft and base is not None:
            return clone(base.value)
        if schema.from_dict and paths.keys_of(at):
            return self._by_from_dict(draft, at)
        before = len(self.report.problems)
        if not draft.keys() <= schema.fields.keys():
            self._refuse_unknown(node, draft, at)
        return self._construct(schema.plan, draft, at, base, before)

    def _construct(
        self, plan: Plan, entries: Mapping[str, Any], at: At, base: Given | None, before: int
    ) -> Any:
        """Read each field, and call the class unless there are then more problems than `before`."""
        values = []
        for name, exact, field in plan.steps:
            value = entries.get(name, ABSENT)
            if value is ABSENT:
                value = getattr(base.value, name, ABSENT) if base else field.constant
                if type(value) not in IMMUTABLE:
                    value = self._default(field, (at, name)) if value is ABSENT else clone(value)
            elif field.needs_care and type(value) not in exact:
                value = self.read_field(field, value, (at, name))
            elif type(value) not in exact:
                value = self.read(field.node, value, (at, name))
            values.append(value)
        if len(self.report.problems) > before:
            return None
        try:
            if base is None or not plan.schema.has_post_init:
                return plan.make(*values)
            from cfgutil._config.rerun import construct_again

            return construct_again(plan.schema, base.value, _by_name(plan, values), entries, at, self.report)
        except Exception as error:
            return self.failed(plan, values, error, at)

    def failed(self, plan: Plan, values: list[Any], error: Exception, at: At) -> None:
        self._raised(plan.schema, _by_name(plan, values), error, at)

    def _default(self, field: Field, at: At) -> Any:
        if field.default_schema:
            return self._construct(field.default_schema.plan, {}, at, None, len(self.report.problems))
        return self.read(field.node, self.start(field, None, at), at)

    def _by_from_dict(self, draft: Draft, at: At) -> Any:
        schema, base, before = draft.schema, draft.base, len(self.report.problems)
        values = {name: clone(getattr(base.value, name)) for name in schema.stored} if base else {}
        for key, given in draft.items():
            field = schema.fields.get(key)
            value = self.attempt(field.node, given, (at, key)) if field else ABSENT
            values[key] = self.plain(given, (at, key)) if value is ABSENT else value
        if len(self.report.problems) > before:
            return None
        try:
            return schema.from_dict(clone(values))
        except Exception as error:
            # One that was written for JSON builds its own sections, and looks its own Enums up.
            with contextlib.suppress(Exception):
                return schema.from_dict(_as_written(values))
            return self._raised(schema, values, error, at)

    def _refuse_unknown(self, node: Section, draft: Draft, at: At) -> None:
        from cfgutil._config.suggestions import about_unknown

        for key, given in draft.items():
            if key not in draft.schema.fields:
                for keys, leaf in _ends([key], given):
                    message = "unknown key"
                    if sum(self.report.mark()) < _MOST_SUGGESTIONS:
                        message = about_unknown(self.root, node, draft.schema, paths.keys_of(at), keys)
                    self.report.refuse((paths.under(at, keys), leaf), message, "dropped")

    def _raised(self, schema: Schema, values: dict[str, Any], error: Exception, at: At) -> None:
        """Note what the class's own code raised."""
        from cfgutil._config.secrets import scrubbed

        inner = error.problems if isinstance(error, ConfigError) else []
        here = paths.join(paths.keys_of(at))
        for problem in inner or [Problem("", describe_error(error))]:
            path = ".".join(filter(None, (here, problem.path)))
            message = scrubbed(problem.message, schema, values)
            self.report.problems.append(Problem(path, message, problem.source or paths.origin_of(at)))


def _by_name(plan: Plan, values: list[Any]) -> dict[str, Any]:
    return dict(zip(plan.schema.fields, values, strict=True))


def _as_written(value: Any) -> Any:
    """`value` with each dataclass as a dict and each Enum as its name."""
    if is_instance(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_as_written, value))
    return value.name if isinstance(value, enum.Enum) else value


def _ends(keys: list[Any], given: Any) -> list[tuple[list[Any], Given]]:
    """The dotted paths that were written under an unknown key, so that each is reported as it was typed."""
    inner = given.value
    if type(inner) is not Patch or not inner or not all(isinstance(part, Given) for part in inner.values()):
        return [(keys, given)]
    return [end for key, part in inner.items() for end in _ends([*keys, key], part)]
