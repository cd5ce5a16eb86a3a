"""A report of 100 runs of 100,000 steps and 20 metrics: writing it, its size, and its first charts.

It needs Chromium, as `make test-report` does, and 10 GB of disk for a while.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import cfgutil
from tests.report.browser import chromium, wait_for_charts

RUNS, STEPS, METRICS, SEEDS = 100, 100_000, 20, 5


def write_runs(root: Path) -> None:
    """Each run logs noisy curves of its own."""
    steps = np.arange(STEPS)
    for number in range(RUNS):
        noise = np.random.default_rng(number).normal(size=(METRICS, STEPS))
        curves = (1 + number / RUNS + 30 / np.sqrt(steps + 100) + noise / 20).astype("float32")
        config = {"width": number // SEEDS, "seed": number % SEEDS}
        with cfgutil.Run(root / f"{number:03}", config=config, console_secs=None) as run:
            run.log({f"train/metric{i}": curve for i, curve in enumerate(curves)}, steps)


def write_report(root: Path, file: Path, *flags: str) -> None:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, cpu_start = time.perf_counter(), cpu()
    subprocess.run([sys.executable, "-m", "cfgutil", "report", root, *flags, "-o", file], check=True)
    seconds, megabytes = time.perf_counter() - start, file.stat().st_size / 1e6
    print(f"  written in {seconds:.1f} s, {cpu() - cpu_start:.1f} s of CPU; {megabytes:.1f} MB")


def open_report(file: Path) -> None:
    """From asking for the file until the first chart is drawn, and until all on a laptop's screen are."""
    samples = []
    with chromium() as browser:
        for _ in range(3):
            page = browser.new_page(offline=True, viewport={"width": 1440, "height": 900})
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            start = time.perf_counter()
            page.goto(file.as_uri(), wait_until="commit")
            page.locator(".chart .scatterlayer path").first.wait_for(state="attached", timeout=0)
            first = time.perf_counter() - start
            wait_for_charts(page)
            seconds = time.perf_counter() - start
            timings = {
                each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]
            }
            samples.append((first, seconds, timings["TaskDuration"]))
            charts = page.locator(".chart").count()
            page.close()
    first, seconds, cpu = map(statistics.median, zip(*samples, strict=True))
    print(
        f"  first chart in {first:.1f} s, all {charts} in {seconds:.1f} s; {cpu:.1f} s of the page's thread"
    )


def main(folder: Path) -> None:
    write_runs(folder / "runs")
    for title, flags in (("Each run", ()), (f"Means over {SEEDS} seeds", ("--over", "seed"))):
        print(title)
        write_report(folder / "runs", folder / "report.html", *flags)
        open_report(folder / "report.html")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
