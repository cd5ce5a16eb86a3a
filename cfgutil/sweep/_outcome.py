"""How an attempt at a trial ended."""

import errno
import os
import traceback
from typing import Any, Literal, NamedTuple

from cfgutil._run.store.claim import Lost
from cfgutil._run.store.ending import Ending
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.patience import is_passing
from cfgutil.sweep import _return_value

Status = Literal["finished", "pruned", "failed", "interrupted", "running"]


class Outcome(NamedTuple):
    """The status `running` means that another process has the trial."""

    status: Status
    value: Any = None
    error: str | None = None
    score: float | None = None
    is_lost: bool = False
    """The trial itself said nothing, because its process or its executor is gone."""
    blame: Literal["trial", "surroundings", "signal"] = "trial"
    """What has interrupted it. Only the first can count against the trial."""
    parts: tuple["Outcome", ...] = ()
    """Of trials that have trained together, the outcome of each."""

    @property
    def is_done(self) -> bool:
        """Whether no later call runs the trial again."""
        return self.status in ("finished", "pruned")

    @property
    def has_ended(self) -> bool:
        return self.is_done or self.status == "failed"

    @property
    def ending(self) -> Ending:
        """The same, as the trial's run records it."""
        return Ending(self.status, message=self.error)


def finished(value: Any) -> Outcome:
    """Store and reload the value at once, so that a resumed sweep returns just what the first call did."""
    try:
        return Outcome("finished", _return_value.stored(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(
            f"what the trial returned cannot be stored: {error}. Return numbers, text or arrays, alone or in"
            " lists, tuples, dicts or dataclasses, and save anything else in run.directory"
        ) from None


def failed(cause: BaseException | str) -> Outcome:
    return Outcome("failed", error=_described(cause))


def of_error(error: BaseException) -> Outcome:
    """A failure, unless the cause is a full disk, an outage or a lost folder."""
    text = _described(error)
    # Libraries that write checkpoints have errors of their own, which quote the system's.
    is_full = any(os.strerror(number) in text for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
    return troubled(text) if is_full or is_passing(error) or isinstance(error, Lost) else failed(text)


def troubled(cause: BaseException | str) -> Outcome:
    return Outcome("interrupted", error=_described(cause), blame="surroundings")


def stopped(why: str) -> Outcome:
    return Outcome("interrupted", error=why, blame="signal")


def lost(cause: BaseException | str) -> Outcome:
    return Outcome("interrupted", error=_described(cause), is_lost=True)


def _described(cause: BaseException | str) -> str:
    text = cause if isinstance(cause, str) else "".join(traceback.format_exception(cause)).rstrip()
    return SECRETS.masked(text)
