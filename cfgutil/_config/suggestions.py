"""What to say about a key that its section does not have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cfgutil._config.outline import places
from cfgutil._schema import paths
from cfgutil._schema.fields import Schema
from cfgutil._schema.given import TAG
from cfgutil._schema.node import Node
from cfgutil._schema.sections import Section
from cfgutil._support.text import closest


def about_unknown(root: Node, section: Section, schema: Schema, above: list[Any], keys: list[Any]) -> str:
    """`keys` is the unknown key, which lies under `above`, and the rest of its path."""
    if keys[0] == "_base_":
        return (
            "_base_ belongs at the top of a data file; for one section, write `section: !include file.yaml`"
        )
    if others := section.fitting(keys[:1]) if section.may_vary() else []:
        names = " or ".join(map(section.tag_of, others))
        return f"unknown key for {section.tag_of(schema)}; it fits {names}, which you can choose with {TAG}"
    sibling = closest(str(keys[0]), schema.fields)
    moved = None if sibling and len(keys) > 1 else _same_name(root, [*above, *keys])
    near = moved or (
        paths.join([*above, sibling, *keys[1:]]) if sibling else nearest_path(root, [*above, *keys])
    )
    if near:
        return f"unknown key; did you mean {near}?"
    listed = ", ".join(schema.fields) or "no fields"
    return f"unknown key; {schema.cls.__name__} has {listed}" if len(listed) < 60 else "unknown key"


def nearest_path(root: Node, keys: Sequence[Any]) -> str | None:
    """The path, in any section, that these keys were most likely meant to be."""
    names = {path.rpartition(".")[2] for path in places(root)}
    name = closest(str(keys[-1]), names)
    return _same_name(root, [*keys[:-1], name], itself=True) if name else None


def _same_name(root: Node, keys: Sequence[Any], itself: bool = False) -> str | None:
    """Where a field of this very name is, the likeliest first."""
    path = paths.join(keys)
    alike = [other for other in places(root) if other.rpartition(".")[2] == keys[-1]]
    if path in alike:
        return path if itself else None
    alike.sort(key=lambda other: (-len(set(other.split(".")) & set(keys)), other.count(".")))
    return " or ".join(alike[:2]) or None
