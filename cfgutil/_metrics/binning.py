"""An array's finite values in equal bins, worked out where the array is: on its device, or in NumPy.

The result is two arrays: the counts, and five statistics. Those are the lowest value, the highest, a centre,
and the sum and the sum of squares of the distances from that centre. In float32, the squares of the values
themselves would round a small spread away.
"""

import functools
import math
from typing import Any

from cfgutil._support.jax_arrays import in_device_memory, is_jax_array

BINS = 32


def binned(array: Any, axes: int = 0) -> tuple[Any, Any]:
    """The counts and the statistics, each with an axis of one emission behind the first `axes` axes."""
    if is_jax_array(array):
        counts, statistics = _compiled(axes)(array)
        return counts, statistics
    import numpy as np

    leading = array.shape[:axes]
    counts, statistics = np.zeros((*leading, 1, BINS), int), np.zeros((*leading, 1, 5))
    with np.errstate(all="ignore"):
        for index in np.ndindex(leading):
            counts[index], statistics[index] = _bin_on_host(np.asarray(array[index], float))
    return counts, statistics


def pooled(counts: Any, statistics: Any) -> tuple[Any, Any]:
    """The rows of two NumPy arrays as one histogram. Values are taken to lie evenly in their old bin."""
    import numpy as np

    is_used = counts.any(axis=1)
    if is_used.sum() <= 1:
        return counts[is_used.argmax()], statistics[is_used.argmax()]
    counts = counts[is_used].astype(np.int64)
    lows, highs, centres, distances, squares = statistics[is_used].astype(float).T
    sizes = counts.sum(axis=1)
    low, high = lows.min(), highs.max()
    below = np.zeros(BINS + 1)
    with np.errstate(all="ignore"):
        for row, start, end in zip(
            counts, _position(lows, low, high), _position(highs, low, high), strict=True
        ):
            edges = np.linspace(start, end, BINS + 1) + 1e-9  # A lone value on an edge counts above it.
            below += np.interp(np.arange(BINS + 1), edges, [0, *row.cumsum()])
        below[-1] = sizes.sum()
        centre = (centres * (sizes / sizes.sum())).sum()
        shifts = centres - centre
        squares = (squares + 2 * shifts * distances + sizes * shifts * shifts).sum()
        distances = (distances + sizes * shifts).sum()
    return np.diff(below.round().astype(np.int64)), np.array([low, high, centre, distances, squares])


def share_of_range(x: Any, low: Any, high: Any) -> Any:
    """From 0 at `low` to 1 at `high`."""
    # The values are scaled down, or a large span would overflow, or its inverse be flushed to zero.
    span = high / 16 - low / 16
    return (x / 16 - low / 16) / span.__array_namespace__().where(span > 0, span, 1)


def _position(x: Any, low: Any, high: Any) -> Any:
    return share_of_range(x, low, high) * BINS


def _bin_on_host(array: Any) -> tuple[Any, Any]:
    import numpy as np

    x = array[np.isfinite(array)]
    if not x.size:
        return 0, 0
    low, high = x.min(), x.max()
    bins = np.minimum(_position(x, low, high).astype(int), BINS - 1)
    centre = np.clip((x / x.size).sum(), low, high)
    distances = x - centre
    return np.bincount(bins, minlength=BINS), [low, high, centre, distances.sum(), distances @ distances]


def _bin_on_device(array: Any) -> tuple[Any, Any]:
    """Two passes, each one reduction of many operands. XLA computes those as it goes, and stores none."""
    import jax.numpy as jnp

    x = in_device_memory(array).astype("float64" if array.dtype == "float64" else "float32")
    finite = jnp.isfinite(x)
    zero = jnp.zeros((), x.dtype)

    def extend(a: Any, b: Any) -> Any:
        return jnp.minimum(a[0], b[0]), jnp.maximum(a[1], b[1]), a[2] + b[2], a[3] + b[3]

    lows, highs = jnp.where(finite, x, math.inf), jnp.where(finite, x, -math.inf)
    shares = jnp.where(finite, x, 0) / float(max(x.size, 1))
    operands = (lows, highs, shares, finite.astype("uint32"))
    low, high, part, size = _reduce(operands, (math.inf, -math.inf, 0, 0), extend)
    low, high = jnp.where(size > 0, low, zero), jnp.where(size > 0, high, zero)
    centre = jnp.clip(part * (float(x.size) / jnp.maximum(size, 1).astype(x.dtype)), low, high)

    def add(a: Any, b: Any) -> Any:
        counts = [m + n for m, n in zip(a[4:], b[4:], strict=True)]
        return (*_add_pairs(a[0:2], b[0:2]), *_add_pairs(a[2:4], b[2:4]), *counts)

    bins = jnp.where(finite, jnp.minimum(jnp.floor(_position(x, low, high)), BINS - 1), -1)
    distances, zeros = jnp.where(finite, x - centre, 0), jnp.zeros_like(x)
    operands = (distances, zeros, distances * distances, zeros)
    is_in_bin = [(bins == number).astype("uint32") for number in range(BINS)]
    total, _, squares, _, *counts = _reduce((*operands, *is_in_bin), (0,) * (4 + BINS), add)
    return jnp.stack(counts)[None], jnp.stack([low, high, centre, total, squares])[None]


def _reduce(operands: tuple[Any, ...], starts: tuple[float, ...], combine: Any) -> Any:
    import jax
    import numpy as np

    typed = tuple(np.array(start, x.dtype) for start, x in zip(starts, operands, strict=True))
    return jax.lax.reduce(operands, typed, combine, range(operands[0].ndim))


def _add_pairs(a: Any, b: Any) -> tuple[Any, Any]:
    """A pair is a sum and what rounding took from it. Without that, a float32 sum stops growing at 2**24."""
    import jax.numpy as jnp

    rough = a[0] + b[0]
    of_b = rough - a[0]
    lost = (a[0] - (rough - of_b)) + (b[0] - of_b) + a[1] + b[1]
    lost = jnp.where(jnp.isfinite(lost), lost, 0)
    total = rough + lost
    return total, lost - (total - rough)


@functools.cache
def _compiled(axes: int) -> Any:
    import jax

    work = _bin_on_device
    for _ in range(axes):
        work = jax.vmap(work)
    return jax.jit(work)
