"""A run's rows as one stream of lines, wherever they are kept. A position is a byte of that stream."""

import bisect
from collections.abc import Iterator

from cfgutil._console.logs import logger
from cfgutil._folders import Folder, Stat
from cfgutil._metrics.row import Image, Row, Tensor, Value
from cfgutil._run.store import pieces, row_format
from cfgutil._run.store.row_format import MediaFile, Record
from cfgutil._run.store.run_info import RunInfo, Span
from cfgutil._support.text import printable

_CHUNK_BYTES = 1 << 17
# Each call to a bucket takes tens of milliseconds, however little it asks for.
_BUCKET_READ_BYTES = 8 << 20


class Rows:
    """The rows that were there when it was made. Any thread may read them."""

    def __init__(self, folder: Folder, info: RunInfo, file: Stat | None, end: int | None = None) -> None:
        """`file` is metrics.jsonl. What lies beyond `end` is left out."""
        self.folder = folder
        self.info = info
        self.file = file
        self._pieces = pieces.find(folder, info, file.size if file else 0)
        self.has_warned = False
        size = self._pieces[-1].end if self._pieces else 0
        self._size = size if end is None else min(size, end)
        self.is_whole = sum(piece.end - piece.start for piece in self._pieces) == size
        """Whether no object has been lost."""

    @property
    def size(self) -> int:
        return self._size

    @property
    def sent(self) -> int:
        """How much of `size` is in the run's own folder, and not only on its way to a bucket."""
        return self.size

    @property
    def has_objects(self) -> bool:
        return any(piece.name != pieces.FILE for piece in self._pieces)

    @property
    def spans(self) -> list[Span]:
        return self.info.spans(self.size)

    @property
    def is_restarted(self) -> bool:
        """Whether an attempt has logged after the rows of another, and so may have abandoned some."""
        return any(span.hides and 0 < span.start < span.end for span in self.spans)

    def read(self, position: int, end: int | None = None) -> tuple[list[Row], int]:
        """Some rows from `position` on, with their media, and the position after them.

        They are all of one attempt, and only the last may have an image or a tensor. There may be none, if
        lines are damaged. The position stays as it is only at the end.
        """
        limit = next((span.end for span in self.spans if span.end > position), position)
        limit = limit if end is None else min(limit, end)
        chunk = row_format.read_lines(self.between, position, limit, _CHUNK_BYTES)
        media = chunk.find(f'"{row_format.MEDIA}/'.encode())
        if media >= 0:
            chunk = chunk[: chunk.find(b"\n", media) + 1 or None]
        records, damaged = row_format.parse_lines(chunk)
        if position + len(chunk) >= self.size:
            chunk = chunk[: row_format.whole_length(chunk)]  # The rest of a last line may be still to come.
        self.warn_of_damage(damaged)
        return [self._row(record) for record in records], position + len(chunk)

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        """The bytes from `start` to `end`, cut at the ends of lines."""
        wanted = _CHUNK_BYTES if self.folder.local else _BUCKET_READ_BYTES
        while start < end:
            lines = row_format.read_lines(self.between, start, end, wanted)
            if not lines:
                return
            start += len(lines)
            done = 0
            while done < len(lines):
                stop = lines.find(b"\n", done + _CHUNK_BYTES - 1) + 1 or len(lines)
                yield lines[done:stop]
                done = stop

    def between(self, start: int, end: int) -> bytes:
        """Where an object has been lost there are empty lines, so that positions keep their meaning."""
        end = min(end, self.size)
        try:
            return self._from_pieces(start, end)
        except FileNotFoundError:
            # Objects are removed once they have been merged, or put together in metrics.jsonl.
            found = self.folder.stat(pieces.FILE)
            if found is None and self.file:
                raise
            self._pieces = pieces.find(self.folder, self.info, found.size if found else 0)
            return self._from_pieces(start, end)

    def media(self, file: MediaFile) -> Image | Tensor | None:
        """None, with a warning, if the file is missing or damaged."""
        try:
            return file.value(self._media_content(file.name))
        except (ValueError, FileNotFoundError, IsADirectoryError, PermissionError) as error:
            logger.warning("Skipping %s: %s", printable(f"{self.folder}/{file.name}"), error)
            return None

    def whole_lines(self, end: int) -> tuple[int, Record | None]:
        """Where the rows before `end` stop if a half-written line is left off, and the last of them."""
        window = 1 << 16
        while True:
            *whole, unended = self.between(max(0, end - window), end).split(b"\n")
            records = map(row_format.parse, reversed([*whole, unended]))
            last = next((record for record in records if row_format.are_rows([record])), None)
            if last is not None or window >= end:
                return end - len(unended) + row_format.whole_length(unended), last
            window *= 8

    def sequel(self) -> tuple[int, bytes]:
        """Where a new attempt goes on, and the line end that it must first write if the last row lacks one.

        A half-written last line is left off, since it would spoil the next one too.
        """
        end, _ = self.whole_lines(self.size)
        is_ended = end == 0 or self.between(end - 1, end) == b"\n"
        return end, b"" if is_ended else b"\n"

    def is_unchanged_since(self, name: str) -> bool:
        """Whether no object has been lost, and metrics.jsonl is no newer than the file `name`."""
        if not self.is_whole:
            return False
        if self.file is None:
            return True
        other = self.folder.stat(name)
        return other is not None and self.file.modified <= other.modified

    def warn_of_damage(self, count: int) -> None:
        if count and not self.has_warned:
            self.has_warned = True
            place = printable(f"{self.folder}/{pieces.FILE if self.file else pieces.OBJECTS}")
            logger.warning("Skipped %d damaged lines or values in %s", count, place)

    def _media_content(self, name: str) -> bytes:
        return self.folder.read(name)

    def _from_pieces(self, start: int, end: int) -> bytes:
        known = self._pieces
        first = bisect.bisect_right(known, start, key=lambda piece: piece.end)
        last = bisect.bisect_left(known, end, key=lambda piece: piece.start)
        wanted = [
            each._replace(start=max(start, each.start), end=min(end, each.end)) for each in known[first:last]
        ]
        parts = []
        position = start
        for piece, content in zip(wanted, self.folder.map(self._content, wanted), strict=True):
            parts += [self._gap(position, piece.start), content]
            position = piece.start + len(content)
        # The last piece may have been cut short, which is no gap.
        if last < len(known):
            parts.append(self._gap(position, end))
        return b"".join(parts)

    def _content(self, piece: pieces.Piece) -> bytes:
        if piece.end - piece.start == piece.size:  # A range would cost a bucket one more call.
            return self.folder.read(piece.name)[: piece.size]
        return self.folder.read(piece.name, piece.start - piece.origin, piece.end - piece.origin)

    def _gap(self, start: int, end: int) -> bytes:
        if start < end and not self.has_warned:
            self.has_warned = True
            place = printable(f"{self.folder}/{pieces.OBJECTS}")
            logger.warning("The rows from byte %d to %d are missing from %s", start, end, place)
        return b"\n" * (end - start)

    def _row(self, record: Record) -> Row:
        step, time = record.pop("_step"), record.pop("_time")
        values: dict[str, Value] = {}
        for key, stored in record.items():
            value = stored if type(stored) is float else row_format.decode(stored)
            loaded = self.media(value) if isinstance(value, MediaFile) else value
            if loaded is not None:
                values[row_format.name_of(key)] = loaded
        return Row(step, time, values)
