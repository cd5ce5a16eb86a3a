"""Holding SIGTERM back until the trainer is between two steps, and has saved a checkpoint."""

import contextlib
import contextvars
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from cfgutil._run.pipeline import exits
from cfgutil._run.pipeline.signals import on_main_thread
from cfgutil._support import jax_backend

Preempted = Callable[[int], bool]
HasArrived = Callable[[], bool]

HOST_IS_CLOSING: contextvars.ContextVar[HasArrived] = contextvars.ContextVar("closing", default=lambda: False)
"""An executor's worker that shuts down sends no signal to the threads that it runs. This tells them."""

_EXIT_STATUS = 128 + signal.SIGTERM
_LONGEST_STRIDE = 1000


@contextlib.contextmanager
def deferred(interrupt: Callable[[], None]) -> Iterator[Preempted]:
    """If SIGTERM came during the block, its end calls `interrupt`, and the signal then takes its course."""
    if jax_backend.distributed_id() is None:
        with held_back() as has_arrived:
            yield lambda step: has_arrived()
            if has_arrived():
                interrupt()
        return
    # A process that stopped alone would leave the others waiting.
    with _agreement() as all_have_heard:
        has_stopped = False

        def preempted(step: int) -> bool:
            nonlocal has_stopped
            has_stopped = has_stopped or all_have_heard(int(step))
            return has_stopped

        yield preempted
        if has_stopped:
            interrupt()
            raise SystemExit(_EXIT_STATUS)


def held_back() -> AbstractContextManager[HasArrived]:
    """The block can ask whether SIGTERM has come. At its end the signal takes its course."""
    return _on_the_main_thread() if on_main_thread() else _on_a_thread()


@contextlib.contextmanager
def _on_the_main_thread() -> Iterator[HasArrived]:
    arrivals: list[int] = []
    pid = os.getpid()

    def note(number: int, frame: object) -> None:
        if os.getpid() == pid:
            arrivals.append(number)
        else:  # A forked worker inherits this handler, and its parent must still be able to end it.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    previous = signal.signal(signal.SIGTERM, note) or signal.SIG_DFL
    try:
        yield lambda: bool(arrivals)
    finally:
        signal.signal(signal.SIGTERM, previous)
    if arrivals:
        signal.raise_signal(signal.SIGTERM)
        if previous == signal.SIG_DFL:
            os._exit(_EXIT_STATUS)  # The first process of a container is immune to the default action.


@contextlib.contextmanager
def _on_a_thread() -> Iterator[HasArrived]:
    """Only the main thread can handle a signal. If it does so with our handler, that waits for this block."""
    catcher, is_closing, hold = exits.CATCHER, HOST_IS_CLOSING.get(), object()
    catcher.holds.add(hold)
    try:
        yield lambda: catcher.is_ending or is_closing()
    finally:
        catcher.holds.discard(hold)
    if catcher.is_ending:
        threading.Event().wait()  # The process is about to end, and this thread must not go on meanwhile.
    if is_closing():
        raise SystemExit(_EXIT_STATUS)


@contextlib.contextmanager
def _agreement() -> Iterator[Preempted]:
    """Yield a function that turns True at the same call in all processes of `jax.distributed`."""
    from jax.experimental.multihost_utils import process_allgather

    if getattr(sys.modules["jax"].config, "jax_enable_preemption_service", True):
        yield _SyncPoint().is_reached
        return
    with held_back() as has_arrived:
        yield lambda step: bool(process_allgather(has_arrived()).any())


class _SyncPoint:
    """JAX's preemption service has the signal. It names one count, at which all processes must ask.

    So every count between two steps is asked about. The count follows the step, since Orbax gives the service
    its steps too, unless the step goes back or leaps.
    """

    def __init__(self) -> None:
        self._step: int | None = None
        self._count = 0

    def is_reached(self, step: int) -> bool:
        from jax.experimental.multihost_utils import reached_preemption_sync_point

        if self._step is None:
            counts = range(step, step + 1)
        else:
            stride = min(max(step - self._step, 1), _LONGEST_STRIDE)
            counts = range(self._count + 1, self._count + 1 + stride)
        self._step, self._count = step, counts[-1]
        return any(map(reached_preemption_sync_point, counts))
