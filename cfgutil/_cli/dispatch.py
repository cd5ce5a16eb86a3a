"""Running one command so that whatever goes wrong is a line on stderr and an exit status."""

import contextlib
import importlib
import io
import logging
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from cfgutil._cli.errors import describe, print_error

_MODULES = {"check": "configs", "schema": "configs", "plot": "charts", "report": "charts"}
_ERROR_STATUS = 2


def dispatch(command: str, arguments: dict[str, Any]) -> int:
    """Each command is the function of its name, in the module of its name unless `_MODULES` has another."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _warnings_as_lines():
            module = importlib.import_module(f"cfgutil._cli.{_MODULES.get(command, command)}")
            status: int = getattr(module, command)(**arguments)
            sys.stdout.flush()
            return status
    except BrokenPipeError:
        raise
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print_error(describe(error))
        return _ERROR_STATUS


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_error("warning: " + " ".join(line.strip() for line in record.getMessage().split("\n")))


@contextlib.contextmanager
def _warnings_as_lines() -> Iterator[None]:
    logger = logging.getLogger("cfgutil")
    handler = _WarningPrinter(logging.WARNING)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_error(f"warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
