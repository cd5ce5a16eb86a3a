"""The shape of each metric of a run, in a few characters."""

import collections
import itertools
import math
from array import array
from collections.abc import Sequence

from cfgutil._cli.output import has_unicode
from cfgutil._compare.curves import floats, numeric
from cfgutil._compare.entries import OnProgress
from cfgutil._run.read.stored_run import StoredRun

_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "_.-~=+*#"
_NOT_FINITE = "!"
_MOST_BLOCKS = 2000


class Sparkline:
    """A curve that grows, as the sums of equal blocks of its points. Only the last block may be short."""

    def __init__(self) -> None:
        self._sums = array("d")
        self._block = 1
        self._count = 0

    def add(self, numbers: Sequence[float]) -> None:
        numbers = floats(numbers)
        while self._count + len(numbers) > _MOST_BLOCKS * self._block:
            self._sums = _sums_of(self._sums, 2)
            self._block *= 2
        lacking = -self._count % self._block
        if lacking:
            self._sums[-1] += sum(numbers[:lacking])
        self._sums += _sums_of(numbers[lacking:], self._block)
        self._count += len(numbers)

    def text(self, width: int) -> str:
        """A bar for the mean of each of up to `width` equal stretches, and `!` for one that is not finite."""
        means = self._means(min(width, len(self._sums)))
        finite = list(filter(math.isfinite, means))
        # The values are halved, because the difference of two large floats may overflow.
        low = min(finite, default=0) / 2
        high = max(finite, default=0) / 2
        bars = _BARS if has_unicode() else _ASCII_BARS
        is_flat = math.isclose(low, high, rel_tol=1e-9)

        def bar(mean: float) -> str:
            height = 0.4 if is_flat else (mean / 2 - low) / (high - low)
            return bars[round(height * (len(bars) - 1))]

        return "".join(bar(mean) if math.isfinite(mean) else _NOT_FINITE for mean in means)

    def _means(self, count: int) -> list[float]:
        bounds = [len(self._sums) * i // count for i in range(count + 1)] if count else []
        return [
            sum(self._sums[start:end]) / (min(end * self._block, self._count) - start * self._block)
            for start, end in itertools.pairwise(bounds)
        ]


def _sums_of(numbers: Sequence[float], block: int) -> "array[float]":
    if block == 1:
        return array("d", numbers)
    return array("d", (sum(numbers[start : start + block]) for start in range(0, len(numbers), block)))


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
        table = run.table(on_progress)
        by_name = {}
        self._counts.clear()
        for name in table.tags:
            curve = table.curve(name)
            by_name[name] = Sparkline()
            by_name[name].add(numeric(curve).values)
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
