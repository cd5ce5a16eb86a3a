"""A run's background work, such as writing rows or a heartbeat, and the threads that do it.

Each chore has a thread of its own, unless it is made inside `Crew.shared`. A thousand runs that are opened
there then need no more threads than a few.
"""

import collections
import contextlib
import contextvars
import itertools
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

from cfgutil._console.callers import start_thread
from cfgutil._console.logs import logger
from cfgutil._run.store import lock
from cfgutil._support.context import setting
from cfgutil._support.processes import after_each_fork

# More than one, so that waits for a disk or a bucket overlap.
_THREADS_A_KIND = 4
# Chores that are due at about the same time are done in one go.
_SLACK_SECS = 0.005


class Chore:
    """Work in rounds. `do_round` returns the seconds until the next one, or None if it was the last."""

    def __init__(self, kind: str, do_round: Callable[[], float | None], pause: float = math.inf) -> None:
        self.do_round = do_round
        crew = present_crew()
        self._thread = crew.thread_for(kind) if crew else _Thread(kind)
        self._thread.orders.put((self, pause))
        if crew is None:
            self._thread.orders.put(None)

    def wake(self) -> None:
        """Have a round begin soon. It takes no lock, so a signal's handler may call it."""
        self._thread.orders.put(self)


class _Thread:
    def __init__(self, kind: str) -> None:
        self.orders: queue.SimpleQueue[tuple[Chore, float] | Chore | None] = queue.SimpleQueue()
        """A new chore with its first pause, a chore to wake, or None to say that no new one will come."""
        self._due: dict[Chore, float] = {}
        self._takes_more = True
        start_thread(f"cfgutil-{kind}", self._serve)

    def _serve(self) -> None:
        while self._due or self._takes_more:
            self._take_orders(min(self._due.values(), default=math.inf) - time.monotonic())
            now = time.monotonic() + _SLACK_SECS
            for chore in [chore for chore, due in self._due.items() if due <= now]:
                self._do(chore)

    def _take_orders(self, seconds: float) -> None:
        with contextlib.suppress(queue.Empty):
            self._take(self.orders.get(timeout=None if seconds == math.inf else max(0, seconds)))
            for _ in range(self.orders.qsize()):
                self._take(self.orders.get())

    def _take(self, order: tuple[Chore, float] | Chore | None) -> None:
        if order is None:
            self._takes_more = False
        elif isinstance(order, tuple):
            self._due[order[0]] = time.monotonic() + order[1]
        elif order in self._due:
            self._due[order] = 0

    def _do(self, chore: Chore) -> None:
        try:
            pause = chore.do_round()
        except Exception:
            logger.exception("A run's background work has stopped")
            pause = None
        if pause is None:
            del self._due[chore]
        else:
            self._due[chore] = time.monotonic() + pause


class Crew:
    """What the runs of trials that train together share: a few threads, and one lock for all claims."""

    def __init__(self) -> None:
        self.id = os.urandom(6).hex()
        self.lock = lock.acquire(lock.temporary(self.id))
        """While it is held, this machine knows that the claims are alive. None where locks do not work."""
        self._threads: dict[tuple[str, int], _Thread] = {}
        self._turns: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
        self._choosing = threading.Lock()
        self.warned_of: set[object] = set()
        """What one run has warned of, the others need not."""
        _at_work.add(self)

    def shared(self) -> contextlib.AbstractContextManager[None]:
        """Runs and claims that are made in this block use this crew, and keep no file open."""
        return setting(_crew, self)

    def thread_for(self, kind: str) -> _Thread:
        with self._choosing:
            key = (kind, next(self._turns[kind]) % _THREADS_A_KIND)
            if key not in self._threads:
                self._threads[key] = _Thread(kind)
            return self._threads[key]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for thread in self._threads.values():
            thread.orders.put(None)
        lock.temporary(self.id).unlink(missing_ok=True)
        self._unlock()

    def _unlock(self) -> None:
        _at_work.discard(self)
        if self.lock:
            self.lock.close()


_crew: contextvars.ContextVar[Crew] = contextvars.ContextVar("crew")
_at_work: set[Crew] = set()


def present_crew() -> Crew | None:
    return _crew.get(None)


def _unlock_in_child() -> None:
    for crew in list(_at_work):
        crew._unlock()


after_each_fork(_unlock_in_child)
