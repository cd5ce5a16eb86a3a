"""Telling a file that is for Hydra to compose from any other."""

from __future__ import annotations

import os

from cfgutil._config.sources.files.untyped import as_plain
from cfgutil._schema.nodes.sections import Section


def is_tree(name: str, entries: dict[str, object], section: Section | None) -> bool:
    """Whether a YAML file is Hydra's. If its keys may be a class's own, it must name files that are there."""
    defaults, own = as_plain(entries.get("defaults")), as_plain(entries.get("hydra"))
    has_settings = isinstance(own, dict) and not has_field(section, "hydra")
    if has_settings and (section or own.keys() & {"job", "run", "searchpath", "sweep"}):
        return True
    if not isinstance(defaults, list):
        return False
    if not has_field(section, "defaults") and (section or "_self_" in defaults):
        return True
    names = (name_of(item).rpartition(" ")[2].partition("@")[0].lstrip("/") for item in defaults)
    places = (os.path.join(os.path.dirname(os.path.expanduser(name)), each) for each in names if each)
    return any(os.path.isdir(place) or os.path.isfile(f"{place}.yaml") for place in places)


def name_of(item: object) -> str:
    """The group or file that an item of a defaults list names, with its keywords."""
    return str(next(iter(item), "") if isinstance(item, dict) else item)


def has_field(section: Section | None, path: str) -> bool:
    return section is not None and any(schema.knows(path.partition(".")[0]) for schema in section.variants())
