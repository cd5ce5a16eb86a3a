"""Sending a summary to the host when there is no `collect` around it to return it."""

import collections
import functools
import itertools
from typing import Any

from cfgutil._metrics.summaries import Histogram, Scalar, Summary
from cfgutil._run.pipeline.device import Copies, NotWhole
from cfgutil._run.pipeline.pending import PENDING, CallSite
from cfgutil._support.jax_arrays import is_jax_array
from cfgutil.summary._tracing import jax_if_loaded
from cfgutil.summary._vmap import batched_zero

_numbers = itertools.count()
_recent_blocks: collections.deque[tuple[Any, int]] = collections.deque(maxlen=64)


def send_now(name: str, summary: Summary) -> None:
    on_device = [array for array in summary.arrays if is_jax_array(array)]
    try:
        fetched = iter(Copies(on_device).fetch() if on_device else ())
    except NotWhole:
        raise NotWhole(name) from None
    PENDING.add(name, summary.with_arrays(next(fetched) if is_jax_array(x) else x for x in summary.arrays))


def has_been_traced() -> bool:
    """Whether any of JAX's cached traces may hold a callback of ours."""
    return bool(_recent_blocks)


def send_when_run(name: str, summary: Summary, level: Any) -> None:
    """Put a callback into the code that is being traced.

    It is an unordered `debug.callback`, because an ordered one fails on several devices and
    `io_callback` fails under `grad`. Each callback reports its `CallSite`, from which the order is restored.
    """
    jax = jax_if_loaded()
    if jax.__version_info__ < (0, 8, 2):  # It takes a `custom_vmap` with no result for dead code.
        raise RuntimeError(f"JAX {jax.__version__} would drop this summary; upgrade, or use summary.collect")
    # The callback lives as long as the compiled code, so it must not hold this trace's tracers.
    arrive = functools.partial(_arrive, name, summary.with_arrays(()), _block_of(level), next(_numbers))

    # On its own, a callback is repeated for each element of a `vmap`, in any order, and again by `remat`.
    @jax.custom_batching.custom_vmap  # type: ignore[untyped-decorator]
    def send(*arrays: Any) -> tuple[()]:
        jax.debug.callback(arrive, *arrays)
        return ()

    def send_batch(size: int, are_batched: list[bool], *arrays: Any) -> tuple[tuple[()], tuple[()]]:
        pairs = zip(arrays, are_batched, strict=True)
        return send(*(x if is_batched else jax.lax.broadcast(x, (size,)) for x, is_batched in pairs)), ()

    send.def_vmap(send_batch)
    axes = jax.sharding.get_abstract_mesh().manual_axes
    shard = jax.lax.axis_index(axes) if axes and not isinstance(summary, Scalar | Histogram) else 0
    # Under a transform that runs eagerly, constants go to the device here.
    with jax.transfer_guard("allow"):
        send(batched_zero(name) + shard, *summary.arrays)


def _arrive(name: str, empty: Summary, block: int, call: int, shard: Any, *arrays: Any) -> None:
    import numpy as np

    PENDING.add(
        name, empty.with_arrays(arrays), CallSite(block, call, int(np.max(np.asarray(shard), initial=0)))
    )


def _block_of(level: Any) -> int:
    """A number that is the same for all calls that are traced together, with no transform between them."""
    for known, number in _recent_blocks.copy():
        if known == level:
            return number
    number = next(_numbers)
    _recent_blocks.append((level, number))
    return number
