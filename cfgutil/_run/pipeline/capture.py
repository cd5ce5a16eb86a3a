"""Capturing values, so that the caller is free to change them or donate them afterwards.

Each value is frozen on the caller's thread, by a freezer that is chosen from its type. An array is copied
where it lives. Another thread later fetches the copies.
"""

import contextlib
import enum
import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cfgutil._metrics.flattening import entries, is_nested, named_leaves
from cfgutil._metrics.plain import Unloggable, check_real, local_tensor, to_numpy, to_plain
from cfgutil._metrics.row import Media, media_bytes
from cfgutil._metrics.summaries import Packed, Scalar, Scalars, Summary
from cfgutil._run.pipeline.device import Copies, NotWhole, is_whole_here
from cfgutil._support.text import first_line


class Beside(enum.Enum):
    """The names of what travels with the values without being a metric."""

    STEP = "the step"
    WEIGHT = "the weight"

    def __repr__(self) -> str:
        return self.value


class Means:
    """The means of an `Average` by name, and for each name that had a value left out, the reason."""

    def __init__(self, values: dict[str, float], problems: dict[str, str]) -> None:
        self.values = values
        self.problems = problems


class Snapshot:
    """An `Average` as it stood at one moment. Some of what was added may still be on a device."""

    def is_ready(self) -> bool:
        raise NotImplementedError

    def fetch(self) -> Means:
        raise NotImplementedError


class Accumulator:
    """What a capture needs of an `Average`, which itself is made of captures."""

    def _snapshot(self) -> Snapshot:
        raise NotImplementedError


def logged_leaves(values: Any) -> tuple[Sequence[Any], list[Any]]:
    """The flat names and the values that were logged. Packed scalars are one value, named by its prefix."""
    if isinstance(values, Accumulator):
        return ("",), [values]
    if not is_nested(type(values)):
        raise TypeError(f"log takes a mapping of names to values, got {type(values).__name__}")
    names, leaves = named_leaves(values, entries=_packed_entries)
    if {list, tuple}.isdisjoint(map(type, leaves)):
        return names, leaves
    return logged_leaves(dict(zip(names, map(unlisted, leaves), strict=True)))


def unlisted(value: Any) -> Any:
    """A list of numbers as an array. Any other list, such as a model's layers, as a dict by index."""
    if type(value) not in (list, tuple):
        return value
    import numpy as np

    if _holds_only_numbers(value):
        with contextlib.suppress(ValueError):  # It is ragged.
            return np.array(value)
    return dict(enumerate(value))


def _holds_only_numbers(items: Sequence[Any]) -> bool:
    import numpy as np

    return all(
        _holds_only_numbers(item)
        if type(item) in (list, tuple)
        else isinstance(item, int | float | np.generic)
        for item in items
    )


def _packed_entries(nested: Any) -> Iterable[tuple[Any, Any]]:
    return nested.packed_items() if isinstance(nested, Packed) else entries(nested)


def may_give(name: str, value: Any, metric: str) -> bool:
    """Whether a leaf may be stored as `metric`. An average's names are known only when it is read."""
    if isinstance(value, Scalars):
        return metric.startswith(name) and any(metric[len(name) :] in names for names in value.columns)
    if isinstance(value, Accumulator):
        return metric.startswith(name)
    return metric == name or metric.startswith(f"{name}/")


class Capture:
    """Values that no longer depend on anything the caller holds. Making one waits for no device.

    It takes over the list of values. Their first `axes` axes are steps or trials, which no mean runs over.
    """

    def __init__(self, names: Sequence[Any], values: list[Any], axes: int = 0) -> None:
        self.nbytes = 0
        self._names = names
        self._values = values
        self._axes = axes
        # These hold places in the list of values.
        self._arrays: list[int] = []
        self._summaries: list[int] = []
        self._device_summaries: list[int] = []
        self._in_torch: list[int] = []
        self._snapshots: list[int] = []
        self._freeze()
        self._copies = self._copy_on_device()

    def is_ready(self) -> bool:
        """Whether `fetch` would return at once. A failed computation is left for `fetch` to report."""
        if self._in_torch or not all(self._values[place].is_ready() for place in self._snapshots):
            return False
        return self._copies is None or or_unloggable(self._copies.is_ready) is True

    def fetch(self) -> dict[Any, Any]:
        """Wait for the devices. It changes nothing, so several threads may call it.

        A value is then a built-in one, a NumPy array, a summary of media, `Means` or an `Unloggable`.
        """
        values = self._values.copy()
        for place in self._in_torch:
            values[place] = or_unloggable(_from_host, values[place])
        for place in self._snapshots:
            values[place] = values[place].fetch()
        if self._copies:
            self._fetch_copies(self._copies, values)
        by_name = dict(zip(self._names, values, strict=True))
        for place in self._summaries:
            self._average_scalars(self._names[place], values[place], by_name)
        return by_name

    def _freeze(self) -> None:
        array_kind = None
        for place, value in enumerate(self._values):
            kind = type(value)
            if kind is array_kind:  # A row may have hundreds of these, so they skip the calls below.
                self._arrays.append(place)
                continue
            freezer = _freezer(kind)
            if freezer is Capture._freeze_jax:
                array_kind = kind
            elif freezer is Capture._freeze_torch:
                _check_whole(self._names[place], value)
            self._values[place] = or_unloggable(freezer, self, place, value)

    def _copy_on_device(self) -> Copies | None:
        places = self._arrays + self._device_summaries
        if not places:
            return None
        arrays = list(map(self._values.__getitem__, self._arrays))
        arrays += [array for place in self._device_summaries for array in self._values[place].arrays]
        try:
            copies = Copies(arrays)
        except Exception as error:
            self._leave_out(places, error)
            return self._copy_on_device()
        self.nbytes += copies.nbytes
        for place in self._arrays:
            self._values[place] = None
        for place in self._device_summaries:
            self._values[place] = self._values[place].with_arrays([None] * len(self._values[place].arrays))
        return copies

    def _leave_out(self, places: list[int], error: Exception) -> None:
        """Find out which values the copy failed for. To ask each of them beforehand would take too long."""
        arrays = {place: arrays_of(self._values[place]) for place in places}
        deleted = [place for place in places if any(array.is_deleted() for array in arrays[place])]
        problem = Unloggable("the array was donated or deleted before it was logged") if deleted else error
        for place in () if deleted else places:
            if not all(map(is_whole_here, arrays[place])):
                raise NotWhole(self._names[place] or "a summary") from None
        for place in deleted or places:
            self._values[place] = _as_unloggable(problem)
            (self._arrays if place in self._arrays else self._device_summaries).remove(place)

    def _fetch_copies(self, copies: Copies, values: list[Any]) -> None:
        try:
            fetched = iter(copies.fetch())
        except Exception as error:
            for place in self._arrays + self._device_summaries:
                values[place] = _as_unloggable(error)
            return
        for place in self._arrays:
            values[place] = next(fetched)
        for place in self._device_summaries:
            values[place] = values[place].with_arrays([next(fetched) for _ in values[place].arrays])

    def _average_scalars(self, name: str, summary: Any, by_name: dict[Any, Any]) -> None:
        if isinstance(summary, Scalars):
            del by_name[name]
            means = summary.means(self._axes)
            by_name.update(zip(map(name.__add__, means), means.values(), strict=True) if name else means)
        elif isinstance(summary, Scalar):
            mean = summary.means(self._axes)
            by_name[name] = mean if self._axes else mean.item()

    def _freeze_host(self, place: int, value: Any) -> Any:
        frozen = _from_host(value)
        self.nbytes += getattr(frozen, "nbytes", 0)
        return frozen

    def _freeze_media(self, place: int, value: Any) -> Any:
        self.nbytes += media_bytes(value)
        return value

    def _freeze_torch(self, place: int, value: Any) -> Any:
        local = local_tensor(value).detach()
        if local.is_cpu:
            return self._freeze_host(place, local)
        self._in_torch.append(place)
        self.nbytes += local.nbytes
        return local.clone()

    def _freeze_average(self, place: int, value: Accumulator) -> Snapshot:
        self._snapshots.append(place)
        return value._snapshot()

    def _freeze_jax(self, place: int, value: Any) -> Any:
        self._arrays.append(place)
        return value

    def _refuse_tracer(self, place: int, value: Any) -> None:
        raise Unloggable("it is a tracer; inside compiled code, use cfgutil.summary")

    def _freeze_summary(self, place: int, value: Summary) -> Summary:
        freezers = [_freezer(type(array)) for array in value.arrays]
        if Capture._refuse_tracer in freezers:
            self._refuse_tracer(place, value)
        self._summaries.append(place)
        if Capture._freeze_jax not in freezers:
            self.nbytes += sum(array.nbytes for array in value.arrays)
            return value
        self._device_summaries.append(place)
        put = sys.modules["jax"].device_put
        return value.with_arrays(array if is_on_device(array) else put(array) for array in value.arrays)


def is_on_device(value: Any) -> bool:
    """Whether it is a JAX array of numbers, and no tracer."""
    return _freezer(type(value)) is Capture._freeze_jax


def arrays_of(value: Any) -> Sequence[Any]:
    return value.arrays if isinstance(value, Summary) else (value,)


def _find_freezer(kind: type) -> Callable[[Capture, int, Any], Any]:
    # A library that has not been imported has no values yet.
    jax, torch = sys.modules.get("jax"), sys.modules.get("torch")
    if issubclass(kind, Summary):
        return Capture._freeze_summary
    if issubclass(kind, Accumulator):
        return Capture._freeze_average
    if issubclass(kind, Media):
        return Capture._freeze_media
    if jax is not None and issubclass(kind, jax.core.Tracer):
        return Capture._refuse_tracer
    # A random key counts as a `jax.Array` too, but it is not a number. It has no `is_ready`.
    if jax is not None and issubclass(kind, jax.Array) and hasattr(kind, "is_ready"):
        return Capture._freeze_jax
    if torch is not None and issubclass(kind, torch.Tensor):
        return Capture._freeze_torch
    return Capture._freeze_host


_freezer: Callable[[type], Any] = functools.lru_cache(maxsize=256)(_find_freezer)


def _check_whole(name: object, tensor: Any) -> None:
    try:
        local_tensor(tensor)
    except Unloggable as error:
        raise ValueError(f"cannot log {name!r}: {error}") from None


def _from_host(value: Any) -> Any:
    if isinstance(value, Unloggable):
        return value
    if not getattr(value, "shape", ()):
        return to_plain(value)
    array = to_numpy(value)
    if array.dtype.kind != "U":
        check_real(array)
    return array


def or_unloggable(convert: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except Exception as error:
        return _as_unloggable(error)


def _as_unloggable(error: Exception) -> Unloggable:
    """Make a new exception to keep. One that was raised would keep its frames and their arrays alive."""
    return Unloggable(str(error) if isinstance(error, Unloggable) else first_line(error))
