"""Sending the user's functions and classes to another process."""

import pickle
from collections.abc import Callable
from typing import Any

from cfgutil.sweep._plan import Plan


def pack(content: Any, *, copies_main: bool) -> bytes:
    from cfgutil.sweep._engines.pickler import dumps

    return dumps(content, copies_main=copies_main)


def unpack(data: bytes) -> Any:
    from cfgutil.sweep._engines.pickler import loads

    return loads(data)


def check(plan: Plan, work: Any) -> bytes:
    """Pack a whole sweep, so that what cannot be sent is refused before any trial starts."""
    try:
        return pack((plan, work), copies_main=plan.copies_main)
    except (pickle.PickleError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"the trial cannot be sent to a worker ({error}); define the function and the config's classes"
            " at the top level of a file, and open files and connections inside the function"
        ) from None


class Parcel:
    """A call that an executor can pickle by its own means, and that takes along copies from `__main__`."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._call = call

    def __call__(self) -> Any:
        return self._call()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Packed, (pack(self._call, copies_main=True),)


class _Packed:
    """It is opened only where it is called, so Dask's scheduler needs none of the user's code."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def __call__(self) -> Any:
        return unpack(self._data)()
