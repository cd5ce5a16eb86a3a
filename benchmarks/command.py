"""The `cfgutil` command: `--help` against a bare interpreter, and `show` against `json.loads`."""

import contextlib
import os
import pty
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import cfgutil
from benchmarks.timing import race, report

ROWS = 1_000_000
COMMAND = str(Path(sys.executable).with_name("cfgutil"))
JSON_LOADS = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def on_a_terminal(*command: str) -> float:
    """Run it where it shows its progress bar, and return its peak memory in MB."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            shown = (shown + chunk)[-2000:]
    os.close(ours)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise RuntimeError(f"{command} failed: {shown.decode(errors='replace')}")
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def write_run(directory: str, metrics: int, attempts: int) -> None:
    """One row in a thousand is an evaluation. A later attempt goes back a thousand steps."""
    train, evaluation = [f"train/metric{i}" for i in range(metrics)], ["eval/loss"]
    numbers, rows = random.Random(0), ROWS // attempts
    for attempt in range(attempts):
        with cfgutil.Run(directory, config={"lr": 0.1}, console_secs=None) as run:
            for row in range(rows):
                values = {name: numbers.random() for name in (train if row % 1000 else evaluation)}
                run.log(values, attempt * (rows - 1000) + row)


def show(metrics: int, attempts: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_run(directory, metrics, attempts)
        peaks = []
        contenders = {
            "cfgutil show": lambda: peaks.append(on_a_terminal(COMMAND, "show", directory)),
            "json.loads": lambda: on_a_terminal(
                sys.executable, "-c", JSON_LOADS, f"{directory}/metrics.jsonl"
            ),
        }
        title = f"{ROWS:,} rows of {metrics} floats" + ", restarted" * (attempts > 1)
        report(title, race(contenders, rounds=3), base="json.loads")
        print(f"  peak memory of cfgutil show: {max(peaks):.0f} MB")


def main() -> None:
    bare = 'python -c "import argparse"'
    contenders = {
        "cfgutil --help": lambda: on_a_terminal(COMMAND, "--help"),
        "python -m cfgutil --help": lambda: on_a_terminal(sys.executable, "-m", "cfgutil", "--help"),
        bare: lambda: on_a_terminal(sys.executable, "-c", "import argparse"),
    }
    report("Process start to help", race(contenders, rounds=41), base=bare)
    for metrics, attempts in ((3, 1), (20, 2)):
        show(metrics, attempts)


if __name__ == "__main__":
    main()
