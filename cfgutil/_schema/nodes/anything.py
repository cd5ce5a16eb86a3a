"""Nodes for values of no declared type."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from cfgutil._schema.classes import is_config_object
from cfgutil._schema.foreign import as_python, is_dtype, means_no_default
from cfgutil._schema.given import ABSENT, Text
from cfgutil._schema.nodes.containers import DictOf, ListOf, unfold_brackets
from cfgutil._schema.nodes.node import PLAIN, ArrayData, Mismatch, Node, Unnamed
from cfgutil._schema.nodes.scalars import Registered
from cfgutil._schema.syntax import names, scalars
from cfgutil._support.known_secrets import SECRETS


class Anything(Node):
    """`Any`. Text follows YAML 1.2, and a value is dumped by the node of its own class."""

    name, expected = "any", "any value"
    exact = PLAIN
    nullable = is_untyped = takes_list = takes_dict = True
    as_list: ListOf
    as_dict: DictOf

    def __init__(self, node_for: Callable[[type], Node]) -> None:
        self._node_for = node_for
        self.as_list = ListOf(Sequence, list, [self], self.dump_as)
        self.as_dict = DictOf(dict, dict, self, self, self.dump_as)

    def unfold(self, text: Text) -> object:
        return unfold_if_well_formed(text) if text.is_flag and not text.is_quoted else text

    def infer(self, text: Text) -> object:
        if text.is_flag and text.value in ("None", ""):
            return None if text.value else ""
        quoted = in_quotes(text)
        return scalars.infer(text.value) if quoted is None else quoted

    def holds(self, value: object) -> bool:
        return True

    def dump(self, value: Any) -> Any:
        if type(value) not in PLAIN:
            value = as_python(value)
        if type(value) in PLAIN or value is ABSENT:
            return value
        if means_no_default(value):
            return ABSENT
        node = self._node_for(type(value))
        if not isinstance(node, Registered):
            for plain, convert in ((int, int), (float, float), (str, str.__str__)):
                if isinstance(value, plain):  # An IntEnum, say, which equals what it is read back as.
                    return convert(value)
        if node.as_section and is_config_object(value):
            fields = node.as_section.dump_fields(value, tagged=True)
            fields.is_typed = False
            return fields
        if is_dtype(value):
            from cfgutil._schema.nodes.jax_types import DType

            return DType(None).dump(value)
        if node is not self and not node.secret and node.can_dump(value):
            dumped = self.dump_as(node, value)
            if isinstance(dumped, ArrayData):
                dumped.is_typed = False
            return dumped
        if callable(value):
            return names.public_name(value) or Unnamed(value)
        return Unnamed(value)

    def dump_as(self, node: Node, value: object) -> Any:
        """Dump `value` as `node` does, or by its own class where the annotation does not describe it."""
        if value is ABSENT or not node.can_dump(value):
            return self.dump(value)
        return self.dump(node.dump(value)) if isinstance(node, Registered) else node.dump(value)


class ByExample(Anything):
    """A value in a `ConfigDict` field. What replaces it is read as the type that it had."""


class Unknown(Anything):
    """An annotation that names no type. It takes objects from Python, but it has no way to read text."""

    exact = PLAIN - {str}

    def __init__(self, node_for: Callable[[type], Node], reason: str) -> None:
        super().__init__(node_for)
        self._reason = reason

    def refusal(self) -> Mismatch:
        return Mismatch(message=f"cannot be read, since {self._reason}")


class Like(Node):
    """`Any`, where the default shows that text means a dtype, a function or a partition spec."""

    nullable = is_untyped = True

    def __init__(self, like: Node, anything: Anything) -> None:
        self.like = like
        self._anything = anything
        self.name = like.name
        self.expected = like.expected

    def unfold(self, text: Text) -> object:
        return text if text.value in scalars.NONES else self.like.unfold(text)

    def infer(self, text: Text) -> object:
        return None if text.is_blank else text.value

    def holds(self, value: object) -> bool:
        return True

    def dump(self, value: object) -> Any:
        dumped = self._anything.dump(value)
        # Some of JAX's policies are dataclasses, which would come back as dicts.
        is_policy = is_config_object(value) and names.package_of(value) == "jax"
        needs_alias = callable(value) and (isinstance(dumped, Unnamed) or is_policy)
        return self.like.dump(value) if needs_alias and self.like.can_dump(value) else dumped


class Parsed(Registered):
    """A leaf that only pydantic knows how to read, such as a URL, a secret or a `RootModel`."""

    def __init__(self, cls: type, parse: Callable[[Any], Any], dump: Callable[[Any], Any]) -> None:
        super().__init__(cls, parse, dump)
        self.secret = hasattr(cls, "get_secret_value")
        SECRETS.is_declared |= self.secret

    def unfold(self, text: Text) -> object:
        is_root_model = hasattr(self._cls, "model_fields")
        return unfold_if_well_formed(text) if is_root_model and not text.is_quoted else text


def unfold_if_well_formed(text: Text) -> object:
    """For types that can keep the text if it is no list or mapping after all."""
    if scalars.is_bracketed(text.value):
        with contextlib.suppress(Mismatch):
            return unfold_brackets(text)
    return text


def in_quotes(text: Text) -> str | None:
    """What stands in the quotes of a flag's value. That is how it says "the str 3", or "the str None"."""
    if text.is_flag and text.value[:1] in ("'", '"') and re.fullmatch(scalars.QUOTED, text.value, re.DOTALL):
        with contextlib.suppress(ValueError):
            return scalars.unquote(text.value)
    return None
