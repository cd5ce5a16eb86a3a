"""The node for functions and classes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from cfgutil._schema.given import ABSENT
from cfgutil._schema.nodes.node import Mismatch, Node, Unnamed
from cfgutil._schema.syntax import names
from cfgutil._support.text import did_you_mean


class Named(Node):
    """A function, or with `base` a subclass of that. What is named must share a package with a home."""

    json_type = "string"

    def __init__(self, homes: Sequence[object] = (), base: type | None = None) -> None:
        self._packages = names.FRAMEWORKS | set(map(names.package_of, homes))
        self._modules = list(map(names.module_of, homes))
        self._base = base
        self.name = "callable" if base is None else "class"
        self.expected = "a callable or its full name, such as jax.nn.gelu"
        if base is not None:
            what = "class" if base is object else f"subclass of {base.__name__}"
            self.expected = f"a {what} or its full name"

    def convert(self, value: Any) -> object:
        found = self._look_up(value.strip()) if isinstance(value, str) else value
        if not self.holds(found):
            raise Mismatch
        return found

    def holds(self, value: object) -> bool:
        if self._base is None:
            return callable(value)
        try:
            return isinstance(value, type) and issubclass(value, self._base)
        except TypeError:  # A Protocol that cannot be checked.
            return True

    def dump(self, value: Any) -> Any:
        is_readable = names.package_of(value) in self._packages
        return names.public_name(value) or Unnamed(value, names.other_name(value) if is_readable else None)

    def _look_up(self, name: str) -> Any:
        module = name.rpartition(".")[0]
        readings = names.readings_of(name, self._modules) if name.count(".") < 20 else []
        found = next((each for each in map(names.look_up, readings) if each is not ABSENT), ABSENT)
        if found is ABSENT and module in sys.modules:
            near = (f"{module}.{other}" for other in vars(sys.modules[module]))
            raise Mismatch(did_you_mean(name, near) or f"; {module} has no such name")
        if found is ABSENT:
            raise Mismatch("; only modules that are already imported are searched" if module else "")
        if names.package_of(found) not in self._packages:
            raise Mismatch(f"; only objects of {', '.join(sorted(self._packages))} can be named here")
        names.NAMES_READ[name] = None
        return found
