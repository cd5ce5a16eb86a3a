"""Setting up `logging` and `absl.logging` so that every line is printed exactly once."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence

from cfgutil._console import callers, uncaught
from cfgutil._console.handlers import ConsoleHandler, FileHandler, RankedHandler, stream_of
from cfgutil._console.rank import find_rank
from cfgutil._support.known_secrets import SECRETS, logger_named
from cfgutil._support.text import one_or_many

logger = logger_named("cfgutil")
logger.addFilter(callers.name_the_caller)

# Not in logging's tree of loggers, so that using it changes nobody's configuration.
_standby = logging.Logger("cfgutil", logging.INFO)
_standby.addFilter(callers.name_the_caller)
_standby.addHandler(ConsoleHandler())

_verbosity_set_here: int | None = None


def setup_logging(
    level: int | str | None = None,
    *,
    file: str | os.PathLike[str] | None = None,
    all_ranks: bool = False,
    quiet: Iterable[str] = ("jax", "orbax"),
) -> None:
    """Send every line of `logging`, `absl.logging` and `warnings` to stdout, once, in one format.

    `level` is a level of `logging` or its name; it is INFO by default, and absl's `--verbosity` wins
    over it. `file` gets the same lines, and an uncaught exception. Ranks other than 0 print only warnings
    and errors, unless `all_ranks`, and so do the packages in `quiet`. Call it anywhere, before `app.run`
    or inside it; a second call replaces the first.

        import logging
        import cfgutil

        cfgutil.setup_logging()
        logging.info("ready")
    """
    number = None if level is None else _level_number(level)
    packages = _package_names(quiet)
    find_rank()  # A bad rank variable fails here, and not in the middle of some later log call.
    handlers: list[RankedHandler] = [ConsoleHandler()]
    if file is not None:
        handlers.append(FileHandler(file))
    install(handlers, number, all_ranks=all_ranks, quiet=packages)


def install(
    handlers: Sequence[RankedHandler], level: int | None, *, all_ranks: bool, quiet: tuple[str, ...]
) -> None:
    """Make `handlers` the only ones that print."""
    SECRETS.add_surroundings()
    _remove_printing_handlers()
    for handler in handlers:
        handler.all_ranks = all_ranks
        handler.quiet = quiet
        logging.root.addHandler(handler)
        if isinstance(handler, FileHandler):
            uncaught.copy_to_log_file()
    _silence_absl_handler()
    _set_level(level)
    _set_logger_levels()
    _capture_warnings()


def inform(message: str) -> None:
    """Log at INFO, in a way that shows even if nobody has set logging up."""
    informer().info(message)


def informer() -> logging.Logger:
    return logger if _is_set_up() else _standby


def known_loggers() -> list[logging.Logger]:
    """Every logger but the root."""
    known = list(logging.root.manager.loggerDict.values())
    return [entry for entry in known if isinstance(entry, logging.Logger)]


def _is_set_up() -> bool:
    """Whether the program has chosen how to log."""
    # A handler alone proves nothing: importing orbax, or any early absl call, leaves one on the root.
    if logger.level > logging.INFO or logging.root.level > logging.WARNING:
        return True
    if logger.isEnabledFor(logging.INFO):
        return logger.hasHandlers()
    absl = sys.modules.get("absl.logging")
    return absl is not None and absl.get_absl_handler() in logging.root.handlers


def _level_number(level: int | str) -> int:
    number = logging.getLevelNamesMapping().get(level.upper()) if isinstance(level, str) else level
    if not isinstance(number, int):
        raise ValueError(f"unknown log level {level!r}; use debug, info, warning, error or critical")
    return number


def _package_names(quiet: Iterable[str] | None) -> tuple[str, ...]:
    packages = one_or_many(quiet or ())
    if not all(isinstance(name, str) for name in packages):
        raise ValueError(f'quiet takes the names of packages, such as ("jax", "orbax"); got {quiet!r}')
    return packages


def _remove_printing_handlers() -> None:
    """Remove our earlier handlers, and all that would print a line which also reaches the root."""
    for owner in (logging.root, *known_loggers()):
        if _reaches_root(owner):
            for handler in list(owner.handlers):
                if isinstance(handler, RankedHandler):
                    owner.removeHandler(handler)
                    handler.close()
                elif stream_of(handler):
                    owner.removeHandler(handler)


def _reaches_root(owner: logging.Logger) -> bool:
    return owner.parent is None or (owner.propagate and _reaches_root(owner.parent))


def _silence_absl_handler() -> None:
    """Keep absl's handler on the root, or `app.run` adds it again and `--verbosity` stops working."""
    from absl import logging as absl

    handler = absl.get_absl_handler()
    handler.addFilter(_is_for_absl_file)
    # It goes last, so that the other handlers have a fatal line before the process ends.
    logging.root.removeHandler(handler)
    logging.root.addHandler(handler)


def _is_for_absl_file(record: logging.LogRecord) -> bool:
    """Let a record through to absl's handler only if that writes to a log file, and not to the console."""
    from absl import flags
    from absl import logging as absl

    if not flags.FLAGS["logtostderr"].value and os.path.isfile(str(absl.get_log_file_name())):
        return True
    if record.name == absl.get_absl_logger().name and record.levelno >= logging.FATAL:
        os.abort()  # What absl's handler does after printing a fatal line.
    return False


def _set_level(level: int | None) -> None:
    """Set absl's verbosity, which sets the root's level, and which `app.run` would otherwise reset."""
    global _verbosity_set_here  # noqa: PLW0603
    from absl import flags
    from absl import logging as absl
    from absl.logging import converter

    flag = flags.FLAGS["verbosity"]
    chosen_elsewhere = not flag.using_default_value and flag.value != _verbosity_set_here
    if flag.present or (level is None and chosen_elsewhere):
        absl.set_verbosity(absl.get_verbosity())
        return
    level = logging.INFO if level is None else level
    _verbosity_set_here = converter.standard_to_absl(level)  # type: ignore[no-untyped-call]
    absl.set_verbosity(_verbosity_set_here)
    logging.root.setLevel(level)


def _set_logger_levels() -> None:
    """`--logger_levels` may have been parsed already, and it wins over the levels that we set."""
    from absl import flags

    logging.getLogger("urllib3").setLevel(logging.ERROR)
    for name, level in (flags.FLAGS["logger_levels"].value or {}).items():
        logging.getLogger(name).setLevel(level)


def _capture_warnings() -> None:
    # `warnings.catch_warnings` may have undone an earlier capture. logging would not know, and do nothing.
    logging.captureWarnings(False)
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addFilter(_name_true_source)


def _name_true_source(record: logging.LogRecord) -> bool:
    """Make a captured warning's record name the line that warned. By default it names warnings.py."""
    found = re.fullmatch(r"(.+?):(\d+): (.*)", record.getMessage().rstrip(), re.DOTALL)
    if found:
        callers.place(record, callers.Caller(found[1], int(found[2]), record.funcName))
        record.msg = found[3]
        record.args = ()
    return True
