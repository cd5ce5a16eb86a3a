"""Comet."""

import copy
import functools
import inspect
import io
import itertools
import os
import secrets
import threading
from collections.abc import Sequence
from typing import Any

from cfgutil._metrics.plain import as_float
from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value
from cfgutil._support.extras import require
from cfgutil._support.known_secrets import logger_named
from cfgutil.trackers._base import UNTIL_CLOSED, Backend, Destination, Lag
from cfgutil.trackers._vendor_limits import as_simple, legal_name

_logger = logger_named(__name__)

_LONGEST_NAME = 100
_LONGEST_VALUE = 1000
# Comet keeps the experiment's own name and origin among the Others.
_RESERVED_OTHERS = r"^(?=(Name|Created from|offline_experiment|hasNestedParams)\Z)"
_ASKING_SECS = 15.0
_FLUSH_SECS = 5

_VARIABLES = {
    "auto_output_logging": "COMET_AUTO_LOG_OUTPUT_LOGGER",
    "display_summary_level": "COMET_DISPLAY_SUMMARY_LEVEL",
    "auto_log_co2": "COMET_AUTO_LOG_CO2",
}

# Guards Comet's one "running experiment" for the process.
_starting = threading.Lock()


class CometTracker(Backend):
    """Logs to an experiment of its own, which is `tracker`. With no API key that is a zip under `comet/`."""

    name = "comet"

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        # Both are read at import. Auto-logging would copy in what the other trackers write.
        os.environ.setdefault("COMET_ERROR_TRACKING_ENABLE", "false")
        os.environ.setdefault("COMET_DISABLE_AUTO_LOGGING", "1")
        self._comet = require("comet_ml", extra="comet")
        self._texts: dict[str, str] = {}

    def place(self) -> str:
        if self._destination.options.get("disabled"):
            return "disabled"
        return str(self._comet.get_config("comet.url_override") or "online") if self._is_online else "offline"

    def start(self) -> None:
        self.lag = Lag() if self._is_online else UNTIL_CLOSED  # Offline it fills the zip only at the end.
        arguments = self._start_arguments()
        with _starting:
            # `start` would reuse or end the user's running experiment, so that is hidden during the call.
            running = self._comet.get_running_experiment()
            self._comet.config.set_global_experiment(None)
            try:
                self.tracker = self._comet.start(**arguments)
            finally:
                self._comet.config.set_global_experiment(running)
        if not (self.tracker.alive or self.tracker.disabled):  # It would drop every row without a word.
            raise ConnectionError("Comet could not create the experiment; its own log says why")
        self._keep_id(self.tracker.get_key())

    def _start_arguments(self) -> dict[str, Any]:
        """Options that `comet_ml.start` does not take, such as `tags`, go into its `experiment_config`."""
        taken = inspect.signature(self._comet.start).parameters
        options = self._destination.options
        mode = options.get("mode") or self._comet.get_config("comet.start.mode")
        earlier = None if mode == "create" else self._earlier_id()
        arguments = {
            "project": self._project(self._comet.get_config("comet.project_name")),
            "experiment_key": self._comet.get_config("comet.experiment_key") or earlier,
            **{key: value for key, value in options.items() if key in taken},
            "online": self._is_online,
        }
        if self._destination.is_one_of_many:
            arguments |= {"experiment_key": earlier or secrets.token_hex(16), "mode": "get_or_create"}
        others = {key: value for key, value in options.items() if key not in taken}
        return arguments | {"experiment_config": self._experiment_config(others)}

    @functools.cached_property
    def _is_online(self) -> bool:
        options, settings = self._destination.options, self._comet.get_config()
        chosen = settings.get_bool(options.get("online"), "comet.start.online", default=None)
        if chosen is not None:
            return bool(chosen)
        if self._comet.get_api_key(options.get("api_key"), settings):
            return True
        _logger.warning("Comet has no API key, so it logs offline; `comet upload` sends the result later")
        return False

    def _experiment_config(self, given: dict[str, Any]) -> Any:
        # A saved run is not about this machine.
        may_probe = self._is_online and self.saved is None
        # Comet's capture of the console swaps file descriptors, which two runs at once would tangle.
        quiet = {"auto_output_logging": False, "display_summary_level": 0, "auto_log_co2": may_probe}
        ours = {key: value for key, value in quiet.items() if _VARIABLES[key] not in os.environ}
        config = copy.copy(self._destination.options.get("experiment_config"))
        config = config or self._comet.ExperimentConfig(**ours | {"name": self._destination.name} | given)
        # Comet would record this file as the user's code, and the parsed arguments as a second config.
        defaults: dict[str, Any] = {"name": self._run_name(), "log_code": False, "parse_args": False}
        if not may_probe or self._destination.secret_in_argv:
            # The details hold the command line, and come in part from a cloud metadata service.
            defaults["log_env_details"] = False
        for key, value in defaults.items():
            if getattr(config, key) is None:
                setattr(config, key, value)
        unset = config.offline_directory is None or config.has_default_offline_directory()
        if unset and self._local is not None:
            config.offline_directory = str(self._own_folder())
        return config

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        for key, value in values.items():
            self.tracker.log_parameter(legal_name(key, limit=_LONGEST_NAME), as_simple(value))

    def write(self, rows: Sequence[Row]) -> None:
        for row in rows:
            for name, value in row.values.items():
                self._log(name, value, row.step)

    def _log(self, given_name: str, value: Value, step: int) -> None:
        name = legal_name(given_name, limit=_LONGEST_NAME)
        match value:
            case int() | float():
                self.tracker.log_metric(name, as_float(value), step=step)
            case str() if value != self._texts.get(name):  # Each text is an upload of its own.
                self._texts[name] = value
                self.tracker.log_text(value, step=step, metadata={"name": name})
                other = legal_name(given_name, refused=_RESERVED_OTHERS, limit=_LONGEST_NAME)
                self.tracker.log_other(other, value[:_LONGEST_VALUE])
            case Image():
                self.tracker.log_image(io.BytesIO(value.png()), name=name, step=step)
            case Histogram(edges, counts) if any(counts):
                histogram = self._comet.Histogram()
                histogram.add([low / 2 + high / 2 for low, high in itertools.pairwise(edges)], counts)
                self.tracker.log_histogram_3d(histogram, name=name, step=step)
            case Tensor():
                self.tracker.log_asset(io.BytesIO(value.npy()), file_name=f"{name}.npy", step=step)

    def secs_between_marks(self) -> float:
        return _ASKING_SECS

    def has_delivered(self) -> bool:
        """Past its rate limit the client holds rows in memory, for any length of time."""
        return self._flush(_FLUSH_SECS)

    def _flush(self, seconds: int | None) -> bool:
        return not self._is_online or self.tracker.disabled or bool(self.tracker.flush(seconds))

    def finish(self) -> None:
        has_delivered = self._flush(None)
        self.tracker.end()
        if not has_delivered:
            raise TimeoutError("Comet has not taken all rows")

    def files_for_bucket(self) -> list[str]:
        return self._own_files()
