"""The command's CPU time: `--help`, `show` on a long run, `runs` on many, and a redraw of `--watch`."""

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
from benchmarks.timing import cpu_seconds, report
from cfgutil._cli.runs import Report
from cfgutil._cli.saved_runs import finder_of

ROWS = 1_000_000
RUNS = 1000
COMMAND = str(Path(sys.executable).with_name("cfgutil"))
JSON_LOADS = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
READ_RECORDS = """
import json, pathlib, sys, yaml
for folder in pathlib.Path(sys.argv[1]).iterdir():
    yaml.load((folder / "config.yaml").read_bytes(), yaml.CSafeLoader)
    json.loads((folder / "run_info.json").read_bytes())
"""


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


def write_run(directory: str) -> None:
    """One row in a thousand is an evaluation. The second attempt goes back a thousand steps."""
    numbers = random.Random(0)
    pool = [{f"train/metric{i}": numbers.random() for i in range(20)} for _ in range(1000)]
    pool[0] = {"eval/loss": 0.5}
    for steps in (range(ROWS // 2), range(ROWS // 2 - 1000, ROWS - 1000)):
        with cfgutil.Run(directory, config={"lr": 0.1}, console_secs=None) as run:
            for step in steps:
                run.log(pool[step % 1000], step)


def show() -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_run(directory)
        peaks, rows = [], f"{directory}/metrics.jsonl"
        contenders = {
            "cfgutil show": lambda: peaks.append(on_a_terminal(COMMAND, "show", directory)),
            "json.loads": lambda: on_a_terminal(sys.executable, "-c", JSON_LOADS, rows),
        }
        report(f"{ROWS:,} rows of 20 floats, restarted", cpu_seconds(contenders, 3), base="json.loads")
        print(f"  peak memory of cfgutil show: {max(peaks):.0f} MB")


def log_rows(run: cfgutil.Run, steps: range) -> None:
    numbers = random.Random(0)
    for step in steps:
        run.log({f"train/metric{i}": numbers.random() for i in range(5)}, step)
    run.flush()


def write_sweep(root: Path, base: object) -> None:
    """Five seeds of each rate. All runs are links to the files of one, but for their configs."""
    first = root / "0"
    with cfgutil.Run(first, config=base, console_secs=None) as run:
        log_rows(run, range(10_000))
    for number in range(RUNS):
        if number:
            shutil.copytree(first, root / str(number), copy_function=os.link)
        config = cfgutil.to_dict(base) | {"seed": number % 5, "rate": 1 / (1 + number // 5)}
        cfgutil.save(config, root / str(number) / "config.yaml")


def tabulate(base: object) -> None:
    with tempfile.TemporaryDirectory() as root:
        write_sweep(Path(root), base)
        finder = finder_of([root])
        finder.look()
        alone = "libyaml and json on configs and info"
        contenders = {
            "cfgutil runs": lambda: on_a_terminal(COMMAND, "runs", root, "--sort", "train/metric0:min"),
            "cfgutil runs --over seed": lambda: on_a_terminal(COMMAND, "runs", root, "--over", "seed"),
            "cfgutil runs, by the last steps' mean": lambda: on_a_terminal(
                COMMAND, "runs", root, "--steps=-100:", "--sort", "train/metric0:avg"
            ),
            "a redraw of --watch": lambda: Report([root]).text(finder.look()),
            alone: lambda: on_a_terminal(sys.executable, "-c", READ_RECORDS, root),
        }
        settings = len(cfgutil.to_dict(cfgutil.read_run(f"{root}/0").config, flat=True))
        title = f"{RUNS:,} finished runs of 10,000 rows and {settings} settings"
        report(title, cpu_seconds(contenders, 3), base=alone)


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
                    start = time.process_time()
                    Report([root]).text(finder.look())
                    turns.append(time.process_time() - start)
                seconds[f"{new:,} new rows after {old:,}"] = min(turns)
    report("A redraw of a live run", seconds, base="1,000 new rows after 10,000")


def main() -> None:
    bare = 'python -c "import argparse"'
    contenders = {
        "cfgutil --help": lambda: on_a_terminal(COMMAND, "--help"),
        "python -m cfgutil --help": lambda: on_a_terminal(sys.executable, "-m", "cfgutil", "--help"),
        bare: lambda: on_a_terminal(sys.executable, "-c", "import argparse"),
    }
    report("Process start to help", cpu_seconds(contenders, 21), base=bare)
    show()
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
