"""A run: capturing metrics, writing them to a directory and to trackers, and reading them back.

One metric's way: `run` takes it, `capture` copies it, `writer` makes it plain on its own thread,
and hands it to `directory` and to one `feed` for each tracker. `reader` brings it back.
"""

from cfgutil._run.reader import list_runs, read_run
from cfgutil._run.run import Run

__all__ = ["Run", "list_runs", "read_run"]
