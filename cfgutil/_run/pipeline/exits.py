"""The ways a process leaves its open runs behind: a normal exit, SIGTERM, and a fork."""

import atexit
import os
import signal
import sys
import threading
import time
from types import FrameType
from typing import Protocol

from cfgutil._run.store.run_info import Ending

SIGNALS = ("SIGTERM", "SIGHUP")
BUCKET_SECS = 15.0
# Schedulers commonly follow SIGTERM with SIGKILL after 30 seconds.
_SIGTERM_SECS = 25.0


class OpenRun(Protocol):
    ended: threading.Event

    def begin_closing(self, ending: Ending) -> None: ...
    def close_quietly(self, ending: Ending) -> None: ...
    def disown(self) -> None: ...


# Each open run, with the uncaught exception that the interpreter already remembered when it opened.
_open: dict[OpenRun, object] = {}
_our_c_handler: int | None = None


def register(run: OpenRun) -> None:
    _open[run] = getattr(sys, "last_value", None)
    close_runs_first()
    _catch_sigterm()
    process = sys.modules.get("multiprocessing.process")
    if process is not None and process.parent_process() is not None:
        from multiprocessing.util import Finalize

        # A forked worker leaves through `os._exit`, which runs these and no `atexit` hook.
        Finalize(None, _close_at_exit, exitpriority=0)


def unregister(run: OpenRun) -> None:
    _open.pop(run, None)
    if not _open:
        _release_sigterm()


def any_open() -> bool:
    return bool(_open)


def close_runs_first() -> None:
    """Make sure that our runs close before a vendor's exit hook ends the vendor's run.

    The latest hook runs first, and a vendor adds its own as it starts, so call this again after that.
    """
    atexit.register(_close_at_exit)


def _close_at_exit() -> None:
    is_interactive = hasattr(sys, "ps1")
    uncaught = None if is_interactive else getattr(sys, "last_value", None)
    for run, known_at_start in list(_open.items()):
        has_crashed = uncaught is not None and uncaught is not known_at_start
        run.close_quietly(Ending.of(uncaught if has_crashed else None))


def _catch_sigterm() -> None:
    global _our_c_handler  # noqa: PLW0603
    if threading.current_thread() is threading.main_thread() and _c_handler() is None:
        signal.signal(signal.SIGTERM, _on_sigterm)
        _our_c_handler = _c_handler()


def _release_sigterm() -> None:
    is_ours = signal.getsignal(signal.SIGTERM) is _on_sigterm and _c_handler() == _our_c_handler
    if is_ours and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _c_handler() -> int | None:
    """SIGTERM's handler as the operating system knows it, or None for the default.

    `signal.getsignal` cannot see one that C++ installed. `jax.distributed` installs one, so that a
    preempted job can still save a checkpoint, and to replace it would cost the job that checkpoint.
    """
    import ctypes

    getsig = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
    address: int | None = getsig(signal.SIGTERM)
    return address


def _on_sigterm(number: int, frame: FrameType | None) -> None:
    if signal.getsignal(number) is not _on_sigterm:
        return  # The program's own handler is passing the signal on, and it decides what happens.
    signal.signal(number, signal.SIG_DFL)
    # This interrupts the main thread anywhere, maybe while it holds a lock, so no lock is taken here.
    runs = list(_open)
    for run in runs:
        run.begin_closing(Ending("failed", "SIGTERM"))
    deadline = time.monotonic() + _SIGTERM_SECS
    while time.monotonic() < deadline and not all(run.ended.is_set() for run in runs):
        time.sleep(0.01)
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container is immune to the default action.


def _disown_in_child() -> None:
    for run in list(_open):
        run.disown()
        unregister(run)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_in_child)
