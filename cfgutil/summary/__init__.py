"""Summaries from anywhere in a model: eagerly, or deep inside `jit`, `grad`, `vmap` and `scan`.

They change neither results nor gradients. Under `collect` they become outputs, for `run.log`.
Anywhere else they go to the host through a callback, and `run.record` writes them.
"""

from cfgutil.summary._emit import collect, emit, histogram, image, scalar, tensor
from cfgutil.summary._flax import from_flax
from cfgutil.summary._switch import disabled

__all__ = ["collect", "disabled", "emit", "from_flax", "histogram", "image", "scalar", "tensor"]
