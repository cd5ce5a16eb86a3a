"""MLflow."""

import functools
import itertools
import json
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cfgutil._metrics.plain import as_float
from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value
from cfgutil._support.atomic import write_atomically
from cfgutil._support.extras import require
from cfgutil.trackers._base import Backend, Destination
from cfgutil.trackers._vendor_limits import as_text, legal_name, statistics

# A name must be a relative path in normal form. Tags under "mlflow." are MLflow's own.
_NOT_NORMAL = r"^/|/\Z|/(?=/)|(?<![^/])\.(?=\.|/|\Z)|(?<=^mlflow)\."
_KEY_REFUSES = rf"[^\w./ :-]|{_NOT_NORMAL}"
_FILE_REFUSES = rf"[^A-Za-z0-9_./ -]|{_NOT_NORMAL}"
_LONGEST_FILE_NAME = 120
_LONGEST_VALUE = 6000
_RETRY_SECS = 1.0

# Alembic, which lays out MLflow's database, keeps its state in module globals.
_connecting = threading.Lock()


class MlflowTracker(Backend):
    """Logs to the server that the user names, or else to `mlflow/mlflow.db`.

    `tracker` is the `MlflowClient`, and `run_id` names the run to it. MLflow's "active run" is left alone.
    """

    name = "mlflow"

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        self._mlflow = require("mlflow", extra="mlflow")
        self._options = dict(destination.options)
        self._uri = self._options.pop("tracking_uri", None)
        if self._uri is None and self._mlflow.is_tracking_uri_set():
            self._uri = self._mlflow.get_tracking_uri()
        self.requires_logging_directory = self._uri is None
        if self._uri is None:
            require("alembic", extra="mlflow")
        self._texts: dict[str, str] = {}

    def start(self) -> None:
        with _connecting:
            self.tracker = self._mlflow.MlflowClient(self._uri or self._local_database())
        self.run_id: str = self._continued_run() or self._new_run()
        self._keep_id(self.run_id)

    def _local_database(self) -> str:
        # MLflow never closes a pool's connections, and a sweep would run out of file descriptors.
        os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
        path = self._folder() / "mlflow.db"
        if not path.exists():
            write_atomically(path, _empty_database())
        return _sqlite_uri(path)

    def _continued_run(self) -> str | None:
        run_id: str | None = self._options.get("run_id")
        if run_id is None:
            earlier = self._earlier_id()
            if earlier and self._is_live(earlier):
                run_id = earlier
        if run_id is not None:
            self.tracker.update_run(run_id, status="RUNNING")
        return run_id

    def _is_live(self, run_id: str) -> bool:
        """False if the run was deleted, or is on another server."""
        try:
            return bool(self.tracker.get_run(run_id).info.lifecycle_stage == "active")
        except self._mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _new_run(self) -> str:
        arguments = {"run_name": self._run_name, **self._options}
        arguments.pop("run_id", None)
        tags = {key: str(value) for key, value in (arguments.get("tags") or {}).items()}
        description = arguments.pop("description", None)
        if description:
            tags["mlflow.note.content"] = description
        experiment = arguments.pop("experiment_name", self._destination.project)
        experiment_id = arguments.get("experiment_id") or self._experiment_id(experiment)
        run = self.tracker.create_run(**arguments | {"experiment_id": experiment_id, "tags": tags})
        return str(run.info.run_id)

    def _experiment_id(self, name: str | None) -> str:
        chosen = os.environ.get("MLFLOW_EXPERIMENT_ID")
        if chosen and self._uri and not name:
            return chosen
        name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "cfgutil"
        if self.tracker.get_experiment_by_name(name) is None:
            artifacts = None if self._uri else (self._folder() / "artifacts").as_uri()
            try:
                self.tracker.create_experiment(name, artifacts)
            except self._mlflow.MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another trial may have been quicker.
                    raise
        return str(self.tracker.get_experiment_by_name(name).experiment_id)

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        stored = _retry_until_answered(self.tracker.get_run, self.run_id).data.params
        params = []
        for key, value in values.items():
            text = as_text(value)[:_LONGEST_VALUE]
            name = next(name for name in _versions(key) if stored.get(name, text) == text)
            params.append(self._mlflow.entities.Param(name, text))
        _retry_until_answered(self.tracker.log_batch, self.run_id, params=params)

    def write(self, rows: Sequence[Row]) -> None:
        metrics = []
        for row in rows:
            milliseconds = int(row.time * 1000)
            for name, number in _numbers(row):
                key = legal_name(name, refused=_KEY_REFUSES)
                metrics.append(self._mlflow.entities.Metric(key, as_float(number), milliseconds, row.step))
        # The client splits this into batches that a server takes, and the server ignores a repeat.
        _retry_until_answered(self.tracker.log_batch, self.run_id, metrics=metrics)
        for row in rows:
            for name, value in row.values.items():
                _retry_until_answered(self._log_artifact, name, value, row.step)

    def _log_artifact(self, name: str, value: Value, step: int) -> None:
        if isinstance(value, int | float):
            return
        path = legal_name(name, refused=_FILE_REFUSES, limit=_LONGEST_FILE_NAME)
        match value:
            case str() if value != self._texts.get(name):
                self.tracker.set_tag(
                    self.run_id, legal_name(name, refused=_KEY_REFUSES), value[:_LONGEST_VALUE]
                )
                self._upload(f"text/{path}", f"{step}.txt", value.encode())
                self._texts[name] = value
            case Image(pixels):
                require("PIL", extra="mlflow")
                self.tracker.log_image(self.run_id, pixels, key=path, step=step, synchronous=True)
            case Histogram():
                self._upload(f"histograms/{path}", f"{step}.json", json.dumps(value._asdict()).encode())
            case Tensor():
                self._upload(f"tensors/{path}", f"{step}.npy", value.npy())

    def _upload(self, folder: str, file_name: str, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, file_name).write_bytes(content)
            self.tracker.log_artifact(self.run_id, os.path.join(scratch, file_name), folder)

    def finish(self) -> None:
        status = "FAILED" if self.failed else "FINISHED"
        _retry_until_answered(self.tracker.set_terminated, self.run_id, status)


def _numbers(row: Row) -> Iterator[tuple[str, float]]:
    for name, value in row.values.items():
        if isinstance(value, int | float):
            yield name, value
        elif isinstance(value, Histogram):
            yield from statistics(name, value).items()


def _versions(key: str) -> Iterator[str]:
    """A parameter cannot change, so after a restart with another config, `lr` is joined by `lr v2`."""
    for version in itertools.count(1):
        yield legal_name(key if version == 1 else f"{key} v{version}", refused=_KEY_REFUSES)


def _retry_until_answered(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call until the server answers; the client alone gives up after four minutes, and loses the rows.

    The run decides how many rows to hold meanwhile, and how long to wait at its end.
    """
    from requests.exceptions import ChunkedEncodingError, ConnectionError, RetryError, Timeout

    outages = (ChunkedEncodingError, ConnectionError, RetryError, Timeout)
    while True:
        try:
            return call(*args, **kwargs)
        except Exception as error:
            if not isinstance(error.__context__, outages):
                raise
        time.sleep(_RETRY_SECS)


@functools.cache
def _empty_database() -> bytes:
    """The content of a new database, made once in a temporary folder.

    MLflow's migrations take seconds, and a kill in the middle of them would ruin the run's own file.
    """
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "empty.db")
        require("mlflow", extra="mlflow").MlflowClient(_sqlite_uri(path))
        return path.read_bytes()


def _sqlite_uri(path: Path) -> str:
    return str(require("sqlalchemy", extra="mlflow").URL.create("sqlite", database=str(path)))
