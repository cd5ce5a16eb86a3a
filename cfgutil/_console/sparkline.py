"""The shape of a curve, in a few characters."""

import itertools
import math
from array import array
from collections.abc import Sequence

from cfgutil._console.formatting import has_unicode
from cfgutil._metrics.plain import as_float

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
        numbers = numbers if isinstance(numbers, array) else array("d", map(as_float, numbers))
        while self._count + len(numbers) > _MOST_BLOCKS * self._block:
            self._sums = _sums_of(self._sums, 2)
            self._block *= 2
        lacking = -self._count % self._block
        if lacking:
            self._sums[-1] += sum(numbers[:lacking])
        self._sums += _sums_of(numbers[lacking:], self._block)
        self._count += len(numbers)

    def append(self, number: float) -> None:
        if self._count % self._block:
            self._sums[-1] += as_float(number)
            self._count += 1
        else:
            self.add([number])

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
