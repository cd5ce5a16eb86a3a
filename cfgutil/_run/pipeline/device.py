"""Copying JAX arrays on their device now, and bringing the copies to the host later.

Only a copy on the device survives donation. One compiled call copies all of a row's arrays, into one
buffer for each dtype: a call for each array is thirty times slower, and a shared dtype would round ints.
Nothing here computes on a global array, which every process of the job would have to do together.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

Shape = tuple[int, ...]
# Where a shard starts in the whole array, along each axis.
Corner = tuple[int, ...]
# For each buffer: which of the call's arguments it holds, and their shapes.
Packed = dict[tuple[tuple[int, Shape], ...], Any]


class Copies:
    """Copies of what this process holds of some arrays. Making them does not wait for the device."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        import jax

        self._count = len(arrays)
        # A mesh in force would claim the call for all its devices, and a NaN check would wait for it.
        with jax.set_mesh(_no_mesh()), jax.debug_nans(False), jax.debug_infs(False):
            self._parts = [(places, _packer()(*shards)) for places, shards in _by_device(arrays)]
        self._buffers = [buffer for _, packed in self._parts for buffer in packed.values()]
        self.nbytes = sum(buffer.nbytes for buffer in self._buffers)

    def is_ready(self) -> bool:
        return all(buffer.is_ready() for buffer in self._buffers)

    def fetch(self) -> list[Any]:
        """The arrays in NumPy. Of one that spans processes, this is the part that is held here."""
        import numpy as np

        blocks: list[dict[Corner, Any]] = [{} for _ in range(self._count)]
        for places, packed in self._parts:
            for layout, buffer in packed.items():
                flat = np.asarray(buffer)
                start = 0
                for argument, shape in layout:
                    number, corner = places[argument]
                    end = start + math.prod(shape)
                    blocks[number][corner] = flat[start:end].reshape(shape)
                    start = end
        return [_joined(parts) for parts in blocks]


def _by_device(arrays: Sequence[Any]) -> Iterable[tuple[list[tuple[int, Corner]], Sequence[Any]]]:
    """For each device: where its shards belong, by array and corner, and the shards themselves."""
    shardings = [array.sharding for array in arrays]
    first = shardings[0]
    # The outputs of a step on one device mostly share one sharding object, and need no sorting.
    if shardings.count(first) == len(arrays) and len(first.device_set) == 1 and not hasattr(first, "mesh"):
        return [([(number, ()) for number in range(len(arrays))], arrays)]
    groups: dict[Any, tuple[list[tuple[int, Corner]], list[Any]]] = {}
    for number, array in enumerate(arrays):
        for corner, shard in _local_shards(array):
            places, shards = groups.setdefault(shard.sharding, ([], []))
            places.append((number, corner))
            shards.append(shard)
    return groups.values()


def _local_shards(array: Any) -> Any:
    """Each distinct block that this process holds, with where it starts in the whole."""
    if array.is_fully_replicated:
        return (((), array.addressable_data(0)),)
    by_corner = {}
    for shard in array.addressable_shards:
        corner = tuple(span.start or 0 for span in shard.index)
        by_corner[corner] = shard.data
    return by_corner.items()


def _joined(blocks: dict[Corner, Any], axis: int = 0) -> Any:
    if len(blocks) == 1:
        return next(iter(blocks.values()))
    import numpy as np

    slabs = itertools.groupby(sorted(blocks), key=lambda corner: corner[axis])
    parts = [_joined({corner: blocks[corner] for corner in corners}, axis + 1) for _, corners in slabs]
    return np.concatenate(parts, axis)


@functools.cache
def _no_mesh() -> Any:
    """Older releases of JAX do not take None for this."""
    import jax
    import numpy as np

    return jax.sharding.Mesh(np.empty((), dtype=object), ())


@functools.cache
def _packer() -> Any:
    import jax
    import jax.numpy as jnp

    def copy_metrics(*arrays: Any) -> Packed:
        by_dtype: dict[Any, list[int]] = {}
        for argument, array in enumerate(arrays):
            by_dtype.setdefault(array.dtype, []).append(argument)
        # Without `copy`, jit would hand back a lone vector as the very array that it was given.
        packed: Packed = {}
        for group in by_dtype.values():
            layout = tuple((argument, arrays[argument].shape) for argument in group)
            packed[layout] = jnp.concatenate([arrays[argument].ravel() for argument in group]).copy()
        return packed

    return jax.jit(copy_metrics)
