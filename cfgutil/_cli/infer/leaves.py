"""The types of single values, and the names by which another module can import things."""

from __future__ import annotations

import dataclasses
import enum
import pathlib
import sys
from typing import Any

from cfgutil._schema.classes import is_config_class
from cfgutil._schema.foreign import is_dtype
from cfgutil._schema.syntax.names import public_name
from cfgutil._support.extras import loaded


@dataclasses.dataclass(frozen=True)
class Name:
    """Something to import. `name` has dots if it lies inside a class."""

    module: str
    name: str


ANY = Name("typing", "Any")
INT = Name("builtins", "int")
FLOAT = Name("builtins", "float")
TYPE = Name("builtins", "type")
CALLABLE = Name("collections.abc", "Callable")
PATH = Name("pathlib", "Path")
NUMPY_ARRAY = Name("numpy.typing", "NDArray")
SPEC = Name("jax.sharding", "PartitionSpec")

_DTYPES = {"jax": Name("jax.typing", "DTypeLike"), "numpy": Name("numpy.typing", "DTypeLike")}
DTYPES = frozenset(_DTYPES.values())

_STANDARD = ("bool", "int", "float", "str", "bytes", "date", "time", "datetime", "timedelta")


def leaf_of(value: Any) -> Name:
    if is_dtype(value):
        if isinstance(value, loaded("torch", "dtype")):
            return Name("torch", "dtype")
        return _DTYPES["jax" if "jax" in sys.modules else "numpy"]
    if isinstance(value, type):
        return TYPE
    name = leaf_of_class(type(value))
    return CALLABLE if name is ANY and callable(value) else name


def leaf_of_class(cls: Any) -> Name:
    """`Any` for a class that cannot be imported, or whose values cfgutil could not read from a flag."""
    if cls.__module__ in ("builtins", "datetime") and cls.__name__ in _STANDARD:
        return Name(cls.__module__, cls.__name__)
    if cls.__module__.startswith("pathlib") and issubclass(cls, pathlib.Path):
        return PATH
    if cls is loaded("numpy", "ndarray"):
        return NUMPY_ARRAY
    if issubclass(cls, loaded("jax", "Array")):
        return Name("jax", "Array")
    if cls is loaded("jax.sharding", "PartitionSpec"):
        return SPEC
    is_readable = issubclass(cls, enum.Enum) or is_config_class(cls)
    return (importable_name(cls) if is_readable else None) or ANY


def importable_name(value: object) -> Name | None:
    """None for a lambda, and for what a config file defines itself or imports from its own folder."""
    full = public_name(value)
    if full is None:
        return None
    package = full.partition(".")[0]
    if package == "__main__" or not any(finder.find_spec(package, None) for finder in sys.meta_path):
        return None
    module = full.rpartition(".")[0]
    while module and module not in sys.modules:
        module = module.rpartition(".")[0]
    is_spelt = module and all(part.isidentifier() for part in full.split("."))
    return Name(module, full.removeprefix(f"{module}.")) if is_spelt else None
