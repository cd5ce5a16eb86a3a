"""Capturing what `log` was given, so that the caller is free to change it or donate it afterwards.

Each value is frozen on the caller's thread, by a freezer that is chosen from its type. An array is copied
where it lives. The writer thread later fetches the copies and turns them into plain values.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cfgutil._metrics.flattening import flatten, is_nested
from cfgutil._metrics.plain import Unloggable, check_single, local_tensor, to_plain, to_step
from cfgutil._metrics.row import Media, media_bytes
from cfgutil._metrics.summaries import Summary
from cfgutil._run.pipeline.device import Copies
from cfgutil._support.text import first_line

STEP: Any = object()
"""The name under which a step travels among the values while it is still on a device."""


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


class Capture:
    """Values that no longer depend on anything the caller holds. Making one waits for no device.

    `beside` holds what travels with the values without being a metric, such as a step.
    """

    def __init__(self, values: Any, beside: Mapping[Any, Any] | None = None) -> None:
        self._values = _flat(values)
        self._values.update(beside or ())
        self.nbytes = 0
        self._on_device: dict[Any, Any] = {}
        self._in_torch: dict[Any, Any] = {}
        self._snapshots: dict[Any, Snapshot] = {}
        for name, value in self._values.items():
            try:
                self._values[name] = _freezer(type(value))(self, name, value)
            except Exception as error:
                self._values[name] = _as_unloggable(error)
        self._copies = self._copy_on_device() if self._on_device else None

    def is_ready(self) -> bool:
        """Whether `fetch` would return at once. A failed computation is left for `fetch` to report."""
        if self._in_torch or not all(snapshot.is_ready() for snapshot in self._snapshots.values()):
            return False
        return self._copies is None or _or_unloggable(self._copies.is_ready) is True

    def fetch(self) -> dict[Any, Any]:
        """Wait for the devices. A value that cannot be logged is given as its `Unloggable`.

        It changes nothing, so several threads may call it.
        """
        values = self._values.copy()
        for name, tensor in self._in_torch.items():
            values[name] = _or_unloggable(to_plain, tensor)
        for name, snapshot in self._snapshots.items():
            values[name] = snapshot.fetch()
        try:
            arrays = iter(self._copies.fetch() if self._copies else ())
        except Exception as error:
            return values | dict.fromkeys(self._on_device, _as_unloggable(error))
        for name, value in self._on_device.items():
            if isinstance(value, Summary):
                on_host = value.with_arrays(next(arrays) for _ in value.arrays)
                values[name] = _or_unloggable(on_host.value)
            else:
                # Its size was checked as it was captured, and `to_plain` is quicker with a built-in number.
                values[name] = _or_unloggable(to_plain, next(arrays).item())
        return values

    def _copy_on_device(self) -> Copies | None:
        arrays = [array for value in self._on_device.values() for array in _arrays(value)]
        try:
            copies = Copies(arrays)
        except Exception as error:
            self._values.update(dict.fromkeys(self._on_device, _as_unloggable(error)))
            self._on_device.clear()
            return None
        self.nbytes += copies.nbytes
        return copies

    def _freeze_plain(self, name: Any, value: Any) -> Any:
        return to_plain(value)

    def _freeze_media(self, name: Any, value: Any) -> Any:
        self.nbytes += media_bytes(value)
        return value

    def _freeze_torch(self, name: Any, value: Any) -> Any:
        check_single(value)
        local = local_tensor(value)
        if local.is_cpu:
            return to_plain(local.detach())
        self._in_torch[name] = local.detach().clone()
        return None

    def _freeze_average(self, name: Any, value: Accumulator) -> None:
        self._snapshots[name] = value._snapshot()

    def _freeze_jax(self, name: Any, value: Any) -> None:
        check_single(value)
        _check_readable(value)
        self._on_device[name] = value

    def _refuse_tracer(self, name: Any, value: Any) -> None:
        raise Unloggable("it is a tracer; inside compiled code, use cfgutil.summary")

    def _freeze_summary(self, name: Any, value: Summary) -> Any:
        freezer = _freezer(type(value.arrays[0]))
        if freezer is Capture._refuse_tracer:
            self._refuse_tracer(name, value)
        if freezer is not Capture._freeze_jax:
            return self._freeze_media(name, value.value())
        for array in value.arrays:
            _check_readable(array)
        self._on_device[name] = value
        return None


def _flat(values: Any) -> dict[Any, Any]:
    if is_nested(type(values)):
        return flatten(values)
    if isinstance(values, Accumulator):
        return {"": values}
    raise TypeError(f"log takes a mapping of names to values, got {type(values).__name__}")


def may_hold(values: Any, metric: str) -> bool:
    """Whether logging `values` may give `metric`. An average's names are known only when it is read."""
    return any(
        name == metric or (isinstance(value, Accumulator) and metric.startswith(name))
        for name, value in _flat(values).items()
    )


def freeze_step(step: Any) -> Any:
    """An int, or the array itself if reading it would wait for a device."""
    if isinstance(step, Mapping):
        raise ValueError("bad step: got a mapping; the values come first, as in run.log(values, step)")
    freezer = _freezer(type(step))
    try:
        if freezer not in (Capture._freeze_jax, Capture._freeze_torch):
            return to_step(step)
        check_single(step)
        if freezer is Capture._freeze_jax:
            _check_alive(step)
        else:
            step = local_tensor(step)
    except Unloggable as error:
        raise ValueError(f"bad step: {error}") from None
    return step


def _find_freezer(kind: type) -> Callable[[Capture, Any, Any], Any]:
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
    return Capture._freeze_plain


_freezer: Callable[[type], Any] = functools.lru_cache(maxsize=256)(_find_freezer)


def _check_alive(array: Any) -> None:
    if array.is_deleted():
        raise Unloggable("the array was donated or deleted before it was logged")


def _check_readable(array: Any) -> None:
    _check_alive(array)
    if not (array.is_fully_addressable or array.addressable_shards):
        raise Unloggable("it is on the devices of other processes only; replicate it over the whole mesh")


def _arrays(value: Any) -> Iterable[Any]:
    return value.arrays if isinstance(value, Summary) else (value,)


def _or_unloggable(convert: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except Exception as error:
        return _as_unloggable(error)


def _as_unloggable(error: Exception) -> Unloggable:
    """Make a new exception to keep. One that was raised would keep its frames and their arrays alive."""
    return Unloggable(str(error) if isinstance(error, Unloggable) else first_line(error))
