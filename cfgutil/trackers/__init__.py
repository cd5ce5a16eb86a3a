"""Where a run's metrics go beside its own files. Name a built-in tracker, or subclass `Tracker`."""

from cfgutil.trackers._base import Tracker

__all__ = ["Tracker"]
