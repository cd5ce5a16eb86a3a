"""What a tracker is."""

import math
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._folders import open_folder
from cfgutil._metrics.row import Row

_DISK_MARK_SECS = 1.0
_BUCKET_MARK_SECS = 10.0

StoredRows = Callable[[int], Collection[tuple[int, float]]]
"""It gives the step and the time of each of the run's rows from a position on, in order."""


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

    def log_media(self, values: dict[str, Any], step: int) -> None:
        """Keep one step's images, histograms and tensors, which come as `read_run` gives them."""

    def finish(self) -> None:
        """Write what is pending and let go."""


class DefaultProject(str):
    """A project's name that the user did not choose for this call, so a vendor's variable comes first."""


class Destination(NamedTuple):
    """What a built-in tracker is told about its run."""

    directory: str | os.PathLike[str] | None
    name: str | None
    project: str | None
    options: dict[str, Any]
    """For the vendor's own start call."""
    secret_in_argv: bool = False
    """Whether the vendor must be kept from recording the command line."""
    is_one_of_many: bool = False
    """Whether other runs get the same options and variables, as trials do. An id in those is then ignored."""
    odd_settings: Callable[[], Collection[str]] = frozenset
    """Gives the settings that are text or a bool here, and may have another type in a run beside this one."""


class Saved(NamedTuple):
    """When a saved run started and ended, in seconds since the epoch, as far as is known."""

    started: float | None
    ended: float | None


class Lag(NamedTuple):
    """How much of what a tracker has been given may still be lost with the process."""

    secs: float = 0.0
    bytes: int = 0


UNTIL_CLOSED = Lag(math.inf)


class Backend(Tracker):
    """A built-in tracker. It takes whole rows, in batches, so it also gets their times and media.

    A run keeps a position for it, with a *mark*: plain data by which the tracker can tell, after a restart,
    whether it still holds the rows before that position.
    """

    keeps_files = False
    """Whether it writes the rows into the run's own folder. It then starts from the first row."""
    takes_repeats = False
    """Whether it can be given the whole run again, and still hold each row once."""
    mirrors_history = False
    """Whether it holds only the points that count. It then has `enter_attempt` and `take_back`."""
    nests_config = False
    """Whether `store_init_configuration` wants sections as dicts, and not dotted keys."""
    hang_hint = ""
    """The likely cause, if a call does not return."""
    lag = Lag()
    continues = False
    """Set by `start`: whether it holds the rows that the mark stands for."""
    status = "finished"
    """The run's status, set before `finish`."""
    saved: Saved | None = None
    """Set if the run is a saved one, which is being synced."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._folder = None if destination.directory is None else open_folder(destination.directory)
        self._local = None if self._folder is None else self._folder.local
        self._mark: Any = None
        self._may_continue = True
        self._stored_rows: StoredRows = lambda position: ()

    def place(self) -> str:
        """Which of the vendor's stores it writes to. Each has a position of its own."""
        return ""

    def attach(self, local: Path, mark: Any, stored_rows: StoredRows, *, anew: bool = False) -> None:
        """Called before `start`, if the run has a folder.

        `local` is that folder, or for a bucket a private one on the disk. `mark` is None if there is no
        position. `stored_rows` is for finding rows again. With `anew`, no earlier run at the vendor is
        continued.
        """
        self._local = local
        self._mark = mark
        self._stored_rows = stored_rows
        self._may_continue = not anew

    def companion(self) -> "Backend | None":
        """A part of this tracker that may be slow or broken by itself, and so gets a thread of its own."""
        return None

    def enter_attempt(self, highest: Mapping[str, int], *, is_addition: bool) -> None:
        """The next rows are of one attempt. Before it, the metrics have points up to the `highest` steps."""

    def take_back(self, position: int, above: int) -> None:
        """Remove the rows from this position on. Those that stay all have steps below `above`."""

    def write(self, rows: Sequence[Row]) -> None:
        raise NotImplementedError

    def log(self, values: dict[str, Any], step: int) -> None:
        self.write([Row(step, time.time(), values)])

    def secs_between_marks(self) -> float:
        return _BUCKET_MARK_SECS if self._is_in_bucket else _DISK_MARK_SECS

    def has_delivered(self) -> bool:
        """False if the vendor's client says that some of the rows so far have not arrived."""
        return True

    def mark(self) -> Any:
        """The mark for the rows so far. It is also asked for after `finish`."""
        return self._mark

    def files_for_bucket(self) -> Iterable[str]:
        """The local files that a run in a bucket keeps. They are sent after `finish`."""
        return ()

    @property
    def _is_in_bucket(self) -> bool:
        return self._folder is not None and self._folder.local is None

    def _project(self, variable: str | None) -> str | None:
        """The project that the user passed, else the one in the vendor's `variable`, else the default."""
        project = self._destination.project
        if isinstance(project, DefaultProject):
            return variable or str.__str__(project)
        return project or variable

    def _run_name(self, variable: str | None = None) -> str | None:
        """The user's name for it, else the vendor's `variable`, else the last one, else the folder's."""
        earlier: str | None = None if self._mark is None else self._mark["name"]
        folder_name = None if self._folder is None else self._folder.name
        return self._destination.name or variable or earlier or folder_name

    def _own_folder(self) -> Path:
        """This tracker's folder on the disk, made on first use."""
        assert self._local is not None
        folder = self._local / self.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _own_files(self) -> list[str]:
        assert self._local is not None
        paths = (path for path in self._own_folder().rglob("*") if path.is_file() and not path.is_symlink())
        return sorted(path.relative_to(self._local).as_posix() for path in paths)

    def _earlier_id(self) -> str | None:
        """What the vendor called this run before a restart."""
        if self._folder is None or not self._may_continue:
            return None
        if self._mark is not None:
            return str(self._mark["id"])
        try:
            return self._folder.read(f"{self.name}/run_id").decode().strip() or None
        except FileNotFoundError:
            return None

    def _keep_id(self, run_id: str, **more: Any) -> None:
        """Make the vendor's run the mark. `more` is whatever else the next attempt needs to find it."""
        self.continues = self._mark is None or self._mark["id"] == run_id
        self._mark = {"id": run_id, "name": self._run_name(), **more}
        if self._folder is not None:
            self._folder.write(f"{self.name}/run_id", f"{run_id}\n")
