"""Waiting for a device on a thread of its own, so that the writer can give up on a step that is stuck."""

import contextlib
import math
import queue
from collections.abc import Callable

from cfgutil._run.pipeline.call import Call, Fetched
from cfgutil._run.store.crew import Chore

_ASK_SECS = 0.2


class Fetcher:
    """`keeps_waiting` is asked several times a second, during a wait."""

    def __init__(self, keeps_waiting: Callable[[], bool]) -> None:
        self._keeps_waiting = keeps_waiting
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._fetched: queue.SimpleQueue[Fetched | Exception] = queue.SimpleQueue()
        self._has_given_up = False
        # It may first be needed at exit, when no thread can be started.
        self._chore = Chore("fetcher", self._do_round)

    def fetch(self, call: Call) -> Fetched | None:
        """The call's values, or None if the wait was given up."""
        self._calls.put(call)
        self._chore.wake()
        while not self._has_given_up:
            with contextlib.suppress(queue.Empty):
                fetched = self._fetched.get(timeout=_ASK_SECS)
                if isinstance(fetched, Exception):
                    raise fetched
                return fetched
            self._has_given_up = not self._keeps_waiting()
        return None

    def stop(self) -> None:
        self._calls.put(None)
        self._chore.wake()

    def _do_round(self) -> float | None:
        while not self._calls.empty():
            call = self._calls.get()
            if call is None:
                return None
            try:
                self._fetched.put(call.fetch())
            except Exception as error:
                self._fetched.put(error)
        return math.inf
