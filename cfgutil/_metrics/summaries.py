"""The kinds of summary, as they travel from compiled code to the host.

An emission is one call of `summary.scalar`, `image`, `histogram` or `tensor`. A summary's arrays have a
leading axis with one entry for each emission. `scan`, `vmap` and `shard_map` may lengthen that axis or
add more in front of it, so only the last `ndim` axes describe a single emission.
"""

import abc
import math
import sys
from collections.abc import Iterable
from typing import Any, Self

from cfgutil._metrics import binning, row

# Long doubles differ from machine to machine, and no tracker takes them.
_NARROWED = {"g": "float64", "G": "complex128"}

Columns = tuple[tuple[str | None, ...], ...]
"""For each pack, the name of each of its columns. None is a column whose name was removed."""


class Summary:
    def __init__(self, arrays: tuple[Any, ...], ndim: int = 0) -> None:
        self.arrays = arrays
        self.ndim = ndim
        """How many of the trailing axes belong to one emission."""

    def with_arrays(self, arrays: Iterable[Any]) -> Self:
        return type(self)(tuple(arrays), self.ndim)

    def tree_flatten(self) -> tuple[tuple[Any, ...], int]:
        return self.arrays, self.ndim

    @classmethod
    def tree_unflatten(cls, ndim: int, arrays: Iterable[Any]) -> Self:
        return cls(tuple(arrays), ndim)

    def followed_by(self, later: "Summary") -> "Summary":
        """What a name holds once `later` has been emitted too."""
        return later

    def value(self) -> row.Value:
        """What is logged. The arrays must be on the host."""
        raise NotImplementedError

    def at(self, index: int | slice) -> Self:
        """A part of its first axis, which is one of steps or trials."""
        return self.with_arrays(array[index] for array in self.arrays)

    def _last_emission(self) -> Any:
        import numpy as np

        array = np.asarray(self.arrays[0])
        return np.asarray(array[(-1,) * (array.ndim - self.ndim)])

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} summary>"


class _Pooling(Summary):
    """It keeps every emission, so that each counts equally."""

    def followed_by(self, later: Summary) -> Summary:
        return self.with_arrays(self.arrays + later.arrays) if type(later) is type(self) else later


class Scalar(_Pooling):
    """`float` and NumPy see the mean of its emissions."""

    def means(self, axes: int) -> Any:
        """An array with the first `axes` axes. A lone emission keeps its dtype."""
        import numpy as np

        arrays = [np.asarray(array) for array in self.arrays]
        emissions = [array.reshape(*array.shape[:axes], -1) for array in arrays]
        if len(emissions) == 1 and emissions[0].shape[-1] == 1:
            return emissions[0][..., 0]
        with np.errstate(all="ignore"):
            joined = np.concatenate([array.astype(float) for array in emissions], axis=-1)
            return joined.sum(axis=-1) / joined.shape[-1]

    def value(self) -> bool | int | float:
        """It waits for arrays that are still on a device."""
        jax = sys.modules.get("jax")
        mean = self.with_arrays(jax.device_get(self.arrays) if jax else self.arrays).means(0).item()
        return mean if isinstance(mean, int) else float(mean)

    def __float__(self) -> float:
        return float(self.value())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        return np.array(self.value(), dtype)


class Scalars(Summary):
    """The scalars of many names. Each array is a pack: it has a column for each of them, on its last axis."""

    def __init__(self, arrays: tuple[Any, ...], columns: Columns) -> None:
        super().__init__(arrays, 1)
        self.columns = columns

    def with_arrays(self, arrays: Iterable[Any]) -> Self:
        return type(self)(tuple(arrays), self.columns)

    def check_columns(self) -> None:
        for pack, names in zip(self.arrays, self.columns, strict=True):
            if pack.shape[-1:] != (len(names),):
                raise ValueError(
                    "summary.collect packs its scalars along a last axis, and something has reduced that, as"
                    " jax.tree.map(jnp.mean, values) does. Log the values as they are, which averages each"
                    " name, or unpack them first with dict(values)"
                )

    def means(self, axes: int) -> dict[str, Any]:
        """By name, a number, or an array with the first `axes` axes."""
        import numpy as np

        totals: dict[Any, Any] = {}
        counts: dict[Any, int] = {}
        with np.errstate(all="ignore"):
            for pack, names in zip(self.arrays, self.columns, strict=True):
                count = math.prod(pack.shape[axes:-1])
                emissions = pack.reshape(*pack.shape[:axes], count, len(names))
                sums = emissions[..., 0, :] if count == 1 else emissions.astype(float).sum(axis=-2)
                by_column = np.moveaxis(sums, -1, 0) if axes else sums.tolist()
                for name, total in zip(names, by_column, strict=True):
                    if name in totals:
                        totals[name] = np.add(totals[name], total, dtype=float)
                        counts[name] += count
                    elif count and name is not None:
                        totals[name] = total
                        counts[name] = count
        return {name: total if counts[name] == 1 else total / counts[name] for name, total in totals.items()}


class Packed(abc.ABC):
    """A mapping of metrics, some of which are held in `Scalars`."""

    @abc.abstractmethod
    def packed_items(self) -> Iterable[tuple[str, Any]]:
        """Its items without unpacking any: the `Scalars` stand under an empty name."""


class Image(Summary):
    """Holds uint8 batches, as NHWC."""

    def value(self) -> row.Image:
        import numpy as np

        batch = self._last_emission()
        count, height, width, channels = batch.shape
        columns = math.ceil(math.sqrt(count))
        rows = math.ceil(count / columns)
        cells = np.zeros((rows * columns, height, width, channels), np.uint8)
        cells[:count] = batch
        grid = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
        return row.Image(grid.reshape(rows * height, columns * width, channels))


class Histogram(_Pooling):
    """Holds counts and statistics in turns, as `binning` gives them."""

    def pooled(self) -> Self:
        """The same as one emission."""
        import numpy as np

        counts = np.concatenate([np.reshape(array, (-1, binning.BINS)) for array in self.arrays[::2]])
        statistics = np.concatenate([np.reshape(array, (-1, 5)) for array in self.arrays[1::2]])
        return self.with_arrays(binning.pooled(counts, statistics))

    def value(self) -> row.Histogram:
        counts, statistics = (array.tolist() for array in self.pooled().arrays)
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


class LargeArray(Histogram):
    """What is kept of a logged array that has too many elements to be a metric each."""


class Tensor(Summary):
    def value(self) -> row.Tensor:
        import numpy as np

        array = self._last_emission()
        # `isbuiltin` is wrong for an unpickled or byte-swapped array, so the dtype is made afresh.
        dtype = np.dtype(array.dtype.type)
        # An .npy file cannot name bfloat16 and its kin, and float32 holds them all exactly.
        stored = _NARROWED.get(dtype.char, dtype) if dtype.isbuiltin == 1 else "float32"
        return row.Tensor(array.astype(stored))
