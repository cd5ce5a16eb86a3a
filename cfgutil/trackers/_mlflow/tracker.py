"""The tracker: the run at MLflow, its parameters and its metrics."""

import functools
import itertools
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cfgutil._metrics.plain import as_float
from cfgutil._metrics.row import Histogram, Row
from cfgutil._support.extras import require
from cfgutil.trackers._base import UNTIL_CLOSED, Backend, DefaultProject, Destination
from cfgutil.trackers._mlflow import database
from cfgutil.trackers._mlflow.artifacts import Artifacts
from cfgutil.trackers._mlflow.names import key_refuses
from cfgutil.trackers._mlflow.outages import once_it_is_free, through_outages
from cfgutil.trackers._vendor_limits import as_text, legal_name, statistics

_LONGEST_VALUE = 6000
_DATABASE = "mlflow/mlflow.db"
_STATUSES = {"failed": "FAILED", "interrupted": "KILLED", "running": "RUNNING"}

# Alembic, which lays out MLflow's database, keeps its state in module globals.
_connecting = threading.Lock()
# As in MLflow itself, MLFLOW_RUN_ID serves the first run of a process only. This has that run's folder.
_taken_ids: dict[str, object] = {}


class MlflowTracker(Backend):
    """Logs to the server that the user names, or else to `mlflow/mlflow.db`.

    `tracker` is the `MlflowClient`, and `run_id` names the run to it. MLflow's "active run" is left alone.
    """

    name = "mlflow"
    takes_repeats = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        self._mlflow = require("mlflow", extra="mlflow")
        self._options = dict(destination.options)
        uri = self._options.pop("tracking_uri", None)
        if uri is None and (self._mlflow.is_tracking_uri_set() or os.environ.get("MLFLOW_RUN_ID")):
            uri = self._mlflow.get_tracking_uri()
        self._uri: str | None = None if uri is None else os.fspath(uri)
        self.requires_logging_directory = self._uri is None
        if self._uri is None:
            require("alembic", extra="mlflow")
        self._artifacts = Artifacts(destination, self.place())
        self._refused = key_refuses()
        self._insist = functools.partial(through_outages, "metrics")
        self._tags: dict[str, str] = {}

    def place(self) -> str:
        return "" if self._uri is None else str(database.path_in(self._uri) or self._uri)

    def companion(self) -> Backend | None:
        return None if self._uri is None else self._artifacts

    def start(self) -> None:
        run_id = None
        try:
            with _connecting:
                self.tracker = self._connect()
            run_id = once_it_is_free(lambda: self._continued_run() or self._new_run())
        finally:
            self._artifacts.join(self.tracker, run_id)
        self.run_id: str = run_id
        self._keep_id(run_id)

    def _connect(self) -> Any:
        if self._uri is None:
            return self._mlflow.MlflowClient(database.uri_of(self._own_database()))
        path = database.path_in(self._uri)
        if path is not None:
            database.create(path)
        return self._mlflow.MlflowClient(self._uri)

    def _own_database(self) -> Path:
        assert self._folder is not None and self._local is not None
        root = (self._own_folder() / "artifacts").as_uri()
        path = self._local / _DATABASE
        if self._is_in_bucket:
            self.lag = UNTIL_CLOSED
            if self._folder.has(_DATABASE):
                self._folder.download(_DATABASE, path)
        database.create(path)
        database.point_artifacts_at(path, root)
        return path

    def _continued_run(self) -> str | None:
        run_id = self._chosen_id()
        if run_id is None:
            earlier = self._earlier_id()
            if earlier and self._is_live(earlier):
                run_id = earlier
        if run_id is not None and self.saved is None:
            self.tracker.update_run(run_id, status="RUNNING")
        return run_id

    def _chosen_id(self) -> str | None:
        if self._destination.is_one_of_many:
            return None
        chosen: str | None = self._options.get("run_id")
        variable = os.environ.get("MLFLOW_RUN_ID")
        if chosen or not variable:
            return chosen
        taker = self._folder or object()
        return variable if _taken_ids.setdefault(variable, taker) == taker else None

    def _is_live(self, run_id: str) -> bool:
        """False if the run was deleted, or is on another server."""
        try:
            return bool(self.tracker.get_run(run_id).info.lifecycle_stage == "active")
        except self._mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _new_run(self) -> str:
        started = _milliseconds(self.saved and self.saved.started)
        arguments = {"run_name": self._run_name(), "start_time": started, **self._options}
        arguments.pop("run_id", None)
        tags = {key: str(value) for key, value in (arguments.get("tags") or {}).items()}
        description = arguments.pop("description", None)
        if description:
            tags["mlflow.note.content"] = description
        experiment = arguments.pop("experiment_name", None)
        experiment_id = arguments.get("experiment_id") or self._experiment_id(experiment)
        run = self.tracker.create_run(**arguments | {"experiment_id": experiment_id, "tags": tags})
        return str(run.info.run_id)

    def _experiment_id(self, option: str | None) -> str:
        project = self._destination.project
        is_given = option or (project and not isinstance(project, DefaultProject))
        variable = os.environ.get("MLFLOW_EXPERIMENT_ID")
        if variable and self._uri and not is_given:
            return variable
        name = option or self._project(os.environ.get("MLFLOW_EXPERIMENT_NAME")) or "cfgutil"
        if self.tracker.get_experiment_by_name(name) is None:
            artifacts = None if self._uri else (self._own_folder() / "artifacts").as_uri()
            try:
                self.tracker.create_experiment(name, artifacts)
            except self._mlflow.MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another trial may have been quicker.
                    raise
        return str(self.tracker.get_experiment_by_name(name).experiment_id)

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        stored = self._insist(self.tracker.get_run, self.run_id).data.params
        params, tags = [], []
        for key, value in values.items():
            text = as_text(value)[:_LONGEST_VALUE]
            name = self._version_for(key, text, stored)
            params.append(self._mlflow.entities.Param(name, text))
            if name != self._key(key):
                tags.append(self._mlflow.entities.RunTag(self._key(f"current/{key}"), text))
        self._insist(self.tracker.log_batch, self.run_id, params=params, tags=tags)

    def _version_for(self, key: str, text: str, stored: Mapping[str, str]) -> str:
        """A parameter cannot change, so a new `lr` is stored as `lr v2`. The highest is the current one."""
        name = self._key(key)
        for version in itertools.count(2):
            following = self._key(f"{key} v{version}")
            if following not in stored:
                break
            name = following
        return name if stored.get(name, text) == text else following

    def write(self, rows: Sequence[Row]) -> None:
        entities = self._mlflow.entities
        metrics = [
            entities.Metric(self._key(name), as_float(number), _milliseconds(row.time), row.step)
            for row in rows
            for name, number in _numbers(row)
        ]
        latest = {name: text for row in rows for name, text in row.values.items() if isinstance(text, str)}
        changed = {name: text for name, text in latest.items() if text != self._tags.get(name)}
        tags = [entities.RunTag(self._key(name), text[:_LONGEST_VALUE]) for name, text in changed.items()]
        # The client splits this into batches that a server takes, and the server ignores a repeat.
        self._insist(self.tracker.log_batch, self.run_id, metrics=metrics, tags=tags, synchronous=True)
        self._tags |= changed
        if self.companion() is None:
            self._artifacts.write(rows)

    def _key(self, name: str) -> str:
        return legal_name(name, refused=self._refused)

    def finish(self) -> None:
        ended = _milliseconds(self.saved and self.saved.ended)
        self._insist(self.tracker.set_terminated, self.run_id, _STATUSES.get(self.status, "FINISHED"), ended)
        if self.lag is UNTIL_CLOSED:
            assert self._local is not None
            database.point_artifacts_at(self._local / _DATABASE, f"{self._folder}/mlflow/artifacts")

    def files_for_bucket(self) -> list[str]:
        """The store goes last, so that it points at nothing that is missing."""
        return sorted(self._own_files(), key=_DATABASE.__eq__) if self._uri is None else []


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1000)


def _numbers(row: Row) -> Iterator[tuple[str, float]]:
    for name, value in row.values.items():
        if isinstance(value, int | float):
            yield name, value
        elif isinstance(value, Histogram):
            yield from statistics(name, value).items()
