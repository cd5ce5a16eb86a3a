"""Functions and classes by their public names. Nothing here imports a module or runs its hooks."""

from __future__ import annotations

import os
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT

FRAMEWORKS = frozenset({"jax", "flax", "optax"})

NAMES_READ: dict[str, None] = {}
"""The names by which this process has read functions and objects."""


def package_of(value: Any) -> str:
    return module_of(value).partition(".")[0]


def look_up(name: str) -> Any:
    """What a dotted name stands for among the modules already imported, else ABSENT."""
    parts = name.split(".")
    for cut in range(len(parts) - 1, 0, -1):
        found = _within(sys.modules.get(".".join(parts[:cut])), parts[cut:])
        if found is not ABSENT:
            return found
    return ABSENT


def readings_of(name: str, modules: Sequence[str]) -> list[str]:
    """What a saved name may mean, best first. A script is `__main__` only while it is the one that is run."""
    if name.startswith("__main__."):
        imported = [name.replace("__main__", module, 1) for module in modules]
        return [name, *imported] if "__main__" in modules else [*imported, name]
    main = sys.modules.get("__main__")
    script = os.path.splitext(os.path.basename(getattr(main, "__file__", None) or ""))[0]
    own = getattr(getattr(main, "__spec__", None), "name", script)
    return [name, name.replace(own, "__main__", 1)] if own and name.startswith(f"{own}.") else [name]


def public_name(value: Any) -> str | None:
    """The shortest public name of `value`, or None if it has none, as with a lambda or a closure."""
    try:
        return _public_name(value)
    except Exception:  # A proxy may raise for any attribute.
        return None


def other_name(value: Any) -> str | None:
    """A name for what has no `public_name`: one that it was read by, or one in a namespace of its framework.

    JAX keeps its `checkpoint_policies` in such a namespace.
    """
    package = package_of(value)
    members = vars(sys.modules[package]) if package in FRAMEWORKS else {}
    spaces = {name: space for name, space in members.items() if type(space) is types.SimpleNamespace}
    inside = (f"{package}.{name}.{member}" for name, space in spaces.items() for member in vars(space))
    return next((name for name in (*NAMES_READ, *inside) if same(look_up(name), value)), None)


def _public_name(value: Any) -> str | None:
    own = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    if not isinstance(own, str) or "<" in own:
        return None
    for module in _homes(module_of(value)):
        found = _within(sys.modules.get(module), own.split("."))
        if found is value or (hasattr(value, "__func__") and found == value):
            return f"{module}.{own}"
    return None


def _homes(module: str) -> Iterator[str]:
    """Where to look, best first. The module's parents lead, since they are always imported."""
    parts = module.split(".")
    yield from filter(_is_public, (".".join(parts[:cut]) for cut in range(1, len(parts) + 1)))
    yield parts[0].lstrip("_")  # Such as `operator`, for `_operator`.
    relatives = (name for name in list(sys.modules) if name.startswith(f"{parts[0]}.") and _is_public(name))
    yield from sorted(relatives, key=lambda name: ("experimental" in name, name.count("."), len(name), name))
    if parts[0] not in FRAMEWORKS:
        yield module


def module_of(value: Any) -> str:
    try:
        module = value.__module__
    except Exception:  # It has none, or is a proxy that raises for any attribute.
        module = None
    if not isinstance(module, str):
        module = type(value).__module__
    return "__main__" if module == "__mp_main__" else module  # A spawned process renames the script.


def _is_public(module: str) -> bool:
    return module == "__main__" or not any(part.startswith("_") for part in module.split("."))


def _within(holder: Any, parts: list[str]) -> Any:
    for part in parts:
        if isinstance(holder, type):
            holder = getattr(holder, part, ABSENT)
        else:
            holder = getattr(holder, "__dict__", {}).get(part, ABSENT)
    return holder
