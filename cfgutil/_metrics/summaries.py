"""The four kinds of summary, as they travel from compiled code to the host.

Each holds arrays whose first axis counts emissions. `scan`, `vmap` and `shard_map` may lengthen that
axis or put more in front of it, so on the host every axis before a kind's own is one of emissions.
"""

import math
import sys
from typing import Any, Self

from cfgutil._metrics import row

# Long doubles differ from machine to machine, and no tracker takes them.
_NARROWED = {"g": "float64", "G": "complex128"}


class Summary:
    def __init__(self, arrays: tuple[Any, ...], ndim: int = 0) -> None:
        self.arrays = arrays
        self.ndim = ndim
        """How many of the trailing axes belong to one emission."""

    def holding(self, arrays: Any) -> Self:
        return type(self)(tuple(arrays), self.ndim)

    def value(self) -> row.Value:
        """What is logged. It waits for arrays that are still on a device."""
        raise NotImplementedError

    def _last(self) -> list[Any]:
        import numpy as np

        return [np.asarray(np.asarray(x)[(-1,) * (x.ndim - self.ndim)]) for x in self.arrays]

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} summary>"


class Scalar(Summary):
    """Holds every emission, so that their mean weighs each alike. It converts like that mean."""

    def value(self) -> bool | int | float:
        import numpy as np

        emitted = np.asarray(self.arrays[0])
        if emitted.size == 1 and emitted.dtype.kind in "biu":
            whole: int = emitted.item()
            return whole
        return float(emitted.item()) if emitted.size == 1 else self.total() / emitted.size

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
    """Holds uint8 batches, as NHWC."""

    def value(self) -> row.Image:
        import numpy as np

        (batch,) = self._last()
        count, height, width, channels = batch.shape
        columns = math.ceil(math.sqrt(count))
        rows = math.ceil(count / columns)
        cells = np.zeros((rows * columns, height, width, channels), np.uint8)
        cells[:count] = batch
        grid = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
        return row.Image(grid.reshape(rows * height, columns * width, channels))


class Histogram(Summary):
    """Holds the counts of equal bins, and the lowest value, the highest, their sum and sum of squares."""

    def value(self) -> row.Histogram:
        counts, statistics = (x.tolist() for x in self._last())
        low, high, total, squares = statistics
        if low == high:
            # Viewers cannot draw a bin with no width.
            margin = max(0.5, abs(low) * 1e-6)
            edges, counts = [low - margin, high + margin], [sum(counts)]
        else:
            shares = (index / len(counts) for index in range(len(counts) + 1))
            edges = [low * (1 - share) + high * share for share in shares]
        finite_edges = [max(-sys.float_info.max, min(edge, sys.float_info.max)) for edge in edges]
        return row.Histogram(finite_edges, [round(count) for count in counts], total, squares)


class Tensor(Summary):
    def value(self) -> row.Tensor:
        import numpy as np

        (array,) = self._last()
        # The dtype of an unpickled or byte-swapped array does not count as built in, but its type's does.
        dtype = np.dtype(array.dtype.type)
        # An .npy file cannot name bfloat16 and its kin, and float32 holds them all exactly.
        stored = _NARROWED.get(dtype.char, dtype) if dtype.isbuiltin == 1 else "float32"
        return row.Tensor(array.astype(stored))
