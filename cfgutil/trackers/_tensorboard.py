"""TensorBoard's event files, written without TensorFlow."""

from collections.abc import Sequence
from typing import Any

from cfgutil._metrics.plain import as_float
from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value
from cfgutil._support.extras import require
from cfgutil.trackers._base import Backend, Destination
from cfgutil.trackers._vendor_limits import as_simple


class TensorBoardTracker(Backend):
    """Writes under `tensorboard/`, a new file for each attempt. `tracker` is the `EventFileWriter`.

    A restart writes no `SessionLog.START`: that would hide later points of every metric, where
    TensorBoard by itself replaces just those of a metric whose step goes back.
    """

    name = "tensorboard"
    requires_logging_directory = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._writers = require("tensorboard.summary.writer.event_file_writer", extra="tensorboard")
        self._event = require("tensorboard.compat.proto.event_pb2", extra="tensorboard").Event

    def start(self) -> None:
        options = {"logdir": str(self._folder()), "max_queue_size": 100, **self._destination.options}
        self.tracker = self._writers.EventFileWriter(**options)

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb

        if values:
            settings = {key: as_simple(value) for key, value in values.items()}
            self.tracker.add_event(self._event(summary=hparams_pb(settings)))
            self.tracker.flush()

    def write(self, rows: Sequence[Row]) -> None:
        for row in rows:
            event = self._event(step=row.step, wall_time=row.time)
            for tag, value in row.values.items():
                event.summary.value.add(tag=tag, **_fields(value))
            self.tracker.add_event(event)
        self.tracker.flush()

    def finish(self) -> None:
        self.tracker.close()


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
