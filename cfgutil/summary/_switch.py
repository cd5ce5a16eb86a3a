"""Switching summaries off."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator
from typing import Any

from cfgutil._support.context import setting
from cfgutil.summary._tracing import current_level, jax_if_loaded

_is_off = contextvars.ContextVar("summaries_are_off", default=False)


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    """Code that runs or is traced inside this block holds no summaries at all.

    A jitted function is compiled once with its summaries and once without, as it is needed.

    >>> import jax
    >>> from cfgutil import summary
    >>> with summary.disabled():
    ...     jax.make_jaxpr(lambda x: summary.scalar("x", x))(1.0).eqns
    []
    """
    with setting(_is_off, True), traced_apart("disabled") if jax_if_loaded() else contextlib.nullcontext():
        yield


def is_off() -> bool:
    return _is_off.get()


def traced_apart(reason: str) -> Any:
    """Inside this context, `jit` and `scan` reuse no trace that was made outside of it."""
    return _cache_key()(reason)


@functools.cache
def _cache_key() -> Any:
    return jax_if_loaded().make_user_context("")


# Adding the key clears JAX's caches, so it is done at import, when nothing has been compiled yet.
if jax_if_loaded() and current_level() is None:
    _cache_key()
