"""The one loop that supplies what the stages need, until the merged data can be built.

| The need | What is supplied |
|---|---|
| a `Patch` or an `Append` with nothing under it | the default that it changes |
| `Deferred` mappings | their class, which depends on what lies under them |
| a `Deferred` name | the preset, the file or the run |
| a reference | its value |
| a word such as `no`, where there is no type | its meaning, by the value that it replaces |
"""

from __future__ import annotations

from typing import Any

from cfgutil._config.engine.data import Deferred, Draft, Failed, Layer, Source, Stack, find_all, is_need
from cfgutil._config.engine.examples import is_ambiguous, plain_example, word_like
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.merge import container_for, merge_all, unchanged
from cfgutil._config.engine.normalise import normalise, normalise_as
from cfgutil._config.engine.origins import givers, value_at
from cfgutil._config.engine.places import Place
from cfgutil._config.engine.resolve import Blocked, Resolver
from cfgutil._config.engine.resolve.expansion import TooLarge
from cfgutil._config.engine.variants import choose, joined, tag_keys
from cfgutil._config.formulas import Formula, formula_at
from cfgutil._schema.compile import ANY
from cfgutil._schema.equality import same
from cfgutil._schema.foreign import entries_of
from cfgutil._schema.given import ABSENT, MAX_DEPTH, Kept, Keys, Patch, Text
from cfgutil._schema.nodes.node import Mismatch
from cfgutil._schema.syntax import paths, scalars


def supply_needs(top: Place, layers: list[Layer], strict: bool) -> list[Formula]:
    """Change the data at `top` until it has no needs. What is read for that joins the `layers`."""
    supplier = _Supplier(top, layers, strict)
    try:
        supplier.settle(top)
    except TooLarge as error:
        top.set(Failed(Finding(error.keys, error.message)))
    return list(supplier.formulas.values())


class _Supplier:
    def __init__(self, top: Place, layers: list[Layer], strict: bool) -> None:
        self.formulas: dict[Keys, Formula] = {}
        self._top = top
        self._layers = layers
        self._strict = strict
        self._resolver = Resolver(top, strict)
        self._waiting: list[Place] = []  # Each of these has a reference to the next.

    def settle(self, start: Place) -> None:
        """Supply the needs at a place and under it."""
        while is_need(start.value):
            self._supply(start)
        for keys, value in list(find_all(start.value)):
            place = start.at(keys) if is_need(value) or is_ambiguous(value) else None
            if place and is_need(value):
                self.settle(place)
            elif place and place.value is value and place.node.is_untyped:
                self._read_like_replaced(place)

    def _supply(self, place: Place) -> None:
        """Take one step at a place, or supply what that step is blocked by."""
        self._resolver.targets.clear()
        try:
            value = self._merged_further(place)
            if self._resolver.targets:
                self._note_formula(place)
            place.set(value)
        except Blocked as blocked:
            self._waiting.append(place)
            if len(self._waiting) > MAX_DEPTH:
                raise TooLarge(place.keys, f"references go more than {MAX_DEPTH} levels deep") from None
            for other in blocked.places:
                if other in self._waiting:
                    place.set(self._cycle(other))
                    break
                if is_need(other.value):
                    self._supply(other)
            self._waiting.pop()

    def _note_formula(self, place: Place) -> None:
        """A reference anywhere in a list, a dict or another formula belongs to that whole field."""
        field = self._top
        for key in place.keys:
            if type(field.value) is Draft and field.keys not in self.formulas:
                field = field.child(key) or field
        if field.keys not in self.formulas:
            self.formulas[field.keys] = formula_at(field)
        self.formulas[field.keys].targets.update(self._resolver.targets)

    def _cycle(self, start: Place) -> Failed:
        cycle = self._waiting[self._waiting.index(start) :]
        names = " -> ".join(paths.join(place.keys) for place in [cycle[-1], *cycle])
        return Failed(Finding((), f"references form a cycle: {names}"))

    def _merged_further(self, place: Place) -> object:
        """The value at `place`, with its first need supplied."""
        stack = list(place.value) if type(place.value) is Stack else [place.value]
        under = ABSENT if is_need(stack[0]) else stack.pop(0)
        need, *later = stack
        if type(need) is Text:
            supplied = [self._resolved(need, place)]
        elif type(need) is Deferred and type(need.written) is Text:
            supplied = self._named(need.written, need.layer, place)
        elif type(need) is Deferred:
            may_switch = self._strict and self._is_class_default(place, under)
            under = place.default if under is ABSENT else under
            supplied = [self._with_class(need, under, later, place, may_switch)]
        else:
            supplied = [need]
            if under is ABSENT:  # An edit changes the default. On None, it starts a list or dict.
                under = None if place.default is ABSENT else place.default
        return merge_all(place.node, [under, *supplied, *later])

    def _resolved(self, text: Text, place: Place) -> object:
        if not scalars.opens_bracket(text.value):
            return self._resolver.resolve(text, place.node, place)
        # In `[${a}, b]` the list comes first, so that a comma in the value of `a` stays in its item.
        try:
            unfolded = place.node.unfold(text)
        except Mismatch:  # As plain text, the build will meet the same mistake and report it.
            return Text(text.value, text.origin, is_quoted=text.is_quoted, is_flag=text.is_flag)
        return self._resolver.resolve(text, place.node, place) if unfolded is text else unfolded

    def _named(self, text: Text, layer: Layer, place: Place) -> list[object]:
        """What a reference, or the name of a preset, a file or a run, gives to a section."""
        from cfgutil._config.sources.named import section_sources

        if text.has_reference:
            sources = [Source("python", str(text.origin), self._resolved(text, place))]
        else:
            section: Any = place.node.as_section
            found = section_sources(section, text, place.keys, layer.source.references)
            if found is None:  # It names nothing, which the build will report.
                return [text]
            if isinstance(found, Failed):
                return [found]
            sources = found
        for source in sources:
            source.keys, source.references = place.keys, layer.source.references
        return [self._added(normalise(place.node, source), layer) for source in sources]

    def _with_class(
        self, need: Any, under: object, later: list[Any], place: Place, may_switch: bool
    ) -> object:
        """The draft of deferred mappings. Only the first source of a section may choose its class by keys."""
        mappings = [self._with_tags_resolved(mapping, place) for mapping in need.written]
        container = container_for(place.node, under, mappings[0])
        if place.field and (under.value if type(under) is Kept else under) is None:
            # A section that is None is made anew, from its field's own default.
            under, may_switch = Place(place.node, ABSENT, field=place.field).default, self._strict
        choice = choose(place.node, mappings, under, may_switch)
        if _is_undecided(choice):  # The keys of a later layer may still say which class is meant.
            more = [each.written for each in later if type(each) is Deferred and type(each.written) is list]
            choice = choose(place.node, [joined(each) for each in (mappings, *more)], under, may_switch)
        if isinstance(choice, Failed):
            return unchanged(place.node, under) if type(under) is Failed and _is_undecided(choice) else choice
        node = place.node if choice else container
        layer = normalise_as(choice, node, Deferred(need.layer, mappings), place.keys)
        is_by_single_flags = layer.source.kind == "flags" and all(type(each) is Patch for each in mappings)
        if choice and choice.remark and (choice.origin or is_by_single_flags):
            layer.findings.append(Finding(place.keys, choice.remark, "warning"))
        return self._added(layer, need.layer)

    def _with_tags_resolved(self, mapping: Any, place: Place) -> object:
        entries, section = entries_of(mapping), place.node.as_section
        tags = [key for key in tag_keys(section) if is_need(entries.get(key))] if section else []
        references = {key: entries[key] for key in tags if type(entries[key]) is Text}
        if not references:
            return mapping
        resolved = type(mapping)(mapping)
        for key, text in references.items():
            value = self._resolver.resolve(text, ANY, Place(ANY, text, place, key))
            resolved[key] = value.value if type(value) is Kept else value
        return resolved

    def _is_class_default(self, place: Place, under: object) -> bool:
        """Whether nobody has chosen what is here. What an instance holds may be somebody's choice."""
        if under is not ABSENT:  # A default dict's entry is like a field, but an index names one item.
            is_item = place.parent is not None and isinstance(place.parent.value, list)
            return type(under) is Kept and self._top.inherited is ABSENT and not is_item
        if place.field is None:
            return place.parent is not None
        return self._top.inherited is ABSENT or same(place.inherited, place.field.shown_default())

    def _added(self, layer: Layer, named_by: Layer) -> object:
        """A layer comes just before the one that named it, whose own keys win."""
        is_of_this_load = named_by in self._layers  # A formula's is of an earlier one.
        self._layers.insert(self._layers.index(named_by) if is_of_this_load else 0, layer)
        return layer.data

    def _read_like_replaced(self, place: Place) -> None:
        """Where there is no type, a word such as `no` is read like the value that it has replaced."""
        earlier = (value for _, value in givers(self._layers, place.keys) if not is_ambiguous(value))
        example = next(earlier, default_at(place))
        if example is not ABSENT and not is_need(example):
            place.set(word_like(plain_example(example), place.value))


def _is_undecided(choice: object) -> bool:
    """Whether the keys have chosen no class. A tag that names none is a finding at the tag's key."""
    return type(choice) is Failed and not choice.findings[0].keys


def default_at(place: Place) -> object:
    """What the defaults have at a place, which may lie inside a list or dict."""
    holder = place
    while holder.field is None and holder.parent:
        holder = holder.parent
    value = value_at(holder.default, place.keys[len(holder.keys) :])
    return value if value is ABSENT or type(value) is Kept else Kept(value)
