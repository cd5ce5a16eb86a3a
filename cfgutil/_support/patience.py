"""Waiting for something, and trying again."""

import errno
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from cfgutil._support.known_secrets import logger_named
from cfgutil._support.text import first_line, printable

T = TypeVar("T")

SECS = 60.0
"""How long a write waits for a disk that is full, or a server that is away."""

_logger = logger_named(__name__)

_FIRST_PAUSE_SECS = 0.001
_PASSING = ("ENOSPC", "EDQUOT", "EIO", "ESTALE", "ETIMEDOUT", "EAGAIN", "ENOTCONN", "EHOSTDOWN")


def polling(seconds: float, longest_pause: float = 0.05) -> Iterator[None]:
    """Yield at once, and again after ever longer pauses until `seconds` have passed."""
    deadline = time.monotonic() + seconds
    pause = _FIRST_PAUSE_SECS
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, longest_pause)
        yield


def wait_for(condition: Callable[[], object], seconds: float, longest_pause: float = 0.05) -> bool:
    """Return whether the condition has come true in that time."""
    return any(condition() for _ in polling(seconds, longest_pause))


def is_passing(error: BaseException) -> bool:
    """Whether this is a full disk or an outage, which may be over in a while."""
    return isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _PASSING


def patiently(
    call: Callable[[], T],
    what: str,
    *,
    seconds: float | None = None,
    may_pass: Callable[[BaseException], bool] = is_passing,
) -> T:
    """Call until that works, or raise the last error after `seconds`, which are `SECS` by default.

    At the first failure a warning says `what` is wrong, as in "SLURM does not answer".
    """
    failure: Exception | None = None
    for _ in polling(SECS if seconds is None else seconds, longest_pause=1.0):
        try:
            return call()
        except Exception as error:
            if not may_pass(error):
                raise
            if failure is None:
                _logger.warning("%s (%s); trying again", printable(what), first_line(error))
            failure = error
    assert failure is not None
    raise failure
