"""Copying JAX arrays on their device now, and bringing the copies to the host later.

Only a copy on the device survives donation. One compiled call copies all of a row's arrays, into one
buffer for each dtype and shape: a call for each array is thirty times slower, and a shared dtype would round
ints. Nothing here computes on a global array, which every process of the job would have to do together.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from cfgutil._support.jax_arrays import aside, in_device_memory, on_this_process

# Where a shard starts in the whole array, along each axis.
Corner = tuple[int, ...]
# Each buffer, by which of the call's arguments it holds.
Buffers = dict[tuple[int, ...], Any]
# For each argument of a call, the array and the corner that it is a shard of. None if they are the arrays.
Places = list[tuple[int, Corner]] | None


class NotWhole(ValueError):
    """Some of an array is on the devices of other processes only."""

    def __init__(self, name: object) -> None:
        super().__init__(
            f"this process cannot read all of {name!r}, and one host's share is not the whole. Reduce it"
            " inside jit, as with jnp.mean(x), or replicate it over all processes' devices"
        )


class Copies:
    """Copies of arrays that this process can read whole. Making them does not wait for the device."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        with aside():
            together = _copy_together(arrays)
            self._parts = [(None, together)] if together else _copy_by_device(arrays)
        self._buffers = [buffer for _, buffers in self._parts for buffer in buffers.values()]
        self.nbytes = sum(buffer.nbytes for buffer in self._buffers)

    def is_ready(self) -> bool:
        return all(buffer.is_ready() for buffer in self._buffers)

    def fetch(self) -> list[Any]:
        """The arrays in NumPy, and those with no axis as built-in numbers."""
        import jax

        # The guard is for transfers that nobody has asked for.
        with jax.transfer_guard_device_to_host("allow"):
            fetched = [(places, _unstacked(buffers)) for places, buffers in self._parts]
        blocks: dict[int, dict[Corner, Any]] = {}
        for places, shards in fetched:
            if places is None:
                return shards
            for (number, corner), shard in zip(places, shards, strict=True):
                blocks.setdefault(number, {})[corner] = shard
        return [_joined(blocks[number]) for number in range(len(blocks))]


def is_whole_here(array: Any) -> bool:
    if array.is_fully_addressable:
        return True
    if array.is_fully_replicated:
        return bool(array.sharding.addressable_devices)
    return sum(math.prod(shard.shape) for _, shard in _local_shards(array)) == int(array.size)


def _are_placed_alike(arrays: Sequence[Any]) -> bool:
    """Whether each is whole on the same devices of this process, as the outputs of a step mostly are."""
    first = arrays[0].sharding
    if not (first.is_fully_replicated and first.is_fully_addressable):
        return False
    if _has_one_device():
        return True
    shardings = [array.sharding for array in arrays]
    # Each output on a single device has a sharding of its own, and jit compares those faster than we can.
    if len(first.device_set) == 1 and not hasattr(first, "mesh"):
        return len(set(map(type, shardings))) == 1
    return shardings.count(first) == len(arrays)


@functools.cache
def _has_one_device() -> bool:
    import jax

    return jax.device_count() == 1


def _copy_together(arrays: Sequence[Any]) -> Buffers | None:
    """None if the arrays must be sorted by their devices first."""
    if not _are_placed_alike(arrays):
        return None
    try:
        buffers: Buffers = _copier()(*arrays)
    except ValueError:  # They are on different devices after all.
        return None
    return buffers


def _copy_by_device(arrays: Sequence[Any]) -> list[tuple[Places, Buffers]]:
    groups: dict[Any, tuple[list[tuple[int, Corner]], list[Any]]] = {}
    for number, array in enumerate(arrays):
        if not is_whole_here(array):
            raise NotWhole(number)
        for corner, shard in _local_shards(array):
            places, shards = groups.setdefault(shard.sharding, ([], []))
            places.append((number, corner))
            shards.append(shard)
    return [(places, _copier()(*shards)) for places, shards in groups.values()]


def _local_shards(array: Any) -> Any:
    """Each distinct block that this process holds, with where it starts in the whole."""
    if array.is_fully_replicated:
        return (((), on_this_process(array)),)
    by_corner = {}
    for shard in array.addressable_shards:
        corner = tuple(span.start or 0 for span in shard.index)
        by_corner[corner] = shard.data
    return by_corner.items()


def _unstacked(buffers: Buffers) -> list[Any]:
    """The arguments that the buffers were made of."""
    import numpy as np

    by_argument: dict[int, Any] = {}
    for arguments, buffer in buffers.items():
        stack = np.asarray(buffer)
        by_argument.update(zip(arguments, stack.tolist() if stack.ndim == 1 else stack, strict=True))
    return list(map(by_argument.get, range(len(by_argument))))


def _joined(blocks: dict[Corner, Any], axis: int = 0) -> Any:
    if len(blocks) == 1:
        return next(iter(blocks.values()))
    import numpy as np

    slabs = itertools.groupby(sorted(blocks), key=lambda corner: corner[axis])
    parts = [_joined({corner: blocks[corner] for corner in corners}, axis + 1) for _, corners in slabs]
    return np.concatenate(parts, axis)


@functools.cache
def _copier() -> Any:
    import jax
    import jax.numpy as jnp

    def copy_metrics(*arrays: Any) -> Buffers:
        alike: dict[Any, list[int]] = {}
        for argument, array in enumerate(arrays):
            alike.setdefault((array.dtype, array.shape), []).append(argument)
        return {
            tuple(arguments): jnp.stack([in_device_memory(arrays[argument]) for argument in arguments])
            for arguments in alike.values()
        }

    return jax.jit(copy_metrics)
