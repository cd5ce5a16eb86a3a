"""Peak memory behind a tracker that is stuck, and whether it gets every row once it is free."""

import resource
import subprocess
import sys
import tempfile
import threading

import cfgutil

NAMES = [f"train/metric{i}" for i in range(20)]
WAYS = {"no tracker": "none", "a stuck tracker": "stuck", "the same with no directory": "queued"}


class Stuck:
    def __init__(self) -> None:
        self.free = threading.Event()
        self.rows = 0

    def log(self, values: dict[str, float], step: int) -> None:
        self.free.wait()
        self.rows += 1


def work(way: str, rows: int) -> None:
    """Print the process's peak memory in MB, catching up included, and the rows that the tracker got."""
    tracker = Stuck()
    with tempfile.TemporaryDirectory() as directory:
        trackers = [] if way == "none" else [tracker]
        with cfgutil.Run(None if way == "queued" else directory, trackers=trackers, console_secs=None) as run:
            for step in range(rows):
                run.log({name: step / (i + 3) for i, name in enumerate(NAMES)}, step)
            run.flush()
            tracker.free.set()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(peak, tracker.rows)


def measure(way: str, rows: int) -> tuple[float, int]:
    command = [sys.executable, "-m", __spec__.name, way, str(rows)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    peak, delivered = printed.splitlines()[-1].split()  # Before it, the run says that it is waiting.
    return float(peak), int(delivered)


def main() -> None:
    print("Peak memory, for 100,000 and 1,000,000 rows of 20 floats")
    for title, way in WAYS.items():
        (few, _), (many, delivered) = measure(way, 100_000), measure(way, 1_000_000)
        got = "" if way == "none" else f"   {delivered:,} of the million delivered"
        print(f"  {title:<30}{few:>6.0f} MB{many:>6.0f} MB{many / few:>7.2f} x{got}")


if __name__ == "__main__":
    if sys.argv[1:]:
        work(sys.argv[1], int(sys.argv[2]))
    else:
        main()
