"""The log handlers: our format, the filter by rank, and colour."""

import logging
import os
import sys

from cfgutil._console.rank import find_rank
from cfgutil._support.text import encodable

_FORMAT = "[%(levelname)-.1s %(asctime)s %(filename)s:%(lineno)s] %(message)s"
_DIM, _YELLOW, _RED, _PLAIN = "\x1b[2m", "\x1b[33m", "\x1b[31m", "\x1b[0m"


class RankedHandler(logging.Handler):
    """Passes everything on rank 0, and warnings and errors on the other ranks, marked with their rank."""

    all_ranks = False

    def filter(self, record: logging.LogRecord) -> bool:
        wanted = self.all_ranks or record.levelno >= logging.WARNING or find_rank().number == 0
        return wanted and bool(super().filter(record))

    def format(self, record: logging.LogRecord) -> str:
        line = (self.formatter or _FORMATTER).format(record)
        rank = find_rank().number
        return f"[rank {rank}] {line}" if rank else line


class FileHandler(RankedHandler, logging.FileHandler):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        logging.FileHandler.__init__(self, path, encoding="utf-8", errors="backslashreplace")


class StdoutHandler(RankedHandler):
    """Writes to whatever `sys.stdout` is now: notebooks, test runners and progress bars all swap it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
            if _shows_colour():
                line = _coloured(line, record.levelno)
            sys.stdout.write(encodable(line, getattr(sys.stdout, "encoding", None)) + "\n")
            sys.stdout.flush()
        except BrokenPipeError:
            pass  # As in `train.py | head`: a traceback for each further line would help nobody.
        except Exception:
            self.handleError(record)


_FORMATTER = logging.Formatter(_FORMAT, "%H:%M:%S")


def _shows_colour() -> bool:
    on_terminal = hasattr(sys.stdout, "isatty") and sys.stdout.isatty()
    return on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _coloured(line: str, level: int) -> str:
    if level >= logging.ERROR:
        colour = _RED
    elif level >= logging.WARNING:
        colour = _YELLOW
    else:
        colour = _DIM
    head, bracket, rest = line.partition("]")
    return f"{colour}{head}{bracket}{_PLAIN}{rest}"
