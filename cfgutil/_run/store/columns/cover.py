"""Covering a run's rows with stretches: those that are kept where they fit, and parsed ones elsewhere."""

import errno
import itertools
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence

from cfgutil._run.store import row_format
from cfgutil._run.store.columns import shelf
from cfgutil._run.store.columns.stretch import Builder, Stretch
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import Span

OnProgress = Callable[[int], object] | None


class Cover:
    """The stretches of the rows, in order. Those that it makes are saved if they end by `settled`."""

    def __init__(
        self,
        rows: Rows,
        known: Sequence[Stretch],
        vouched: Collection[str] | None,
        settled: int,
        on_progress: OnProgress,
    ) -> None:
        """The stretches in `known`, and those that `vouched` names, are known to fit the rows."""
        self._rows = rows
        self._on_progress = on_progress or (lambda position: None)
        # Columns would hide that an object has been lost.
        has_columns = rows.size >= shelf.SMALL_BYTES and rows.is_whole
        self._settled = settled if has_columns else 0
        names = set(vouched or shelf.names_in(rows.folder)) if has_columns else set()
        new = sorted(names - {stretch.name for stretch in known})
        self.spans = spans = rows.spans
        kept = list(filter(None, rows.folder.map(lambda name: shelf.load(rows.folder, name, spans), new)))
        # An object is never changed, but metrics.jsonl may have been edited.
        self._doubted = set() if vouched or rows.file is None else set(kept)
        offered = sorted([*known, *kept], key=lambda stretch: (stretch.start, -stretch.end))
        self.by_span = [list(map(self._saved, self._of_span(span, offered))) for span in spans]
        self.stretches = [stretch for own in self.by_span for stretch in own]
        bounds = itertools.accumulate((stretch.index["rows"] for stretch in self.stretches), initial=0)
        ranges = itertools.starmap(range, itertools.pairwise(bounds))
        self.rows_of = dict(zip(self.stretches, ranges, strict=True))
        """The numbers of each stretch's rows."""
        self.unused = names - {stretch.name for stretch in self.stretches}
        """The names of those in the folder that do not fit."""
        rows.warn_of_damage(sum(stretch.index["damaged"] for stretch in self.stretches))

    def read(self, stretch: Stretch, numbers: Collection[int]) -> dict[int, memoryview]:
        """These parts of a stretch. If they are lost or damaged, it is made again from the rows."""
        found = shelf.read(self._rows.folder, stretch, numbers)
        if found is not None:
            return found
        builder = Builder(stretch.start)
        for chunk in self._rows.chunks(stretch.start, stretch.end):
            _add(builder, chunk)
        again = builder.packed()
        is_same = again.index["checksum"] == stretch.index["checksum"]
        found = shelf.read(self._rows.folder, again, numbers) if is_same else None
        if found is None:
            raise OSError(
                errno.ESTALE, "its rows have been changed since it was opened", str(self._rows.folder)
            )
        stretch.index, stretch.content, stretch.name = again.index, again.content, None
        self._saved(stretch)
        return found

    def recall(self, stretch: Stretch, numbers: Collection[int]) -> dict[int, bytes]:
        """Like `read`, for parts that stay in memory."""
        new = self.read(stretch, [number for number in numbers if number not in stretch.recalled])
        stretch.recalled |= {number: bytes(data) for number, data in new.items()}
        return {number: stretch.recalled[number] for number in numbers}

    def _of_span(self, span: Span, offered: list[Stretch]) -> Iterator[Stretch]:
        position = span.start
        for stretch in offered:
            if position <= stretch.start < stretch.end <= span.end and self._fits(stretch):
                yield from self._parsed(position, stretch.start)
                yield stretch
                position = stretch.end
                self._on_progress(position)
        yield from self._parsed(position, span.end)

    def _fits(self, stretch: Stretch) -> bool:
        if stretch not in self._doubted:
            return True
        return zlib.crc32(self._rows.between(stretch.start, stretch.end)) == stretch.index["checksum"]

    def _parsed(self, start: int, end: int) -> Iterator[Stretch]:
        builder = Builder(start)
        for chunk in self._rows.chunks(start, end):
            _add(builder, chunk)
            self._on_progress(builder.end)
            if builder.is_full:
                yield builder.packed()
                builder = Builder(builder.end)
        if builder.start < builder.end:
            yield builder.packed()

    def _saved(self, stretch: Stretch) -> Stretch:
        if stretch.content is not None and stretch.end <= self._settled:
            span = next(span for span in self.spans if stretch.start < span.end)
            shelf.save(self._rows.folder, stretch, span.id)
        return stretch


def _add(builder: Builder, chunk: bytes) -> None:
    """A last line that is half written is left for a later reading."""
    records, damaged = row_format.parse_lines(chunk)
    builder.add(records, chunk[: row_format.whole_length(chunk)], damaged)
