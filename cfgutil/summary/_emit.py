"""Emitting a summary, and deciding where it goes."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, ParamSpec, TypeVar

from cfgutil._metrics.flattening import flatten, is_nested
from cfgutil._metrics.summaries import Summary
from cfgutil._support.context import setting
from cfgutil._support.jax_arrays import is_jax_array
from cfgutil.summary import _callback, _reduce
from cfgutil.summary._collected import packed
from cfgutil.summary._switch import is_off, traced_apart
from cfgutil.summary._tracing import current_level, jax_if_loaded

P = ParamSpec("P")
T = TypeVar("T")


class _Collector(NamedTuple):
    function: Any
    level: Any
    summaries: dict[str, Summary]


_collector: contextvars.ContextVar[_Collector | None] = contextvars.ContextVar("collector", default=None)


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
    """Emit a picture (HW or HWC), or a batch of them (NHWC) as a grid.

    It is uint8, or floats in 0..1. Floats far outside of that are scaled by their own range.

    >>> import cfgutil, numpy
    >>> with cfgutil.Run(console_secs=None) as run:
    ...     cfgutil.summary.image("samples", numpy.zeros((16, 8, 8, 3)))
    ...     run.record(0)
    """
    _emit(_reduce.image, name, value)


def histogram(name: str, value: Any) -> None:
    """Emit the distribution of an array's finite values. Only the bins leave the device.

    Several emissions in one step are pooled.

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

    `summaries` works like a dict and is a pytree, for `run.log` or `emit`. Its scalars leave a step as one
    output. `collect` belongs inside the innermost transform: a summary under a further one is an error.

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
        # An inner `jit` that was traced before would keep its callbacks, which `collect` cannot notice.
        may_miss_some = _callback.has_been_traced() and not is_off()
        fresh_traces = traced_apart("collect") if may_miss_some else contextlib.nullcontext()
        with setting(_collector, collector), fresh_traces:
            result = fn(*args, **kwargs)
        if collector.level is None:
            return result, collector.summaries
        return result, packed({name: _in_jax(summary) for name, summary in collector.summaries.items()})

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


def _in_jax(summary: Summary) -> Summary:
    """JAX's transfer guard lets no NumPy constant out of a transform that runs eagerly."""
    put = jax_if_loaded().device_put
    return summary.with_arrays(array if is_jax_array(array) else put(array) for array in summary.arrays)


def _unchanged(name: str, summary: Summary) -> Summary:
    return summary


def _emit(reduce: Callable[[str, Any], Summary], name: str, value: Any) -> None:
    if is_off():
        return
    summary = reduce(name, value)
    level = current_level()
    collector = _collector.get()
    if collector is None and level is None:
        _callback.send_now(name, summary)
    elif collector is None:
        _callback.send_when_run(name, summary, level)
    elif collector.level == level:
        merge(collector.summaries, name, summary)
    else:
        function = getattr(collector.function, "__name__", type(collector.function).__name__)
        raise ValueError(
            f"summary {name!r}: it is under a transform, such as scan, cond or jit, inside"
            f" collect({function}), which cannot see into that. Collect there too, and pass the values on:\n"
            "    carry, values = jax.lax.scan(summary.collect(body), carry, xs)\n"
            "    summary.emit(values)\n"
            "The branches of a cond must each collect, and emit the same names"
        )


def merge(summaries: dict[str, Summary], name: str, summary: Summary) -> None:
    summaries[name] = summaries[name].followed_by(summary) if name in summaries else summary
