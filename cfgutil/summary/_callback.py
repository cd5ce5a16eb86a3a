"""The way to the host for a summary that no `collect` can take."""

import collections
import functools
import itertools
from typing import Any

from cfgutil._metrics.summaries import Scalar, Summary
from cfgutil._run.pipeline.device import Copies
from cfgutil._run.pipeline.pending import PENDING, CallSite
from cfgutil.summary._tracing import is_jax_array, jax_if_loaded

_numbers = itertools.count()
_recent_blocks: collections.deque[tuple[Any, int]] = collections.deque(maxlen=64)


def send_now(name: str, summary: Summary) -> None:
    on_device = is_jax_array(summary.arrays[0])
    PENDING.add(name, summary.holding(Copies(summary.arrays).fetch()) if on_device else summary)


def send_when_run(name: str, summary: Summary, level: Any) -> None:
    """Put a callback into the code that is being traced.

    It is an unordered `debug.callback`, because an ordered one fails on several devices and
    `io_callback` fails under `grad`. So each arrival says where in the program it stands.
    """
    jax = jax_if_loaded()
    # The callback lives as long as the compiled code, so it must not hold this trace's tracers.
    arrive = functools.partial(_arrive, name, summary.holding(()), _block_of(level), next(_numbers))

    # On its own, a callback is repeated for each element of a `vmap`, in any order, and again by `remat`.
    @jax.custom_batching.custom_vmap  # type: ignore[untyped-decorator]
    def send(*arrays: Any) -> tuple[()]:
        jax.debug.callback(arrive, *arrays)
        return ()

    send.def_vmap(lambda size, batched, *arrays: (send(*arrays), ()))
    axes = jax.sharding.get_abstract_mesh().manual_axes
    shard = jax.lax.axis_index(axes) if axes and not isinstance(summary, Scalar) else 0
    send(shard, *summary.arrays)


def _arrive(name: str, empty: Summary, block: int, call: int, shard: Any, *arrays: Any) -> None:
    import numpy as np

    PENDING.add(name, empty.holding(arrays), CallSite(block, call, int(np.max(shard))))


def _block_of(level: Any) -> int:
    """A number that the calls in one stretch of straight code share."""
    for known, number in _recent_blocks.copy():
        if known == level:
            return number
    number = next(_numbers)
    _recent_blocks.append((level, number))
    return number
