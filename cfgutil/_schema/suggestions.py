"""What to say about a key that its section does not have."""

from __future__ import annotations

from collections.abc import Iterable

from cfgutil._schema.given import TAG, Keys
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import options_of
from cfgutil._schema.schema import Schema
from cfgutil._schema.syntax import paths
from cfgutil._support.text import closest


def about_unknown(root: Section, section: Section, schema: Schema, above: Keys, keys: Keys) -> str:
    """`keys` is the unknown key, which lies under `above`, and the rest of its path."""
    if keys[0] == "_base_":
        return (
            "_base_ belongs at the top of a data file; for one section, write `section: !include file.yaml`"
        )
    others = section.fitting(keys[:1]) if section.may_vary() else []
    if others:
        names = " or ".join(map(section.tag_of, others))
        return f"unknown key for {section.tag_of(schema)}; it fits {names}, which you can choose with {TAG}"
    near = _meant(root, schema, above, keys)
    if near:
        return f"unknown key; did you mean {near}?"
    listed = ", ".join(schema.fields) or "no fields"
    return f"unknown key; {schema.cls.__name__} has {listed}" if len(listed) < 60 else "unknown key"


def _meant(root: Section, schema: Schema, above: Keys, keys: Keys) -> str | None:
    """A field of this very name elsewhere is the best guess, unless the path goes on past a misspelt key."""
    sibling = closest(str(keys[0]), schema.fields)
    if not sibling:
        return _elsewhere(options_of(root), (*above, *keys)) or nearest_path(root, (*above, *keys))
    moved = _elsewhere(options_of(root), (*above, *keys)) if len(keys) == 1 else None
    return moved or paths.join([*above, sibling, *keys[1:]])


def nearest_path(root: Section, keys: Keys) -> str | None:
    """The path, in any section, that these keys were most likely meant to be."""
    known = options_of(root)
    name = closest(str(keys[-1]), {path.rpartition(".")[2] for path in known})
    if name is None:
        return None
    path = paths.join((*keys[:-1], name))
    return path if path in known else _elsewhere(known, (*keys[:-1], name))


def _elsewhere(known: Iterable[str], keys: Keys) -> str | None:
    """The other paths that end in the same name, the likeliest first."""
    alike = [other for other in known if other.rpartition(".")[2] == keys[-1]]
    if paths.join(keys) in alike:
        return None
    alike.sort(key=lambda other: (-len(set(other.split(".")) & set(keys)), other.count(".")))
    return " or ".join(alike[:2]) or None
