"""Copying an uncaught exception to the log file. Python itself prints it to stderr only."""

import functools
import logging
import sys
import threading
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import Any

from cfgutil._console.handlers import FileHandler


def copy_to_log_file() -> None:
    """Add to the hooks of the main thread and of the others. The present hooks still get each exception."""
    if getattr(sys.excepthook, "func", None) is not _on_exception:
        sys.excepthook = functools.partial(_on_exception, sys.excepthook)
    if getattr(threading.excepthook, "func", None) is not _on_thread_exception:
        threading.excepthook = functools.partial(_on_thread_exception, threading.excepthook)


def _on_exception(
    hook: Callable[..., Any], kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    _write("Uncaught exception", error, trace)
    hook(kind, error, trace)


def _on_thread_exception(hook: Callable[..., Any], event: threading.ExceptHookArgs) -> None:
    if event.exc_value is not None and event.exc_type is not SystemExit:
        name = getattr(event.thread, "name", "a thread")
        _write(f"Uncaught exception in {name}", event.exc_value, event.exc_traceback)
    hook(event)


def _write(message: str, error: BaseException, trace: TracebackType | None) -> None:
    frames = traceback.extract_tb(trace)
    path, line = (frames[-1].filename, frames[-1].lineno or 0) if frames else ("", 0)
    record = logging.LogRecord("cfgutil", logging.ERROR, path, line, message, (), (type(error), error, trace))
    for handler in logging.root.handlers:
        if isinstance(handler, FileHandler):
            handler.handle(record)
