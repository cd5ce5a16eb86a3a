"""Weights & Biases."""

import io
import os
import re
import threading
from collections.abc import Sequence
from typing import Any

from cfgutil._metrics.plain import as_float
from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value
from cfgutil._support.extras import require
from cfgutil.trackers._base import Backend, Destination
from cfgutil.trackers._vendor_limits import as_simple, legal_name

# W&B drops a row whose own step is lower than the last, so ours is a metric that serves as the x axis.
_STEP = "global_step"
_RESERVED = rf"^(?=({_STEP}|_step|_runtime|_timestamp|_wandb)\Z)"
_PROJECT_REFUSES = r"[/\\#?%:]"
_MOST_TABLE_CELLS = 10_000

# `wandb.init` works on state that the whole process shares.
_starting = threading.Lock()


class WandbTracker(Backend):
    """Logs to a W&B run of its own, whatever others are open. `tracker` is that `wandb.Run`."""

    name = "wandb"

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        self._wandb = require("wandb", extra="wandb")

    def start(self) -> None:
        with _starting:
            self.tracker = self._wandb.init(**self._init_arguments())
        self._keep_id(self.tracker.id)
        self.tracker.define_metric(_STEP, hidden=True)
        self.tracker.define_metric("*", step_metric=_STEP)

    def _init_arguments(self) -> dict[str, Any]:
        options = self._destination.options
        project = self._destination.project
        ours = {
            "dir": self._directory,
            "name": self._destination.name or os.environ.get("WANDB_NAME") or self._run_name,
            "project": project and re.sub(_PROJECT_REFUSES, "-", project)[:128],
            "reinit": "create_new",
        }
        if not options.keys() & {"fork_from", "resume_from"}:
            earlier = os.environ.get("WANDB_RUN_ID") or self._earlier_id()
            ours |= {"id": earlier, "resume": earlier and os.environ.get("WANDB_RESUME", "allow")}
        return ours | options | {"settings": self._settings()}

    def _settings(self) -> dict[str, Any]:
        options = self._destination.options
        given = options.get("settings") or {}
        if isinstance(given, self._wandb.Settings):
            given = {key: getattr(given, key) for key in given.model_fields_set}
        mode = options.get("mode") or given.get("mode") or self._wandb.setup().settings.mode
        # Looking at the machine includes asking cloud metadata services, even when offline.
        probes = ("x_disable_meta", "x_disable_machine_info", "x_disable_stats")
        ours = {}
        if mode in ("offline", "dryrun"):
            ours = {key: True for key in probes if f"WANDB_{key.upper()}" not in os.environ}
        if self._destination.secret_in_argv:
            ours["x_disable_meta"] = True
        return ours | given

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        settings = {
            key: value if isinstance(value, list | dict | None) else as_simple(value)
            for key, value in values.items()
        }
        self.tracker.config.update(settings, allow_val_change=True)

    def write(self, rows: Sequence[Row]) -> None:
        for row in rows:
            entries = {_key(name, value): self._entry(value) for name, value in row.values.items()}
            self.tracker.log({**entries, _STEP: row.step, "_timestamp": row.time})

    def _entry(self, value: Value) -> Any:
        match value:
            case Image():
                pillow = require("PIL.Image", extra="wandb")
                return self._wandb.Image(pillow.open(io.BytesIO(value.png())))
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
        self.tracker.finish(exit_code=int(self.failed))


def _key(name: str, value: Value) -> str:
    if isinstance(value, Image | Tensor):
        # W&B names a file after the key, and a letter may take four of a file name's 255 bytes.
        return legal_name(name, refused=rf"{_RESERVED}|[^\w./ @-]", limit=90 if name.isascii() else 48)
    return legal_name(name, refused=_RESERVED)
