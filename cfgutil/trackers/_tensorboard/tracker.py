"""The tracker: rows as events, in a file on the disk or in pieces in a bucket."""

import contextlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from cfgutil._folders import Folder, open_folder
from cfgutil._metrics.plain import as_float
from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value
from cfgutil._support.extras import require
from cfgutil.trackers._base import Backend, Destination
from cfgutil.trackers._tensorboard import event_files, hparams
from cfgutil.trackers._tensorboard.event_files import PREFIX, Sizes, Surplus
from cfgutil.trackers._tensorboard.tags import Tags

# TensorBoard takes a fifth of a second to open each piece, so a run sends them less often as it grows older.
_PIECES_FOR_AN_AGE = 50
_MOST_PIECE_SECS = 300.0


class TensorBoardTracker(Backend):
    """Writes under `tensorboard/`, a new file for each attempt. `tracker` is the `EventFileWriter`.

    An object in a bucket cannot grow, so there the file is a local one, and each mark sends its new records
    as a piece. The mark has the sizes of the last files, the added tags, and the odd settings.
    """

    name = "tensorboard"
    requires_logging_directory = keeps_files = takes_repeats = mirrors_history = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._writers = require("tensorboard.summary.writer.event_file_writer", extra="tensorboard")
        self._event = require("tensorboard.compat.proto.event_pb2", extra="tensorboard").Event
        self._options = {"max_queue_size": 100, **destination.options}
        self._logdir: str = os.fspath(self._options.pop("logdir", ""))
        self._given_odd = destination.odd_settings()
        self._old_writers: list[Any] = []
        self._born = time.monotonic()

    def place(self) -> str:
        return self._logdir

    def start(self) -> None:
        assert self._folder is not None
        with contextlib.suppress(OSError):
            self.finish()  # It is started again after a full disk, which has ended the writer's thread.
        self._events: Folder = open_folder(self._logdir) if self._logdir else self._folder / self.name
        self.continues = self._mark is not None and event_files.holds(self._events, self._mark["sizes"])
        self._tags = Tags(self._mark.get("added", {}) if self.continues else {})
        self._purge_from: int | None = None
        if not self.continues and event_files.names_in(self._events):
            # They may have gaps, which cannot be filled: TensorBoard would take a step back for a restart.
            event_files.remove_rows(self._events, self._stored_rows(0), self._tags.forget)
        self._sizes: Sizes = self._mark["sizes"] if self.continues else self._last_file()
        self._surplus: Surplus | None = Surplus(self._events, self._sizes)
        self._odd: list[str] = self._mark["odd"] if self._mark else []
        self._sent = 0
        self._piece: tuple[str, bytes] | None = None
        self.tracker = None
        if self.saved is None:  # A saved run may have nothing new, and should then get no empty file.
            self._open_writer()

    def _last_file(self) -> Sizes:
        """Every later file is searched for rows after a kill. The config's file comes before any."""
        name = max([hparams.FILE, *event_files.names_in(self._events)])
        return {name: 0}

    def _open_writer(self) -> None:
        self._spool = open_folder(self._events.local or self._own_folder())
        earlier = event_files.names_in(self._spool)
        self.tracker = self._writers.EventFileWriter(str(self._spool), **self._options)
        made = set(event_files.names_in(self._spool)).difference(earlier)
        self._file = max(name for name in made if f".{os.getpid()}." in name)
        # Files are read in the order of their names. Within one second, that need not be the order of making.
        if self._file < max(earlier, default="") and _stamp([self._file]) == _stamp(earlier):
            self.tracker.close()
            self._spool.remove(self._file)
            time.sleep(1 - time.time() % 1)
            self._open_writer()

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        # A sync has no class to ask, so it keeps what the run itself found out.
        self._odd = sorted({*self._given_odd, *(self._odd if self.saved else ())})
        started = (self.saved and self.saved.started) or time.time()
        self._events.write(hparams.FILE, hparams.file_content(values, self._odd, started))

    def enter_attempt(self, highest: Mapping[str, int], *, is_addition: bool) -> None:
        self._tags.enter_attempt(highest, is_addition=is_addition)

    def take_back(self, position: int, above: int) -> None:
        self.mark()  # In a bucket, this sends the events that are still local.
        changed = event_files.remove_rows(self._events, self._stored_rows(position), self._tags.forget)
        self._surplus = None
        if not changed:
            return
        self._sizes = self._last_file()
        self._purge_from = above
        if self.tracker is not None and self._file in changed:
            # A running TensorBoard would not read that file again. The user may still hold its writer.
            self._old_writers.append(self.tracker)
            self._sent = 0
            self._open_writer()

    def write(self, rows: Sequence[Row]) -> None:
        for row in rows:
            tags = [self._tags.tag_for(name, row.step) for name in row.values]
            if self._surplus is not None and self._surplus.has(row):
                continue
            self._surplus = None
            if self.tracker is None:
                self._open_writer()
            if self._purge_from is not None:
                self._purge(self._purge_from, row.time)
            event = self._event(step=row.step, wall_time=row.time)
            event.summary.SetInParent()
            for tag, value in zip(tags, row.values.values(), strict=True):
                event.summary.value.add(tag=tag, **_fields(value))
            self.tracker.add_event(event)
        if self.tracker is not None:
            self.tracker.flush()

    def _purge(self, step: int, wall_time: float) -> None:
        """Have a running TensorBoard's Python loader drop what it has read from this step on."""
        self.tracker.add_event(self._event(step=step, wall_time=wall_time, session_log={"status": "START"}))
        self._purge_from = None

    def secs_between_marks(self) -> float:
        usual = super().secs_between_marks()
        if self._events.local:
            return usual
        return min(max(usual, (time.monotonic() - self._born) / _PIECES_FOR_AN_AGE), _MOST_PIECE_SECS)

    def mark(self) -> dict[str, Any]:
        if self.tracker is not None:
            self._sizes = self._own_size() if self._events.local else self._send_pieces()
        sizes = self._sizes
        if self._surplus is not None:
            sizes = {**sizes, **self._surplus.sizes}
        return {"sizes": sizes, "added": self._tags.added.copy(), "odd": self._odd}

    def _own_size(self) -> Sizes:
        # The size of the file would not do: the user's own event may be half written at this moment.
        for records in event_files.whole_records(self._spool, self._file, self._sent):
            self._sent += sum(map(len, records))
        return {self._file: self._sent}

    def _send_pieces(self) -> Sizes:
        self._send_piece()
        for records in event_files.whole_records(self._spool, self._file, self._sent):
            stamp = max(int(time.time()), self._last_stamp() + 1)
            name = f"{PREFIX}{stamp:010d}.piece{self._options.get('filename_suffix', '')}"
            self._piece = name, b"".join(records)
            self._send_piece()
        return self._sizes

    def _send_piece(self) -> None:
        """A write that failed may still land, so it is tried again with the same name and content."""
        if self._piece is not None:
            name, content = self._piece
            self._events.write(name, content)
            self._sizes = {name: len(content)}
            self._sent += len(content)
            self._piece = None

    def _last_stamp(self) -> int:
        """An earlier attempt's clock may have been ahead of this one's."""
        return _stamp(list(self._sizes) if self._sent else event_files.names_in(self._events))

    def finish(self) -> None:
        while self._old_writers:
            self._old_writers.pop().close()
        if self.tracker is not None:
            self.tracker.close()


def _stamp(names: list[str]) -> int:
    """The latest second that one of these names has in it."""
    found = (re.match(rf"{re.escape(PREFIX)}(\d+)\.", name) for name in names)
    return max((int(match[1]) for match in found if match), default=0)


def _fields(value: Value) -> dict[str, Any]:
    """The fields of the `Summary.Value` message that holds `value`."""
    match value:
        case int() | float():
            return {"simple_value": as_float(value)}
        case str():
            return _tensor_fields(value.encode(), plugin="text")
        case Tensor(array):
            return _tensor_fields(array, plugin="tensor")
        case Image(pixels):
            height, width, channels = pixels.shape
            size = {"height": height, "width": width, "colorspace": channels}
            return {"image": {**size, "encoded_image_string": value.png()}}
        case Histogram(edges, counts, total, sum_squares):
            moments = {"num": sum(counts), "sum": total, "sum_squares": sum_squares}
            bins = {"min": edges[0], "max": edges[-1], "bucket_limit": edges[1:], "bucket": counts}
            return {"histo": moments | bins}


def _tensor_fields(content: Any, *, plugin: str) -> dict[str, Any]:
    from tensorboard.util.tensor_util import make_tensor_proto

    metadata = {"plugin_data": {"plugin_name": plugin}, "data_class": "DATA_CLASS_TENSOR"}
    return {"tensor": make_tensor_proto(content), "metadata": metadata}
