"""Nested dicts of metrics as one dict, with names such as `train/loss`."""

from collections.abc import Mapping
from typing import Any

from cfgutil._support.extras import loaded

_DEEPEST = 100


def is_nested(kind: type) -> bool:
    """Whether values of this class hold further metrics. A ConfigDict does, though it is no Mapping."""
    if not hasattr(kind, "items"):
        return False
    return issubclass(kind, (Mapping, loaded("ml_collections", "ConfigDict")))


def flatten(metrics: Mapping[Any, Any], prefix: str = "", parents: tuple[int, ...] = ()) -> dict[str, Any]:
    """Join nested names with `/`. A dict that holds itself stays there as a value."""
    flat = {}
    parents = (*parents, id(metrics))
    for key, value in metrics.items():
        name = prefix + (key if isinstance(key, str) else str(key))  # Formatting gives a str Enum's name.
        if is_nested(type(value)) and id(value) not in parents and len(parents) < _DEEPEST:
            flat.update(flatten(value, f"{name}/", parents))
        else:
            flat[name] = value
    return flat
