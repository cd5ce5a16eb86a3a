"""Taking apart the dicts that a data loader yields."""

from typing import Any, TypeVar

M = TypeVar("M")


def pop_metadata(data: M) -> tuple[M, dict[str, Any]]:
    """Remove from `data` the keys that start with "metadata", and return `data` and what was removed.

    >>> import cfgutil
    >>> cfgutil.pop_metadata({"tokens": [1, 2], "metadata_id": 7})
    ({'tokens': [1, 2]}, {'metadata_id': 7})
    """
    mapping: Any = data
    meta = {key: mapping[key] for key in mapping if isinstance(key, str) and key.startswith("metadata")}
    for key in meta:
        del mapping[key]
    return data, meta
