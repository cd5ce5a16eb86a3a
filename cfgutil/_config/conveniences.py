"""Small functions that trainers call beside the converters."""

from __future__ import annotations

import types
import typing
from typing import Any, TypeVar

M = TypeVar("M")


def get_maybe_optional_type(t: Any) -> Any:
    """A union without its None. Anything else is returned unchanged.

    >>> import cfgutil
    >>> cfgutil.get_maybe_optional_type(int | None)
    <class 'int'>
    """
    if typing.get_origin(t) not in (typing.Union, types.UnionType):
        return t
    members = tuple(member for member in typing.get_args(t) if member is not type(None))
    return t if members == typing.get_args(t) else typing.Union[members]  # noqa: UP007


def compute_hash(string: str) -> str:
    """The SHA-256 hex digest of the text's UTF-8.

    >>> import cfgutil
    >>> cfgutil.compute_hash("abc")[:8]
    'ba7816bf'
    """
    import hashlib

    return hashlib.sha256(string.encode("utf-8", "surrogatepass")).hexdigest()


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
