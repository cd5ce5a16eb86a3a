"""Many runs: the requests that a table makes of a bucket, and finding a config's folder."""

import contextlib
import dataclasses
import importlib
import io
import math
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import cfgutil
from benchmarks.timing import cpu_seconds, report
from cfgutil._cli import main as command
from cfgutil._folders import Bucket, clients
from cfgutil._run.store import config_marks
from tests.buckets import GATES, Gate

importlib.import_module("tests.conftest")  # It keeps the clients on loopback.

RUNS = 10_000
RUNS_IN_A_BUCKET = 64
LATENCY_SECS = 0.05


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


def count_requests(gate: Gate, root: str) -> str:
    """Each request is held up as on a real network, or none would be under way for long enough to meet."""
    call, lock, under_way = clients.call, threading.Lock(), [0]

    def slowly(*arguments: Any, **keywords: Any) -> Any:
        with lock:
            under_way.append(under_way[-1] + 1)
        try:
            time.sleep(LATENCY_SECS)
            return call(*arguments, **keywords)
        finally:
            with lock:
                under_way.append(under_way[-1] - 1)

    before = gate.requests
    with mock.patch.object(clients, "call", slowly), contextlib.redirect_stdout(io.StringIO()) as table:
        assert command(["runs", root]) == 0
    assert table.getvalue().count("finished") == RUNS_IN_A_BUCKET
    return f"{(gate.requests - before) / RUNS_IN_A_BUCKET:.2f} requests a run, {max(under_way)} at a time"


def requests_of_a_table() -> None:
    """A root with too many files for one listing has each run listed by itself."""
    print(f"\n`cfgutil runs` on {RUNS_IN_A_BUCKET} finished runs")
    for scheme, gate in GATES.items():
        root = gate.new_folder()
        for seed in range(RUNS_IN_A_BUCKET):
            with cfgutil.Run(f"{root}/{seed}", config=Train(seed=seed), console_secs=None) as run:
                run.log({"loss": 0.5}, 0)
        print(f"  {scheme}, listed at once: {count_requests(gate, root)}")
        with mock.patch.object(Bucket, "survey", survey_below(root)):
            print(f"  {scheme}, listed one by one: {count_requests(gate, root)}")


def survey_below(root: str) -> Callable[[Bucket, int], None]:
    survey = Bucket.survey
    return lambda folder, pages: None if str(folder) == root else survey(folder, pages)


def finding_a_folder() -> None:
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
    requests_of_a_table()
    finding_a_folder()


if __name__ == "__main__":
    main()
