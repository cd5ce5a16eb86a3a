"""Reading whatever a user gives as a source: a mapping, an instance, a file, a run or a preset's name."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator

from cfgutil._config.engine.data import Source
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import ConfigError, NotAConfig, Problem
from cfgutil._schema.foreign import as_source, is_mapping
from cfgutil._schema.given import Keys, patch_at
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Schema
from cfgutil._support.text import describe_error


def read_sources(
    given: Iterable[object], root: Section, problems: list[Problem], references: bool = True
) -> list[Source]:
    """Read the sources, and add what is wrong with them to `problems`.

    If a file cannot be read at all there is no point in going on, so this raises a `ConfigError`.
    """
    sources: list[Source] = []
    is_complete = True
    for number, each in enumerate(given, 1):
        value = each if type(each) is dict else as_source(each)
        if type(value) is dict or not isinstance(value, (str, os.PathLike)):
            sources.append(object_source(value, f"source {number}"))
            continue
        from cfgutil._config.sources.named import NamedSources

        files = NamedSources(root, problems, references)
        files.add_source(value)
        is_complete &= files.is_complete
        sources += files.sources
    if not is_complete:
        raise ConfigError(root.name, problems)
    for source in sources:
        source.references = references
    return sources


def object_source(value: object, name: str = "") -> Source:
    """The source of a mapping, a ConfigDict or an instance. `name` is the origin of its values."""
    if type(value) is not dict:
        value = as_source(value)
        if not (is_mapping(value) or is_config_class(type(value))):
            kind = "class" if isinstance(value, type) else type(value).__name__
            hint = "; load and override take files" if isinstance(value, (str, os.PathLike)) else ""
            raise NotAConfig(f"expected a mapping, a ConfigDict or a dataclass instance, got a {kind}{hint}")
    return Source("python", name, value)


def environment_sources(root: Section) -> list[Source]:
    """What the `BaseSettings` among a class and its sections read by themselves. It is the lowest layer."""
    if "pydantic_settings" not in sys.modules or root.sole is None:
        return []
    try:
        return list(_environment(root.sole, (), ()))
    except ValueError as error:
        raise ConfigError(root.name, [Problem("", describe_error(error), "environment")]) from None


def _environment(schema: Schema, keys: Keys, within: tuple[Schema, ...]) -> Iterator[Source]:
    for name in schema.nested:
        inner = schema.fields[name].implied_schema()
        if inner and inner not in within:
            yield from _environment(inner, (*keys, name), (*within, schema))
    for name, values in schema.kind.environment():
        if values:
            yield Source("python", name, patch_at(keys, values))
