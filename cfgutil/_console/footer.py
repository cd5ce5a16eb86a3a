"""Keeping the last lines of a terminal for ourselves, while everything else scrolls above them.

The terminal does that itself, with a scrolling region. So no stream is swapped and no output is intercepted:
`print`, tqdm, a debugger, a C library and a child process all write as they would without it.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Self

_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
# Setting the region moves the cursor.
_SCROLL_ALL = f"{_SAVE_CURSOR}\x1b[r{_RESTORE_CURSOR}"
_ERASE_BELOW, _ERASE_LINE = "\x1b[J", "\x1b[2K"
_DOWN, _UP = "\x1bD", "\x1b[A"
_REMOVE = _SCROLL_ALL + _ERASE_BELOW


class Footer:
    """One thread at a time may use it."""

    def __init__(self, terminal: int, encoding: str) -> None:
        self._terminal = terminal
        self._encoding = encoding
        self._shown: tuple[os.terminal_size, Sequence[str]] | None = None
        # A process that is killed cannot clean up. This shell does it then, when its input ends with no line.
        self._cleaner = subprocess.Popen(
            ["/bin/sh", "-c", 'read line || printf %s "$0"', _REMOVE],
            stdin=subprocess.PIPE,
            stdout=sys.stdout.fileno(),
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @classmethod
    def claim(cls) -> Self | None:
        """That of the terminal behind stdout, unless another run has it, in this process or another."""
        if os.name != "posix":
            return None
        import fcntl

        with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
            terminal = os.open(os.ttyname(sys.stdout.fileno()), os.O_WRONLY | os.O_NOCTTY)
            undo.callback(os.close, terminal)
            fcntl.flock(terminal, fcntl.LOCK_EX | fcntl.LOCK_NB)
            footer = cls(terminal, sys.stdout.encoding)
            undo.pop_all()
            return footer
        return None

    def size(self) -> os.terminal_size | None:
        """None while the terminal is not ours to draw on, as for a job in the background."""
        with contextlib.suppress(OSError):  # Only a process's controlling terminal has a foreground.
            if os.tcgetpgrp(self._terminal) != os.getpgrp():
                return None
        with contextlib.suppress(OSError):  # The terminal may have been closed.
            return os.get_terminal_size(self._terminal)
        return None

    def show(self, lines: Sequence[str], size: os.terminal_size) -> None:
        """No line may be wider than the terminal."""
        if self._shown == (size, lines):
            return
        old_size, old_lines = self._shown or (None, ())
        stays_in_place = old_size == size and len(old_lines) == len(lines)
        # Going down and up again scrolls the text only if the cursor is where the footer belongs.
        make_room = _DOWN * len(lines) + _UP * len(lines)
        last_scrolling = size.lines - len(lines)
        placed = (
            f"\x1b[{number};1H{_ERASE_LINE}{line}" for number, line in enumerate(lines, last_scrolling + 1)
        )
        draw = f"{_SAVE_CURSOR}\x1b[1;{last_scrolling}r\x1b[0m{''.join(placed)}{_RESTORE_CURSOR}"
        self._write((_SCROLL_ALL if stays_in_place else _REMOVE) + make_room + draw)
        self._shown = (size, lines)

    def hide(self) -> None:
        if self._shown is not None:
            self._write(_REMOVE)
            self._shown = None

    def release(self) -> None:
        import fcntl

        self.hide()
        self._cleaner.communicate(b"\n")
        # Closing it would not free the lock, which a forked child shares.
        fcntl.flock(self._terminal, fcntl.LOCK_UN)
        os.close(self._terminal)

    def _write(self, text: str) -> None:
        """It is one write, so that nobody's output lands in the middle of it."""
        data = text.encode(self._encoding, "replace")
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._terminal, data) :]
