import contextlib
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cfgutil import sweep
from tests.sweep.trainers import Train, acts, train

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_off_a_terminal_progress_is_plain_lines(tmp_path, capsys):
    sweep.run(train, Train, acts("return"), tmp_path)
    capsys.readouterr()
    _, second, third = sweep.run(train, Train, acts("return", "raise", "return"), tmp_path)
    assert capsys.readouterr() == (
        "",
        f"Sweep of 3 trials in {tmp_path}; 1 finished earlier\n"
        f"[2/3] {second.trial.name} failed: ArithmeticError: diverged\n"
        f"[3/3] {third.trial.name} finished: 20\n"
        "2 finished, 1 failed\n",
    )


def test_on_a_terminal_there_is_a_bar_and_a_trials_text_stays_text(tmp_path):
    code = (
        "from tests.sweep.trainers import *\n"
        "def fail(config, run): print('piped'); raise ValueError('[bold]\\x1b]0;title')\n"
        "sweep.run(fail, Train, acts('a', 'b'), sys.argv[1])"
    )
    screen, terminal = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    process = subprocess.Popen(
        [sys.executable, "-c", code, tmp_path],
        cwd=ROOT,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=terminal,
    )
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            shown += chunk
    assert process.communicate()[0] == b"piped\npiped\n"
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert re.search(r"━+ 2/2 .* 2 failed", text)
    assert text.count(r"failed: ValueError: [bold]\x1b]0;title") == 2
