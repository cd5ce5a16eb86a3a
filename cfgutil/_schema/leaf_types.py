"""Which classes are single values, and the node of each."""

from __future__ import annotations

from collections import abc
from typing import Any

from cfgutil._schema.foreign import is_dtype
from cfgutil._schema.nodes.anything import Parsed
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.scalars import Bool, FilePath, Float, Int, Null, Registered, Str
from cfgutil._support.extras import loaded

NULL = Null()
LEAVES: dict[object, Node] = {bool: Bool(), int: Int(), float: Float(), str: Str(), type(None): NULL}
"""The built-in types, and those that users have registered."""


def leaf_of(cls: Any, arguments: tuple[Any, ...], owner: object, default: object) -> Node | None:
    """The node of a field that `owner` declares as `cls[arguments] = default`, if that is a single value."""
    for base in cls.__mro__:
        if isinstance(LEAVES.get(base), Registered):
            return LEAVES[base]
    if hasattr(cls, "__fspath__"):
        return FilePath(cls)
    if cls is abc.Callable or cls is type:
        return named_leaf(cls, arguments, owner, default)
    if cls.__module__ == "builtins":
        return None
    if issubclass(cls, tuple(loaded("datetime", name) for name in ("date", "time", "timedelta"))):
        from cfgutil._schema.nodes.times import Duration, Moment

        return Moment(cls) if hasattr(cls, "isoformat") else Duration()
    if hasattr(cls, "get_secret_value") and cls.__name__ == "SecretStr":
        return Parsed(cls, lambda text: cls(LEAVES[str].convert(text)), str)
    if cls.__module__.partition(".")[0] in ("numpy", "jax", "jaxlib", "torch"):
        from cfgutil._schema.nodes.jax_types import node_of_class

        return node_of_class(cls, arguments, default)
    return None


def named_leaf(cls: object, arguments: tuple[Any, ...], owner: object, default: object) -> Node:
    """The node of `Callable` or `type`. It finds names in the packages of the owner, default and base."""
    from cfgutil._schema.nodes.callables import Named
    from cfgutil._schema.nodes.jax_types import DType

    homes = [owner, default] if callable(default) else [owner]
    if cls is not type:
        return Named(homes)
    if is_dtype(default):
        return DType(default)
    bases = [base for base in arguments if isinstance(base, type) and base not in (Any, object)]
    return Named(homes + bases, bases[0] if bases else object)
