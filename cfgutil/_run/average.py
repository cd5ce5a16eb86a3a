"""`Average`: weighted means of metrics, over the batches of an evaluation for instance."""

import collections
import functools
import math
import threading
from collections.abc import Sequence
from typing import Any

from cfgutil._console.logs import logger
from cfgutil._metrics.flattening import is_nested
from cfgutil._metrics.plain import Unloggable, as_float, is_real
from cfgutil._metrics.summaries import Scalars
from cfgutil._metrics.weighting import lines_up, weighted_sums
from cfgutil._run.pipeline.capture import (
    Accumulator,
    Beside,
    Capture,
    Means,
    Snapshot,
    is_on_device,
    logged_leaves,
    unlisted,
)
from cfgutil._support.jax_arrays import aside, in_device_memory, on_this_process
from cfgutil._support.text import shown

_MOST_PENDING = 10_000
# A step leaves the processor's caches cold, so it is much cheaper to sum several calls in one go.
_CALLS_SUMMED_TOGETHER = 16


class Average(Accumulator):
    """A weighted mean for each name, which `run.log` takes as it is.

    Device values are summed on the host, in float64, once they are ready, so `add` does not wait for them.

    >>> import cfgutil
    >>> average = cfgutil.Average()
    >>> average.add({"loss": 1.0}, weight=3)
    >>> average.add({"loss": 5.0}, weight=1)
    >>> average.result()
    {'loss': 2.0}
    """

    def __init__(self) -> None:
        # The run's thread never takes this lock, so it can finish a run while a signal interrupts `add`.
        self._lock = threading.RLock()
        self._pending: collections.deque[_Addition] = collections.deque()
        self._sums = _Sums()
        self._warned_of: set[str] = set()

    def add(self, values: Any, weight: Any = None) -> None:
        """Capture `values` as `run.log` does. With no `weight`, each element of an array counts once.

        An array of weights, such as a mask, lines up with the values' leading axes. A single weight is that
        of an array's mean. A weight of zero leaves a value out, even a NaN. One that is negative or not
        finite makes the mean NaN.
        """
        if not is_nested(type(values)):
            raise TypeError(f'add takes values by name, as in {{"loss": loss}}; got {type(values).__name__}')
        addition = _Addition(values, weight)
        with self._lock:
            is_full = len(self._pending) >= _MOST_PENDING
            if is_full or len(self._pending) >= _CALLS_SUMMED_TOGETHER:
                self._sum_pending(wait=is_full)
            self._pending.append(addition)

    def result(self) -> dict[str, float]:
        """Wait for the values, and return the means by their flat names. A name with no weight has none."""
        means = self._snapshot().fetch()
        for name, problem in means.problems.items():
            if name not in self._warned_of:
                self._warned_of.add(name)
                logger.warning("Skipping the metric %r: %s", name, problem)
        return means.values

    def reset(self) -> None:
        """Forget all that was added. What `run.log` has been given stays as it was."""
        with self._lock:
            self._pending.clear()
            self._sums = _Sums()

    def __repr__(self) -> str:
        return "<Average; result() gives its means>"

    def _sum_pending(self, *, wait: bool) -> None:
        while self._pending and (wait or self._pending[0].is_ready()):
            self._sums.add(self._pending[0].fetch())
            self._pending.popleft()

    def _snapshot(self) -> Snapshot:
        with self._lock:
            return _Snapshot(self._sums.copy(), list(self._pending))


Term = tuple[float, float]
"""A weighted sum of values, and the sum of their weights."""


class _Addition:
    """One call of `add`. Several snapshots may hold it, and it is fetched for the first only."""

    def __init__(self, values: Any, weight: Any) -> None:
        names, leaves = logged_leaves(values)
        weight = unlisted(weight)
        if not (weight is None or isinstance(weight, int | float) or hasattr(weight, "shape")):
            raise TypeError(f"a weight is a number or an array of numbers; got {shown(weight)}")
        weights = weight if getattr(weight, "shape", ()) else None
        _check_shapes(names, leaves, weights)
        places = _reduce_on_device(leaves, weights)
        self._reduced = {names[place] for place in places}
        self._weighs_means = weight is not None and weights is None
        """Whether there is a single weight, which is that of an array's mean."""
        is_spent = weights is not None and len(places) == len(leaves)
        kept_weight = 1 if weight is None or is_spent else weight
        self._capture = Capture((*names, Beside.WEIGHT), [*leaves, kept_weight])
        self._terms: dict[str, Term | str] | None = None

    def is_ready(self) -> bool:
        return self._terms is not None or self._capture.is_ready()

    def fetch(self) -> dict[str, Term | str]:
        """For each name its term, or the reason why it has none."""
        if self._terms is None:
            values = self._capture.fetch()
            weight = values.pop(Beside.WEIGHT)
            try:
                weight = _checked_weight(weight)
            except Unloggable as error:
                self._terms = dict.fromkeys(values, f"its weight is bad: {error}")
            else:
                is_left_out = type(weight) is float and weight == 0
                self._terms = {
                    name: self._term(name, x, weight) for name, x in values.items() if not is_left_out
                }
        return self._terms

    def _term(self, name: str, value: Any, weight: Any) -> Term | str:
        if type(value) is float and type(weight) is float:
            return value * weight, weight
        try:
            if name in self._reduced and not isinstance(value, Unloggable):
                total, weights = value.tolist()
            else:
                total, weights = _sums_on_host(_as_numbers(value), 1.0 if self._weighs_means else weight)
        except Unloggable as error:
            return str(error)
        if self._weighs_means and weights:
            return total / weights * weight, weight
        return total, weights


def _check_shapes(names: Sequence[str], leaves: list[Any], weights: Any) -> None:
    for name, leaf in zip(names, leaves, strict=True):
        if isinstance(leaf, Scalars):
            leaf.check_columns()
        elif weights is not None and not lines_up(getattr(leaf, "shape", ()), weights.shape):
            raise ValueError(
                f"{name!r} has the shape {tuple(leaf.shape)}, and the weight has {tuple(weights.shape)}."
                " An array of weights must line up with each value's leading axes"
            )


def _reduce_on_device(leaves: list[Any], weights: Any) -> list[int]:
    """Put their two sums in the place of the arrays that can be reduced here, and say which those are."""
    places = [
        place
        for place, leaf in enumerate(leaves)
        if (weights is not None or getattr(leaf, "ndim", 0) > 0) and _can_compute_on(leaf)
    ]
    if not places:
        return []
    import jax
    import numpy as np

    if isinstance(weights, np.ndarray) and is_real(weights.dtype):
        weights = weights.copy()  # JAX may read it later, when the caller has changed it.
    elif weights is not None:
        if not _can_compute_on(weights):
            return []
        weights = on_this_process(weights)
    with aside(), jax.transfer_guard("allow"):
        sums = _reducer()([on_this_process(leaves[place]) for place in places], weights)
    for place, pair in zip(places, sums, strict=True):
        leaves[place] = pair
    return places


def _can_compute_on(value: Any) -> bool:
    if not is_on_device(value) or value.is_deleted():
        return False
    return is_real(value.dtype) and on_this_process(value) is not None


@functools.cache
def _reducer() -> Any:
    import jax
    import jax.numpy as jnp

    def sum_metrics(arrays: list[Any], weights: Any) -> list[Any]:
        widest = jnp.result_type(float)
        weights = jnp.ones((), widest) if weights is None else in_device_memory(weights).astype(widest)
        return [weighted_sums(in_device_memory(array).astype(widest), weights) for array in arrays]

    return jax.jit(sum_metrics)


def _sums_on_host(values: Any, weights: Any) -> list[float]:
    if type(values) is float and type(weights) is float:
        return [values * weights, weights]
    import numpy as np

    with np.errstate(all="ignore"):
        sums: list[float] = weighted_sums(np.asarray(values, float), np.asarray(weights, float)).tolist()
    return sums


class _Sums:
    def __init__(self) -> None:
        self._by_name: dict[str, Term] = {}
        self._problems: dict[str, str] = {}

    def copy(self) -> "_Sums":
        copy = _Sums()
        copy._by_name = self._by_name.copy()
        copy._problems = self._problems.copy()
        return copy

    def add(self, terms: dict[str, Term | str]) -> None:
        for name, term in terms.items():
            if isinstance(term, str):
                self._problems.setdefault(name, term)
            elif term[1]:
                total, weights = self._by_name.get(name, (0.0, 0.0))
                self._by_name[name] = (total + term[0], weights + term[1])

    def means(self) -> Means:
        problems = {
            name: f"{text}; its mean is that of its other values" if name in self._by_name else text
            for name, text in self._problems.items()
        }
        return Means({name: total / weights for name, (total, weights) in self._by_name.items()}, problems)


class _Snapshot(Snapshot):
    def __init__(self, sums: _Sums, pending: list[_Addition]) -> None:
        self._sums = sums
        self._pending = pending

    def is_ready(self) -> bool:
        return all(addition.is_ready() for addition in self._pending)

    def fetch(self) -> Means:
        sums = self._sums.copy()
        for addition in self._pending:
            sums.add(addition.fetch())
        return sums.means()


def _as_numbers(value: Any) -> Any:
    """A float, or a NumPy array of numbers."""
    if isinstance(value, int | float):
        return as_float(value)
    if isinstance(value, Unloggable):
        raise Unloggable(str(value))
    if is_real(getattr(value, "dtype", None)):
        return value
    got = "text" if isinstance(value, str) else getattr(value, "dtype", type(value).__name__.lower())
    raise Unloggable(f"only numbers can be averaged, got {got}")


def _checked_weight(weight: Any) -> Any:
    """NaN stands for a number that is no weight. The elements of an array are checked as they are summed."""
    if isinstance(weight, Unloggable) or hasattr(weight, "shape"):
        return _as_numbers(weight)
    return float(weight) if 0 <= as_float(weight) < math.inf else math.nan
