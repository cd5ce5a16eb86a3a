"""Text and media, which MLflow keeps as files."""

import json
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value
from cfgutil.trackers._base import Backend, Destination
from cfgutil.trackers._mlflow.names import file_name
from cfgutil.trackers._mlflow.outages import through_outages


class Artifacts(Backend):
    """A server keeps artifacts in a store apart from its metrics, and that one may be broken alone."""

    name = "mlflow artifacts"
    takes_repeats = True
    hang_hint = (
        "MLflow's client retries for minutes while a server answers 500, as when its artifact store is broken"
    )

    def __init__(self, destination: Destination, place: str) -> None:
        super().__init__(destination)
        self._place = place
        self._run_id: str | None = None
        self._joined = threading.Event()
        self._texts: dict[str, str] = {}

    def join(self, client: Any, run_id: str | None) -> None:
        """Called once the run at MLflow is known, or with no id if it could not be opened."""
        self.tracker = client
        self._run_id = run_id
        self._joined.set()

    def place(self) -> str:
        return self._place

    def start(self) -> None:
        self._joined.wait()
        if self._run_id is None:
            raise ConnectionError("the run could not be opened at MLflow")
        self.continues = self._mark in (None, self._run_id)
        self._mark = self._run_id

    def write(self, rows: Sequence[Row]) -> None:
        for row in rows:
            for name, value in row.values.items():
                if not isinstance(value, int | float):
                    through_outages("artifacts", self._log, name, value, row)

    def _log(self, name: str, value: Value, row: Row) -> None:
        path = file_name(name)
        match value:
            case str() if value != self._texts.get(name):
                self._upload(f"text/{path}", f"{row.step}.txt", value.encode())
                self._texts[name] = value
            case Image():
                when = {"step": row.step, "timestamp": int(row.time * 1000)}
                self.tracker.log_image(self._run_id, value.pixels, key=path, synchronous=True, **when)
            case Histogram():
                self._upload(f"histograms/{path}", f"{row.step}.json", json.dumps(value._asdict()).encode())
            case Tensor():
                self._upload(f"tensors/{path}", f"{row.step}.npy", value.npy())

    def _upload(self, folder: str, name: str, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, name)
            path.write_bytes(content)
            self.tracker.log_artifact(self._run_id, str(path), folder)
