"""Many rows with the same names, kept as columns. That is several times faster to write."""

from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._metrics.row import Row


class Block(Sequence[Row]):
    """A column has finite floats only, or ints, or bools."""

    def __init__(
        self,
        steps: Sequence[int],
        times: Sequence[float],
        columns: dict[str, Sequence[Any]],
        delay: float = 0.0,
    ) -> None:
        self.steps = steps
        self.times = times
        self.columns = columns
        self.delay = delay

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: Any) -> Any:
        picked: Any = {name: column[index] for name, column in self.columns.items()}
        kind: Any = Block if isinstance(index, slice) else Row
        return kind(self.steps[index], self.times[index], picked, self.delay)

    def __iter__(self) -> Iterator[Row]:
        for step, time, *values in zip(self.steps, self.times, *self.columns.values(), strict=True):
            yield Row(step, time, dict(zip(self.columns, values, strict=True)), self.delay)


def value_count(rows: Sequence[Row]) -> int:
    if isinstance(rows, Block):
        return len(rows) * len(rows.columns)
    return sum(len(row.values) for row in rows)
