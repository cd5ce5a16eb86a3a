"""Child processes that leave nothing behind, for the workers of sweeps and of tests.

Each child leads a process group, so whatever it starts can be ended along with it.
"""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable


def after_each_fork(call: Callable[[], object]) -> None:
    """Have every child that this process forks begin with `call`. Windows has no fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=call)


def tie_to_parent(parent: int) -> None:
    """In a child: lead a new process group, and kill that group once the process `parent` is gone."""
    os.setsid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, name="cfgutil-parent-watch", daemon=True).start()


def kill_group(child: int) -> None:
    """Kill the group that `child` leads. Before `tie_to_parent`, or once all have ended, there is none."""
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
        os.killpg(child, signal.SIGKILL)


def describe_exit(code: int) -> str:
    """Say how a process ended, from its return code."""
    if code >= 0:
        return f"exited with status {code}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}"
