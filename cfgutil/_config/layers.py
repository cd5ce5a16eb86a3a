"""Every kind of source as a layer, and layers merged in order."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

from cfgutil._config.merge import Merger
from cfgutil._config.report import Report
from cfgutil._schema.foreign import is_mapping, means_no_default
from cfgutil._schema.given import Given
from cfgutil._schema.node import Node
from cfgutil._schema.problems import WrongKind
from cfgutil._schema.values import is_instance
from cfgutil._support.extras import loaded

Layer = Sequence[Given]
"""The mappings that one source gives. Only a command line has more than one: one for each flag."""


def layers_of(sources: Sequence[Any], report: Report, references: bool = True) -> list[Layer]:
    """Read the sources. If a file cannot be read at all, there is no point in going on, so this raises."""
    layers: list[Layer] = []
    is_complete = True
    for number, source in enumerate(sources, 1):
        if isinstance(source, (str, os.PathLike)):
            from cfgutil._config.files import read_file

            documents = read_file(source, report.problems, references)
            is_complete &= documents is not None
            layers += ([document] for document in documents or ())
        else:
            layers.append(layer_of(source, f"source {number}"))
    if not is_complete:
        report.give_up()
    return layers


def layer_of(source: Any, origin: str) -> Layer:
    if type(source) is dict:
        return [Given(source, origin)]
    if not (is_mapping(source) or is_instance(source)):
        kind = "class" if isinstance(source, type) else type(source).__name__
        hint = "; load and override take files" if isinstance(source, (str, os.PathLike)) else ""
        raise WrongKind(f"expected a mapping, a ConfigDict or a dataclass instance, got a {kind}{hint}")
    if isinstance(source, loaded("omegaconf", "DictConfig")):
        source = _without_missing(sys.modules["omegaconf"].OmegaConf.to_container(source, resolve=True))
    return [Given(source, origin)]


def _without_missing(data: Any) -> Any:
    """OmegaConf raises when a `???` is read."""
    if not isinstance(data, dict):
        return data
    return {key: _without_missing(item) for key, item in data.items() if not means_no_default(item)}


def merged(root: Node, start: Given | None, layers: Sequence[Layer], report: Report) -> Given:
    """The layers, each over the last, and all of them over `start`."""
    if start is None and len(layers) == 1 and len(layers[0]) == 1:
        return layers[0][0]
    for layer in layers:
        merger = Merger(report)
        for given in layer:
            start = merger.merge(root, start, given, None)
    return start or Given({}, "")
