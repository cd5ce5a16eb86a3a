"""A run in a bucket: the cost of `log`, the bytes that are sent, and memory while the server is down.

It uses the real s3fs, and the tests' server on loopback.
"""

import contextlib
import importlib
import io
import logging
import multiprocessing
import resource
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import cfgutil
from benchmarks.logging_cost import make_row, timed_calls
from benchmarks.sweep_trials import Small, one_row
from benchmarks.timing import report
from cfgutil._folders import Bucket
from tests.buckets import GATES

importlib.import_module("tests.conftest")  # It keeps the clients on loopback.

S3 = GATES["s3"]
ROW = make_row(20)


def caller(*, rounds: int = 4, calls: int = 6000) -> None:
    """A turn lasts long enough for rows to go up during it. The other run is closed meanwhile."""
    samples: dict[str, list[float]] = {"a disk": [], "S3": []}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            for name, directory in {"a disk": folder, "S3": S3.new_folder()}.items():
                with cfgutil.Run(directory, console_secs=None) as run:
                    samples[name] += timed_calls(run.log, ROW, range(calls))
    for title, summary in {"median": statistics.median, "mean": statistics.fmean}.items():
        seconds = {name: summary(each) for name, each in samples.items()}
        report(f"20 floats, 2 ms apart: the caller's thread, {title}", seconds, base="a disk")


def bytes_sent(rows: int, flush_every: int) -> None:
    url, sent, write = S3.new_folder(), [], Bucket.write

    def count_and_write(folder: Bucket, name: str, content: bytes) -> None:
        if name.startswith("metrics/"):
            sent.append(len(content))
        write(folder, name, content)

    with mock.patch.object(Bucket, "write", count_and_write), cfgutil.Run(url, console_secs=None) as run:
        for step in range(rows):
            run.log(ROW, step)
            if (step + 1) % flush_every == 0:
                run.flush()
    objects = list((run.directory / "metrics").iterdir())
    size = sum(each.stat().length for each in objects)
    print(
        f"  {rows:>9,} rows, flushed every {flush_every:<7,}{sum(sent) / size:>5.2f} x their"
        f" {size / 1e6:.1f} MB, in {len(sent):,} objects of which {len(objects)} stay"
    )


def peak_megabytes_of_outage(rows: int) -> float:
    """The server is down while all rows are logged. The peak includes sending them afterwards."""
    logging.getLogger("cfgutil").setLevel(logging.ERROR)
    with cfgutil.Run(S3.new_folder(), console_secs=None) as run, S3.failing("down"):
        for step in range(rows):
            run.log(ROW, step)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    assert len(cfgutil.read_run(run.directory).series("train/metric_0")) == rows
    return peak


def outage() -> None:
    peaks = []
    for rows in (100_000, 1_000_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peaks.append(pool.submit(peak_megabytes_of_outage, rows).result())
    few, many = peaks
    print("Peak memory behind a dead server, for 100,000 and 1,000,000 rows of 20 floats")
    print(f"  {few:.0f} MB and {many:.0f} MB{many / few:>7.2f} x")


def requests_of_a_trial() -> None:
    print("\nRequests of a whole sweep of one trial that logs one row")
    for scheme, gate in GATES.items():
        url, before = gate.new_folder(), gate.requests
        with contextlib.redirect_stderr(io.StringIO()):
            [result] = cfgutil.sweep.run(one_row, Small, [{}], url)
        assert result.value == 0.5
        print(f"  {scheme}: {gate.requests - before}")


def main() -> None:
    # A child starts with its parent's peak of memory, so this comes first.
    outage()
    caller()
    requests_of_a_trial()
    print("\nBytes of metrics that are sent")
    for rows, flush_every in ((1000, 1), (10_000, 100), (300_000, 1000), (300_000, 50_000)):
        bytes_sent(rows, flush_every)


if __name__ == "__main__":
    main()
