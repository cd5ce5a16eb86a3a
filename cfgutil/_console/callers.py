"""Which of the user's lines a log line of ours is about. A file of ours would tell the reader nothing."""

import contextvars
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

# Besides our own, these are the packages that stand between the user's call and a log line.
_PASSED_OVER = {"cfgutil", "contextlib", "jax", "logging"}


class Caller(NamedTuple):
    path: str
    line: int
    function: str


def find_caller() -> Caller | None:
    """The user's line that led here, or the one on whose behalf this thread works."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is on_behalf_of.__code__:
            caller: Caller | None = frame.f_locals["caller"]
            return caller
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _PASSED_OVER:
            return Caller(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
    return None


def on_behalf_of(caller: Caller | None, work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` in a thread or a process whose stack does not hold `caller`."""
    return work(*arguments)


def start_thread(name: str, work: Callable[..., object], *arguments: Any) -> threading.Thread:
    """Start a daemon thread whose log lines name the present caller, and the present trial."""
    context = contextvars.copy_context()
    call = (on_behalf_of, find_caller(), work, *arguments)
    thread = threading.Thread(target=context.run, args=call, name=name, daemon=True)
    thread.start()
    return thread


def name_the_caller(record: logging.LogRecord) -> bool:
    """A filter for our loggers, which lets every record pass."""
    caller = find_caller()
    if caller is not None:
        place(record, caller)
    return True


def place(record: logging.LogRecord, caller: Caller) -> None:
    record.pathname, record.lineno, record.funcName = caller
    record.filename = os.path.basename(caller.path)
    record.module = os.path.splitext(record.filename)[0]
