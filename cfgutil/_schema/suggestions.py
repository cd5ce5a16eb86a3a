"""What to say about a key that its section does not have."""

from __future__ import annotations

from cfgutil._schema.given import HYDRA_TAG, TAG, AnchorKey, Keys
from cfgutil._schema.nodes.node import PLAIN
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import options_of
from cfgutil._schema.schema import Schema
from cfgutil._schema.signatures import annotations_of
from cfgutil._schema.syntax import paths
from cfgutil._support.text import closest

_MISPLACED_BASE = (
    "_base_ belongs at the top of a data file; for one section, write `section: !include file.yaml`"
)


class Suggestions:
    """Guesses among the paths of one config."""

    def __init__(self, root: Section) -> None:
        self._paths: dict[str, list[str]] = {}  # By the name that they end in.
        for path, option in options_of(root).items():
            self._paths.setdefault(option.field.name, []).append(path)

    def about_unknown(self, section: Section, schema: Schema, above: Keys, keys: Keys) -> str:
        """`keys` is the unknown key, which lies under `above`, and the rest of its path."""
        if keys[0] == "_base_":
            return _MISPLACED_BASE
        if keys[0] == HYDRA_TAG:
            return f"{HYDRA_TAG} imports nothing here; it must end in {' or '.join(section.names())}"
        if keys[0] in schema.slips:
            return schema.slips[keys[0]]
        if _is_unannotated(schema, keys[0]):
            return f"unknown key; {schema.cls.__name__} has it with no annotation, so it is no field"
        others = section.fitting(keys[:1]) if section.may_vary() else []
        if others:
            names = " or ".join(map(section.tag_of, others))
            return (
                f"unknown key for {section.tag_of(schema)}; it fits {names}, which you can choose with {TAG}"
            )
        near = self._meant(schema, above, keys) or _spelt_out(schema, above, keys)
        if near:
            return f"unknown key; did you mean {near}?"
        if type(keys[0]) is AnchorKey:
            return f"unknown key; if it only holds anchors, call it x-{keys[0]}"
        listed = ", ".join(schema.fields) or "no fields"
        return f"unknown key; {schema.cls.__name__} has {listed}" if len(listed) < 60 else "unknown key"

    def nearest_path(self, keys: Keys) -> str | None:
        """The path, in any section, that these keys were most likely meant to be."""
        name = closest(str(keys[-1]), self._paths)
        if name is None:
            return None
        path = paths.join((*keys[:-1], name))
        return path if path in self._paths[name] else self._elsewhere((*keys[:-1], name))

    def _meant(self, schema: Schema, above: Keys, keys: Keys) -> str | None:
        """A field of this very name elsewhere is the best guess, unless the path goes on past the key."""
        sibling = closest(str(keys[0]), schema.fields)
        if not sibling:
            return self._elsewhere((*above, *keys)) or self.nearest_path((*above, *keys))
        moved = self._elsewhere((*above, *keys)) if len(keys) == 1 else None
        return moved or paths.join([*above, sibling, *keys[1:]])

    def _elsewhere(self, keys: Keys) -> str | None:
        """The other paths that end in the same name, the likeliest first."""
        alike = list(self._paths.get(keys[-1], ()))
        if paths.join(keys) in alike:
            return None
        alike.sort(key=lambda other: (-len(set(other.split(".")) & set(keys)), other.count(".")))
        return " or ".join(alike[:2]) or None


def _spelt_out(schema: Schema, above: Keys, keys: Keys) -> str | None:
    """The field whose initials the key is, as `lr` is those of `learning_rate`."""
    for name in schema.fields:
        if "_" in name and "".join(word[:1] for word in name.split("_")) == keys[0]:
            return paths.join([*above, name, *keys[1:]])
    return None


def _is_unannotated(schema: Schema, key: object) -> bool:
    value = vars(schema.cls).get(str(key))
    return value is not None and type(value) in PLAIN and key not in annotations_of(schema.cls)
