"""Summaries that have reached the host, and wait for `run.record`."""

import atexit
import contextlib
import contextvars
import sys
import threading
from collections.abc import Iterator
from typing import NamedTuple

from cfgutil._console.logs import logger
from cfgutil._metrics.row import Value
from cfgutil._metrics.summaries import Histogram, Scalar, Summary
from cfgutil._support.processes import after_each_fork

_MOST_BYTES = 256 << 20
_BYTES_A_NAME = 4096
_EMISSIONS_BEFORE_WARNING = 1000
# Each pooling blurs the bins a little, so histograms are kept apart until they hold this many arrays.
_MOST_HISTOGRAM_ARRAYS = 512


class CallSite(NamedTuple):
    """Where in compiled code a summary was emitted. Only sites of the same `block` have a known order."""

    block: int
    call: int
    shard: int


class _Held(NamedTuple):
    value: float | Summary
    """Media stay unread until they are taken. JAX copies a callback's large arguments on the threads that
    also run the CPU devices, so a callback that waited for one could wait for ever."""
    emissions: int = 1
    site: CallSite | None = None
    total: float = 0.0
    terms: int = 0
    """How many scalars `total` is the sum of; 0 for the other kinds."""

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.value.arrays) if isinstance(self.value, Summary) else 0

    def read(self) -> Value:
        return self.value.value() if isinstance(self.value, Summary) else self.value


class Pending:
    """The summaries of this process. Each trial has its own, as trials may run on several threads."""

    def __init__(self) -> None:
        self._of_this_thread: contextvars.ContextVar[_Summaries] = contextvars.ContextVar("summaries")
        self.reset()

    def reset(self) -> None:
        self._outside_trials = _Summaries()
        self._of_trials: list[_Summaries] = []

    @contextlib.contextmanager
    def of_one_trial(self) -> Iterator[None]:
        summaries, of_trials = _Summaries(), self._of_trials
        token = self._of_this_thread.set(summaries)
        of_trials.append(summaries)
        try:
            yield
            # A late callback would pass for the next trial's. A step that failed was the trial's to notice.
            with contextlib.suppress(Exception):
                _wait_for_callbacks()
        finally:
            of_trials.remove(summaries)
            self._of_this_thread.reset(token)
            summaries.discard()

    def add(self, name: str, summary: Summary, site: CallSite | None = None) -> None:
        # Compiled code is shared by the trials, and its callbacks run on any thread.
        owners = self._owners(trusts_thread=site is None)
        if len(owners) == 1:
            return owners[0].add(name, summary, site)
        for owner in owners:
            owner.stray = name

    def take(self) -> dict[str, Value]:
        """Wait for the compiled code that is under way, and hand over what has been emitted."""
        return {name: entry.read() for name, entry in self._take_held().items()}

    def drop(self) -> str | None:
        """Like `take`, on a rank that does not write. Return a name that came from compiled code, if any.

        What is emitted eagerly is emitted on every rank. A callback may run on one process only.
        """
        return next((name for name, entry in self._take_held().items() if entry.site), None)

    def discard(self) -> None:
        """Drop what one run left unrecorded, so that it does not turn up in the next."""
        self._of_this_thread.get(self._outside_trials).discard()

    def begin_anew(self) -> None:
        """Drop in silence what was emitted before a run opened, as by a model's initialisation."""
        with contextlib.suppress(Exception):  # A step that failed was the trainer's to notice.
            _wait_for_callbacks()
        self._of_this_thread.get(self._outside_trials).discard(quietly=True)

    def _owners(self, *, trusts_thread: bool) -> "list[_Summaries]":
        """Whose a summary may be."""
        of_trials = self._of_trials.copy()
        own = self._of_this_thread.get(None)
        if trusts_thread and own is not None and own in of_trials:
            return [own]
        return of_trials or [self._outside_trials]

    def _take_held(self) -> dict[str, _Held]:
        _wait_for_callbacks()
        owner, *others = self._owners(trusts_thread=True)
        if others or owner.stray is not None:
            what = "record was called" if others else f"the summary {owner.stray!r} was emitted"
            raise RuntimeError(
                f"{what} where there is no telling for which trial: several run on threads of this process,"
                " and callbacks from compiled code and further threads do not know theirs. Log what"
                " summary.collect returns, or give each trial a process of its own"
            )
        return owner.take()


def _wait_for_callbacks() -> None:
    if "jax" in sys.modules:
        import jax  # This waits, if another thread is still importing it.

        jax.effects_barrier()  # type: ignore[no-untyped-call]


class _Summaries:
    """One value for each name: the mean of a scalar, the pool of a histogram, the last of another kind."""

    def __init__(self) -> None:
        self.stray: str | None = None
        """The name of a summary that may have been this trial's, or another's."""
        self._lock = threading.Lock()
        self._held: dict[str, _Held] = {}
        self._bytes = 0
        self._is_recorded = False
        self._has_warned = False

    def add(self, name: str, summary: Summary, site: CallSite | None = None) -> None:
        if all(0 in array.shape[: array.ndim - summary.ndim] for array in summary.arrays):
            return  # A `vmap` over nothing has emitted nothing.
        with self._lock:
            earlier = self._held.get(name)
            if earlier is None and self._bytes > _MOST_BYTES:
                self._warn(f"Summaries hold {_MOST_BYTES >> 20} MiB, so those with new names are dropped")
                return
            held = _merged(earlier, summary, site)
            self._held[name] = held
            if earlier is None:
                self._bytes += held.nbytes + _BYTES_A_NAME
            else:
                self._bytes += held.nbytes - earlier.nbytes
            if held.emissions >= _EMISSIONS_BEFORE_WARNING and not self._is_recorded:
                self._warn(f"The summary {name!r} was emitted {held.emissions} times and is not yet recorded")

    def take(self) -> dict[str, _Held]:
        with self._lock:
            held = self._held
            self._held = {}
            self._bytes = 0
            self._is_recorded = True
            self._has_warned = False
        return held

    def discard(self, *, quietly: bool = False) -> None:
        with self._lock:
            if self._held and not quietly:
                self._warn(f"Summaries such as {next(iter(self._held))!r} were emitted and never recorded")
            self._held = {}
            self._bytes = 0
            self._is_recorded = self._has_warned = False

    def _warn(self, problem: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning("%s; call run.record(step) after each step, or use summary.collect", problem)


def _merged(earlier: _Held | None, summary: Summary, site: CallSite | None) -> _Held:
    emissions = earlier.emissions + 1 if earlier else 1
    if isinstance(summary, Scalar):
        mean, count = summary.value(), sum(array.size for array in summary.arrays)
        total = mean * count + (earlier.total if earlier else 0)
        count += earlier.terms if earlier else 0
        return _Held(mean if count == 1 else total / count, emissions, site, total, count)
    if isinstance(summary, Histogram) and earlier and isinstance(earlier.value, Histogram):
        is_full = len(earlier.value.arrays) >= _MOST_HISTOGRAM_ARRAYS
        return _Held(
            (earlier.value.pooled() if is_full else earlier.value).followed_by(summary), emissions, site
        )
    # Callbacks arrive in any order, so keep the one that comes last in the program, not the latest arrival.
    if earlier and _comes_before(site, earlier.site):
        return earlier._replace(emissions=emissions)
    return _Held(summary, emissions, site)


def _comes_before(site: CallSite | None, other: CallSite | None) -> bool:
    if site is None or other is None:
        return False
    return site.block == other.block and site < other


PENDING = Pending()
atexit.register(PENDING.discard)
after_each_fork(PENDING.reset)
