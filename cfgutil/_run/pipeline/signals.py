"""Catching the signals that would end the process, even while its main thread is stuck.

Python runs a handler on the main thread, between two bytecodes. A trainer that waits in `float(loss)` behind
a hung collective never gets there. So the signal's number is also written to a pipe, which other threads
look at.

They may act on it only if the program has never put a handler of its own in place, not even for a moment.
That is told by the handler as the operating system knows it. Ours is `PyErr_SetInterruptEx`, which does what
Python's usual one does, and any call of `signal.signal` brings the usual one back.
"""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from cfgutil._support.patience import wait_for

NAMES = ("SIGTERM", "SIGHUP")
_NUMBERS = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]
# A scheduler may signal a trial and its supervisor alike. It does so within the first of these times, and
# what the supervisor passes on within the second is the same signal.
_SCHEDULER_SECS = 0.2
_SAME_SIGNAL_SECS = 10.0


class Catcher:
    """On a signal it calls `last_words` with the signal's name, and then lets the process end.

    Further signals change nothing, so they cannot cut the last writes short.
    """

    def __init__(self, last_words: Callable[[str], None]) -> None:
        self.holds: set[object] = set()
        """The end waits until other threads have taken out what they put here."""
        self.is_ending = False
        self._has_main_thread = False
        self._last_sigterm = -math.inf
        self._stop_requests = 0
        self._reading = threading.RLock()
        self._last_words = last_words
        self._usual_handler: int | None = None
        self._pipe: tuple[int, int] | None = None
        self._masks = threading.local()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._hold, after_in_parent=self._resume, after_in_child=self._in_child
            )

    def catch(self) -> None:
        """Take the signals that nothing else handles or ignores. Only the main thread can."""
        if not on_main_thread():
            return
        free = [number for number in _NUMBERS if _c_handler(number) is None]
        has_pipe = os.name == "posix" and self._connect_pipe()
        for number in free:
            signal.signal(number, self._on_signal)
            self._usual_handler = _c_handler(number)
            if has_pipe:
                _set_c_handler(number, _our_c_handler())

    def release(self) -> None:
        has_caught = self._usual_handler is not None or self._pipe is not None
        if self.is_ending or not has_caught or not on_main_thread():
            return
        for number in _NUMBERS:
            is_ours = _c_handler(number) in (self._usual_handler, _our_c_handler())
            if is_ours and signal.getsignal(number) == self._on_signal:
                signal.signal(number, signal.SIG_DFL)
        if self._pipe is not None:
            _replace_wakeup_fd(self._pipe[1], -1)

    def look(self) -> None:
        """Act on a signal that the main thread has not handled. Any thread may call this, and it returns."""
        for number in self._arrived():
            if number == signal.SIGTERM:
                self._last_sigterm = time.monotonic()
            if number in _NUMBERS and _c_handler(number) == _our_c_handler():
                self._end_in_background(number)

    def stop_requests(self) -> int:
        """How often one of our signals or Ctrl-C has come while a run was open, whoever has handled it."""
        with self._reading:
            self.look()
            return self._stop_requests

    def pass_on_sigterm(self) -> None:
        """Give this process SIGTERM, unless it has just had one. A program's own handler would run twice."""
        time.sleep(_SCHEDULER_SECS)
        self.look()
        if time.monotonic() - self._last_sigterm > _SAME_SIGNAL_SECS:
            os.kill(os.getpid(), signal.SIGTERM)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if signal.getsignal(number) != self._on_signal:
            return  # The program's own handler is passing the signal on, and it decides what happens.
        if self.holds:  # Their threads may need a lock that this one has.
            self._end_in_background(number)
        elif not self._has_main_thread:
            self._has_main_thread = self.is_ending = True
            self._end(number)

    def _end_in_background(self, number: int) -> None:
        if not self.is_ending:
            self.is_ending = True
            threading.Thread(target=self._end, args=(number,), name="cfgutil-signal", daemon=True).start()

    def _end(self, number: int) -> None:
        wait_for(lambda: not self.holds, math.inf)
        self._last_words(signal.Signals(number).name)
        _set_c_handler(number, None)
        signal.raise_signal(number)
        os._exit(128 + number)  # The first process of a container is immune to the default action.

    def _connect_pipe(self) -> bool:
        """False if something else, such as an event loop, is told of signals."""
        if self._pipe is None:
            # It is never closed, since whoever takes its place for a while will put its number back.
            self._pipe = os.pipe()
            for end in self._pipe:
                os.set_blocking(end, False)
        self._arrived()
        return _replace_wakeup_fd(-1, self._pipe[1]) in (-1, self._pipe[1])

    def _arrived(self) -> bytes:
        # It does not wait for the lock, since a handler may have stopped the main thread while that has it.
        if self._pipe is None or not self._reading.acquire(blocking=False):
            return b""
        try:
            numbers = os.read(self._pipe[0], 1 << 16)
            self._stop_requests += sum(number in (*_NUMBERS, signal.SIGINT) for number in numbers)
            return numbers
        except OSError:
            return b""
        finally:
            self._reading.release()

    def _hold(self) -> None:
        """A child that was signalled before it had let go of the pipe would end its parent."""
        self._masks.earlier = signal.pthread_sigmask(signal.SIG_BLOCK, _NUMBERS) if self._pipe else None

    def _resume(self) -> None:
        if self._masks.earlier is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, self._masks.earlier)

    def _in_child(self) -> None:
        self.is_ending = self._has_main_thread = False
        self.release()
        self._pipe = None
        self._reading = threading.RLock()
        self.holds.clear()
        self._resume()


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _replace_wakeup_fd(old: int, new: int) -> int:
    """Leave it as it is unless it is `old`. Return what it was."""
    found = signal.set_wakeup_fd(new, warn_on_full_buffer=False)
    if found not in (old, new):
        with contextlib.suppress(OSError, ValueError):  # Its owner has closed it.
            signal.set_wakeup_fd(found)
    return found


def _c_handler(number: int) -> int | None:
    """The handler as the operating system knows it, or None for the default.

    `signal.getsignal` cannot see one that C++ installed. `jax.distributed` installs one, so that a
    preempted job can still save a checkpoint, and to replace it would cost the job that checkpoint.
    """
    import ctypes

    getsig = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
    address: int | None = getsig(number)
    return address


def _set_c_handler(number: int, address: int | None) -> None:
    import ctypes

    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    prototype(("PyOS_setsig", ctypes.pythonapi))(number, address)


def _our_c_handler() -> Any:
    import ctypes

    return ctypes.cast(ctypes.pythonapi.PyErr_SetInterruptEx, ctypes.c_void_p).value
