"""A tracker of your own, beside a built-in one. This one keeps every run's metrics in one SQLite file.

python examples/05_custom_tracker.py runs/custom
"""

import json
import sqlite3
import sys
from pathlib import Path

import cfgutil
from cfgutil.trackers import Tracker


class SqliteTracker(Tracker):
    name = "sqlite"

    def __init__(self, path, run_name):
        self.path = path
        self.run_name = run_name

    def start(self):
        # A run calls all four methods on one thread, which is what sqlite3 asks for.
        self.tracker = sqlite3.connect(self.path)
        self.tracker.execute("CREATE TABLE IF NOT EXISTS configs (run PRIMARY KEY, config)")
        self.tracker.execute("CREATE TABLE IF NOT EXISTS metrics (run, step, name, value)")

    def store_init_configuration(self, values):
        with self.tracker:
            self.tracker.execute("REPLACE INTO configs VALUES (?, ?)", (self.run_name, json.dumps(values)))

    def log(self, values, step):
        rows = [(self.run_name, step, name, value) for name, value in values.items()]
        with self.tracker:
            self.tracker.executemany("INSERT INTO metrics VALUES (?, ?, ?, ?)", rows)

    def finish(self):
        self.tracker.close()


def main(root):
    cfgutil.setup_logging()
    database = root / "all.sqlite"
    for lr in (0.01, 0.1):
        name = f"lr={lr}"
        trackers = ["csv", SqliteTracker(database, name)]
        with cfgutil.Run(root / name, config={"optim": {"lr": lr}}, trackers=trackers) as run:
            x = 3.0
            for step in range(20):
                x -= lr * 2 * x
                run.log({"train": {"loss": x * x}}, step)

    query = "SELECT run, MIN(value) FROM metrics WHERE name = 'train/loss'"
    best, loss = sqlite3.connect(database).execute(query).fetchone()
    print(f"best: {best}, with a loss of {cfgutil.format_metric(loss)}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/custom"))
