"""A run: capturing metrics, writing them to a directory and to trackers, and reading them back.

`run.py`, `average.py` and `run_directory.py` are what a trainer uses. `pipeline/` takes its metrics off the
training thread and delivers them, `store/` knows the files of a run's directory, and `read/` opens a
saved run.
"""

from cfgutil._run.average import Average
from cfgutil._run.read.saved_run import SavedRun, list_runs, read_run
from cfgutil._run.run import Run

__all__ = ["Average", "Run", "SavedRun", "list_runs", "read_run"]
