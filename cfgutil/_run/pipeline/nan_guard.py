"""`stop_on_nan`: raising on the trainer's thread once a metric is not finite, without waiting for it."""

import collections
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from cfgutil._console.logs import logger
from cfgutil._console.rank import has_peers
from cfgutil._metrics.plain import is_real
from cfgutil._run.pipeline.call import Call
from cfgutil._run.pipeline.capture import Means, logged_leaves
from cfgutil._support.text import one_or_many, shown

# The processes of a job must raise in the same call, or the others would wait for one that has left. So they
# all look at a value this many steps after it was logged. By then it is ready, or the device has work queued.
_STEPS_LATER = 8


class _Waiting(NamedTuple):
    call: Call
    default_step: int | None
    due: int
    """The count of steps at which the processes of a job look at it."""


class NanGuard:
    """Every rank has one. It makes its own copy of the few values that it watches.

    A name stands for that metric and for all below it, so `loss` covers `loss/0` and `loss/kl`.
    """

    def __init__(self, metrics: Any) -> None:
        given = one_or_many(metrics)
        if not all(isinstance(metric, str) for metric in given):
            raise ValueError(f'stop_on_nan takes the names of metrics, as in ["loss"]; got {shown(metrics)}')
        self.next_step: int | None = 0
        """What a call with no step gets. It is None after a step that is no plain int."""
        self._metrics: tuple[str, ...] = given
        self._unseen = set(self._metrics)
        self._has_calls = False
        self._waiting: collections.deque[_Waiting] = collections.deque()
        self._steps_passed = 0
        self._last_step = 0

    def watch(self, values: Any, step: Any) -> None:
        """Raise `FloatingPointError` for an earlier call, or else keep what matters of this one."""
        self._has_calls = True
        default_step = self.next_step
        known_step = default_step if step is None else step
        self.next_step = known_step + 1 if type(known_step) is int else None
        names, leaves = logged_leaves(values)
        watched = {names[place]: leaves[place] for place in _related(names, self._metrics)}
        # A call without a watched metric may be one rank's alone, so it must not count.
        if watched:
            self._count_steps(step)
        if has_peers():
            self._check_while(lambda waiting: waiting.due <= self._steps_passed)
        else:
            self._check_while(lambda waiting: waiting.call.is_ready())
        if watched:
            call = Call(watched, step, keeps_arrays=True)
            self._waiting.append(_Waiting(call, default_step, self._steps_passed + _STEPS_LATER))

    def watch_share(self, share: Call) -> None:
        """Like `watch`, for one trial's share of a call, which is captured already."""
        self._has_calls = True
        self._check_while(lambda waiting: waiting.call.is_ready())
        self._waiting.append(_Waiting(share, None, 0))

    def check_all(self) -> None:
        """Wait for the device, and raise for any call so far."""
        self._check_while(lambda waiting: True)

    def finish(self) -> None:
        self.check_all()
        while self._has_calls and self._unseen:
            logger.warning("stop_on_nan has %r, but no metric of that name was logged", self._unseen.pop())

    def _count_steps(self, step: Any) -> None:
        if type(step) is int:
            self._steps_passed += step - self._last_step if step >= self._last_step else 1
            self._last_step = step
        else:
            self._steps_passed += math.prod(getattr(step, "shape", ()))

    def _check_while(self, is_due: Callable[[_Waiting], bool]) -> None:
        while self._waiting and is_due(self._waiting[0]):
            call, default_step, _ = self._waiting.popleft()
            step, values = call.fetch()
            found = min(self._not_finite(values), default=None)
            if found is None:
                continue
            index, name, value = found
            step = step[index] if isinstance(step, list) else step
            step = default_step if step is None else step
            # A trainer may catch this and go back to a checkpoint. What it has logged meanwhile is no news.
            self._waiting.clear()
            when = "in an earlier call" if step is None else f"at step {step}"
            raise FloatingPointError(f"the metric {name!r} is {value} {when}")

    def _not_finite(self, values: dict[str, Any], prefix: str = "") -> Iterator[tuple[int, str, float]]:
        """For each such metric: where on its first axis it first is so, its name, and its value there."""
        import numpy as np

        for name, value in values.items():
            if isinstance(value, Means):
                yield from self._not_finite(value.values, f"{name}/" if name else "")
                continue
            metrics = [metric for metric in self._metrics if _is_within(prefix + name, metric)]
            self._unseen.difference_update(metrics)
            if not metrics or (type(value) is float and math.isfinite(value)):
                continue
            if type(value) is float or is_real(getattr(value, "dtype", None)):
                array = np.array(value, float, ndmin=1)
                for place in np.argwhere(~np.isfinite(array))[:1]:
                    yield int(place[0]), prefix + name, float(array[tuple(place)])


def _is_within(name: str, metric: str) -> bool:
    return f"{name}/".startswith(f"{metric}/")


@functools.lru_cache(maxsize=64)
def _related(names: Sequence[str], metrics: tuple[str, ...]) -> list[int]:
    """The places of the names that are watched, or that may hold a watched one, as an average does."""
    stems = [name.removesuffix("/") for name in names]
    return [
        place
        for place, stem in enumerate(stems)
        if not stem or any(_is_within(stem, metric) or _is_within(metric, stem) for metric in metrics)
    ]
