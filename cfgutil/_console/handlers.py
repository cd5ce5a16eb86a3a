"""The log handlers: our format, the filters by rank and by package, and colour."""

import contextlib
import contextvars
import logging
import os
import re
import sys
from typing import Any

from cfgutil._console.quiet import is_chatter
from cfgutil._console.rank import find_rank
from cfgutil._support.context import setting
from cfgutil._support.extras import loaded
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.local_paths import local_path
from cfgutil._support.text import encodable

_FORMATTER = logging.Formatter(
    "[%(levelname)-.1s %(asctime)s %(filename)s:%(lineno)s] %(message)s", "%H:%M:%S"
)
_HEAD = re.compile(r"(\[.*?\] )*?\[\w [\d:]+ .*?\]")
_DIM, _YELLOW, _RED, _PLAIN = "\x1b[2m", "\x1b[33m", "\x1b[31m", "\x1b[0m"

_trial: contextvars.ContextVar[str] = contextvars.ContextVar("trial")


class RankedHandler(logging.Handler):
    """Passes everything on rank 0, and warnings and errors on the other ranks, marked with their rank."""

    all_ranks = False
    quiet: tuple[str, ...] = ()
    trial_of_process = ""
    """In a process that runs one trial only, its name. Threads that the trial starts know no other."""

    def filter(self, record: logging.LogRecord) -> bool:
        if is_chatter(record, self.quiet):
            return False
        wanted = self.all_ranks or record.levelno >= logging.WARNING or find_rank().number == 0
        return wanted and bool(super().filter(record))

    def format(self, record: logging.LogRecord) -> str:
        text = SECRETS.masked((self.formatter or _FORMATTER).format(record))
        rank = find_rank().number
        if rank:
            text = f"[rank {rank}] {text}"
        trial = _trial.get(self.trial_of_process)
        return "\n".join(f"[{trial}] {line}" for line in text.split("\n")) if trial else text


class FileHandler(RankedHandler, logging.FileHandler):
    def __init__(self, file: str | os.PathLike[str]) -> None:
        path = local_path(file, "a log file")
        path.parent.mkdir(parents=True, exist_ok=True)
        logging.FileHandler.__init__(self, path, encoding="utf-8", errors="backslashreplace")


class ConsoleHandler(RankedHandler):
    """Writes to whatever `sys.stdout` is now: notebooks, test runners and progress bars all swap it."""

    def __init__(self, stream_name: str = "stdout") -> None:
        super().__init__()
        self.stream_name = stream_name

    def emit(self, record: logging.LogRecord) -> None:
        try:
            stream = getattr(sys, self.stream_name)
            line = self.format(record)
            if _shows_colour(stream):
                line = _coloured(line, record.levelno)
            stream.write(encodable(line, getattr(stream, "encoding", None)) + "\n")
            stream.flush()
        except BrokenPipeError:
            pass  # As in `train.py | head`: a traceback for each further line would help nobody.
        except Exception:
            self.handleError(record)


def naming_trial(name: str) -> contextlib.AbstractContextManager[None]:
    """Start each line that this thread logs with `name`."""
    return setting(_trial, name)


def is_in_trial() -> bool:
    return bool(_trial.get(RankedHandler.trial_of_process))


def stream_of(handler: logging.Handler) -> str | None:
    """Which of "stdout" and "stderr" somebody else's handler prints to, if any."""
    if isinstance(handler, logging.StreamHandler):
        stream = handler.stream
    elif isinstance(handler, loaded("rich.logging", "RichHandler")):
        stream = vars(handler)["console"].file
    else:
        return None
    for name in ("stdout", "stderr"):
        if stream is getattr(sys, name) or stream is getattr(sys, f"__{name}__"):
            return name
    return None


def printed_stream(handler: logging.Handler) -> str | None:
    """The same for any handler: ours, and absl's, which leaves the printing to another that it holds."""
    if isinstance(handler, ConsoleHandler):
        return handler.stream_name
    return stream_of(getattr(handler, "python_handler", handler))


def is_terminal(stream: object) -> bool:
    return hasattr(stream, "isatty") and stream.isatty()


def _shows_colour(stream: Any) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _coloured(line: str, level: int) -> str:
    if level >= logging.ERROR:
        colour = _RED
    elif level >= logging.WARNING:
        colour = _YELLOW
    else:
        colour = _DIM
    head = _HEAD.match(line)
    return f"{colour}{head[0]}{_PLAIN}{line[head.end() :]}" if head else line
