"""The `cfgutil` command: `--help`, `show` on a long run, `runs` on many, and a redraw of `--watch`."""

import contextlib
import os
import pty
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cfgutil
from benchmarks import workload
from benchmarks.timing import race, report
from cfgutil._cli.runs import Report
from cfgutil._cli.saved_runs import finder_of

ROWS = 1_000_000
RUNS = 2000
COMMAND = str(Path(sys.executable).with_name("cfgutil"))
JSON_LOADS = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
READ_RECORDS = """
import json, pathlib, sys, yaml
for folder in pathlib.Path(sys.argv[1]).iterdir():
    yaml.load((folder / "config.yaml").read_bytes(), yaml.CSafeLoader)
    json.loads((folder / "run_info.json").read_bytes())
"""
LIST_RUNS = "import cfgutil, sys; cfgutil.list_runs(sys.argv[1])"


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


def log_rows(run: cfgutil.Run, steps: range) -> None:
    numbers = random.Random(0)
    for step in steps:
        run.log({f"train/metric{i}": numbers.random() for i in range(5)}, step)
    run.flush()


def write_sweep(root: Path, base: object, rows: int) -> None:
    """Five seeds of each rate. All runs are links to the files of one, but for their configs."""
    first = root / "0"
    with cfgutil.Run(first, config=base, console_secs=None) as run:
        log_rows(run, range(rows))
    for number in range(RUNS):
        if number:
            shutil.copytree(first, root / str(number), copy_function=os.link)
        config = cfgutil.to_dict(base) | {"seed": number % 5, "rate": 1 / (1 + number // 5)}
        cfgutil.save(config, root / str(number) / "config.yaml")


def tabulate(base: object) -> None:
    with tempfile.TemporaryDirectory() as long, tempfile.TemporaryDirectory() as short:
        write_sweep(Path(long), base, 10_000)
        write_sweep(Path(short), base, 1000)
        finder = finder_of([long])
        alone = "libyaml and json on configs and info"
        contenders = {
            "cfgutil runs": lambda: on_a_terminal(COMMAND, "runs", long, "--sort", "train/metric0:min"),
            "cfgutil runs --over seed": lambda: on_a_terminal(COMMAND, "runs", long, "--over", "seed"),
            "cfgutil runs, with 1,000 rows each": lambda: on_a_terminal(
                COMMAND, "runs", short, "--sort", "train/metric0:min"
            ),
            "a redraw of --watch": lambda: Report([long]).text(finder.look()),
            "cfgutil.list_runs": lambda: on_a_terminal(sys.executable, "-c", LIST_RUNS, long),
            alone: lambda: on_a_terminal(sys.executable, "-c", READ_RECORDS, long),
        }
        settings = len(cfgutil.to_dict(cfgutil.read_run(f"{long}/0").config, flat=True))
        report(
            f"{RUNS:,} finished runs of 10,000 rows and {settings} settings",
            race(contenders, rounds=5),
            base=alone,
        )


def redraw() -> None:
    """What `--watch` does each second: a look at the runs, and the table."""
    seconds = {}
    for old in (10_000, 1_000_000):
        with tempfile.TemporaryDirectory() as root, cfgutil.Run(root, console_secs=None) as run:
            log_rows(run, range(old))
            finder, step = finder_of([root]), old
            finder.look()
            for new in (0, 1000, 10_000):
                turns = []
                for _ in range(7):
                    log_rows(run, range(step, step + new))
                    step += new
                    start = time.perf_counter()
                    Report([root]).text(finder.look())
                    turns.append(time.perf_counter() - start)
                seconds[f"{new:,} new rows after {old:,}"] = min(turns)
    report("A redraw of a live run", seconds, base="1,000 new rows after 10,000")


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
    tabulate(
        {
            "steps": 10_000,
            "model": {"width": 128, "depth": 4},
            "optim": {"name": "adam", "betas": [0.9, 0.95]},
            "data": {"path": "/data/c4", "batch": 256, "length": 2048},
        }
    )
    tabulate(workload.Config())
    redraw()


if __name__ == "__main__":
    main()
