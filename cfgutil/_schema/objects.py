"""Nodes for what JAX trainers keep in a config: dtypes, partition specs, functions and classes."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import Any

from cfgutil._schema import names
from cfgutil._schema.containers import unfold_list
from cfgutil._schema.foreign import is_dtype
from cfgutil._schema.given import ABSENT, Given, Text
from cfgutil._schema.node import Json, Mismatch, Node, Reading, Unnamed, checked_str
from cfgutil._schema.paths import At
from cfgutil._support.extras import loaded
from cfgutil._support.text import did_you_mean

_COMMON_DTYPES = ("bfloat16", "float16", "float32", "float64", "int8", "int32", "int64", "uint8", "bool")


class DType(Node):
    """A dtype. Its name is read as the same kind of object as `like`, the field's default."""

    name, expected = "dtype", "a dtype such as float32 or bfloat16"

    def __init__(self, like: Any) -> None:
        self._like = like

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if self.holds(value) or any(value is builtin for builtin in (bool, int, float, complex)):
            return value
        name = re.sub(r"^(jnp|np|numpy|jax\.numpy|torch)\.", "", checked_str(value).strip().lower())
        dtype = self._named(name) if name.isidentifier() else None
        if not is_dtype(dtype):
            raise Mismatch(
                "; import jax or ml_dtypes first"
                if name in _COMMON_DTYPES
                else did_you_mean(name, _COMMON_DTYPES)
            )
        return name if isinstance(self._like, str) else dtype

    def holds(self, value: Any) -> bool:
        return is_dtype(value)

    def dump(self, value: Any) -> str:
        if isinstance(value, loaded("torch", "dtype")):
            return str(value).removeprefix("torch.")
        return str(sys.modules["numpy"].dtype(value).name)

    def json_schema(self, definitions: Any) -> Json:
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
    """A `jax.sharding.PartitionSpec`, spelled as the list of its axes."""

    name, expected = "PartitionSpec", "a list of axis names such as [data, null, [x, y]]"

    def __init__(self, cls: Any) -> None:
        self._cls = cls

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        if self.holds(value):
            return value
        if isinstance(value, str):
            value = self.unfold(Text(value, "", final=True))
        axes = reader.plain(value, at)
        if not isinstance(axes, (list, tuple)):
            raise Mismatch
        return self._cls(*map(self._axis, axes))

    def holds(self, value: Any) -> bool:
        return isinstance(value, self._cls)

    def dump(self, value: Any) -> Any:
        if getattr(value, "unreduced", None) or getattr(value, "reduced", None):
            return Unnamed(value)
        axes = ["*" if axis is self._cls.UNCONSTRAINED else axis for axis in value]
        return [list(axis) if isinstance(axis, tuple) else axis for axis in axes]

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "array", "items": {"type": ["string", "null", "array"]}}

    def unfold(self, text: Text) -> Given | None:
        return unfold_list(text)

    def _axis(self, axis: Any) -> Any:
        if isinstance(axis, (list, tuple)):
            return tuple(map(checked_str, axis))
        if axis is None or checked_str(axis) == "None":
            return None
        return self._cls.UNCONSTRAINED if axis == "*" else axis


class Named(Node):
    """A function, or with `base` a subclass of that. A name must be of an object in one of `packages`."""

    def __init__(self, packages: Iterable[str] = (), base: type | None = None) -> None:
        self._packages = names.FRAMEWORKS | set(packages)
        self._base = base
        self.name = "callable" if base is None else "class"
        self.expected = "a callable or its full name, such as jax.nn.gelu"
        if base is not None:
            self.expected = (
                f"a {'class' if base is object else f'subclass of {base.__name__}'} or its full name"
            )

    def read(self, value: Any, at: At, reader: Reading) -> Any:
        found = self._look_up(value.strip()) if isinstance(value, str) else value
        if not self.holds(found):
            raise Mismatch
        return found

    def holds(self, value: Any) -> bool:
        if self._base is None:
            return callable(value)
        try:
            return isinstance(value, type) and issubclass(value, self._base)
        except TypeError:  # A Protocol that cannot be checked.
            return True

    def dump(self, value: Any) -> Any:
        return names.public_name(value) or Unnamed(value)

    def json_schema(self, definitions: Any) -> Json:
        return {"type": "string"}

    def _look_up(self, name: str) -> Any:
        module = name.rpartition(".")[0]
        found = names.look_up(name) if name.count(".") < 20 else ABSENT
        if found is ABSENT and module in sys.modules:
            near = (f"{module}.{other}" for other in vars(sys.modules[module]))
            raise Mismatch(did_you_mean(name, near) or f"; {module} has no such name")
        if found is ABSENT:
            raise Mismatch("; only modules that are already imported are searched" if module else "")
        if names.package_of(found) not in self._packages:
            raise Mismatch(f"; only objects of {', '.join(sorted(self._packages))} can be named here")
        return found
