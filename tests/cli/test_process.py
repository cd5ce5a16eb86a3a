"""The command as a shell meets it."""

import contextlib
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow

MODULE = [sys.executable, "-m", "cfgutil"]


def on_a_terminal(*arguments, cwd):
    ours, theirs = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen([*MODULE, *arguments], stdout=theirs, stderr=theirs, cwd=cwd, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_the_console_script_finds_a_module_in_the_working_directory(tmp_path):
    (tmp_path / "trainer.py").write_text(
        "import dataclasses\n@dataclasses.dataclass\nclass C: steps: int = 1"
    )
    script = Path(sys.executable).with_name("cfgutil")
    assert b'"steps"' in subprocess.check_output([script, "schema", "trainer:C"], cwd=tmp_path)


def test_help_lists_the_commands_and_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *MODULE[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert {"check", "schema", "diff", "show", "runs", "plot"} <= set(done.stdout.split())
    assert not {"rich", "yaml", "logging", "json", "cfgutil._run"} & set(done.stderr.split())


@pytest.mark.parametrize(
    "arguments", [[], ["shwo"], ["show"], ["plot", "a", "-o", "a.png"], ["runs", ".", "--nope"]]
)
def test_wrong_usage_exits_2(arguments, command):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "") and err.startswith("usage: cfgutil")


@pytest.mark.parametrize("arguments", [["show", "runs/a"], ["runs", "runs", "--json"], ["--help"]])
def test_a_closed_pipe_is_quiet(arguments, sweep, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    done = subprocess.run(
        [*MODULE, *arguments],
        stdout=writer,
        stderr=subprocess.PIPE,
        cwd=tmp_path,
        env=environment,
        check=False,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet(command, tmp_path):
    (tmp_path / "slow.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    assert command("schema", "slow:C") == (130, "", "")


def test_an_ascii_stream_gets_ascii(tmp_path):
    write_run(tmp_path, größe=[1.0, 2.0])
    out = subprocess.check_output([*MODULE, "show", tmp_path], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert out.decode("ascii").split()[-5:] == [r"gr\xf6\xdfe", "2.000", "1.0000", "2.000", "_#"]


def test_text_from_a_run_is_never_markup_or_terminal_codes(tmp_path, command):
    write_run(tmp_path / "[red]\x1b[2J", {"[/b]": "\x1b]0;x\x07"}, **{"[b]:smile:\u202e": ["\x1b[2J\n"]})
    write_run(tmp_path / "plain", {"[/b]": "[i]"})
    for shown in (on_a_terminal("runs", ".", cwd=tmp_path), command("show", "[red]\x1b[2J").out):
        assert not any(code in shown for code in ("\x1b[2J", "\x1b]", "\x07", "\u202e"))
        assert all(text in shown for text in (r"[red]\x1b[2J", "[/b]", r"[b]:smile:\u202e", r"\x1b[2J\n"))
    assert "\x1b" not in command("show", "[red]\x1b[2K").err


def test_a_terminal_gets_colour_and_a_progress_bar_and_a_pipe_neither(tmp_path, command):
    write_run(tmp_path / "a", sample=["x" * 1_000_000] * 5)
    shown = on_a_terminal("show", "a", cwd=tmp_path)
    assert "Reading metrics" in shown and "100%" in shown and "\x1b[32mfinished" in shown
    piped = command("show", "a")
    assert "\x1b" not in piped.out and not piped.err


def test_a_terminal_breaks_titles_to_fit_more_columns(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    write_run(tmp_path / "a", **{f"validation/accuracy{number}": [number] for number in range(4)})
    lines = re.sub(r"\x1b\[\d+m", "", on_a_terminal("runs", ".", cwd=tmp_path)).splitlines()
    assert [line.split() for line in lines] == [
        ["validation/"] * 4,
        ["run", "status", "accuracy0", "accuracy1", "accuracy2", "accuracy3", "step"],
        ["a", "finished", "0", "1", "2", "3", "0"],
    ]
