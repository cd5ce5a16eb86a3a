"""The data that passes between the stages. It is plain, but for the types here and those of `given.py`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from cfgutil._config.engine.findings import Finding
from cfgutil._schema.foreign import entries_of, is_mapping
from cfgutil._schema.given import ABSENT, Append, BareList, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.node import PLAIN, Node
from cfgutil._schema.schema import Schema
from cfgutil._support.trees import children


class Source:
    """What a file, a mapping, an instance or a command line holds, as it is written.

    An instance that is a "preset" gives every field, but counts as the origin only of those that it changes.
    A "tree" is a file that Hydra has yet to compose.
    """

    keys: Keys = ()
    """The section that it is for, unless it is for the whole config."""

    references = True
    """Whether `${...}` is a reference in the files that it names."""

    left_out: Mapping[str, object] = {}
    """What a run has noted of the values that its file does not hold, by path."""

    def __init__(
        self, kind: Literal["python", "preset", "file", "tree", "run", "flags"], name: str, *values: object
    ):
        self.kind = kind
        self.name = name
        self.values = list(values)  # Only a command line has several, one for each flag.
        self.origins: dict[Keys, Origin] = {}  # The line or the flag of each key.


class Layer:
    """A source, normalised: `data` is what it gives at `keys`."""

    data: object = ABSENT

    def __init__(self, source: Source, keys: Keys) -> None:
        self.source = source
        self.keys = keys
        self.findings: list[Finding] = []
        self.may_have_needs = source.kind not in ("python", "preset")


class Draft(dict[Any, Any]):
    """A section: its class, and the values that are given, by the names of its fields."""

    schema: Schema

    base: object = ABSENT
    """The instance whose values fill in the rest. ABSENT means the section's current default."""

    restarts = False
    """Whether it has replaced another value, so that it starts from its field's own default."""

    named_by: Origin | None = None
    """The tag or the instance that has named the class."""

    strays: Mapping[Keys, None] = {}
    """The paths, as they were typed, that start with a key which is no field."""

    def copy(self) -> Draft:
        twin = Draft(self)
        vars(twin).update(vars(self))
        return twin


def new_draft(schema: Schema, base: object = ABSENT) -> Draft:
    draft = Draft()
    draft.schema, draft.base = schema, base
    return draft


class EditedDict(dict[Any, Any]):
    """The entries of a mapping, such as a `defaultdict`, that is to come out `like` it was."""

    like: Any = None
    is_default = False
    was_empty = False  # Then a ConfigDict has no key that could have been misspelt.


class EditedList(list[Any]):
    """The items of a tuple, a `deque` or the like, that is to come out `like` it was."""

    like: Any


def parts_of(container: Any, keeps_class: bool) -> Any:
    """A list or dict of the container's parts, which can be changed."""
    if isinstance(container, (EditedDict, EditedList)):
        parts = type(container)(container)
        vars(parts).update(vars(container))
        return parts
    if type(container) in (dict, list, BareList):
        return type(container)(container)
    if not keeps_class:
        return dict(entries_of(container)) if is_mapping(container) else list(container)
    parts = EditedDict(entries_of(container)) if is_mapping(container) else EditedList(container)
    parts.like = container
    return parts


class Typed:
    """A value with no declared type, which is read as the type of the value that it has replaced."""

    def __init__(self, node: Node, value: object) -> None:
        self.node = node
        self.value = value


class Failed:
    """In place of a value, why there is none. The keys of the findings start at this value."""

    def __init__(self, *findings: Finding, written: object = None) -> None:
        self.findings = findings
        self.written = written  # A class that converts its own input may still take this.


class Deferred:
    """What a layer has for a section but cannot normalise alone.

    It is the name of a preset or file, a reference, or mappings whose class may be another layer's choice.
    """

    def __init__(self, layer: Layer, written: Text | list[Any]) -> None:
        self.layer = layer
        self.written = written


class Stack(list[Any]):
    """The values for one place, lowest first, that cannot be merged until one of them is supplied."""


def is_need(value: object) -> bool:
    """Whether something must be supplied before `value` can be built: a default, a source or a reference."""
    return value.has_reference if type(value) is Text else type(value) in (Stack, Deferred, Patch, Append)


def find_all(data: Any, keys: Keys = ()) -> Iterator[tuple[Keys, object]]:
    """The needs and the text in `data`, with their keys."""
    if type(data) is Text or is_need(data):
        yield keys, data
    elif isinstance(data, (dict, list)):
        for key, part in children(data):
            if type(part) not in PLAIN:
                yield from find_all(part, (*keys, key))
