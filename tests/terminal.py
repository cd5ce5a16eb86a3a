"""A Python program in a real pseudo-terminal, and the screen that a person would see."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import textwrap
import time

import pyte

# This makes the pseudo-terminal the program's own, so that Ctrl-C reaches it.
_LAUNCH = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


class Terminal:
    def __init__(self, folder, source, columns=100, lines=24, env=None):
        (folder / "script.py").write_text(textwrap.dedent(source), encoding="utf-8")
        self.screen = pyte.HistoryScreen(columns, lines, history=10_000)
        self.output = b""
        self._stream = pyte.ByteStream(self.screen)
        self._ours, self._theirs = pty.openpty()
        self.resize(columns, lines)
        kept = {
            name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES", "NO_COLOR")
        }
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LAUNCH, "script.py"],
            cwd=folder,
            stdin=self._theirs,
            env=kept | {"TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8"} | (env or {}),
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
        os.close(self._theirs)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def type(self, text):
        os.write(self._ours, text.encode())

    @property
    def panel(self):
        """The lines below those that scroll."""
        margins = self.screen.margins
        return [line.rstrip() for line in self.screen.display[margins.bottom + 1 :]] if margins else []

    @property
    def log(self):
        """All the other lines, also those that have scrolled away."""
        gone = ["".join(line[x].data for x in range(self.screen.columns)) for line in self.screen.history.top]
        shown = self.screen.display[: self.screen.lines - len(self.panel)]
        return "\n".join(line.rstrip() for line in gone + shown).rstrip().splitlines()

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while self._read() or not condition():
            assert time.monotonic() < deadline, "\n".join(self.screen.display)

    def wait_for(self, text):
        self.wait_until(lambda: any(text in line for line in self.screen.display))

    def wait_for_exit(self):
        self.wait_until(lambda: self.process.poll() is not None)
        self.wait_until(lambda: True)

    def _read(self):
        if not select.select([self._ours], [], [], 0.05)[0]:
            return False
        data = os.read(self._ours, 1 << 16)
        self.output += data
        self._stream.feed(data)
        return True
