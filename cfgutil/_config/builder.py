"""Constructing each section, once, from what the layers gave it and from its defaults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cfgutil._config import variants
from cfgutil._config.merge import draft_of
from cfgutil._config.reader import Reader
from cfgutil._config.unset import without_unset
from cfgutil._schema import paths
from cfgutil._schema.fields import Schema
from cfgutil._schema.foreign import entries_of, is_configdict, is_mapping
from cfgutil._schema.given import ABSENT, Draft, Given, Patch, Text
from cfgutil._schema.node import Mismatch
from cfgutil._schema.paths import At
from cfgutil._schema.problems import ConfigError, Problem, told
from cfgutil._schema.sections import Section
from cfgutil._schema.values import IMMUTABLE, clone, is_instance

_MOST_SUGGESTIONS = 100


class Builder(Reader):
    def build(self) -> Any:
        """The checked config. Raises `ConfigError`."""
        config = self.read(self.root, self.merged, None)
        self.report.finish()
        return config

    def section(self, node: Section, value: Any, at: At) -> Any:
        schema = node.sole
        if schema and (type(value) is dict or is_configdict(value)) and not node.may_vary():
            # A mapping of fields alone, with nothing to go under it, is its own draft.
            entries = value if type(value) is dict else entries_of(value)
            if schema.direct.issuperset(entries) and not schema.from_dict:
                if entries is not value:
                    entries = without_unset(schema, entries, at, self.report)
                return self._construct(schema, entries, at)
        if type(value) is Draft:
            return self._from_draft(node, value, at)
        return self._from_other(node, value, at)

    def _from_other(self, node: Section, value: Any, at: At) -> Any:
        given = Given(value, paths.origin_of(at))
        if node.holds(value):
            return (
                self._from_draft(node, draft_of(node, given), at)
                if is_instance(value)
                else self.plain(value, at)
            )
        if isinstance(value, str):
            given = node.unfold(Text(value, given.origin, final=True)) or given
        if is_mapping(given.value) and not is_instance(value):
            draft = self.merger().merge(node, None, given, at).value
            if type(draft) is Draft:
                return self._from_draft(node, draft, at)
        raise Mismatch(variants.hint_for(node, value))

    def _from_draft(self, node: Section, draft: Draft, at: At) -> Any:
        if draft.refusal:
            return self.report.problems.append(draft.refusal)
        if draft.schema is None and (draft := self.merger().settle(node, draft, at)).schema is None:
            return self.fail(at, variants.why_undecided(node, draft))
        schema, base = draft.schema, draft.base
        if not draft and base is not None:
            return clone(base.value)
        if schema.from_dict and not draft.is_default and paths.keys_of(at):
            return self._by_from_dict(draft, at)
        entries: Mapping[str, Any] = draft
        if not schema.fields.keys() >= draft.keys():
            entries = {name: given for name, given in draft.items() if name in schema.fields}
            self._refuse_unknown(node, draft, at)
        return self._construct(
            schema, entries, at, base, len(entries) == len(draft) or not self.report.strict
        )

    def _construct(
        self,
        schema: Schema,
        entries: Mapping[str, Any],
        at: At,
        base: Given | None = None,
        sound: bool = True,
    ) -> Any:
        problems, exact, fields = self.report.problems, schema.exact, schema.fields
        before = len(problems)
        values = {**entries}
        for name, value in entries.items():
            if type(value) not in exact[name]:
                field = fields[name]
                if field.needs_care:
                    values[name] = self.read_field(field, value, (at, name))
                else:
                    values[name] = self.read(field.node, value, (at, name))
        if len(values) < len(fields):
            self._fill(schema, values, base, at)
        if len(problems) > before or not sound:
            return None
        try:
            if base is None or not schema.has_post_init:
                return schema.cls(**values)
            from cfgutil._config.rerun import construct_again

            return construct_again(schema, base.value, values, entries, at, self.report)
        except Exception as error:
            return self._failed(schema, values, error, at)

    def _fill(self, schema: Schema, values: dict[str, Any], base: Given | None, at: At) -> None:
        """Add what was not given, except the defaults that `__init__` supplies just as well."""
        for name, field in schema.fields.items():
            if name in values:
                continue
            if base is not None and (value := getattr(base.value, name, ABSENT)) is not ABSENT:
                values[name] = value if type(value) in IMMUTABLE else clone(value)
            elif not field.is_implied:
                values[name] = self.read(field.node, self.start(field, None, (at, name)), (at, name))

    def _by_from_dict(self, draft: Draft, at: At) -> Any:
        schema, before = draft.schema, len(self.report.problems)
        kept = schema.kept_fields() if draft.base else ()
        values = {name: clone(getattr(draft.base.value, name)) for name, _ in kept}  # type: ignore[union-attr]
        for key, given in draft.items():
            value = (
                self.attempt(schema.fields[key].node, given, (at, key)) if key in schema.fields else ABSENT
            )
            values[key] = self.plain(given, (at, key)) if value is ABSENT else value
        try:
            return schema.from_dict(values) if len(self.report.problems) == before else None
        except Exception as error:
            return self._failed(schema, values, error, at)

    def _refuse_unknown(self, node: Section, draft: Draft, at: At) -> None:
        from cfgutil._config.suggestions import about_unknown

        for key, given in draft.items():
            if key not in draft.schema.fields:
                for keys, leaf in _ends([key], given):
                    message = "unknown key"
                    if sum(self.report.mark()) < _MOST_SUGGESTIONS:
                        message = about_unknown(self.root, node, draft.schema, paths.keys_of(at), keys)
                    self.report.refuse((paths.under(at, keys), leaf), message, "dropped")

    def _failed(self, schema: Schema, values: dict[str, Any], error: Exception, at: At) -> None:
        """Note what the class's own code raised."""
        from cfgutil._config.secrets import scrubbed

        inner = error.problems if isinstance(error, ConfigError) else []
        here = paths.join(paths.keys_of(at))
        for problem in inner or [Problem("", told(error))]:
            path = ".".join(filter(None, (here, problem.path)))
            message = scrubbed(problem.message, schema, values)
            self.report.problems.append(Problem(path, message, problem.source or paths.origin_of(at)))


def _ends(keys: list[Any], given: Any) -> list[tuple[list[Any], Given]]:
    """The dotted paths that were written under an unknown key, so that each is reported as it was typed."""
    if type(given.value) is not Patch or not all(isinstance(inner, Given) for inner in given.value.values()):
        return [(keys, given)]
    return [end for key, inner in given.value.items() for end in _ends([*keys, key], inner)] or [
        (keys, given)
    ]
