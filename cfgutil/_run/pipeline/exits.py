"""The ways a process leaves its open runs behind: a normal exit, a signal, and a fork."""

import atexit
import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Protocol

from cfgutil._run.pipeline import signals
from cfgutil._run.pipeline.exit_watch import ExitWatch
from cfgutil._run.store.ending import Ending
from cfgutil._support.patience import wait_for
from cfgutil._support.processes import after_each_fork

# After a signal, this is how long a run waits for its device, and for a bucket that takes nothing.
DEVICE_SECS = 10.0
BUCKET_SECS = 12.0
# Schedulers commonly follow SIGTERM with SIGKILL after 30 seconds.
_SIGTERM_SECS = 25.0


class OpenRun(Protocol):
    ended: threading.Event

    def begin_closing(self, ending: Ending) -> None: ...
    def close_quietly(self, ending: Ending) -> None: ...
    def disown(self) -> None: ...


# Each open run, with the uncaught exception that the interpreter already remembered when it opened.
_open: dict[OpenRun, object] = {}


def register(run: OpenRun) -> None:
    _open[run] = getattr(sys, "last_value", None)
    close_runs_first()
    CATCHER.catch()
    _exit_watch.start()
    process = sys.modules.get("multiprocessing.process")
    if process is not None and process.parent_process() is not None:
        from multiprocessing.util import Finalize

        # A forked worker leaves through `os._exit`, which runs these and no `atexit` hook.
        Finalize(None, _close_at_exit, exitpriority=0)


def unregister(run: OpenRun) -> None:
    _open.pop(run, None)
    if not _open:
        CATCHER.release()
        _exit_watch.stop()


@contextlib.contextmanager
def catching_signals() -> Iterator[None]:
    """On the main thread, this lets the runs of other threads hear of a signal."""
    CATCHER.catch()
    try:
        yield
    finally:
        if not _open:
            CATCHER.release()


def any_open() -> bool:
    return bool(_open)


def close_runs_first() -> None:
    """Make sure that our runs close before a vendor's exit hook ends the vendor's run.

    The latest hook runs first, and a vendor adds its own as it starts, so call this again after that.
    """
    atexit.register(_close_at_exit)


def _close_at_exit() -> None:
    is_interactive = hasattr(sys, "ps1")
    # In a worker of `multiprocessing`, the exception is still under way.
    uncaught = None if is_interactive else sys.exception() or getattr(sys, "last_value", None)
    by_exit = _exit_watch.ending()
    for run, known_at_start in list(_open.items()):
        has_crashed = uncaught is not None and uncaught is not known_at_start
        run.close_quietly(Ending.of(uncaught) if has_crashed else by_exit)


def _close_for_signal(name: str) -> None:
    """This may interrupt the main thread anywhere, even while that holds a lock, so it takes none."""
    runs = list(_open)
    for run in runs:
        run.begin_closing(Ending("interrupted", name))
    wait_for(lambda: all(run.ended.is_set() for run in runs), _SIGTERM_SECS)


_exit_watch = ExitWatch()
CATCHER = signals.Catcher(_close_for_signal)
look_for_signals = CATCHER.look


def _disown_in_child() -> None:
    for run in list(_open):
        run.disown()
        unregister(run)


after_each_fork(_disown_in_child)
