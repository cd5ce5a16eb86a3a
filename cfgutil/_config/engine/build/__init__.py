"""The last stage: each value is checked by its node, and each section is constructed, once.

A value that does not fit becomes a finding, and the build goes on, so that all mistakes are found together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cfgutil._config.engine.build.containers import read_dict, read_list
from cfgutil._config.engine.build.leaves import meaning, mismatch, read_anything, read_leaf, read_like
from cfgutil._config.engine.build.sections import build_section, read_field, read_other
from cfgutil._config.engine.build.unions import read_union
from cfgutil._config.engine.data import Draft, Failed, Typed
from cfgutil._config.engine.findings import Finding, missing
from cfgutil._schema.compile import ANY
from cfgutil._schema.copying import copy_of
from cfgutil._schema.given import ABSENT, Kept, Keys, Text
from cfgutil._schema.nodes.anything import Anything, Like
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.nodes.unions import Union
from cfgutil._schema.schema import Field
from cfgutil._support.caching import cached
from cfgutil._support.credentials import has_masked_credential
from cfgutil._support.text import MASK

_Reader = Callable[["Builder", Any, Any, Keys], object]
_READERS: dict[type, _Reader] = {
    Section: read_other,
    ListOf: read_list,
    DictOf: read_dict,
    Union: read_union,
    Anything: read_anything,
    Like: read_like,
    Node: read_leaf,
}


def build(
    node: Node,
    data: object,
    strict: bool,
    inherited: object = ABSENT,
    field: Field | None = None,
    keys: Keys = (),
) -> tuple[object, list[Finding]]:
    """The value of merged data that has no needs, and the findings on it."""
    builder = Builder(strict)
    if field:
        value = read_field(builder, field, data, keys, inherited)
    elif type(data) is Draft:
        value = build_section(builder, node, data, keys, None, inherited)
    else:
        value = builder.read(node, data, keys)
    return value, builder.findings


class Builder:
    """One build. The readers of the other modules call it for their parts."""

    __slots__ = ("findings", "strict")

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.findings: list[Finding] = []

    def read(self, node: Node, value: Any, keys: Keys) -> object:
        """`value` as its type has it. If it does not fit, that is noted, and it comes back as plain data."""
        if type(value) in _WRAPPERS:
            return self._unwrap(node, value, keys)
        try:
            return self.convert(node, value, keys)
        except Mismatch as error:
            data = self.plain(value)
            self.findings.append(mismatch(node, value, data, error, keys))
            return data

    def convert(self, node: Node, value: Any, keys: Keys) -> object:
        """As `read`, but it raises `Mismatch` if the value itself, and not a part of it, does not fit."""
        count = len(self.findings)
        if type(value) is Text:
            value = meaning(node, value)
        if type(value) is str and MASK in value and has_masked_credential(value):
            raise Mismatch(message=f"has {MASK} in place of a secret; give the whole value again")
        result = value if type(value) in node.exact else _reader_of(type(node))(self, node, value, keys)
        for bound in node.bounds:
            if len(self.findings) == count and not bound.admits(result):
                raise Mismatch(wanted=bound.wanted, got=result)
        return result

    def attempt(self, node: Node, value: object, keys: Keys) -> tuple[object, list[Finding]]:
        """Read a value on trial. The findings are returned, and not noted."""
        builder = Builder(strict=True)
        return builder.read(node, value, keys), builder.findings

    def plain(self, value: object) -> object:
        """`value` with no type to go by, and with its text read as YAML would read it."""
        if type(value) is Text and not value.is_flag:
            return value.value if value.is_quoted else ANY.infer(value)
        builder = Builder(strict=True)
        read = builder._unwrap if type(value) in _WRAPPERS else builder.convert
        try:
            return read(ANY, value, ())
        except Mismatch:
            return value.value if type(value) is Text else value

    def has_failed(self, since: int) -> bool:
        return any(finding.is_fatal(self.strict) for finding in self.findings[since:])

    def _unwrap(self, node: Node, value: Any, keys: Keys) -> object:
        if type(value) is Draft:
            if node is ANY:
                return read_dict(self, ANY.as_dict, dict(value), keys)
            return build_section(self, node, value, keys, None, ABSENT)
        if type(value) is Kept:
            return copy_of(value.value)
        if type(value) is Typed:
            return self.read(value.node, value.value, keys)
        if value is ABSENT:
            self.findings.append(missing(node, keys))
            return ABSENT
        self.findings += (finding.under(keys) for finding in value.findings)
        is_typed = type(value.written) is Typed
        return self.read(node, value.written, keys) if is_typed else self.plain(value.written)


_WRAPPERS = frozenset({Draft, Kept, Typed, Failed, type(ABSENT)})


@cached
def _reader_of(cls: type) -> _Reader:
    return next(_READERS[base] for base in cls.__mro__ if base in _READERS)
