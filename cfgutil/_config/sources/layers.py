"""Every kind of source as a layer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import ConfigError, NotAConfig, Problem
from cfgutil._schema.foreign import as_source, is_mapping
from cfgutil._schema.given import Given, Origin
from cfgutil._schema.nodes.sections import Section


class Layer:
    """What one source gives: a mapping or an instance, or for a command line one mapping for each flag."""

    __slots__ = ("has_references", "mappings", "takes_references")

    def __init__(self, mappings: Sequence[Given], has_references: bool = False) -> None:
        self.mappings = mappings
        self.has_references = has_references
        self.takes_references = True  # Whether they are read in a file that the layer names for a section.


def layers_of(
    sources: Iterable[object], root: Section, problems: list[Problem], references: bool = True
) -> list[Layer]:
    """Read the sources, and add what is wrong with them to `problems`.

    If a file cannot be read at all there is no point in going on, so this raises a `ConfigError`.
    """
    layers: list[Layer] = []
    is_complete = True
    for number, source in enumerate(sources, 1):
        if type(source) is not dict:
            source = as_source(source)  # noqa: PLW2901
        if isinstance(source, (str, os.PathLike)):
            from cfgutil._config.sources.named import Named

            files = Named(root, problems, references)
            files.add_source(source)
            is_complete &= files.is_complete
            layers += (Layer([mapping], files.has_references) for mapping in files.mappings)
        else:
            layers.append(layer_of(source, f"source {number}"))
    if not is_complete:
        raise ConfigError(root.name, problems)
    if not references:
        for layer in layers:
            layer.takes_references = False
    return layers


def layer_of(source: object, name: str = "") -> Layer:
    """The layer of a mapping, a ConfigDict or an instance. `name` is the origin of its values."""
    if type(source) is not dict:
        source = as_source(source)
        if not (is_mapping(source) or is_config_class(type(source))):
            kind = "class" if isinstance(source, type) else type(source).__name__
            hint = "; load and override take files" if isinstance(source, (str, os.PathLike)) else ""
            raise NotAConfig(f"expected a mapping, a ConfigDict or a dataclass instance, got a {kind}{hint}")
    return Layer([Given(source, Origin("python", name))])
