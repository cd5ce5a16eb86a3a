"""A saved config as data: read by today's class, with its defaults filled in and nothing constructed."""

from __future__ import annotations

import contextlib
from typing import Any

from cfgutil._config.engine.build import build
from cfgutil._config.engine.build.defaults import FailedDefault, base_of, default_of
from cfgutil._config.engine.data import Draft, Failed
from cfgutil._config.stages import Merged
from cfgutil._schema.compile import ANY
from cfgutil._schema.given import ABSENT, TAG, Keys
from cfgutil._schema.nodes.node import Hidden, Node
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.schema import Field
from cfgutil._support.trees import walk


class AsData:
    """`dump` is merged data as the nodes would dump its config. `unknown` has the values of other keys."""

    def __init__(self, merged: Merged) -> None:
        self.unknown: dict[Keys, object] = {}
        self.dump = self._dump(merged.top.node, merged.top.value, (), None, ABSENT)

    def _dump(self, node: Node, value: Any, keys: Keys, field: Field | None, inherited: object) -> Any:
        if type(value) is Draft and (value.schema.kind.shape == "object" or not keys):
            return self._section(node, value, keys, field, inherited)
        if node.as_list and isinstance(value, list) and _has_drafts(value):
            items = enumerate(value)
            return [self._dump(node.part(n) or ANY, item, (*keys, n), None, ABSENT) for n, item in items]
        if node.as_dict and type(value) is not Draft and isinstance(value, dict) and _has_drafts(value):
            names = (ANY.dump_as(node.as_dict.key, node.as_dict.find_key(key)) for key in value)
            entries = zip(names, value.values(), strict=True)
            return {
                key: self._dump(node.as_dict.entry, item, (*keys, key), None, ABSENT) for key, item in entries
            }
        return ANY.dump_as(node, build(node, value, False, inherited, field, keys)[0])

    def _section(self, node: Any, draft: Draft, keys: Keys, field: Field | None, inherited: object) -> Fields:
        schema = draft.schema
        base: object = ABSENT
        with contextlib.suppress(FailedDefault):
            base = base_of(draft, field, inherited)
        kept = {} if base is ABSENT else base if isinstance(base, dict) else schema.values(base)
        fields = Fields(node.as_section, schema)
        if schema is not node.as_section.sole or node.takes_dict:
            fields[TAG] = schema.cls
        for name, inner in schema.stored.items():
            fields[name] = self._field(inner, draft.get(name, ABSENT), (*keys, name), kept.get(name, ABSENT))
        for key in (key for key in draft if not schema.knows(key)):
            value, _ = build(ANY, draft[key], strict=False)
            if schema.kind.keeps_unknown_keys:
                fields[key] = ANY.dump(value)
            else:
                self.unknown[*keys, key] = value
        return fields

    def _field(self, field: Field, value: object, keys: Keys, inherited: object) -> object:
        if field.node.secret:
            return Hidden(build(field.node, value, strict=False)[0])
        if value is ABSENT and inherited is not ABSENT:
            return ANY.dump_as(field.node, inherited)
        if value is ABSENT and type(default := default_of(field)) is not Failed:
            value = default
        return self._dump(field.node, value, keys, field, inherited)


def _has_drafts(value: object) -> bool:
    return Draft in map(type, walk(value))
