"""The first stage: one source, alone, becomes a layer.

Afterwards each section is a `Draft` with a class, keyed by the names of its fields. Dotted keys, aliases, old
names and tags are gone. What depends on another layer, or on another source, is `Deferred`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from cfgutil._config.engine.data import Deferred, Draft, Failed, Layer, Source, Stack, new_draft, parts_of
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.origins import first_origin
from cfgutil._config.engine.overlaps import replaces, why_not_both
from cfgutil._config.engine.variants import Variant, joined
from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import entries_of, is_all_none, is_configdict, is_mapping, means_no_default
from cfgutil._schema.given import (
    ABSENT,
    HYDRA_TAG,
    TAG,
    AnchorKey,
    Append,
    Keys,
    Origin,
    Patch,
    Text,
    as_text,
    patch_at,
)
from cfgutil._schema.nodes.containers import is_list_like, items_to_add
from cfgutil._schema.nodes.node import PLAIN, Mismatch, Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.presets import named_twice
from cfgutil._schema.schema import Schema
from cfgutil._schema.syntax import paths, scalars
from cfgutil._support.text import listed

_ANCHOR_PREFIXES = ("x-", ".", "_")


def normalise(node: Node, source: Source) -> Layer:
    layer = Layer(source, source.keys)
    layer.data = _Normaliser(layer).values(node, source.values, source.keys)
    return layer


def normalise_as(choice: Variant | None, node: Node, deferred: Deferred, keys: Keys) -> Layer:
    """Mappings that were deferred, now that their class is chosen. With no choice they are a container's."""
    layer = Layer(deferred.layer.source, keys)
    normaliser = _Normaliser(layer)
    mappings: Any = deferred.written
    if choice is None:
        layer.data = Stack(normaliser.container(node, mapping, keys) for mapping in mappings)
    else:
        layer.data = draft = normaliser.section(choice.schema, mappings, keys, choice.tag_keys)
        draft.named_by = choice.origin
    return layer


class _Normaliser:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer

    def value(self, node: Node, value: Any, keys: Keys) -> object:
        if type(value) is Append:
            return self._append(node, value, keys)
        if not node.has_sections and type(value) is not Patch:
            return value
        if type(value) is dict or type(value) is Patch:
            return self._mappings(node, [value], keys)
        if isinstance(value, (str, Text)):
            return self._text(node, value, keys)
        if is_config_class(type(value)):
            return self._instance(node, value, keys)
        if is_list_like(value):
            return self._list(node, value, keys)
        return self._mappings(node, [value], keys) if is_mapping(value) else value

    def values(self, node: Node, values: Sequence[Any], keys: Keys) -> object:
        """All that the source has for one place. A section's keys win over its preset, in any order."""
        if len(values) == 1:
            return self.value(node, values[0], keys)
        if node.as_section and set(map(type, values)) == {Patch}:
            return self._mappings(node, list(values), keys)
        names: list[object] = []
        rest: list[Any] = []
        for value in (_unfolded(node, each) for each in values if each is not ABSENT):
            if _is_name(node, value):
                names = [value]
                rest = [each for each in rest if not replaces(node, each)]
                continue
            reason = why_not_both(node, rest, value, self._layer.source)
            if reason:
                return Failed(reason)
            if replaces(node, value):
                names, rest = [], []
            rest.append(value)
        mappings = [each for each in rest if node.as_section and _has_keys(each)]
        others = [each for each in rest if not (node.as_section and _has_keys(each))]
        stack = Stack(self._in_turn(node, [*names, *others], keys))
        if mappings:
            stack.append(self._mappings(node, mappings, keys))
        return self._need(stack) if len(stack) > 1 else next(iter(stack), ABSENT)

    def section(self, schema: Schema, mappings: Sequence[Any], keys: Keys, tags: Sequence[str] = ()) -> Draft:
        """The draft of a section's mappings. One dict whose keys are all fields needs no sorting."""
        first = mappings[0]
        if type(first) is not dict or len(mappings) > 1:
            mappings = [self._given_in(schema, each, keys) for each in mappings]
            first = mappings[0]
        if len(mappings) == 1 and type(first) is dict and first.keys() <= schema.fields.keys():
            draft = Draft(first)
            for name, node in schema.nested.items():
                if name in first:
                    draft[name] = self.value(node, first[name], (*keys, name))
        else:
            draft = self._sorted_by_field(schema, mappings, keys, tags)
        draft.schema = schema
        if schema.kind.shape == "dict" and keys and not all(type(each) is Patch for each in mappings):
            draft.base = {}  # A whole `TypedDict` replaces the old one, as any dict does.
        return draft

    def container(self, node: Node, mapping: Any, keys: Keys) -> object:
        """A whole dict, or a patch of a dict or list."""
        if type(mapping) is Patch:
            patch = Patch(mapping)
            for key, item in mapping.items():
                patch[key] = self.value(node.part(key) or ANY, item, (*keys, key))
            return self._need(patch)
        if node.as_dict is None or not node.as_dict.has_sections:
            return mapping
        parts = parts_of(mapping, keeps_class=isinstance(mapping, node.as_dict.cls))
        for key, item in parts.items():
            parts[key] = self.value(node.as_dict.entry, item, (*keys, key))
        return parts

    def _in_turn(self, node: Node, values: list[Any], keys: Keys) -> Iterator[object]:
        """Patches that follow each other are one, so that a section in a list or dict sees all its flags."""
        may_join = node.has_sections and (node.as_list is None) != (node.as_dict is None)
        for are_patches, run in itertools.groupby(values, lambda each: may_join and type(each) is Patch):
            if not are_patches:
                yield from (self.value(node, each, keys) for each in run)
                continue
            parts: dict[object, list[object]] = {}
            for key, item in (pair for patch in run for pair in patch.items()):
                parts.setdefault(key, []).append(item)
            patch = {key: self.values(node.part(key) or ANY, parts[key], (*keys, key)) for key in parts}
            yield self._need(Patch(patch))

    def _mappings(self, node: Node, mappings: list[Any], keys: Keys) -> object:
        section = node.as_section
        if section is None:
            # Whether `x.0` is an item or an entry depends on what lies under it.
            is_open = node.has_sections and node.as_list and node.as_dict and type(mappings[0]) is Patch
            if is_open:
                return self._need(Deferred(self._layer, mappings))
            return self.container(node, mappings[0], keys)
        entries = mappings[0] if len(mappings) == 1 else joined(mappings)
        has_tag = TAG in entries or HYDRA_TAG in entries
        if section.sole is None or has_tag or section.may_vary() or node.as_dict or node.as_list:
            return self._need(Deferred(self._layer, mappings))
        return self.section(section.sole, mappings, keys)

    def _sorted_by_field(
        self, schema: Schema, mappings: Sequence[Any], keys: Keys, tags: Sequence[str]
    ) -> Draft:
        groups: dict[object, list[object]] = {}
        strays: dict[Keys, None] = {}
        for mapping in mappings:
            for key, value in mapping.items():
                if key in schema.fields:
                    groups.setdefault(key, []).append(value)
                elif key not in tags and not _only_holds_anchors(schema, key):
                    for name, inner in self._field_of(schema, mapping, key, value, keys).items():
                        groups.setdefault(name, []).append(inner)
                        if not schema.knows(name):
                            strays |= dict.fromkeys(_typed_paths((name,), inner))
        draft = Draft()
        for name, values in groups.items():
            draft[name] = self.values(schema.node_of(name), values, (*keys, name))
        draft.strays = strays
        return draft

    def _field_of(
        self, schema: Schema, mapping: Any, key: Any, value: object, keys: Keys
    ) -> dict[object, object]:
        """The field, and its value, for a key that is a path, an alias or an old name."""
        is_literal = schema.kind.shape == "dict" and keys  # The keys of a nested dict are no paths.
        if isinstance(key, str) and ("." in key or "[" in key) and not (is_literal or key in schema.aliases):
            try:
                key, rest = paths.split_first(key)
            except ValueError as error:
                self._layer.findings.append(Finding((*keys, key), str(error), origin=self._origin(value)))
                return {}
            value = patch_at(rest, value)
        field = schema.field(key)
        if field is None or field.name == key:
            return {key: value}
        here, origin = (*keys, key), self._origin(value)
        if type(mapping) is not Patch and field.name in mapping:
            what = "the old name" if key in schema.renamed else "another name"
            message = f"is {what} of {field.name}, which is given too; keep one"
            self._layer.findings.append(Finding(here, message, origin=origin))
            return {}
        if key in schema.renamed:
            self._layer.findings.append(Finding(here, f"is now called {field.name}", "warning", origin))
        return {field.name: value}

    def _given_in(self, schema: Schema, mapping: Any, keys: Keys) -> Mapping[Any, object]:
        """A ConfigDict must hold a key to offer it as a flag, so its None may mean "not given"."""
        entries: Mapping[Any, object] = entries_of(mapping)
        if type(mapping) in (dict, Patch) or not is_configdict(mapping):
            return entries
        unset = {}
        for name, value in entries.items():
            may_be_unset = value is None or name in schema.nested
            if may_be_unset and name in schema.fields and _is_unset(schema.fields[name].node, value):
                unset[name] = schema.fields[name]
        ignored = [name for name, field in unset.items() if field.has_any_default and not field.node.nullable]
        if ignored:
            message = (
                f"None counts as not given for {listed(ignored, 3)} in {schema.cls.__name__}. "
                "To lay all-None flags over another config, use update_dataclass."
            )
            self._layer.findings.append(Finding(keys, message, "warning"))
        return {name: value for name, value in entries.items() if name not in unset} if unset else entries

    def _text(self, node: Node, value: str | Text, keys: Keys) -> object:
        unfolded, text = _unfolded(node, value), as_text(value)
        if unfolded is not value:
            if type(unfolded) is Patch and node.as_section and text.value in node.as_section.presets():
                self._layer.findings.append(Finding(keys, named_twice(text.value), origin=text.origin))
            return self.value(node, unfolded, keys)
        if text.has_reference or _is_name(node, value):
            return self._need(Deferred(self._layer, text))
        return value

    def _instance(self, node: Node, instance: object, keys: Keys) -> object:
        """An instance gives every field. Its values are checked, unless its class may have changed them."""
        section = node.as_section
        if section is None or not section.holds(instance):
            return self._list(node, instance, keys) if isinstance(instance, tuple) else instance
        schema = section.schema_of(type(instance))
        if schema.kind.runs_code or schema.from_dict:
            draft = new_draft(schema, instance)
        else:
            draft = new_draft(schema)
            for name, value in schema.values(instance).items():
                inner, here = schema.fields[name].node, (*keys, name)
                if type(value) is dict and inner.as_dict:
                    draft[name] = self.container(inner, value, here)
                elif type(value) is str or not means_no_default(value):
                    draft[name] = self.value(inner, value, here)
        draft.named_by = Origin(self._layer.source.name)
        return draft

    def _list(self, node: Node, items: Any, keys: Keys) -> object:
        schema = _named_tuple_for(node, items)
        if schema:
            draft = self.section(schema, [dict(zip(schema.fields, items, strict=False))], keys)
            draft.base = {}
            return draft
        if node.as_list is None or not node.as_list.has_sections or isinstance(items, Set):
            return items
        parts = parts_of(items, keeps_class=isinstance(items, node.as_list.cls))
        for index, item in enumerate(items):
            inner = node.as_list.item(index)
            parts[index] = self.value(inner, item, (*keys, index)) if inner else item
        return parts

    def _append(self, node: Node, append: Any, keys: Keys) -> object:
        item = node.as_list.item(0) if node.as_list else None
        if item is None:
            message = f"+= adds to a list, and this is {node.expected}; use = to set it"
            return Failed(Finding((), message, origin=append.items.origin))
        return self._need(Append([self.value(item, each, keys) for each in items_to_add(item, append.items)]))

    def _need(self, value: object) -> object:
        self._layer.may_have_needs = True
        return value

    def _origin(self, value: Any) -> Origin:
        return first_origin(value) or Origin(self._layer.source.name)


def _unfolded(node: Node, value: object) -> object:
    """For a section, text as the mapping or list that it stands for. Any other value as it is."""
    if not node.has_sections or not isinstance(value, (str, Text)):
        return value
    text = as_text(value)
    if text.is_blank and node.as_section and not node.nullable:
        return ABSENT
    # In `[${a}, b]` the list comes first, so that a comma in the value of `a` stays in its item.
    if text.has_reference and not scalars.opens_bracket(text.value):
        return value
    try:
        unfolded = node.unfold(text)
    except Mismatch:  # The build will meet it too, and report it.
        return value
    return value if unfolded is text else unfolded


def _is_name(node: Node, value: object) -> bool:
    """Whether this is text that a section can only take as a reference, or as a preset, a file or a run."""
    if node.as_section is None or not isinstance(value, (str, Text)):
        return False
    text = as_text(value)
    return text.has_reference or (bool(node.as_section.variants()) and not node.takes_as_leaf(text.value))


def _has_keys(value: object) -> bool:
    return type(value) is Patch or (is_mapping(value) and not is_config_object(value))


def _is_unset(node: Node, value: object) -> bool:
    if type(value) in PLAIN:
        return value is None and not node.nullable
    is_optional_section = node.nullable and node.as_section is not None and not node.takes_dict
    return is_optional_section and is_configdict(value) and is_all_none(value)


def _only_holds_anchors(schema: Schema, key: object) -> bool:
    return type(key) is AnchorKey and key.startswith(_ANCHOR_PREFIXES) and not schema.knows(key)


def _typed_paths(keys: Keys, value: object) -> Iterator[Keys]:
    if type(value) is Patch and value:
        for key, inner in value.items():
            yield from _typed_paths((*keys, key), inner)
    else:
        yield keys


def _named_tuple_for(node: Node, items: Any) -> Schema | None:
    """The named tuple that a list is for, if no other member of a union could take it."""
    takers = [member for member in node.members if member.takes_list]
    if len(takers) != 1 or not isinstance(takers[0], Section) or not isinstance(items, Sequence):
        return None
    schema = takers[0].roots[0]
    return schema if schema.takes_positions(len(items)) else None
