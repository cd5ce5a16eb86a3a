"""The calls of `log` that wait for the writer's thread, and their way to rows."""

import collections
import itertools
import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple

from cfgutil._metrics.row import Row
from cfgutil._run.pipeline import exits
from cfgutil._run.pipeline.call import BadStep, Call, Fetched
from cfgutil._run.pipeline.fetcher import Fetcher
from cfgutil._run.pipeline.rates import Rates
from cfgutil._run.pipeline.row_maker import RowMaker

MOST_ROWS = 10_000
MOST_MEDIA_BYTES = 256 << 20
_BATCH_ROWS = 100
_BLOCK_ROWS = 1000

Entry = tuple[int | None, float, "dict[Any, Any] | Call"]
"""One call of `log`: its step, its time, and its plain values. A `Call` knows its step itself."""


class Batch(NamedTuple):
    rows: Sequence[Row]
    media_bytes: int = 0
    news: Sequence[Row] | None = None
    """The rows for the console, unless it is to get them all."""


class Backlog:
    """The trainer's thread appends to `entries`, and the writer's thread takes them out as batches."""

    def __init__(
        self, last_step: int | None, rates: Rates | None, on_bad_step: Callable[[BadStep], None]
    ) -> None:
        self.entries: collections.deque[Entry] = collections.deque()
        self.device_deadline = math.inf
        """After this moment, a wait for the device is given up."""
        self.rows_left_on_device = 0
        self.has_captures = False
        self._rates = rates
        self._on_bad_step = on_bad_step
        self._row_maker = RowMaker(last_step)
        self._fetcher = Fetcher(self._keeps_waiting)
        self._put_off: Call | None = None
        self._device_busy_at = 0.0
        # The sizes of the entries that hold much media. A running total would need a lock.
        self._large_sizes: collections.deque[int] = collections.deque()

    def is_full(self) -> bool:
        return len(self.entries) >= MOST_ROWS or sum(self._large_sizes.copy()) >= MOST_MEDIA_BYTES

    def add(self, call: Call) -> None:
        if _is_large(call.nbytes):
            self._large_sizes.append(call.nbytes)
        self.entries.append((None, time.time(), call))

    def batches(self, *, as_blocks: bool, may_put_off: bool) -> Iterator[Batch]:
        """The rows of the entries that are queued now. To take later ones too could make a flush endless.

        With `as_blocks`, a long queue of rows that are alike becomes blocks, which are faster to write.
        """
        count = len(self.entries)
        while as_blocks and not self._rates and count >= _BATCH_ROWS:
            entries = [self.entries.popleft() for _ in range(min(count, _BLOCK_ROWS))]
            block = self._row_maker.make_block(*zip(*entries, strict=True))
            if block is None:
                self.entries.extendleft(reversed(entries))
                break
            yield Batch(block)
            count -= len(entries)
        yield from self._one_by_one(count, may_put_off)

    def close(self) -> None:
        self._fetcher.stop()

    def _one_by_one(self, count: int, may_put_off: bool) -> Iterator[Batch]:
        """To wait for each short step, and write its row alone, costs more than the rest of logging it.

        So a call that is not ready may be put off, once. By the writer's next round many steps are ready.
        """
        put_off, self._put_off = self._put_off, None
        rows: list[Row] = []
        media_bytes = 0
        for _ in range(count):
            step, when, values = self.entries.popleft()
            if isinstance(values, dict):
                rows += self._rows_of(step, when, values, 0.0)
            else:
                must_wait = not values.is_ready()
                may_put_off = may_put_off and not (must_wait and values is put_off)
                if must_wait and may_put_off:
                    self.entries.appendleft((step, when, values))
                    self._put_off = values
                    self._device_busy_at = time.time()
                    break
                # Finished rows go out before a wait for a device, and before they take much memory.
                if must_wait or values.is_stacked or _is_large(media_bytes):
                    yield Batch(rows, media_bytes)
                    rows, media_bytes = [], 0
                media_bytes += 0 if values.is_stacked else values.nbytes
                rows += yield from self._of_call(values, when, must_wait)
            if len(rows) >= _BATCH_ROWS:
                yield Batch(rows, media_bytes)
                rows, media_bytes = [], 0
        yield Batch(rows, media_bytes)

    def _of_call(self, call: Call, when: float, must_wait: bool) -> Generator[Batch, None, list[Row]]:
        """Yield the rows of stacked steps. Return the row of a single step, or else that of the rates."""
        fetched = self._fetch(call, must_wait)
        if fetched is None:
            return []
        step, values = fetched
        delay = max(0.0, (time.time() if must_wait else self._device_busy_at) - when)
        if not isinstance(step, list):
            return self._rows_of(step, when, values, delay)
        parts = filter(None, self._row_maker.make_stacked(step, when, values, delay))
        for rows, following in itertools.pairwise(itertools.chain(parts, [()])):
            news = [] if following else [rows[-1]]  # The earlier steps are old by now.
            yield Batch(rows, call.nbytes * len(rows) // len(step), news)
        return self._rows_of(step[-1], when, {}, delay) if step else []

    def _rows_of(self, step: int | None, when: float, values: dict[Any, Any], delay: float) -> list[Row]:
        """The row with any rates that are due, or none if it would be empty."""
        row = self._row_maker.make(step, when, values, delay)
        if self._rates:
            self._row_maker.add_rates(row, self._rates.due_at(row))
        return [row] if row.values else []

    def _fetch(self, call: Call, must_wait: bool) -> Fetched | None:
        self.has_captures = True
        try:
            fetched = self._fetcher.fetch(call) if must_wait else call.fetch()
        except BadStep as error:
            self._on_bad_step(error)
            return None
        finally:
            if _is_large(call.nbytes):
                self._large_sizes.remove(call.nbytes)
        self.rows_left_on_device += fetched is None
        return fetched

    def _keeps_waiting(self) -> bool:
        exits.look_for_signals()
        return time.monotonic() < self.device_deadline


def _is_large(media_bytes: int) -> bool:
    """Whether an entry's size must be tracked. Even a full queue of smaller ones stays within the limit."""
    return media_bytes > MOST_MEDIA_BYTES // MOST_ROWS
