"""Every kind of source as a layer."""

from __future__ import annotations

import os
import sys
import types
from collections.abc import Iterable, Sequence

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import ConfigError, NotAConfig, Problem
from cfgutil._schema.foreign import is_mapping, means_no_default
from cfgutil._schema.given import Given, Origin
from cfgutil._schema.nodes.sections import Section
from cfgutil._support.extras import loaded


class Layer:
    """What one source gives: a mapping or an instance, or for a command line one mapping for each flag."""

    __slots__ = ("has_references", "mappings")

    def __init__(self, mappings: Sequence[Given], has_references: bool = False) -> None:
        self.mappings = mappings
        self.has_references = has_references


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
            from cfgutil._config.sources.files import read_file

            files = read_file(source, problems, references)
            is_complete &= files.is_complete
            layers += (Layer([mapping], files.has_references) for mapping in files.mappings)
        else:
            layers.append(layer_of(source, f"source {number}"))
    if not is_complete:
        raise ConfigError(root.name, problems)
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


def as_source(source: object) -> object:
    """An OmegaConf config or a namespace as plain data, and a run as its folder. Anything else as it is."""
    if type(source).__module__.startswith("cfgutil.") and hasattr(source, "directory"):
        if source.directory is None:
            raise NotAConfig("this run has no directory, so it has saved no config")
        return source.directory
    if isinstance(source, loaded("omegaconf", "DictConfig")):
        return _without_missing(sys.modules["omegaconf"].OmegaConf.to_container(source, resolve=True))
    if isinstance(source, (types.SimpleNamespace, loaded("argparse", "Namespace"))):
        return {name: as_source(value) for name, value in vars(source).items()}
    return source


def _without_missing(data: object) -> object:
    """OmegaConf raises when a `???` is read."""
    if not isinstance(data, dict):
        return data
    return {key: _without_missing(item) for key, item in data.items() if not means_no_default(item)}
