"""`functools.cache`, with the function's own signature, which type checkers would otherwise lose."""

import functools
from collections.abc import Callable
from typing import TypeVar, cast

F = TypeVar("F", bound=Callable[..., object])


def cached(function: F) -> F:
    return cast("F", functools.cache(function))
