"""Carrying the way that this process logs to a sweep's workers, which start with no logging set up."""

import logging
import os
import platform
import threading
from typing import NamedTuple, Self

from cfgutil._console import logs
from cfgutil._console.handlers import ConsoleHandler, FileHandler, RankedHandler, printed_stream
from cfgutil._console.quiet import is_verbosity_given

_adopting = threading.Lock()
_adopted: list["LogSetup"] = []


class LogSetup(NamedTuple):
    """Where a process's lines go, and which of them. Handlers cannot be pickled, and this can."""

    process: tuple[str, int]
    streams: frozenset[str]
    files: frozenset[str]
    level: int
    logger_levels: dict[str, int]
    all_ranks: bool
    quiet: tuple[str, ...]

    @classmethod
    def of_this_process(cls) -> Self:
        ours = next((h for h in logging.root.handlers if isinstance(h, RankedHandler)), None)
        return cls(
            process=(platform.node(), os.getpid()),
            streams=_streams(),
            files=_files(logging.FileHandler),
            level=logging.root.level,
            logger_levels={logger.name: logger.level for logger in logs.known_loggers() if logger.level},
            all_ranks=ours is None or ours.all_ranks,
            quiet=() if ours is None or is_verbosity_given() else ours.quiet,
        )

    def adopt(self) -> None:
        """Log like that process from now on. If it had not set logging up, nothing changes."""
        if self.process == (platform.node(), os.getpid()) or not (self.streams or self.files):
            return
        # A worker may run trials on several threads, and one would lose lines while another swaps handlers.
        with _adopting:
            if self not in _adopted:
                self._install()
                _adopted[:] = [self]

    def _install(self) -> None:
        handlers: list[RankedHandler] = [ConsoleHandler(stream) for stream in self.streams]
        # A worker imports the user's script, which may have opened its own log file again.
        opened_by_script = _files(logging.FileHandler) - _files(FileHandler)
        failures = []
        for path in self.files - opened_by_script:
            try:
                handlers.append(FileHandler(path))
            except OSError as error:
                failures.append(error)
        logs.install(handlers, self.level, all_ranks=self.all_ranks, quiet=self.quiet)
        for name, level in self.logger_levels.items():
            logging.getLogger(name).setLevel(level)
        for failure in failures:
            logs.logger.warning("This worker cannot write to the log file: %s", failure)


def _streams() -> frozenset[str]:
    ours = [handler for handler in logging.root.handlers if isinstance(handler, ConsoleHandler)]
    return frozenset(filter(None, map(printed_stream, ours or logging.root.handlers)))


def _files(kind: type[logging.FileHandler]) -> frozenset[str]:
    paths = {handler.baseFilename for handler in logging.root.handlers if isinstance(handler, kind)}
    return frozenset(paths - {os.devnull})
