"""Whether a config that was loaded from a run is the one that the run had."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from cfgutil._config.as_data import AsData
from cfgutil._config.engine.data import Layer
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.origins import givers
from cfgutil._config.init_vars import lost_init_vars
from cfgutil._config.stages import Loaded
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, Keys
from cfgutil._schema.nodes.node import PLAIN
from cfgutil._support.text import shown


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
        alone = Loaded(loaded.merged.top.node, ABSENT, runs) if runs else loaded
        if not any(finding.is_fatal() for finding in alone.findings):
            still = dict(_differences(alone))
            altered = {keys: pair for keys, pair in altered.items() if keys in still}
    findings = [Finding(keys, _about_altered(*pair)) for keys, pair in altered.items()]
    return [*findings, *_lost_in_runs(loaded)]


def _lost_in_runs(loaded: Loaded) -> Iterator[Finding]:
    """The InitVars of a run that had another value than their default, and that no source gives."""
    layers, root = loaded.merged.layers, loaded.merged.top.node
    for run in (layer for layer in layers if layer.source.left_out and not layer.keys):

        def load(run: Layer = run) -> Loaded:
            return Loaded(root, ABSENT, [run])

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
