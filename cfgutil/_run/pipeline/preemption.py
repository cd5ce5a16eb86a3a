"""Holding SIGTERM back until the trainer is between two steps, and has saved a checkpoint."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from cfgutil._support import jax_backend

Preempted = Callable[[int], bool]

_EXIT_STATUS = 128 + signal.SIGTERM


def deferred(interrupt: Callable[[], None]) -> AbstractContextManager[Preempted]:
    """If SIGTERM came during the block, its end calls `interrupt`, and the signal then takes its course."""
    if jax_backend.distributed_id() is not None:
        return _at_an_agreed_step(interrupt)
    if threading.current_thread() is threading.main_thread():
        return _in_this_process(interrupt)
    return contextlib.nullcontext(lambda step: False)  # Python lets no other thread handle a signal.


@contextlib.contextmanager
def _in_this_process(interrupt: Callable[[], None]) -> Iterator[Preempted]:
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
        yield lambda step: bool(arrivals)
        if arrivals:
            interrupt()
    finally:
        signal.signal(signal.SIGTERM, previous)
    if arrivals:
        signal.raise_signal(signal.SIGTERM)
        if previous == signal.SIG_DFL:
            os._exit(_EXIT_STATUS)  # The first process of a container is immune to the default action.


@contextlib.contextmanager
def _at_an_agreed_step(interrupt: Callable[[], None]) -> Iterator[Preempted]:
    """`jax.distributed` has the signal. A process that stopped alone would leave the others waiting."""
    from jax.experimental.multihost_utils import reached_preemption_sync_point

    has_stopped = False

    def preempted(step: int) -> bool:
        nonlocal has_stopped
        has_stopped = has_stopped or reached_preemption_sync_point(int(step))
        return has_stopped

    yield preempted
    if has_stopped:
        interrupt()
        raise SystemExit(_EXIT_STATUS)
