"""What a tracker is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._row import Row


class Tracker:
    """A destination for a run's config and metrics, in the shape of Accelerate's `GeneralTracker`."""

    name: str
    requires_logging_directory: bool = False

    @property
    def tracker(self) -> Any:
        """The vendor's own object."""
        return None

    def start(self) -> None:
        """Connect, before anything else is called."""

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        """Keep the config, which is flat, with dotted keys."""

    def log(self, values: dict[str, Any], step: int) -> None:
        """Keep one step's numbers and text."""

    def finish(self) -> None:
        """Write what is pending and let go."""


class Destination(NamedTuple):
    """What a built-in tracker is told about its run. `options` go to the vendor's own start call."""

    directory: Path | None
    name: str | None
    project: str | None
    options: dict[str, Any]


class Backend(Tracker):
    """A built-in tracker. It takes whole rows, in batches, so it also gets their times and media."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    def write(self, rows: Sequence[Row]) -> None:
        raise NotImplementedError
