"""Reading runs back: one metric, a whole history, a bucket, many runs, and what the columns cost."""

import contextlib
import dataclasses
import importlib
import io
import math
import os
import random
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import cfgutil
from benchmarks.timing import report
from cfgutil._cli import main as command
from cfgutil._folders import Bucket, clients
from cfgutil._run.store import config_marks
from cfgutil._run.store.columns.keeper import Keeper
from tests.buckets import GATES

importlib.import_module("tests.conftest")  # It keeps the clients on loopback.

ROWS = 200_000
RUNS = 10_000


@dataclasses.dataclass
class Optim:
    name: str = "adam"
    lr: float = 0.1
    betas: tuple[float, float] = (0.9, 0.95)


@dataclasses.dataclass
class Train:
    optim: Optim = dataclasses.field(default_factory=Optim)
    data: str = "/data/c4"
    width: int = 128
    depth: int = 4
    steps: int = 10_000
    batch: int = 256
    seed: int = 0


def cpu_seconds(contenders: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """The median CPU time of all threads, in turns. polars uses every core, and we use one."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.process_time()
            work()
            samples[name].append(time.process_time() - start)
    return {name: statistics.median(times) for name, times in samples.items()}


def write_run(directory: str, rows: int, metrics: int, *, is_flushed: bool = False, **options: Any) -> None:
    numbers = random.Random(0)
    pool = [{f"train/metric{i}": numbers.random() for i in range(metrics)} for _ in range(100)]
    with cfgutil.Run(directory, config=Train(), console_secs=None, **options) as run:
        for step in range(rows):
            run.log(pool[step % 100], step)
            if is_flushed and step % 20 == 0:
                run._live.writer.catch_up()


def long_run() -> None:
    import polars
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

    def one_metric() -> None:
        assert len(cfgutil.read_run(directory).arrays("train/metric7")[1]) == ROWS

    def first_reading() -> None:
        shutil.rmtree(f"{directory}/columns")
        one_metric()

    def unvouched() -> None:
        os.remove(f"{directory}/digest.json")
        one_metric()

    with tempfile.TemporaryDirectory() as directory:
        write_run(directory, ROWS, 20, trackers=["tensorboard"])
        files = list(map(str, Path(directory).rglob("events.out.*")))
        base = "polars.read_ndjson"
        contenders = {
            base: lambda: polars.read_ndjson(f"{directory}/metrics.jsonl"),
            "arrays of one metric": one_metric,
            "series of one metric": lambda: cfgutil.read_run(directory).series("train/metric7"),
            "to_frame(history=True)": lambda: cfgutil.to_frame(directory, history=True),
            "arrays, of a killed run at first": unvouched,
            "arrays, of an old run at first": first_reading,
            "arrays, of that run afterwards": one_metric,
        }
        seconds = cpu_seconds(contenders, rounds=5)
        loader = {
            "TensorBoard's EventFileLoader": lambda: sum(
                1 for file in files for _ in EventFileLoader(file).Load()
            )
        }
        report(f"CPU time to read {ROWS:,} rows of 20 floats", seconds | cpu_seconds(loader, 1), base=base)


def cost_of_writing() -> None:
    """A run that is never behind writes its rows a few at a time. One that logs flat out writes blocks."""
    for title, is_flushed in (("20 at a time", True), ("flat out", False)):

        def write(is_flushed: bool = is_flushed) -> None:
            with tempfile.TemporaryDirectory() as directory:
                write_run(directory, 50_000, 20, is_flushed=is_flushed)

        def without() -> None:
            no_reading = mock.patch("cfgutil._run.store.directory.Reading")
            with mock.patch.object(Keeper, "add", lambda *_: None), no_reading:
                write()

        base = "neither columns nor a digest"
        seconds = cpu_seconds({base: without, "cfgutil": write}, rounds=7)
        report(f"CPU time of a run that only logs 50,000 rows of 20 floats, {title}", seconds, base=base)


def bytes_from_a_bucket() -> None:
    url, fetched, read = GATES["s3"].new_folder(), [], Bucket.read
    write_run(url, 2000, 500)

    def read_and_count(*arguments: Any) -> bytes:
        data = read(*arguments)
        fetched.append(len(data))
        return data

    with mock.patch.object(Bucket, "read", read_and_count):
        run = cfgutil.read_run(url)
        assert len(run.arrays("train/metric7")[1]) == 2000
    size = run.info["metrics_end"]
    print(f"\nOne metric of 500 from S3: {sum(fetched):,} bytes, {sum(fetched) / size:.4f} of the rows")


def requests_of_a_table(runs: int = 64) -> None:
    """Each request is held up as on a real network, or none would be under way for long enough to meet."""
    print(f"\n`cfgutil runs` on {runs} finished runs")
    call, lock, under_way = clients.call, threading.Lock(), [0]

    def slowly(*arguments: Any, **keywords: Any) -> Any:
        with lock:
            under_way.append(under_way[-1] + 1)
        try:
            time.sleep(0.05)
            return call(*arguments, **keywords)
        finally:
            with lock:
                under_way.append(under_way[-1] - 1)

    for scheme, gate in GATES.items():
        root = gate.new_folder()
        for seed in range(runs):
            with cfgutil.Run(f"{root}/{seed}", config=Train(seed=seed), console_secs=None) as run:
                run.log({"loss": 0.5}, 0)
        before, under_way[:] = gate.requests, [0]
        with mock.patch.object(clients, "call", slowly), contextlib.redirect_stdout(io.StringIO()) as table:
            assert command(["runs", root]) == 0
        assert table.getvalue().count("finished") == runs
        print(f"  {scheme}: {(gate.requests - before) / runs:.2f} requests a run, {max(under_way)} at a time")


def many_runs() -> None:
    with tempfile.TemporaryDirectory() as root:
        cfgutil.Run(f"{root}/first", config=Train(), console_secs=None).close()
        text, info = (Path(root, "first", name).read_text() for name in ("config.yaml", "run_info.json"))
        for seed in range(1, RUNS):
            folder = Path(root, f"seed-{seed}")
            folder.mkdir()
            (folder / "run_info.json").write_text(info)
            (folder / "config.yaml").write_text(text.replace("seed: 0", f"seed: {seed}"))
        time.sleep(2)

        def new_config() -> None:
            assert not cfgutil.run_directory(root, Train(seed=RUNS)).exists()

        def reading_all() -> None:
            with mock.patch.object(config_marks, "FEW", math.inf):
                new_config()

        base = "reading every config"
        seconds = cpu_seconds({base: reading_all, "the first call": new_config}, rounds=1)
        seconds |= cpu_seconds({"a later call": new_config}, rounds=5)
        assert cfgutil.run_directory(root, Train(seed=77)).name == "seed-77"
        report(f"CPU time of run_directory for a new config among {RUNS:,} runs", seconds, base=base)


def main() -> None:
    long_run()
    cost_of_writing()
    bytes_from_a_bucket()
    requests_of_a_table()
    many_runs()


if __name__ == "__main__":
    main()
