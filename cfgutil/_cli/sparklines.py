"""The shape of each metric of a run, in a few characters."""

import collections
from array import array

from cfgutil._compare.entries import OnProgress
from cfgutil._console.sparkline import Sparkline
from cfgutil._run.read.stored_run import StoredRun


class Sparklines:
    """Those of one run. They follow it by its new rows, and start anew where a restart replaces points."""

    def __init__(self) -> None:
        self.by_name: dict[str, Sparkline] = {}
        self._counts: collections.Counter[str] = collections.Counter()
        self._position = 0
        self._attempts: list[object] | None = None

    def follow(self, run: StoredRun, on_progress: OnProgress) -> None:
        attempts: list[object] = [run.info.latest.started, *(span.start for span in run.rows.spans)]
        is_same = attempts == self._attempts and self._position <= run.rows.size
        self._attempts = None  # If a read fails halfway, the next call starts anew.
        if is_same:
            self._add_new_rows(run)
        if not is_same or any(self._counts[name] != each.count for name, each in run.digests().items()):
            self._read_whole(run, on_progress)
        self._attempts = attempts

    def _read_whole(self, run: StoredRun, on_progress: OnProgress) -> None:
        by_name = {}
        self._counts.clear()
        for name, curve in run.each_curve(run.digests(on_progress), on_progress):
            by_name[name] = Sparkline()
            by_name[name].add(array("d", curve.numeric().values.tobytes()))
            self._counts[name] = len(curve.values)
        self.by_name = by_name
        self._position, _ = run.rows.whole_lines(run.rows.size)

    def _add_new_rows(self, run: StoredRun) -> None:
        new = collections.defaultdict(list)
        while True:
            rows, position = run.rows.read(self._position)
            if position == self._position:
                break
            self._position = position
            for row in rows:
                for name, value in row.values.items():
                    new[name].append(value)
        for name, values in new.items():
            self._counts[name] += len(values)
            numbers = [value for value in values if isinstance(value, int | float)]
            self.by_name.setdefault(name, Sparkline()).add(numbers)
