"""Sweeps: points from a list or a search, checked before anything runs, and resumed where they stopped."""

from cfgutil._points import combine, concat, paired, times
from cfgutil.sweep._results import Result, results
from cfgutil.sweep._run import run
from cfgutil.sweep._runs import Runs
from cfgutil.sweep._search.space import search
from cfgutil.sweep._submit import submit
from cfgutil.sweep._trials import Trial, trials

__all__ = [
    "Result",
    "Runs",
    "Trial",
    "combine",
    "concat",
    "paired",
    "results",
    "run",
    "search",
    "submit",
    "times",
    "trials",
]
