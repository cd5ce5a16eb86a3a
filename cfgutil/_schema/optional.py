"""Taking None out of an annotation, for trainers that look at annotations themselves."""

import types
import typing
from typing import Any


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
