"""Logging a line to the terminal only, or to everything but the terminal, as a run with a panel does."""

import logging
import sys
from collections.abc import Iterator

from cfgutil._console.handlers import is_terminal, printed_stream
from cfgutil._console.logs import informer


def informs_a_terminal() -> bool:
    """Whether stdout is a terminal, and our INFO lines reach one."""
    return is_terminal(sys.stdout) and any(map(_is_on_terminal, _handlers(informer())))


def inform_only(message: str, *, terminal: bool) -> None:
    source = informer()
    record = source.makeRecord(source.name, logging.INFO, "", 0, message, (), None)
    if source.filter(record):
        for handler in _handlers(source):
            if _is_on_terminal(handler) == terminal:
                handler.handle(record)


def _handlers(source: logging.Logger) -> Iterator[logging.Handler]:
    """Those that an INFO line of this logger reaches."""
    owner = source if source.isEnabledFor(logging.INFO) else None
    while owner is not None:
        yield from (handler for handler in owner.handlers if handler.level <= logging.INFO)
        owner = owner.parent if owner.propagate else None


def _is_on_terminal(handler: logging.Handler) -> bool:
    name = printed_stream(handler)
    return name is not None and is_terminal(getattr(sys, name))
