"""Nodes for values of no declared type."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from cfgutil._schema import inline, words
from cfgutil._schema.containers import Entries, Items
from cfgutil._schema.foreign import as_python, is_configdict, is_dtype
from cfgutil._schema.given import ABSENT, Draft, Given, Listed, Mapped, Patch, Text
from cfgutil._schema.node import PLAIN, Node, Reading, Unnamed
from cfgutil._schema.objects import DType, Named
from cfgutil._schema.paths import At
from cfgutil._schema.scalars import Registered
from cfgutil._schema.values import is_instance


class Anything(Node):
    """`Any`. Text follows YAML 1.2, and a value is dumped by the node of its own class."""

    name, expected = "any", "any value"
    exact = PLAIN
    nullable = True

    def __init__(self, node_for: Callable[[type], Node]) -> None:
        self._node_for = node_for
        self.as_items = Items(Sequence, list, [self], False, self.dump_as)
        self.as_entries = Entries(dict, self, self, self.dump_as)

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if type(value) in (list, tuple, Listed):
            return self.as_items.read(value, at, reader)
        if type(value) in (dict, Mapped, Patch, Draft) or is_configdict(value):
            return self.as_entries.read(value, at, reader)
        return set(value) if type(value) is set else value

    def read_text(self, text: Text, at: At, reader: Reading) -> Any:
        if text.flag and text.value in ("None", ""):
            return None if text.value else ""
        quoted = in_quotes(text)
        return words.infer(text.value) if quoted is None else quoted

    def holds(self, value: Any) -> bool:
        return True

    def dump(self, value: Any) -> Any:
        if type(value) in PLAIN or type(value := as_python(value)) in PLAIN or value is ABSENT:
            return value
        if is_dtype(value):
            return DType(None).dump(value)
        node = self._node_for(type(value))
        if not isinstance(node, Registered):
            for plain, convert in ((int, int), (float, float), (str, str.__str__)):
                if isinstance(value, plain):  # An IntEnum, say, which equals what it is read back as.
                    return convert(value)
        if node.as_section is None and node is not self and node.holds(value):
            return self.dump_as(node, value)
        if is_instance(value):
            return node.as_section.dump(value, tagged=True)
        return Named().dump(value) if callable(value) else Unnamed(value)

    def dump_as(self, node: Node, value: Any) -> Any:
        """Dump `value` as `node` does, or by its own class where the annotation does not describe it."""
        if value is ABSENT or not node.can_dump(value):
            return self.dump(value)
        return self.dump(node.dump(value)) if type(node) is Registered else node.dump(value)

    def unfold(self, text: Text) -> Given | None:
        return unfold_if_well_formed(text) if text.flag else None


class Like(Node):
    """`Any`, where the default shows that text means a dtype, a function or a partition spec."""

    nullable = True

    def __init__(self, like: Node, anything: Anything) -> None:
        self._like, self._anything = like, anything
        self.name, self.expected = like.name, like.expected

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if isinstance(value, str) and value in words.NONES:
            return None
        node = self._like if isinstance(value, (str, Listed)) else self._anything
        return node.read(value, at, reader)

    def holds(self, value: Any) -> bool:
        return True

    def dump(self, value: Any) -> Any:
        return self._anything.dump(value)

    def unfold(self, text: Text) -> Given | None:
        return None if text.value in words.NONES else self._like.unfold(text)


def unfold_if_well_formed(text: Text) -> Given | None:
    """For types that can keep the text if it is no list or mapping after all."""
    if inline.is_bracketed(text.value):
        with contextlib.suppress(ValueError):
            return inline.parse(text)
    return None


def in_quotes(text: Text) -> str | None:
    """What stands in the quotes of a flag's value. That is how it says "the str 3", or "the str None"."""
    if text.flag and text.value[:1] in ("'", '"') and re.fullmatch(words.QUOTED, text.value, re.DOTALL):
        with contextlib.suppress(ValueError):
            return words.unquote(text.value)
    return None
