"""The way from sources to a config: normalise, merge, supply the needs, and build."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.engine.build import build
from cfgutil._config.engine.data import Layer, Source, find_all, is_need
from cfgutil._config.engine.examples import is_ambiguous
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.merge import merge_all
from cfgutil._config.engine.normalise import normalise
from cfgutil._config.engine.places import Place
from cfgutil._config.formulas import Formula, with_formulas
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import ABSENT, MAX_DEPTH, Keys
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import moves_in


class Merged:
    """Layers on top of the instance `base`, if there is one, merged and ready to be built."""

    formulas: Sequence[Formula] = ()

    def __init__(self, root: Node, base: object, layers: Sequence[Layer], strict: bool) -> None:
        self.layers = list(layers) or [normalise(root, Source("python", "", {}))]
        self.top = Place(root, merge_all(root, [layer.data for layer in self.layers]), inherited=base)
        found = find_all(self.top.value) if any(layer.may_have_needs for layer in self.layers) else ()
        if any(is_need(value) or is_ambiguous(value) for _, value in found):
            from cfgutil._config.needs import supply_needs

            self.formulas = supply_needs(self.top, self.layers, strict)


class Loaded:
    """A config, with what it was built from. If one of the findings is fatal, the config is of no use."""

    def __init__(self, root: Node, base: object, layers: Sequence[Layer], strict: bool = True) -> None:
        layers, untouched = with_formulas(base, layers)
        try:
            self.merged = _with_links_followed(Merged(root, base, layers, strict), layers, strict)
            self.config, findings = build(root, self.merged.top.value, strict, base)
        except RecursionError:
            raise _too_deep(root) from None
        self.formulas = [*untouched, *self.merged.formulas]
        self.findings = [finding for layer in self.merged.layers for finding in layer.findings] + findings

    def origin(self, keys: Keys) -> str:
        """Where the value at `keys` came from, as `explain` says it."""
        from cfgutil._config.explain import explain_value

        return explain_value(self.merged.top, self.merged.layers, keys)


def layer_of(root: Section, source: Source) -> Layer:
    findings: list[Finding] = []
    try:
        if moves_in(root) and not source.keys:
            from cfgutil._config.engine.moves import with_moves

            source = with_moves(root, source, findings)
        layer = normalise(root, source)
    except RecursionError:
        raise _too_deep(root) from None
    layer.findings += findings
    return layer


def read_alone(node: Node, value: object) -> Loaded:
    """What a type makes of a value, outside any config."""
    return Loaded(node, ABSENT, [normalise(node, Source("flags", "", value))])


def _with_links_followed(merged: Merged, layers: Sequence[Layer], strict: bool) -> Merged:
    """What a ConfigDict computes from values that later layers change is one more layer."""
    if not any(is_configdict(value) for layer in merged.layers[:-1] for value in layer.source.values):
        return merged
    from cfgutil._config.configdict.links import with_recomputed

    more = with_recomputed(layers, merged.top, merged.layers)
    return Merged(merged.top.node, merged.top.inherited, more, strict) if len(more) > len(layers) else merged


def _too_deep(root: Node) -> ConfigError:
    message = f"the values hold themselves, or go more than {MAX_DEPTH} levels deep"
    return ConfigError(root.name, [Problem("", message)])
