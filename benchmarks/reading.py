"""Reading a long run, beside polars and TensorBoard, and what it costs a run to keep the columns for that."""

import contextlib
import importlib
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import cfgutil
from benchmarks.timing import cpu_seconds, report
from cfgutil._folders import Bucket
from cfgutil._run.store.columns.keeper import Keeper

ROWS = 200_000
METRIC = "train/metric7"
POLARS = "polars.read_ndjson"
WITHOUT = "neither columns nor a digest"


def make_rows(metrics: int) -> list[dict[str, float]]:
    numbers = random.Random(0)
    return [{f"train/metric{i}": numbers.random() for i in range(metrics)} for _ in range(100)]


def write_run(directory: str, steps: range, metrics: int, **options: Any) -> None:
    pool = make_rows(metrics)
    with cfgutil.Run(directory, console_secs=None, **options) as run:
        for step in steps:
            run.log(pool[step % len(pool)], step)


def readers(directory: str, rows: int) -> dict[str, Callable[[], None]]:
    """Each opens the run anew."""
    import polars

    def with_polars() -> None:
        assert len(polars.read_ndjson(f"{directory}/metrics.jsonl")[METRIC]) == rows

    def arrays() -> None:
        assert len(cfgutil.read_run(directory).arrays(METRIC)[1]) == rows

    def series() -> None:
        assert len(cfgutil.read_run(directory).series(METRIC)) == rows

    def frame() -> None:
        assert len(cfgutil.to_frame(directory, history=True)[METRIC]) == rows

    return {POLARS: with_polars, "arrays": arrays, "series": series, "to_frame(history=True)": frame}


def long_run() -> None:
    """A live or killed run has columns and no digest. One of an earlier release has no columns."""

    def of_a_killed_run() -> None:
        os.remove(f"{directory}/digest.json")
        contenders["arrays"]()

    def of_an_old_run() -> None:
        shutil.rmtree(f"{directory}/columns")
        of_a_killed_run()

    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryDirectory() as restarted:
        write_run(directory, range(ROWS), 20)
        write_run(restarted, range(ROWS // 2 + 1000), 20)
        write_run(restarted, range(ROWS // 2, ROWS), 20)
        contenders = readers(directory, ROWS)
        contenders |= {
            "arrays, of a restarted run": readers(restarted, ROWS)["arrays"],
            "arrays, of a live or newly killed run": of_a_killed_run,
            "arrays, of an old run at first": of_an_old_run,
            "arrays, of that run afterwards": contenders["arrays"],
        }
        report(f"CPU time to read {ROWS:,} rows of 20 floats", cpu_seconds(contenders, 5), base=POLARS)


def beside_tensorboard(rows: int = ROWS // 10) -> None:
    """The run is shorter, as TensorBoard's files for the long one take minutes to write and to load."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    def with_tensorboard() -> None:
        events = EventAccumulator(f"{directory}/tensorboard", size_guidance={"scalars": 0}).Reload()
        assert len(events.Scalars(METRIC)) == rows

    with tempfile.TemporaryDirectory() as directory:
        write_run(directory, range(rows), 20, trackers=["tensorboard"])
        contenders = readers(directory, rows) | {"TensorBoard's EventAccumulator": with_tensorboard}
        report(f"CPU time to read {rows:,} rows of 20 floats", cpu_seconds(contenders, 3), base=POLARS)


def bytes_from_a_bucket(rows: int = 2000) -> None:
    from tests.buckets import GATES

    importlib.import_module("tests.conftest")  # It keeps the clients on loopback.
    url, fetched, read = GATES["s3"].new_folder(), [], Bucket.read
    write_run(url, range(rows), 500)

    def read_and_count(*arguments: Any) -> bytes:
        data = read(*arguments)
        fetched.append(len(data))
        return data

    with mock.patch.object(Bucket, "read", read_and_count):
        run = cfgutil.read_run(url)
        assert len(run.arrays(METRIC)[1]) == rows
    size = run.info["metrics_end"]
    print(f"\nOne metric of 500 from S3: {sum(fetched):,} bytes, {sum(fetched) / size:.4f} of the rows")


@contextlib.contextmanager
def no_columns() -> Iterator[None]:
    with (
        mock.patch.object(Keeper, "add", lambda *_: None),
        mock.patch("cfgutil._run.store.directory.Reading"),
    ):
        yield


def cost_of_writing(title: str, rows: int, pause_secs: float) -> None:
    """The run does nothing but log, so the share is smaller in any trainer."""
    pool = make_rows(20)

    def write() -> None:
        with tempfile.TemporaryDirectory() as directory, cfgutil.Run(directory, console_secs=None) as run:
            for step in range(rows):
                run.log(pool[step % len(pool)], step)
                if pause_secs:
                    time.sleep(pause_secs)

    seconds = cpu_seconds({WITHOUT: no_columns()(write), "cfgutil": write}, rounds=7)
    report(f"CPU time of a run that only logs {rows:,} rows of 20 floats, {title}", seconds, base=WITHOUT)


def wait_for_a_signal(directory: str, way: str) -> None:
    """The rows fill most of a stretch, which is when there would be most to pack."""
    pool = make_rows(20)
    patches = no_columns() if way == WITHOUT else contextlib.nullcontext()
    with patches, cfgutil.Run(directory, console_secs=None) as run:
        for step in range(5000):
            run.log(pool[step % len(pool)], step)
        run.flush()
        print(flush=True)
        sys.stdin.read()


def seconds_to_end(way: str) -> float:
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "benchmarks.reading", directory, way]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trainer:
            assert trainer.stdout is not None
            trainer.stdout.readline()
            start = time.perf_counter()
            trainer.terminate()
            trainer.wait()
            seconds = time.perf_counter() - start
        assert cfgutil.read_run(directory).info["error"] == "SIGTERM"
    return seconds


def wait_at_sigterm(rounds: int = 15) -> None:
    turns = [{way: seconds_to_end(way) for way in (WITHOUT, "cfgutil")} for _ in range(rounds)]
    seconds = {way: statistics.median(turn[way] for turn in turns) for way in turns[0]}
    report("From SIGTERM until the process has ended", seconds, base=WITHOUT)


def main() -> None:
    long_run()
    beside_tensorboard()
    bytes_from_a_bucket()
    cost_of_writing("1 ms apart", 6000, 0.001)
    cost_of_writing("flat out", 50_000, 0)
    wait_at_sigterm()


if __name__ == "__main__":
    if sys.argv[1:]:
        wait_for_a_signal(*sys.argv[1:])
    else:
        main()
