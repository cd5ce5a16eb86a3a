"""One call of `log`: its step or steps, the axes that its values must have, and its large arrays."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from cfgutil._metrics.binning import binned
from cfgutil._metrics.plain import Unloggable, check_real, local_tensor, to_step
from cfgutil._metrics.row import Media
from cfgutil._metrics.summaries import LargeArray, Scalars, Summary
from cfgutil._run.pipeline.capture import (
    Accumulator,
    Beside,
    Capture,
    is_on_device,
    logged_leaves,
    or_unloggable,
)
from cfgutil._support.jax_arrays import aside, on_this_process

MOST_ELEMENTS = 128
"""An array of up to this many elements is stored as a metric for each, and a larger one as a histogram."""

_NARROW_INTS = ("int8", "int16", "int32")

Shape = tuple[int, ...]


class BadStep(ValueError):
    def __init__(self, problem: object) -> None:
        super().__init__(f"bad step: {problem}")


class Fetched(NamedTuple):
    """A call's values on the host. With a list of steps, each value has a leading axis of those."""

    step: int | list[int] | None
    values: dict[Any, Any]

    def of_trial(self, index: int) -> "Fetched":
        """One trial's share of a call that was given `trials`."""
        return Fetched(self.step, at_index(self.values, index))


class Call:
    """What `log` was given, captured.

    With `trials`, each value has a first axis of that length. With `keeps_arrays`, none becomes a histogram.
    """

    def __init__(
        self, values: Any, step: Any, trials: int | None = None, *, keeps_arrays: bool = False
    ) -> None:
        names, leaves = logged_leaves(values)
        self._step_dtype = getattr(step, "dtype", None)
        steps = _count_of(step)
        self.is_stacked = steps is not None
        is_stack_of_one = getattr(step, "shape", None) == (1,)
        leading = tuple(length for length in (trials, steps) if length is not None)
        for place, leaf in enumerate(leaves):
            if getattr(leaf, "shape", None) != leading:
                # Beside a stack of one step, a value may have that axis or lack it.
                has_its_axis = is_stack_of_one and getattr(leaf, "ndim", 0) > len(leading)
                expected = (*leading, 1) if has_its_axis else leading
                _check_axes(names[place], leaf, expected, trials is not None)
                leaves[place] = leaf if keeps_arrays else _binned_if_large(leaf, len(leading))
        self._step: int | list[int] | None = None
        if _is_on_a_device(step):
            names = (*names, Beside.STEP)
            leaves.append(step)
        elif step is not None:
            self._step = checked_step(step, self._step_dtype)
        self._capture = Capture(names, leaves, len(leading))
        self.nbytes = self._capture.nbytes

    def is_ready(self) -> bool:
        return self._capture.is_ready()

    def fetch(self) -> Fetched:
        """Wait for the devices. It raises `BadStep` for a step that could not be read at the call."""
        values = self._capture.fetch()
        if Beside.STEP in values:
            return Fetched(checked_step(values.pop(Beside.STEP), self._step_dtype), values)
        return Fetched(self._step, values)


def at_index(values: dict[Any, Any], index: int) -> dict[Any, Any]:
    """The values at one place of their first axis."""
    return {name: _at(value, index) for name, value in values.items()}


def _at(value: Any, index: int) -> Any:
    if isinstance(value, Unloggable):
        return value
    return value.at(index) if isinstance(value, Summary) else value[index]


def checked_step(step: Any, dtype: Any) -> int | list[int]:
    """A step on the host as an int, or several as a list. `dtype` is the one that it was given in."""
    try:
        if isinstance(step, Unloggable):
            raise step
        if _count_of(step) is None:
            checked: Any = to_step(step[0] if isinstance(step, list | tuple | range) else step)
            lowest = checked
        else:
            checked = step.tolist() if hasattr(step, "tolist") else list(step)
            if "int" not in str(dtype) or "uint64" in str(dtype):
                checked = list(map(to_step, checked))
            lowest = min(checked, default=0)
    except Unloggable as error:
        raise BadStep(error) from None
    if lowest < 0 and (kind := str(dtype).removeprefix("torch.")) in _NARROW_INTS:
        raise BadStep(
            f"the {kind} {lowest} is negative, so the counter has wrapped around. Count on the host, with a"
            " Python int, or in a wider dtype"
        )
    return checked  # type: ignore[no-any-return]


def _count_of(step: Any) -> int | None:
    """How many steps are stacked, or None for a single one."""
    if isinstance(step, Mapping):
        raise BadStep("got a mapping; the values come first, as in run.log(values, step)")
    shape = (len(step),) if isinstance(step, list | tuple | range) else tuple(getattr(step, "shape", ()))
    if math.prod(shape) == 1:
        return None
    if len(shape) > 1:
        raise BadStep(f"expected one step or a 1-D array of them, got shape {shape}")
    return int(shape[0])


def _is_on_a_device(step: Any) -> bool:
    if is_on_device(step):
        if step.is_deleted():
            raise BadStep("the array was donated or deleted before it was logged")
        return True
    local = or_unloggable(local_tensor, step)
    if isinstance(local, Unloggable):
        raise BadStep(local)
    return not getattr(local, "is_cpu", True)


def _check_axes(name: str, leaf: Any, leading: Shape, has_trials: bool) -> None:
    if isinstance(leaf, Scalars):
        leaf.check_columns()
    if not leading:
        return
    if isinstance(leaf, Summary):
        shapes = [array.shape[: array.ndim - leaf.ndim] for array in leaf.arrays]
    elif hasattr(leaf, "shape") or hasattr(leaf, "__float__") or isinstance(leaf, str | Accumulator | Media):
        shapes = [tuple(getattr(leaf, "shape", ()))]
    else:
        return  # It cannot be logged in any shape, and a warning will say so.
    for shape in shapes:
        if shape[: len(leading)] != leading:
            units = ["trials", "steps"] if has_trials else ["steps"]
            wanted = " of ".join(f"{length} {unit}" for length, unit in zip(leading, units, strict=False))
            what = f"a summary in {name!r}" if isinstance(leaf, Scalars) else repr(name)
            raise ValueError(
                f"{what} has the shape {shape}, but this call logs {wanted}, so each value's shape must start"
                f" with {leading}. Broadcast it to that, or log it in a call of its own"
            )


def _binned_if_large(leaf: Any, axes: int) -> Any:
    is_large = is_on_device(leaf) and math.prod(leaf.shape[axes:]) > MOST_ELEMENTS
    return or_unloggable(_binned_on_device, leaf, axes) if is_large else leaf


def _binned_on_device(array: Any, axes: int) -> Any:
    """An array that is split among processes stays as it is, since they would all have to take part."""
    check_real(array)
    local = on_this_process(array)
    if local is None:
        return array
    with aside():
        return LargeArray(binned(local, axes), 1)
