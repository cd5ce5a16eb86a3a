"""Telling JAX's arrays from others without importing JAX, and computing on them on this process alone."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any


def is_jax_array(value: Any) -> bool:
    """A tracer counts too."""
    return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))


def in_device_memory(array: Any) -> Any:
    """JAX computes on no array that is offloaded to the host, as an optimizer's state may be."""
    import jax

    if jax.typeof(array).memory_space == jax.memory.Space.Host:
        return jax.device_put(array, jax.memory.Space.Device)
    return array


def on_this_process(array: Any) -> Any:
    """The array as one that no other process has a share in, or None if it is split among processes."""
    if array.is_fully_addressable:
        return array
    is_here = array.is_fully_replicated and array.sharding.addressable_devices
    return array.addressable_data(0) if is_here else None


@contextlib.contextmanager
def aside() -> Iterator[None]:
    """For our own computations, which a mesh in force would claim, and a NaN check would wait for."""
    import jax

    with jax.set_mesh(_no_mesh()), jax.debug_nans(False), jax.debug_infs(False):
        yield


@functools.cache
def _no_mesh() -> Any:
    """Older releases of JAX do not take None for this."""
    import jax
    import numpy as np

    return jax.sharding.Mesh(np.empty((), dtype=object), ())
