"""How an attempt ended."""

import inspect
import itertools
import signal
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple, Self

from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import cut

_LONGEST_TEXT = 100_000


class Ending(NamedTuple):
    """How an attempt ended. `error` is the class of an exception, or the name of a signal."""

    status: str = "finished"
    error: str | None = None
    message: str | None = None
    traceback: str | None = None

    @classmethod
    def of(cls, error: BaseException | None) -> Self:
        if error is not None and is_interruption(error):
            return cls("interrupted", type(error).__name__, traceback=cls._failure(error).traceback)
        if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
            return cls()
        return cls._failure(error)

    @classmethod
    def _failure(cls, error: BaseException) -> Self:
        try:
            message = str(error)
        except Exception:  # The user's own `__str__` must not keep the run from closing.
            message = ""
        lines = "".join(traceback.format_exception(error)).rstrip()
        return cls("failed", type(error).__name__, SECRETS.masked(message), SECRETS.masked(lines))

    def shortened(self) -> Self:
        """The end of a traceback says the most."""
        return self._replace(
            message=self.message and cut(self.message, _LONGEST_TEXT),
            traceback=self.traceback and self.traceback[-_LONGEST_TEXT:],
        )


def is_interruption(error: BaseException) -> bool:
    """Whether it is Ctrl-C, or an exit from a signal's handler."""
    if isinstance(error, SystemExit):
        return _has_handler(frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, KeyboardInterrupt)


def is_in_a_handler() -> bool:
    """Whether the caller was itself called by a signal's handler."""
    return _has_handler(reversed([frame for frame, _ in traceback.walk_stack(inspect.currentframe())]))


def _has_handler(frames: Iterable[FrameType]) -> bool:
    """The frames come outermost first."""
    return any(itertools.starmap(_is_handler, itertools.pairwise(frames)))


def _is_handler(caller: FrameType, frame: FrameType) -> bool:
    """A handler is known by its argument, the frame that it interrupted, unless it has deleted that."""
    names, rest, _, variables = inspect.getargvalues(frame)
    if any(name not in variables for name in (*names, rest) if name):
        handlers = map(signal.getsignal, signal.valid_signals())
        return any(getattr(handler, "__code__", None) is frame.f_code for handler in handlers)
    more = variables.get(rest or "")
    arguments = [*(variables[name] for name in names), *(more if isinstance(more, tuple) else ())]
    return any(argument is caller for argument in arguments)
