"""Emitting a summary, and deciding where it goes."""

import contextvars
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, ParamSpec, TypeVar

from cfgutil._console.logs import logger
from cfgutil._metrics.flattening import flatten, is_nested
from cfgutil._metrics.summaries import Scalar, Summary
from cfgutil.summary import _callback, _reduce
from cfgutil.summary._switch import is_off
from cfgutil.summary._tracing import current_level, is_jax_array, jax_if_loaded

P = ParamSpec("P")
T = TypeVar("T")


class _Collector(NamedTuple):
    function: Any
    level: Any
    summaries: dict[str, Summary]


_collector: contextvars.ContextVar[_Collector | None] = contextvars.ContextVar("collector", default=None)
_warned_of: set[object] = set()


def scalar(name: str, value: Any) -> None:
    """Emit an array of one element. Several emissions in one step are averaged.

    >>> import cfgutil, jax
    >>> step = jax.jit(lambda x: cfgutil.summary.scalar("act/max", x.max()))
    >>> with cfgutil.Run(console_secs=None) as run:
    ...     step(jax.numpy.ones(3))
    ...     run.record(0)
    """
    _emit(_reduce.scalar, name, value)


def image(name: str, value: Any) -> None:
    """Emit a picture (HW or HWC), or a batch of them (NHWC) as a grid. Floats in 0..1, or uint8.

    >>> import cfgutil, numpy
    >>> with cfgutil.Run(console_secs=None) as run:
    ...     cfgutil.summary.image("samples", numpy.zeros((16, 8, 8, 3)))
    ...     run.record(0)
    """
    _emit(_reduce.image, name, value)


def histogram(name: str, value: Any) -> None:
    """Emit the distribution of an array's finite values. Only the bins leave the device.

    >>> import cfgutil, jax
    >>> _, values = cfgutil.summary.collect(cfgutil.summary.histogram)("weights", jax.numpy.arange(9.0))
    >>> values
    {'weights': <histogram summary>}
    """
    _emit(_reduce.histogram, name, value)


def tensor(name: str, value: Any) -> None:
    """Emit a whole array.

    >>> import cfgutil, numpy
    >>> with cfgutil.Run(console_secs=None) as run:
    ...     cfgutil.summary.tensor("confusion", numpy.eye(10))
    ...     run.record(0)
    """
    _emit(_reduce.tensor, name, value)


def collect(fn: Callable[P, T]) -> Callable[P, tuple[T, dict[str, Any]]]:
    """Wrap `fn` so that it returns `(result, summaries)`, with no host callback.

    `summaries` is a dict and a pytree, for `run.log` or `emit`. `collect` belongs inside the innermost
    transform: a summary under a further one falls back to a callback.

    >>> import jax
    >>> from cfgutil import summary
    >>> def loss(w):
    ...     summary.scalar("w", w)
    ...     return w**2
    >>> gradient, values = jax.jit(jax.grad(summary.collect(loss), has_aux=True))(3.0)
    >>> float(gradient), float(values["w"])
    (6.0, 3.0)
    """

    @functools.wraps(fn, updated=())
    def collecting(*args: P.args, **kwargs: P.kwargs) -> tuple[T, dict[str, Any]]:
        collector = _Collector(fn, current_level(), {})
        token = _collector.set(collector)
        try:
            return fn(*args, **kwargs), collector.summaries
        finally:
            _collector.reset(token)

    return collecting


def emit(values: Mapping[str, Any]) -> None:
    """Pass on what an inner `collect` returned, as if each summary had been emitted here.

    >>> import jax
    >>> from cfgutil import summary
    >>> def model(batch):
    ...     _, values = jax.vmap(summary.collect(lambda x: summary.scalar("x", x)))(batch)
    ...     summary.emit(values)
    >>> float(summary.collect(model)(jax.numpy.array([1.0, 3.0]))[1]["x"])
    2.0
    """
    if not is_nested(type(values)):
        raise TypeError(f"emit takes the dict of summaries that collect returns, got {type(values).__name__}")
    for name, value in flatten(values).items():
        _emit(_unchanged if isinstance(value, Summary) else _reduce.scalar, name, value)


def _unchanged(name: str, summary: Summary) -> Summary:
    return summary


def _emit(reduce: Callable[[str, Any], Summary], name: str, value: Any) -> None:
    if is_off():
        return
    summary = reduce(name, value)
    level = current_level()
    collector = _collector.get()
    if collector is not None and collector.level == level:
        merge(collector.summaries, name, summary)
        return
    # A collector outside the current transform cannot keep the summary, because its tracers would leak.
    if collector is not None:
        _warn_of_fallback(name, collector.function)
    if level is None:
        _callback.send_now(name, summary)
    else:
        _callback.send_when_run(name, summary, level)


def merge(summaries: dict[str, Summary], name: str, summary: Summary) -> None:
    """A scalar joins the earlier ones of its name. Any other kind takes their place."""
    earlier = summaries.get(name)
    if isinstance(earlier, Scalar) and isinstance(summary, Scalar):
        summary = Scalar((_concatenated(earlier.arrays[0], summary.arrays[0]),))
    summaries[name] = summary


def _concatenated(*arrays: Any) -> Any:
    import numpy as np

    xp = jax_if_loaded().numpy if any(map(is_jax_array, arrays)) else np
    # In bfloat16 or float16, an int or a wider float from another call would be rounded.
    widened = [x if x.dtype.itemsize >= 4 else x.astype("float32") for x in arrays]
    return xp.concatenate([x.ravel() for x in widened])


def _warn_of_fallback(name: str, function: Any) -> None:
    # A closure is made anew for each trace, but its code stays the same.
    identity = getattr(function, "__code__", type(function))
    if identity not in _warned_of:
        _warned_of.add(identity)
        logger.warning(
            "The summary %r is under a transform inside collect(%s), so it falls back to a host callback."
            " Write it with run.record(step), or put a collect inside that transform and emit its values",
            name,
            getattr(function, "__name__", type(function).__name__),
        )
