"""What summaries need to know about JAX's tracing. Without JAX, nothing is ever traced."""

import functools
import sys
import threading
from typing import Any

from cfgutil._metrics.summaries import Histogram, Image, Scalar, Tensor

_preparing = threading.RLock()


def jax_if_loaded() -> Any:
    if "jax" not in sys.modules:
        return None
    with _preparing:  # Trials on two threads may both be the first, and a class can be registered only once.
        return _prepared_jax()


def as_pytree(kind: type) -> None:
    """Register a class that has `tree_flatten` and `tree_unflatten`, once."""
    with _preparing:
        _register(kind)


@functools.cache
def _register(kind: type) -> None:
    sys.modules["jax"].tree_util.register_pytree_node_class(kind)


@functools.cache
def _prepared_jax() -> Any:
    import jax
    import jax.extend.core

    for kind in (Scalar, Image, Histogram, Tensor):
        as_pytree(kind)
    return jax


def current_level() -> Any:
    """A token for the innermost JAX transform, or None outside of any. It is equal within one trace."""
    jax = jax_if_loaded()
    if jax is None:
        return None
    # Older releases of JAX have it in `jax.core`.
    trace_state = getattr(jax.extend.core, "get_opaque_trace_state", None) or jax.core.get_opaque_trace_state
    level = trace_state()
    with jax.core.eval_context():
        return None if level == trace_state() else level
