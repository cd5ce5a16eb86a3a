"""Nested dicts of metrics as one dict, with names such as `train/loss`."""

from collections.abc import Mapping
from typing import Any

from cfgutil._support.extras import loaded

_DEEPEST = 100


def is_nested(kind: type) -> bool:
    """Whether values of this class hold further metrics. A ConfigDict does, without being a Mapping."""
    if not hasattr(kind, "items"):
        return False
    return issubclass(kind, (Mapping, loaded("ml_collections", "ConfigDict")))


def flatten(metrics: Mapping[Any, Any], prefix: str = "", parents: tuple[int, ...] = ()) -> dict[str, Any]:
    """Join nested names with `/`. A dict that contains itself is kept as a value, so that this ends."""
    flat = {}
    parents = (*parents, id(metrics))
    for key, value in metrics.items():
        # Not an f-string, which would give the name of a str Enum's member and not its value.
        name = prefix + (key if isinstance(key, str) else str(key))
        if is_nested(type(value)) and id(value) not in parents and len(parents) < _DEEPEST:
            flat.update(flatten(value, f"{name}/", parents))
        else:
            flat[name] = value
    return flat
