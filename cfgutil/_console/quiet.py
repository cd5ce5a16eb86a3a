"""Hiding the chatter of libraries.

A line is recognised by the file that it comes from. Its logger says too little: Orbax uses the logger
`absl`, as the user's own code does.
"""

import logging
import os
import sys
from collections.abc import Iterable


def is_chatter(record: logging.LogRecord, packages: Iterable[str]) -> bool:
    """Whether the record is below a warning, comes from one of `packages`, and nobody has asked for it."""
    if record.levelno >= logging.WARNING:
        return False
    for package in packages:
        if _holds(package, record.pathname):
            is_asked_for = _is_asked_for(record.name, record) or _is_asked_for(package, record)
            return not (is_asked_for or is_verbosity_given())
    return False


def is_verbosity_given() -> bool:
    """This is asked for each line, because the flags may be parsed after logging is set up."""
    flags = sys.modules.get("absl.flags")
    return flags is not None and "verbosity" in flags.FLAGS and bool(flags.FLAGS["verbosity"].present)


def _holds(package: str, path: str) -> bool:
    module = sys.modules.get(package)
    folders = tuple(os.path.join(folder, "") for folder in getattr(module, "__path__", ()))
    return path.startswith(folders) or path == getattr(module, "__file__", None)


def _is_asked_for(name: str, record: logging.LogRecord) -> bool:
    """Whether this logger was given a level that shows the record, as by `--logger_levels`."""
    logger = logging.getLogger(name)
    while logger.parent is not None:
        if logger.level:
            return logger.level <= record.levelno
        logger = logger.parent
    return False
