"""Ids for generated tests: readable, unique, and the same in every process."""

import collections
import enum
import os
import re
from typing import Any

from cfgutil._points import Point
from cfgutil.testing._named import Named

_LONGEST_LABEL = 40


def ids(points: list[Point]) -> list[str]:
    """Return ids such as `wrap=jit-size=8`."""
    return _made_unique([_id(point) for point in points])


def method_suffixes(points: list[Point]) -> list[str]:
    """Return ids such as `wrap_jit_size_8`."""
    spelled = [_id(point).replace("=-", "=minus_") for point in points]
    return _made_unique([re.sub(r"\W+", "_", text).strip("_") for text in spelled])


def _id(point: Point) -> str:
    return "-".join(f"{key}={_label(value)}" for key, value in point.items()) or "default"


def _label(value: Any) -> str:
    """Spell a value without its repr, which may hold an address or a set's order."""
    if isinstance(value, Named | enum.Enum):
        return str(value.name)
    if isinstance(value, list | tuple):
        text = ",".join(map(_label, value)) or "empty"
    elif isinstance(value, dict):
        text = ",".join(f"{_label(key)}:{_label(item)}" for key, item in value.items()) or "empty"
    elif isinstance(value, os.PathLike):
        text = os.path.basename(value)
    elif value is None or isinstance(value, str | int | float | complex) or _is_numpy_scalar(value):
        text = str(value)
    else:
        text = str(getattr(value, "__name__", type(value).__name__)).strip("<>")
    return text[:_LONGEST_LABEL]


def _is_numpy_scalar(value: Any) -> bool:
    """A dtype counts too."""
    return type(value).__module__.startswith("numpy") and getattr(value, "shape", None) == ()


def _made_unique(texts: list[str]) -> list[str]:
    """Number the ids that repeat."""
    while len(counts := collections.Counter(texts)) < len(texts):
        seen: collections.Counter[str] = collections.Counter()
        for index, text in enumerate(texts):
            if counts[text] > 1:
                texts[index] = f"{text}_{seen[text]}"
                seen[text] += 1
    return texts
