"""`Average`: weighted means of metrics, over the batches of an evaluation for instance."""

import collections
import math
import threading
from collections.abc import Iterable
from typing import Any

from cfgutil._console.logs import logger
from cfgutil._metrics.flattening import is_nested
from cfgutil._metrics.plain import Unloggable, as_float
from cfgutil._run.pipeline.capture import Accumulator, Capture, Means, Snapshot
from cfgutil._support.text import shown

_MOST_PENDING = 10_000
# A step leaves the processor's caches cold, so it is much cheaper to sum several calls in one go.
_CALLS_SUMMED_TOGETHER = 16
_WEIGHT: Any = object()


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
        self._sums = _Sums(reported=set())

    def add(self, values: Any, weight: Any = 1) -> None:
        """Capture `values` as `run.log` does, and count each `weight` times. `weight` may be an array.

        A weight of zero leaves the values out, even a NaN.
        """
        if not is_nested(type(values)):
            raise TypeError(f'add takes values by name, as in {{"loss": loss}}; got {type(values).__name__}')
        addition = _Addition(Capture(values, beside={_WEIGHT: weight}))
        with self._lock:
            is_full = len(self._pending) >= _MOST_PENDING
            if is_full or len(self._pending) >= _CALLS_SUMMED_TOGETHER:
                self._sum_pending(wait=is_full)
            self._pending.append(addition)

    def result(self) -> dict[str, float]:
        """Wait for the values, and return the means by their flat names. A name with no weight has none."""
        means = self._snapshot().fetch()
        for name, problem in means.problems.items():
            logger.warning("Skipping the metric %r: %s", name, problem)
        return means.values

    def reset(self) -> None:
        """Forget all that was added. What `run.log` has been given stays as it was."""
        with self._lock:
            self._pending.clear()
            self._sums = _Sums(self._sums.reported)

    def __repr__(self) -> str:
        return "<Average; result() gives its means>"

    def _sum_pending(self, *, wait: bool) -> None:
        while self._pending and (wait or self._pending[0].is_ready()):
            self._sums.add(self._pending[0].fetch())
            self._pending.popleft()

    def _snapshot(self) -> Snapshot:
        with self._lock:
            return _Snapshot(self._sums.copy(), list(self._pending))


class _Addition:
    """One call of `add`. Several snapshots may hold it, and it is fetched for the first only."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._values: dict[Any, Any] | None = None

    def is_ready(self) -> bool:
        return self._values is not None or self._capture.is_ready()

    def fetch(self) -> dict[Any, Any]:
        if self._values is None:
            self._values = self._capture.fetch()
        return self._values


class _Sums:
    def __init__(self, reported: set[str]) -> None:
        self._by_name: dict[str, tuple[float, float]] = {}
        """The weighted sum of the values, and the sum of the weights."""
        self._problems: dict[str, str] = {}
        self.reported = reported
        """The names whose problem has been handed out. All copies share this set."""

    def copy(self) -> "_Sums":
        copy = _Sums(self.reported)
        copy._by_name = self._by_name.copy()
        copy._problems = self._problems.copy()
        return copy

    def add(self, values: dict[Any, Any]) -> None:
        try:
            weight = _as_weight(values[_WEIGHT])
        except Unloggable as error:
            self._skip(values, f"its weight is bad: {error}")
            return
        if weight == 0:
            return
        for name, value in values.items():
            if name is _WEIGHT:
                continue
            try:
                number = value if type(value) is float else _as_number(value)
            except Unloggable as error:
                self._skip([name], str(error))
                continue
            total, weights = self._by_name.get(name, (0.0, 0.0))
            self._by_name[name] = (total + number * weight, weights + weight)

    def means(self) -> Means:
        problems = {
            name: f"{text}; its mean is that of its other values" if name in self._by_name else text
            for name, text in self._problems.items()
            if name not in self.reported
        }
        self.reported.update(problems)
        return Means({name: total / weights for name, (total, weights) in self._by_name.items()}, problems)

    def _skip(self, names: Iterable[Any], problem: str) -> None:
        for name in names:
            if name is not _WEIGHT:
                self._problems.setdefault(name, problem)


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


def _as_number(value: Any) -> float:
    if isinstance(value, int | float):
        return as_float(value)
    if isinstance(value, Unloggable):
        raise Unloggable(str(value))
    got = "text" if isinstance(value, str) else type(value).__name__.lower()
    raise Unloggable(f"only numbers can be averaged, got {got}")


def _as_weight(value: Any) -> float:
    if isinstance(value, Unloggable):
        raise Unloggable(str(value))
    if not isinstance(value, int | float) or not 0 <= as_float(value) < math.inf:
        raise Unloggable(f"expected a finite number from 0 up, got {shown(value)}")
    return float(value)
