"""What `run.log` costs the caller and the whole process, in time and in memory."""

import json
import multiprocessing
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cfgutil
from benchmarks.timing import duration, report

Log = Callable[[dict[str, float], int], Any]

# Without these, W&B reaches for the network even when offline.
OFFLINE = {
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
    "WANDB_SILENT": "true",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
    "WANDB_X_DISABLE_META": "true",
    "WANDB_X_DISABLE_STATS": "true",
}
JSON = "json.dumps and write"


class Burst(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def make_row(width: int) -> dict[str, float]:
    numbers = random.Random(0)
    return {f"train/metric_{index}": numbers.random() for index in range(width)}


def json_logger(file: Any) -> Log:
    return lambda row, step: file.write(json.dumps({"_step": step, "_time": time.time(), **row}) + "\n")


def timed_calls(log: Log, row: dict[str, float], steps: range) -> list[float]:
    """A trainer calls with cold caches, so each call follows a pause, and is timed alone."""
    seconds = []
    for step in steps:
        time.sleep(0.002)
        start = time.perf_counter()
        log(row, step)
        seconds.append(time.perf_counter() - start)
    return seconds


def paced(contenders: dict[str, Log], *, rounds: int = 8, calls: int = 250) -> None:
    row = make_row(20)
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    cpu = dict.fromkeys(contenders, 0.0)
    for turn in range(rounds):
        for name, log in contenders.items():
            cpu[name] -= time.process_time()
            samples[name] += timed_calls(log, row, range(turn * calls, (turn + 1) * calls))
            time.sleep(0.25)  # Background work is charged to the turn that caused it.
            cpu[name] += time.process_time()
    idle = cpu.pop("nothing")
    del samples["nothing"]
    title = "20 floats, 2 ms apart"
    report(f"{title}: the caller's thread, median", {n: statistics.median(s) for n, s in samples.items()})
    report(f"{title}: the caller's thread, mean", {n: statistics.fmean(s) for n, s in samples.items()})
    report(
        f"{title}: CPU time of the whole process, a row (without W&B's helper process)",
        {name: (seconds - idle) / (rounds * calls) for name, seconds in cpu.items()},
    )


def compare_callers(folder: Path) -> None:
    os.environ.update(OFFLINE)
    import wandb

    vendor = wandb.init(dir=folder, project="benchmark")
    with cfgutil.Run(folder / "run", console_secs=None) as run, open(folder / "rows.jsonl", "w") as file:
        peers = {JSON: json_logger(file), "W&B offline": vendor.log}
        paced({"cfgutil": run.log, **peers, "nothing": lambda row, step: None})
    assert all(vendor.summary[name] == value for name, value in make_row(20).items())
    vendor.finish()
    assert untimed(folder / "run/metrics.jsonl") == untimed(folder / "rows.jsonl")


def compare_rates(folder: Path, *, rounds: int = 16, calls: int = 750) -> None:
    """Each turn has a run to itself, since a run with rates keeps its thread busier even when idle."""
    row = make_row(20)
    options = {"cfgutil": None, "with rates": {"tokens/s": 4096, "mfu": 0.001}}
    samples: dict[str, list[float]] = {name: [] for name in options}
    cpu = dict.fromkeys(options, 0.0)
    for turn in range(rounds):
        for name, rates in options.items():
            with cfgutil.Run(folder / f"{name} {turn}", console_secs=None, rates=rates) as run:
                cpu[name] -= time.process_time()
                samples[name] += timed_calls(run.log, row, range(calls))
                run.flush()
                cpu[name] += time.process_time()
            assert ("mfu" in cfgutil.read_run(run.directory).tags) == bool(rates)
    title = "Rates, with 20 floats 2 ms apart"
    report(f"{title}: the caller's thread, median", {n: statistics.median(s) for n, s in samples.items()})
    report(f"{title}: the caller's thread, mean", {n: statistics.fmean(s) for n, s in samples.items()})
    report(f"{title}: CPU time of the whole process, a row", {n: s / rounds / calls for n, s in cpu.items()})


def untimed(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) | {"_time": 0} for line in path.read_text().splitlines()]


def burst(name: str, rows: int, width: int) -> Burst:
    """Log as fast as possible, until everything is on the disk."""
    row = make_row(width)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "metrics.jsonl")
        sink: Any = open(path, "w") if name == JSON else cfgutil.Run(folder, console_secs=None)  # noqa: SIM115
        log = json_logger(sink) if name == JSON else sink.log
        start, cpu_start = time.perf_counter(), time.process_time()
        with sink:
            for step in range(rows):
                log(row, step)
            sink.flush()
            if name == JSON:
                os.fsync(sink.fileno())
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        with open(path, "rb") as file:
            assert sum(1 for _ in file) == rows
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Burst(seconds, cpu_seconds, peak)


def compare_bursts() -> None:
    print("\nAs fast as possible, until the rows are on the disk, each in a fresh process")
    results = {}
    cases = [
        (JSON, 100_000, 20),
        ("cfgutil", 100_000, 20),
        ("cfgutil", 1_000_000, 20),
        ("cfgutil", 100_000, 200),
    ]
    for case in cases:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            result = results[case] = pool.submit(burst, *case).result()
        name, rows, width = case
        print(
            f"  {name:<22}{rows:>10,} rows of {width:<4}{rows / result.seconds:>9,.0f} rows/s"
            f"{duration(result.cpu_seconds / rows):>11} CPU a row{result.peak_megabytes:>6.0f} MB peak"
        )
    base = results[cases[1]]
    for what, case in (("rows", cases[2]), ("values", cases[3])):
        seconds, memory = (
            results[case].seconds / base.seconds,
            results[case].peak_megabytes / base.peak_megabytes,
        )
        print(f"  ten times the {what}: {seconds:.1f} x the time, {memory:.2f} x the memory")


def main() -> None:
    # A child starts with its parent's peak of memory, so the bursts come before W&B is imported.
    compare_bursts()
    with tempfile.TemporaryDirectory() as folder:
        compare_rates(Path(folder))
        compare_callers(Path(folder))


if __name__ == "__main__":
    main()
