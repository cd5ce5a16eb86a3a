"""Waiting for a device on a thread of its own, so that the writer can give up on a step that is stuck."""

import contextlib
import queue
from collections.abc import Callable
from typing import Any

from cfgutil._console.callers import start_thread
from cfgutil._run.pipeline.capture import Capture

_ASK_SECS = 0.2


class Fetcher:
    """`keeps_waiting` is asked several times a second, during a wait."""

    def __init__(self, keeps_waiting: Callable[[], bool]) -> None:
        self._keeps_waiting = keeps_waiting
        self._captures: queue.SimpleQueue[Capture | None] = queue.SimpleQueue()
        self._fetched: queue.SimpleQueue[dict[Any, Any] | Exception] = queue.SimpleQueue()
        self._has_given_up = False
        # It may first be needed at exit, when no thread can be started.
        start_thread("cfgutil-fetcher", self._serve)

    def fetch(self, capture: Capture) -> dict[Any, Any] | None:
        """The capture's values, or None if the wait was given up."""
        self._captures.put(capture)
        while not self._has_given_up:
            with contextlib.suppress(queue.Empty):
                fetched = self._fetched.get(timeout=_ASK_SECS)
                if isinstance(fetched, Exception):
                    raise fetched
                return fetched
            self._has_given_up = not self._keeps_waiting()
        return None

    def stop(self) -> None:
        self._captures.put(None)

    def _serve(self) -> None:
        for capture in iter(self._captures.get, None):
            try:
                self._fetched.put(capture.fetch())
            except Exception as error:
                self._fetched.put(error)
            del capture  # It holds copies on the device.
