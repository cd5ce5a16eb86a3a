"""Printing a report once, or keeping it on the screen as the runs go on."""

import contextlib
import io
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from cfgutil._cli.errors import describe, print_error

T = TypeVar("T")

_LEAST_WAIT_SECS = 1.0
_WAIT_FOR_EACH_SEC_OF_WORK = 4
_RESIZE_POLL_SECS = 0.1
_MOST_NOTES = 3


def can_watch() -> bool:
    return sys.stdout.isatty() and not Console().is_dumb_terminal


def watch(read: Callable[[], T], render: Callable[[T], str], state: T) -> None:
    """Show `state`, and then whatever `read` finds, until Ctrl-C. The last report stays on the screen."""
    console = Console()
    view = _View(read, render, state)
    # The second screen has no lines above it for a resize to garble, and the terminal restores the first.
    live = Live(
        console=console, screen=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    )
    try:
        with _sigterm_as_exit(), live:
            _keep_drawing(live, view)
    except KeyboardInterrupt:
        # The terminal has echoed ^C where the cursor was, on the second screen.
        sys.stdout.write(view.report)
        sys.stderr.writelines(f"{note}\n" for note in view.notes)
        raise


def _keep_drawing(live: Live, view: "_View[T]") -> None:
    wait = _LEAST_WAIT_SECS
    while True:
        size, due = None, time.monotonic() + wait
        while size is None or time.monotonic() < due:
            if live.console.size != size:
                size = live.console.size
                live.update(view.screen(live.console), refresh=True)
            time.sleep(_RESIZE_POLL_SECS)
        start = time.monotonic()
        view.refresh()
        wait = max(_LEAST_WAIT_SECS, _WAIT_FOR_EACH_SEC_OF_WORK * (time.monotonic() - start))


class _View(Generic[T]):
    """The latest report. Warnings and errors become notes below it, since the trouble may pass."""

    def __init__(self, read: Callable[[], T], render: Callable[[T], str], state: T) -> None:
        self._read = read
        self._render = render
        self._state = state
        self._read_at = time.strftime("%H:%M:%S")
        self._reading_notes: list[str] = []
        self.report = ""
        self.notes: list[str] = []

    def refresh(self) -> None:
        with _noted() as self._reading_notes:
            self._state = self._read()
            self._read_at = time.strftime("%H:%M:%S")

    def screen(self, console: Console) -> Group:
        report = ""
        with _noted() as notes:
            report = self._render(self._state)
        self.report, self.notes = report, [*self._reading_notes, *notes]
        below = [
            line
            for note in self.notes[:_MOST_NOTES]
            for line in Text(note, "yellow").wrap(console, console.width)
        ]
        lines = report.splitlines()
        room = max(0, console.height - len(below) - 1)
        hidden = f"{len(lines) - room:,} more lines do not fit. " if len(lines) > room else ""
        footer = Text(f"{hidden}As of {self._read_at}. Ctrl-C ends.", "dim", no_wrap=True, overflow="crop")
        return Group(
            *(Text.from_ansi(line, no_wrap=True, overflow="crop") for line in lines[:room]), *below, footer
        )


@contextlib.contextmanager
def _noted() -> Iterator[list[str]]:
    """Give the lines that the block would have put on stderr, its error among them, once it has ended."""
    notes: list[str] = []
    with contextlib.redirect_stderr(io.StringIO()) as stream:
        try:
            yield notes
        except (ValueError, OSError) as error:
            print_error(describe(error))
    notes += stream.getvalue().splitlines()


@contextlib.contextmanager
def _sigterm_as_exit() -> Iterator[None]:
    """So that `timeout` and `kill` leave the terminal as it was, too."""
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
