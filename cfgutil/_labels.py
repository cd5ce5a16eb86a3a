"""Short spellings of a point's values, for the names of trials and the ids of tests."""

import enum
import os
from typing import Any


def label(value: Any) -> str:
    """Spell a value without its repr, which may hold an address or a set's order."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, list | tuple):
        return ",".join(map(label, value)) or "empty"
    if isinstance(value, dict):
        return ",".join(f"{label(key)}:{label(item)}" for key, item in value.items()) or "empty"
    if isinstance(value, os.PathLike):
        return str(os.path.basename(value))
    if value is None or isinstance(value, str | int | float | complex) or _is_numpy_scalar(value):
        return str(value)
    return str(getattr(value, "__name__", type(value).__name__)).strip("<>")


def _is_numpy_scalar(value: Any) -> bool:
    """A dtype counts too."""
    return type(value).__module__.startswith("numpy") and getattr(value, "shape", None) == ()
