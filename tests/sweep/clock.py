"""A clock for the limits of a sweep's workers, on which a busy machine makes no trial late."""

import threading
import time

from cfgutil.sweep._engines import workers
from tests.processes import is_running
from tests.sweep.trainers import count_finished, starts


class WhileAsleep:
    """It runs only while the trial of seed 0 sleeps, and once `others` trials have finished.

    A thread is told of no time before it has seen that state. By then it can hear that the others are done.
    """

    def __init__(self, root, others):
        self._root, self._others = root, others
        self._readings = {}

    def install(self):
        """For the life of a pool's process."""
        workers.time = self

    def monotonic(self):
        thread, real = threading.get_ident(), time.monotonic()
        now, runs_since = self._readings.get(thread, (0.0, None))
        runs = self._runs()
        if runs and runs_since is not None:
            now += real - runs_since
        self._readings[thread] = (now, real if runs else None)
        return now

    def _runs(self):
        sleeper = dict(starts(self._root)).get(0)
        return sleeper and is_running(sleeper) and count_finished(self._root) >= self._others
