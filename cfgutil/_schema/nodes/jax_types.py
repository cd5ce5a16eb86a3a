"""Nodes for what JAX trainers keep in a config: dtypes, partition specs and arrays."""

from __future__ import annotations

import re
import sys
import typing
from typing import TYPE_CHECKING, Any

from cfgutil._schema.foreign import is_dtype
from cfgutil._schema.given import Text
from cfgutil._schema.nodes.containers import unfold_list
from cfgutil._schema.nodes.node import ArrayData, Json, Mismatch, Node, Unnamed, checked_str
from cfgutil._schema.syntax.scalars import infer
from cfgutil._support.extras import loaded
from cfgutil._support.text import did_you_mean

if TYPE_CHECKING:
    from cfgutil._schema.nodes.node import Definitions

_COMMON_DTYPES = ("bfloat16", "float16", "float32", "float64", "int8", "int32", "int64", "uint8", "bool")


def node_of_class(cls: type, arguments: tuple[Any, ...], default: object) -> Node | None:
    if issubclass(cls, loaded("torch", "dtype")):
        return DType(loaded("torch", "float32"))
    if issubclass(cls, loaded("numpy", "dtype")):
        return DType(default)
    if issubclass(cls, loaded("jax.sharding", "PartitionSpec")):
        return Spec(cls)
    if cls is loaded("numpy", "ndarray"):
        # `NDArray[np.float32]` is `ndarray[shape, dtype[np.float32]]`.
        scalar = next(iter(typing.get_args(arguments[-1])), None) if arguments else None
        is_concrete = scalar in sys.modules["numpy"].sctypeDict.values()
        return Array(cls, "numpy", scalar if is_concrete else None)
    return Array(cls, "jax.numpy") if issubclass(cls, loaded("jax", "Array")) else None


def node_of_default(default: object) -> Node | None:
    if is_dtype(default):
        return DType(default)
    return Spec(type(default)) if isinstance(default, loaded("jax.sharding", "PartitionSpec")) else None


class DType(Node):
    """A dtype. Its name is read as the same kind of object as `like`, the field's default."""

    name, expected = "dtype", "a dtype such as float32 or bfloat16"
    takes_str_first = True

    def __init__(self, like: Any) -> None:
        self._like = like

    def convert(self, value: Any) -> object:
        if self.holds(value) or any(value is builtin for builtin in (bool, int, float, complex)):
            return value
        name = re.sub(r"^(jnp|np|numpy|jax\.numpy|torch)\.", "", checked_str(value).strip().lower())
        dtype = self._named(name) if name.isidentifier() else None
        if not is_dtype(dtype):
            if name in _COMMON_DTYPES:
                raise Mismatch("; import jax or ml_dtypes first")
            raise Mismatch(did_you_mean(name, _COMMON_DTYPES))
        return name if isinstance(self._like, str) else dtype

    def holds(self, value: object) -> bool:
        return is_dtype(value)

    def dump(self, value: Any) -> str:
        if isinstance(value, loaded("torch", "dtype")):
            return str(value).removeprefix("torch.")
        return str(sys.modules["numpy"].dtype(value).name)

    def json_schema(self, definitions: Definitions) -> Json:
        return {"type": "string", "examples": list(_COMMON_DTYPES)}

    def _named(self, name: str) -> Any:
        if isinstance(self._like, loaded("torch", "dtype")):
            return vars(sys.modules["torch"]).get(name)
        numpy = sys.modules["numpy"]
        if name not in numpy.sctypeDict:
            return None
        dtype = numpy.dtype(numpy.sctypeDict[name])
        if not isinstance(self._like, type):
            return dtype
        is_numpy = issubclass(self._like, numpy.generic)
        return dtype.type if is_numpy else vars(sys.modules["jax.numpy"]).get(dtype.name)


class Spec(Node):
    """A `jax.sharding.PartitionSpec`, written as the list of its axes."""

    name, expected = "PartitionSpec", "a list of axis names such as [data, null, [x, y]]"
    wants_plain_data = True

    def __init__(self, cls: Any) -> None:
        self._cls = cls

    def convert(self, value: Any) -> object:
        if self.holds(value):
            return value
        if not isinstance(value, (list, tuple)):
            raise Mismatch
        return self._cls(*map(self._axis, value))

    def holds(self, value: object) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: Any) -> Any:
        if getattr(value, "unreduced", None) or getattr(value, "reduced", None):
            return Unnamed(value)
        axes = ["*" if axis is self._cls.UNCONSTRAINED else axis for axis in value]
        return [list(axis) if isinstance(axis, tuple) else axis for axis in axes]

    def json_schema(self, definitions: Definitions) -> Json:
        return {"type": "array", "items": {"type": ["string", "null", "array"]}}

    def unfold(self, text: Text) -> object:
        return unfold_list(text)

    def _axis(self, axis: Any) -> Any:
        if isinstance(axis, (list, tuple)):
            return tuple(map(checked_str, axis))
        if axis is None or checked_str(axis) == "None":
            return None
        return self._cls.UNCONSTRAINED if axis == "*" else axis


class Array(Node):
    """An array of NumPy or JAX, written as nested lists. The annotation may give its dtype."""

    name, expected = "array", "an array, or a list of numbers"
    wants_plain_data = prefers_default = True

    def __init__(self, cls: type, library: str, dtype: object = None) -> None:
        self._cls = cls
        self._library = library
        self._dtype = dtype

    def convert(self, value: Any) -> object:
        if self.holds(value):
            return value
        try:
            numbers = sys.modules["numpy"].asarray(value)
        except ValueError:
            raise Mismatch("; its rows differ in length") from None
        if numbers.dtype.kind not in "biuf":
            raise Mismatch
        array = sys.modules[self._library].asarray(numbers, self._dtype)
        if array.dtype.kind in "biu" and not (array == numbers).all():
            raise Mismatch(f"; it does not fit {array.dtype}")
        return array

    def unfold(self, text: Text) -> object:
        return unfold_list(text) if isinstance(infer(text.value), str) else text

    def infer(self, text: Text) -> object:
        return infer(text.value)

    def holds(self, value: object) -> bool:
        return isinstance(value, self._cls)

    def can_dump(self, value: Any) -> bool:
        return self.holds(value) and value.ndim > 0

    def dump(self, value: Any) -> object:
        is_numeric = getattr(value.dtype, "kind", "") in ("b", "i", "u", "f") or "float" in str(value.dtype)
        return ArrayData(value.tolist()) if is_numeric else Unnamed(value)

    def json_schema(self, definitions: Definitions) -> Json:
        return {"type": ["array", "number"]}
