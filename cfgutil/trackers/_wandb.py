"""Weights & Biases."""

import io
import os
import re
import secrets
import threading
from collections.abc import Sequence
from typing import Any

from cfgutil._metrics.plain import as_float
from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value
from cfgutil._support.extras import require
from cfgutil._support.known_secrets import logger_named
from cfgutil._support.patience import wait_for
from cfgutil.trackers._base import UNTIL_CLOSED, Backend, Destination, Lag
from cfgutil.trackers._vendor_limits import as_simple, legal_name

_logger = logger_named(__name__)

# W&B drops a row whose own step is lower than the last, so ours is a metric that serves as the x axis.
_STEP = "global_step"
_RESERVED = rf"^(?=({_STEP}|_step|_runtime|_timestamp|_wandb)\Z)"
_PROJECT_REFUSES = r"[/\\#?%:]"
_MOST_TABLE_CELLS = 10_000
_OFFLINE = ("offline", "dryrun")
# The client sends what it has every 15 seconds, and writes its offline file in blocks of 32 KiB.
_BLOCK_BYTES = 32 << 10
_ONLINE_LAG = Lag(secs=45)
_OFFLINE_LAG = Lag(secs=5, bytes=_BLOCK_BYTES)
_HEAD_BYTES = 7
_LAST_BLOCK_SECS = 10
_LOOKUP_SECS = 10
_DELETED = re.compile(r"HTTP 409|previously created and deleted")

# `wandb.init` works on state that the whole process shares.
_starting = threading.Lock()


class WandbTracker(Backend):
    """Logs to a W&B run of its own, whatever others are open. `tracker` is that `wandb.Run`."""

    name = "wandb"
    nests_config = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        self._wandb = require("wandb", extra="wandb")
        self._options = dict(destination.options)
        given = self._options.pop("settings", None) or {}
        if isinstance(given, self._wandb.Settings):
            given = {key: getattr(given, key) for key in given.model_fields_set}
        self._given_settings: dict[str, Any] = dict(given)
        if destination.is_one_of_many:
            self._options.pop("id", None)
            self._given_settings.pop("run_id", None)

    def place(self) -> str:
        mode = self._setting("mode")
        if mode in _OFFLINE:
            return "offline"
        return "disabled" if mode == "disabled" else str(self._setting("base_url"))

    def _setting(self, name: str) -> Any:
        given = self._options.get(name) or self._given_settings.get(name)
        with _starting:
            return given or getattr(self._wandb.setup().settings, name)

    def start(self) -> None:
        is_offline = self.place() == "offline"
        self.lag = _OFFLINE_LAG if is_offline else _ONLINE_LAG
        if is_offline and self._is_in_bucket:
            self.lag = UNTIL_CLOSED
        self.tracker = self._open_run(self._settings(is_offline=is_offline))
        self._keep_id(self.tracker.id, project=self._asked_project, path=self.tracker.path)
        self.tracker.define_metric(_STEP, hidden=True)
        self.tracker.define_metric("*", step_metric=_STEP)

    def _open_run(self, settings: dict[str, Any]) -> Any:
        earlier = self._earlier_id()
        self._asked_project = self._options.get("project") or self._legal_project()
        if self._mark is not None:
            # An id means something in one project only, and a later evaluation need not name that again.
            self._asked_project = self._asked_project or self._mark["project"]
            earlier = earlier if self._asked_project == self._mark["project"] else None
        chosen = self._chosen_identity()
        if chosen is not None:
            return self._init(settings, **chosen)
        if earlier and os.environ.get("WANDB_RESUME") != "never":
            resumed = self._resumed(earlier, settings)
            if resumed is not None:
                return resumed
        if not self._destination.is_one_of_many:
            return self._init(settings)
        # Otherwise W&B would take these two from the variables, which the other runs share.
        return self._init(settings, id=secrets.token_hex(4), resume="allow")

    def _legal_project(self) -> str | None:
        project = self._project(self._given_settings.get("project") or os.environ.get("WANDB_PROJECT"))
        return project and re.sub(_PROJECT_REFUSES, "-", project)[:128]

    def _chosen_identity(self) -> dict[str, Any] | None:
        """The arguments that leave it to the user's options and variables which run this is, if they say."""
        if self._is_set("fork_from") or self._is_set("resume_from"):
            return {"id": secrets.token_hex(4)} if self._destination.is_one_of_many else {}
        run_id = (
            self._options.get("id") or self._given_settings.get("run_id") or os.environ.get("WANDB_RUN_ID")
        )
        if not run_id or self._destination.is_one_of_many:
            return None
        return {"id": run_id, "resume": os.environ.get("WANDB_RESUME", "allow")}

    def _is_set(self, name: str) -> bool:
        return name in self._options or name in self._given_settings or f"WANDB_{name.upper()}" in os.environ

    def _resumed(self, run_id: str, settings: dict[str, Any]) -> Any:
        """The earlier run, or None if it was deleted at W&B, which then refuses its id for good."""
        try:
            if not self._is_missing():
                return self._init(settings, id=run_id, resume="allow")
        except self._wandb.errors.CommError as error:
            if not _DELETED.search(str(error)):
                raise
        _logger.warning("The run %s was deleted at W&B, so a new one is started there", run_id)
        return None

    def _is_missing(self) -> bool:
        """This is asked first because `wandb.init` retries a refused id for 90 seconds."""
        place = self.place()
        if self._mark is None or place in ("offline", "disabled"):
            return False
        try:
            with _starting:
                api = self._wandb.Api({"base_url": place}, _LOOKUP_SECS, self._given_settings.get("api_key"))
            api.run(self._mark["path"])
        except Exception as error:  # Any other trouble is for `wandb.init` to meet and report.
            return "Could not find run" in str(error)
        return False

    def _init(self, settings: dict[str, Any], **identity: Any) -> Any:
        ours = {
            "dir": os.environ.get("WANDB_DIR") or self._local,
            "name": self._run_name(os.environ.get("WANDB_NAME")),
            "project": self._asked_project,
            "reinit": "create_new",
        }
        with _starting:
            return self._wandb.init(**ours | identity | self._options, settings=settings)

    def _settings(self, *, is_offline: bool) -> dict[str, Any]:
        # Looking at the machine includes asking cloud metadata services, even when offline. And a saved run
        # is not about this machine.
        probes = ("x_disable_meta", "x_disable_machine_info", "x_disable_stats")
        ours: dict[str, Any] = {}
        if is_offline or self.saved is not None:
            ours = {key: True for key in probes if f"WANDB_{key.upper()}" not in os.environ}
        if self.saved is not None:
            ours |= {"console": "off", "disable_git": True, "x_save_requirements": False}
        if self._destination.secret_in_argv:
            ours["x_disable_meta"] = True
        return ours | self._given_settings

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        self.tracker.config.update(_config_entry(values), allow_val_change=True)

    def write(self, rows: Sequence[Row]) -> None:
        for row in rows:
            entries = {_key(name, value): self._entry(value) for name, value in row.values.items()}
            self.tracker.log({**entries, _STEP: row.step, "_timestamp": row.time})

    def _entry(self, value: Value) -> Any:
        match value:
            case Image():
                import PIL.Image

                return self._wandb.Image(PIL.Image.open(io.BytesIO(value.png())))
            case Histogram(edges, counts):
                return self._wandb.Histogram(np_histogram=(counts, edges))
            case Tensor(array) if 0 < array.size <= _MOST_TABLE_CELLS and array.dtype.kind in "biuf":
                width = array.shape[-1] if array.ndim > 1 else 1
                columns = [str(number) for number in range(width)]
                return self._wandb.Table(columns=columns, data=array.reshape(-1, width).tolist())
            case Tensor():
                return str(value)
            case int() if abs(value) >= 2**63:
                return as_float(value)
        return value

    def finish(self) -> None:
        file = self.tracker.settings.sync_file if self.place() == "offline" else None
        self.tracker.finish(exit_code=int(self.status in ("failed", "interrupted")))
        if file is not None:
            _wait_for_last_block(file)

    def files_for_bucket(self) -> list[str]:
        return self._own_files() if self.lag is UNTIL_CLOSED else []


def _wait_for_last_block(file: str) -> None:
    """Older clients write the end of an offline file only after `finish` has returned."""
    wait_for(lambda: os.path.getsize(file) % _BLOCK_BYTES not in (0, _HEAD_BYTES), _LAST_BLOCK_SECS)


def _config_entry(value: Any) -> Any:
    """W&B's filters take a dot for a step into a section, so they cannot find a key that has one."""
    if isinstance(value, dict):
        return {
            legal_name(key, refused=r"\.|^(?=_wandb\Z)"): _config_entry(item) for key, item in value.items()
        }
    return value if isinstance(value, list | None) else as_simple(value)


def _key(name: str, value: Value) -> str:
    if isinstance(value, Image | Tensor):
        # W&B names a file after the key, and a letter may take four of a file name's 255 bytes.
        return legal_name(name, refused=rf"{_RESERVED}|[^\w./ @-]", limit=90 if name.isascii() else 48)
    return legal_name(name, refused=_RESERVED)
