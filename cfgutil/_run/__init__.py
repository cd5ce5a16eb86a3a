"""A run: capturing metrics, writing them to a directory and to trackers, and reading them back.

One metric's way: `run` takes it, `capture` copies it, and on the `writer`'s thread `rows` makes it
plain, for the `metrics_file` and for each tracker's `feed`. `reader` brings it back, through `table`.
"""

from cfgutil._run.read.saved_run import list_runs, read_run
from cfgutil._run.run import Run

__all__ = ["Run", "list_runs", "read_run"]
