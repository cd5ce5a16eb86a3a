"""What a tracker is."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._metrics.row import Row
from cfgutil._support.atomic import write_atomically


class Tracker:
    """A destination for a run's config and metrics, in the shape of Accelerate's `GeneralTracker`.

    A run calls the methods in the order below, one at a time, on a thread that it keeps for this
    tracker. Override those that you need.

    >>> class Best(Tracker):
    ...     name = "best"
    ...     accuracy = 0.0
    ...     def log(self, values, step):
    ...         self.accuracy = max(self.accuracy, values.get("accuracy", 0.0))
    >>> import cfgutil
    >>> with cfgutil.Run(trackers=[Best()], console_secs=None) as run:
    ...     run.log({"accuracy": 0.9})
    >>> run.trackers["best"].accuracy
    0.9
    """

    name: str
    """The key in `run.trackers`."""
    requires_logging_directory: bool = False
    """Whether a run with no directory refuses this tracker."""
    tracker: Any = None
    """The vendor's own object."""

    def start(self) -> None:
        """Connect."""

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        """Keep the config, which is flat, with dotted keys."""

    def log(self, values: dict[str, Any], step: int) -> None:
        """Keep one step's numbers and text."""

    def finish(self) -> None:
        """Write what is pending and let go."""


class Destination(NamedTuple):
    """What a built-in tracker is told about its run."""

    directory: Path | None
    name: str | None
    project: str | None
    options: dict[str, Any]
    """For the vendor's own start call."""
    secret_in_argv: bool = False
    """Whether the vendor must be kept from recording the command line."""


class Backend(Tracker):
    """A built-in tracker. It takes whole rows, in batches, so it also gets their times and media."""

    failed = False
    """Set before `finish` if the run did not end well."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._directory = None if destination.directory is None else destination.directory.absolute()
        folder_name = None if self._directory is None else self._directory.name
        self._run_name = destination.name or folder_name

    def write(self, rows: Sequence[Row]) -> None:
        raise NotImplementedError

    def log(self, values: dict[str, Any], step: int) -> None:
        self.write([Row(step, time.time(), values)])

    def _folder(self) -> Path:
        """This tracker's own folder in the run's directory, made on first use."""
        assert self._directory is not None
        folder = self._directory / self.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _earlier_id(self) -> str | None:
        """What the vendor called this run before a restart."""
        if self._directory is None:
            return None
        path = self._folder() / "run_id"
        if not path.exists():
            return None
        return path.read_text(encoding="utf-8").strip() or None

    def _keep_id(self, run_id: str) -> None:
        if self._directory is not None:
            write_atomically(self._folder() / "run_id", f"{run_id}\n")
