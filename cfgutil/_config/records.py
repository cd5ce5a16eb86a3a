"""A saved config as data: read by today's class, with its defaults filled in and nothing constructed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cfgutil._config.engine.build import build
from cfgutil._config.engine.build.defaults import FailedDefault, base_of, default_of
from cfgutil._config.engine.data import Draft, Failed, Layer
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.origins import givers
from cfgutil._schema.compile import ANY
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, TAG, Keys
from cfgutil._schema.nodes.node import PLAIN, Hidden, Node
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.schema import Field
from cfgutil._support.text import shown
from cfgutil._support.trees import walk

if TYPE_CHECKING:
    from cfgutil._config.stages import Loaded, Merged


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


def altered_in_runs(loaded: Loaded) -> list[Finding]:
    """The values of a run that its class has changed once more, as `self.lr *= 2` does."""
    layers = loaded.merged.layers
    altered = {
        keys: pair
        for keys, pair in _differences(loaded)
        if any(layer.source.kind == "run" for layer, _ in [*givers(layers, keys)][:1])
    }
    if altered:
        # A later source may rightly change what the class computes, so the run is also tried by itself.
        runs = [layer for layer in layers if layer.source.kind == "run" and not layer.keys]
        alone = type(loaded)(loaded.merged.top.node, ABSENT, runs) if runs else loaded
        if not any(finding.is_fatal() for finding in alone.findings):
            still = dict(_differences(alone))
            altered = {keys: pair for keys, pair in altered.items() if keys in still}
    findings = [Finding(keys, _about_altered(*pair)) for keys, pair in altered.items()]
    return [*findings, *_lost_in_runs(loaded)]


def _lost_in_runs(loaded: Loaded) -> Iterator[Finding]:
    """The InitVars of a run that had another value than their default, and that no source gives."""
    layers, root = loaded.merged.layers, loaded.merged.top.node
    for run in (layer for layer in layers if layer.source.left_out and not layer.keys):
        from cfgutil._config.init_vars import lost_init_vars

        def load(run: Layer = run) -> Loaded:
            return type(loaded)(root, ABSENT, [run])

        if any(finding.is_fatal() for finding in load().findings):
            continue
        for keys in lost_init_vars(run.source.left_out, lambda: load().config):
            if not any(givers(layers, keys)):
                yield Finding(keys, "is an InitVar, which the run had with another value; give it again")


def _about_altered(saved: object, now: object) -> str:
    return (
        f"was {shown(saved)} in the run, and the class's own code would turn that into {shown(now)}; "
        "give the value that it was computed from"
    )


def _differences(loaded: Loaded) -> Iterator[tuple[Keys, tuple[object, object]]]:
    return _differing(AsData(loaded.merged).dump, loaded.merged.top.node.dump(loaded.config), ())


def _differing(old: Any, new: Any, keys: Keys) -> Iterator[tuple[Keys, tuple[object, object]]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in (key for key in old if key in new):
            yield from _differing(old[key], new[key], (*keys, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differing(*pair, (*keys, index))
    elif (type(old) in PLAIN or isinstance(old, (str, list))) and not same(old, new):
        yield keys, (old, new)
