"""Sweeps: a list of points, checked before anything runs, and resumed where it stopped."""

from cfgutil._points import combine, concat, paired, times
from cfgutil.sweep._sweep import run
from cfgutil.sweep._trials import trials

__all__ = ["combine", "concat", "paired", "run", "times", "trials"]
