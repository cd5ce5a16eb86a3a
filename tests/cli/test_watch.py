"""`--watch`, in a pseudo-terminal whose screen an emulator keeps."""

import contextlib
import fcntl
import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import sys
import termios

import pyte
import pytest

import cfgutil
from tests.cli.conftest import write_run
from tests.processes import wait_until

pytestmark = pytest.mark.slow

SECOND_SCREEN, FIRST_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"
# The terminal becomes the command's own, so that Ctrl-C and a resize reach it as they do from a shell.
IN_ITS_OWN_TERMINAL = (
    "import fcntl, runpy, signal, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0);"
    " signal.signal(signal.SIGINT, signal.default_int_handler);"
    " import cfgutil._cli.watch as watch; watch._LEAST_WAIT_SECS = 0.1;"
    " runpy.run_module('cfgutil', run_name='__main__')"
)


class Terminal:
    def __init__(self, arguments, cwd):
        self.ours, theirs = pty.openpty()
        self.screen, self.raw = pyte.Screen(80, 24), b""
        self._stream = pyte.ByteStream(self.screen)
        self.resize(80, 24)
        self.modes = termios.tcgetattr(self.ours)
        environment = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [sys.executable, "-c", IN_ITS_OWN_TERMINAL, *map(str, arguments)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            cwd=cwd,
            env=environment | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
        )
        os.close(theirs)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def text(self):
        """The screen, with single spaces."""
        with contextlib.suppress(OSError):
            while select.select([self.ours], [], [], 0.05)[0] and (chunk := os.read(self.ours, 65536)):
                self.raw += chunk
                self._stream.feed(chunk)
        return "\n".join(" ".join(line.split()) for line in self.screen.display).strip()

    def expect(self, *present, absent=()):
        def is_shown():
            text = self.text()
            return all(each in text for each in present) and not any(each in text for each in absent)

        try:
            wait_until(is_shown, seconds=60)
        except AssertionError:
            pytest.fail(f"expected {present} and none of {absent} on this screen:\n{self.text()}")

    def status(self):
        wait_until(lambda: self.text() is not None and self.process.poll() is not None)
        self.text()
        return self.process.returncode


@pytest.fixture
def watch(tmp_path):
    terminals = []

    def start(*arguments):
        terminals.append(Terminal([*arguments, "--watch"], tmp_path))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.ours)


def log(run, step, **values):
    run.log(values, step)
    run.flush()


def test_it_follows_runs_that_appear_go_on_end_and_vanish(watch, tmp_path):
    (tmp_path / "runs").mkdir()
    terminal = watch("runs", "runs", "--sort", "loss:min")
    terminal.expect("found no run in runs")
    with cfgutil.Run(tmp_path / "runs/a", config={"lr": 1}, console_secs=None) as run:
        terminal.expect("no run has the metric loss:min")
        log(run, 1, loss=5)
        terminal.expect("a running 5 5 1", absent=["no run"])
        log(run, 2, loss=7)
        write_run(tmp_path / "runs/b", {"lr": 2}, loss=[9])
        terminal.expect("b finished 2 9 9 0\na running 1 5 7 2")
    terminal.expect("a finished 1 5 7 2\nb finished")
    shutil.rmtree(tmp_path / "runs/a")
    terminal.expect("b finished 9 9 0", absent=["a finished"])
    shutil.rmtree(tmp_path / "runs")
    write_run(tmp_path / "runs/b", {"lr": 3}, loss=[4, 3])
    terminal.expect("b finished 3 3 1")


def test_it_fits_the_terminal_after_each_resize(watch, tmp_path):
    for number in range(12):
        write_run(tmp_path / f"run{number:02}", **{f"metric_number_{i}": [i] for i in range(6)})
    terminal = watch("runs", ".")
    terminal.expect("more lines do not fit")
    terminal.resize(160, 20)
    terminal.expect("run11 finished 0 1 2 3 4 5 0", absent=["do not fit"])
    terminal.resize(3, 1)
    terminal.expect(absent=["run11"])
    terminal.resize(40, 6)
    terminal.expect("run00 finished 0\n", "more lines do not fit", absent=["run11"])


@pytest.mark.parametrize("command", [["runs", "runs"], ["show", "runs/a"]])
def test_ctrl_c_leaves_a_clean_terminal_with_the_last_report(command, watch, sweep):
    terminal = watch(*command)
    terminal.expect("finished", "Ctrl-C")
    os.write(terminal.ours, b"\x03")
    assert terminal.status() == 130
    before, _, after = terminal.raw.partition(FIRST_SCREEN)
    assert before.count(SECOND_SCREEN) == 1 and SECOND_SCREEN not in after
    assert after.count(b"finished") in (1, 3) and b"Traceback" not in terminal.raw
    assert not terminal.screen.cursor.hidden and terminal.screen.cursor.attrs.fg == "default"
    assert termios.tcgetattr(terminal.ours) == terminal.modes


def test_sigterm_leaves_a_clean_terminal_too(watch, sweep):
    terminal = watch("runs", "runs")
    terminal.expect("Ctrl-C")
    terminal.process.send_signal(signal.SIGTERM)
    assert terminal.status() == 143
    assert FIRST_SCREEN in terminal.raw and not terminal.screen.cursor.hidden


@pytest.mark.parametrize("text", ["loss", "los<1"])
def test_a_mistake_that_no_run_can_mend_ends_it_at_once(text, watch, sweep):
    terminal = watch("runs", "runs", "--where", text)
    assert terminal.status() == 2 and SECOND_SCREEN not in terminal.raw


def test_a_damaged_run_is_a_note_below_the_table(watch, sweep, tmp_path):
    terminal = watch("runs", "runs")
    terminal.expect("a finished")
    (tmp_path / "runs/a/run_info.json").write_text("{")
    terminal.expect("b finished", "Skipping the run in", absent=["a finished"])


def test_show_follows_a_run_through_a_restart_and_its_removal(watch, tmp_path):
    config = {f"setting{number}": number for number in range(50)}
    with cfgutil.Run(tmp_path / "a", config=config, console_secs=None) as run:
        log(run, 0, loss=8)
        terminal = watch("show", "a")
        terminal.expect("running", "loss 8 8 8 ▄\n")
        log(run, 1, loss=1)
        log(run, 2, loss=4, late=2)
        terminal.expect("loss 4 1 8 █▁▄\n", "late 2 2 2 ▄\n")
    with cfgutil.Run(tmp_path / "a", config=config, console_secs=None) as run:
        log(run, 1, loss=9)
        terminal.expect("restarts 1")
        terminal.expect("loss 9 8 9 ▁█\n")
    shutil.rmtree(tmp_path / "a")
    terminal.expect("cfgutil:")
    write_run(tmp_path / "a", loss=[3, 2, 1, 0])
    terminal.expect("loss 0 0 3 █▆▃▁\n", absent=["late", "cfgutil:"])


@pytest.mark.parametrize(("command", "shown"), [("runs", "a running 1 2,000"), ("show", "loss 1 1 5")])
def test_rows_that_were_read_are_not_read_again(command, shown, watch, tmp_path):
    """An early row is changed behind its back. Only a reader that starts anew would see the 0."""
    with cfgutil.Run(tmp_path / "a", console_secs=None) as run:
        for step in range(2000):
            run.log({"loss": 5}, step)
        run.flush()
        terminal = watch(command, "a", *(["--metric", "loss:min"] if command == "runs" else []))
        terminal.expect("1,999")
        with open(tmp_path / "a/metrics.jsonl", "r+b") as file:
            file.seek(file.read().index(b"5}", 40_000))
            file.write(b"0")
        log(run, 2000, loss=1)
        terminal.expect(shown)
        assert command == "runs" or "█" * 19 + "▁" in terminal.text()


@pytest.mark.parametrize("arguments", [["runs", "runs"], ["runs", "runs", "--csv"], ["show", "runs/a"]])
def test_piped_it_prints_once(arguments, command, sweep):
    assert command(*arguments, "--watch") == command(*arguments)
