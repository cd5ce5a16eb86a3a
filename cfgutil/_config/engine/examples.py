"""Reading a value that has no declared type as the type of the value that it replaces, its example."""

from __future__ import annotations

from typing import Any

from cfgutil._config.engine.data import Draft, Failed, Typed, is_need
from cfgutil._schema.compile import ANY, BY_EXAMPLE, node_for, node_of_parameter
from cfgutil._schema.foreign import as_python, is_configdict, is_mapping
from cfgutil._schema.given import Kept, Text
from cfgutil._schema.leaf_types import NULL
from cfgutil._schema.nodes.anything import in_quotes
from cfgutil._schema.nodes.containers import ListOf
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.nodes.unions import union_of
from cfgutil._schema.syntax import scalars


def as_replacement(parts: Any, key: object, value: object) -> object:
    """`value` in the place of one of a ConfigDict's `parts`, whose type it must keep."""
    old = parts[key]
    if value is None or is_need(value) or is_need(old) or Failed in (type(value), type(old)):
        return value
    if type(old) is Typed:
        return _typed(old.node, value)
    example = plain_example(old)
    holder: Any = getattr(parts, "like", None)
    if example is None and is_configdict(holder) and key in holder:
        cls = holder.get_type(key)  # A placeholder has no value, but it has a type.
        example = cls() if cls in (bool, int, float, str, tuple, list) else None
    return value if example is None else _typed(_node_like(example), value)


def _node_like(example: Any) -> Node:
    """The type that a value in a ConfigDict has. As in ml_collections, None may replace it too."""
    if isinstance(example, str):
        return node_for(str)
    if is_mapping(example):
        return _or_none(BY_EXAMPLE.as_dict)
    if type(example) in (list, tuple):
        kinds = set(map(type, example))
        item = str if kinds == {str} else int | float | None if kinds and kinds <= {int, float} else Any
        cls = type(example)
        return _or_none(ListOf(cls, cls, [node_for(item)], ANY.dump_as))
    by_default = node_of_parameter(None, Any, example)
    return _or_none(node_for(example.__class__)) if by_default is ANY else by_default


def _or_none(node: Node) -> Node:
    return union_of([node, NULL], ANY)


def _typed(node: Any, value: object) -> Typed:
    if type(value) is Text and node.holds(""):
        quoted = in_quotes(value)
        value = value if quoted is None else quoted
    return Typed(node, value)


def is_ambiguous(value: object) -> bool:
    """Whether this is a word such as `no`, which needs an example if it has no type."""
    return type(value) is Text and not value.is_quoted and scalars.is_ambiguous(value.value)


def word_like(example: object, word: Text) -> object:
    """What `None`, `yes`, `no`, `on` or `off` means in the place of `example`. Itself if that is no help."""
    if isinstance(example, str):
        return Text(word.value, word.origin, is_quoted=True)
    if word.value == "None":
        return None
    return scalars.read_bool(word.value) if isinstance(example, bool) else word


def plain_example(value: Any) -> object:
    """A value of a layer, with its text read as YAML would read it."""
    if type(value) in (Kept, Typed):
        return plain_example(value.value) if type(value) is Typed else as_python(value.value)
    if type(value) is Text:
        try:
            unfolded = ANY.unfold(value)
        except Mismatch:
            return value.value
        if unfolded is not value:
            return plain_example(unfolded)
        return value.value if value.is_quoted else ANY.infer(value)
    if isinstance(value, list):
        items = list(map(plain_example, value))
        return tuple(items) if isinstance(getattr(value, "like", None), tuple) else items
    return dict(value) if type(value) is Draft else as_python(value)
