"""The four kinds of summary, as they travel from compiled code to the host.

An emission is one call of `summary.scalar`, `image`, `histogram` or `tensor`. A summary's arrays have a
leading axis with one entry for each emission. `scan`, `vmap` and `shard_map` may lengthen that axis or
add more in front of it, so only the last `ndim` axes describe a single emission.
"""

import math
import sys
from typing import Any, Self

from cfgutil._metrics import row

# Long doubles differ from machine to machine, and no tracker takes them.
_NARROWED = {"g": "float64", "G": "complex128"}
# A model's pixels often stray this far outside 0..1, and to clip them does no harm.
_OVERSHOOT = 0.1


class Summary:
    def __init__(self, arrays: tuple[Any, ...], ndim: int = 0) -> None:
        self.arrays = arrays
        self.ndim = ndim
        """How many of the trailing axes belong to one emission."""

    def with_arrays(self, arrays: Any) -> Self:
        return type(self)(tuple(arrays), self.ndim)

    def value(self) -> row.Value:
        """What is logged. It waits for arrays that are still on a device."""
        raise NotImplementedError

    def _last_emission(self) -> list[Any]:
        import numpy as np

        emission = []
        for array in self.arrays:
            last = (-1,) * (array.ndim - self.ndim)
            emission.append(np.asarray(np.asarray(array)[last]))
        return emission

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} summary>"


class Scalar(Summary):
    """Holds every emission, so that each counts equally in the mean. `float` and NumPy see that mean."""

    def value(self) -> bool | int | float:
        import numpy as np

        emitted = np.asarray(self.arrays[0])
        if emitted.size != 1:
            return self.total() / emitted.size
        if emitted.dtype.kind in "biu":
            whole: int = emitted.item()
            return whole
        return float(emitted.item())

    def total(self) -> float:
        import numpy as np

        with np.errstate(all="ignore"):
            return float(np.asarray(self.arrays[0]).astype(np.float64).sum())

    def __float__(self) -> float:
        return float(self.value())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        return np.array(self.value(), dtype)


class Image(Summary):
    """Holds uint8 batches, as NHWC, and the lowest and highest of the floats that each was made from."""

    def value(self) -> row.Image:
        import numpy as np

        batch, extremes = self._last_emission()
        count, height, width, channels = batch.shape
        columns = math.ceil(math.sqrt(count))
        rows = math.ceil(count / columns)
        cells = np.zeros((rows * columns, height, width, channels), np.uint8)
        cells[:count] = batch
        grid = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
        low, high = extremes.ravel().tolist()
        is_in_range = low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT
        pixels = grid.reshape(rows * height, columns * width, channels)
        return row.Image(pixels, None if is_in_range else (low, high))


class Histogram(Summary):
    """Holds the counts of equal bins, and five statistics.

    They are the lowest value, the highest, a centre, and the sum and the sum of squares of the distances
    from that centre. In float32, the squares of the values themselves would round a small spread away.
    """

    def value(self) -> row.Histogram:
        counts, statistics = (x.tolist() for x in self._last_emission())
        low, high, centre, distances, squared_distances = statistics
        size = sum(counts)
        total = size * centre + distances
        squares = size * centre * centre + 2 * centre * distances + squared_distances
        if low == high:
            # Viewers cannot draw a bin with no width.
            margin = max(0.5, abs(low) * 1e-6)
            edges = [low - margin, high + margin]
            counts = [sum(counts)]
        else:
            shares = (index / len(counts) for index in range(len(counts) + 1))
            edges = [low * (1 - share) + high * share for share in shares]
        finite_edges = [max(-sys.float_info.max, min(edge, sys.float_info.max)) for edge in edges]
        return row.Histogram(finite_edges, [round(count) for count in counts], total, squares)


class Tensor(Summary):
    def value(self) -> row.Tensor:
        import numpy as np

        (array,) = self._last_emission()
        # `isbuiltin` is wrong for an unpickled or byte-swapped array, so the dtype is made afresh.
        dtype = np.dtype(array.dtype.type)
        # An .npy file cannot name bfloat16 and its kin, and float32 holds them all exactly.
        stored = _NARROWED.get(dtype.char, dtype) if dtype.isbuiltin == 1 else "float32"
        return row.Tensor(array.astype(stored))
