"""Reading runs back, whether they are finished, interrupted or still being written."""

import functools
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from cfgutil._folders import open_folder, surveying
from cfgutil._metrics.row import Histogram, as_read
from cfgutil._run.read.stored_run import StoredRun, for_each, open_or_skip, open_stored, run_folders
from cfgutil._run.store.row_format import MediaFile
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.text import closest, printable

if TYPE_CHECKING:
    from cfgutil._run.store.columns.curve import Curve


class Point(NamedTuple):
    step: int
    wall_time: float
    value: Any


class SavedRun:
    """A run as it stood when `read_run` or `list_runs` opened it. Metrics are read when first asked for."""

    def __init__(self, directory: str | os.PathLike[str] | StoredRun) -> None:
        if isinstance(directory, SavedRun):
            directory = directory._stored.refreshed()
        stored = directory if isinstance(directory, StoredRun) else open_stored(directory)
        self.directory = stored.folder.path
        """The run's folder: an absolute `pathlib.Path`, or for a bucket an `epath.Path`."""
        self.info: dict[str, Any] = stored.info.as_dict()
        """The content of run_info.json. A running run with no live writer has the status `interrupted`."""
        self.config: dict[str, Any] = stored.config
        """The config as plain data; empty if the run has none."""
        self._stored: StoredRun = stored

    @functools.cached_property
    def attempts(self) -> "list[SavedRun]":
        """The run as it stood when each attempt ended, with that attempt's config, command and status."""
        numbers = range(1, len(self._stored.info.attempts))
        return [*(SavedRun(StoredRun(self._stored.folder, attempt=number)) for number in numbers), self]

    @property
    def tags(self) -> list[str]:
        """The metrics' names, in the order in which they were first logged."""
        return list(self._stored.digests())

    def series(self, tag: str) -> list[Point]:
        """The points of one metric, by step, each with `.step`, `.wall_time` and `.value`."""
        curve = self._curve(tag)
        return list(map(Point, curve.steps.tolist(), curve.times.tolist(), curve.values.tolist()))

    def arrays(self, tag: str) -> tuple[Any, Any]:
        """The steps and the values of `series`, as two NumPy arrays. That is far faster.

        Ints beside floats become floats. If any value is no number, all are objects.
        """
        curve = self._curve(tag)
        is_mixed = curve.values.dtype == object and len(curve.only(int, float).steps) == len(curve.steps)
        return curve.steps, (curve.numeric() if is_mixed else curve).values

    def __fspath__(self) -> str:
        """The run's folder. An attempt whose config was replaced gives that config's file, for `load`."""
        stored = self._stored
        return str(stored.folder if stored.config_name == CONFIG else stored.folder / stored.config_name)

    def __repr__(self) -> str:
        return printable(f"<{self.info['status']} run in {self._stored.name}>")

    def _hint(self, tag: str) -> str:
        near = closest(str(tag), self.tags)
        if near:
            return f"did you mean {near!r}?"
        abandoned = (
            ", and its .attempts have what a restart abandoned" if self._stored.rows.is_restarted else ""
        )
        return f"its .tags lists those that it has{abandoned}"

    def _curve(self, tag: str) -> "Curve":
        curve = self._stored.curves([tag]).get(tag)
        if curve is None:
            raise KeyError(f"{self._stored.name} has no metric {tag!r}; {self._hint(tag)}")
        if curve.values.dtype != object:
            return curve
        for place, value in enumerate(curve.values):
            curve.values[place] = self._loaded(value)
        return curve.picked([value is not None for value in curve.values])

    def _loaded(self, value: Any) -> Any:
        """A stored value as the user gets it, with media in NumPy arrays. None if its file is damaged."""
        if not isinstance(value, tuple):
            return value
        if isinstance(value, Histogram):
            return value.in_arrays()
        assert isinstance(value, MediaFile)
        media = self._stored.rows.media(value)
        return None if media is None else as_read(media)


def read_run(directory: str | os.PathLike[str]) -> SavedRun:
    """Open a run's directory. The result has `.config`, `.info`, `.tags`, `.series` and `.arrays`.

    >>> import tempfile, cfgutil
    >>> folder = tempfile.mkdtemp()
    >>> with cfgutil.Run(folder, console_secs=None) as run:
    ...     run.log({"loss": 0.5}, step=10)
    >>> [(point.step, point.value) for point in cfgutil.read_run(folder).series("loss")]
    [(10, 0.5)]
    """
    return SavedRun(directory)


def list_runs(root: str | os.PathLike[str]) -> list[SavedRun]:
    """Open every run in or below `root`, ordered by path.

    Hidden folders are not searched. A damaged run is left out, with a warning.

    >>> import tempfile, cfgutil
    >>> root = tempfile.mkdtemp()
    >>> cfgutil.Run(f"{root}/first").close()
    >>> [run.directory.name for run in cfgutil.list_runs(root)]
    ['first']
    """
    top = open_folder(root)
    if not top.exists():
        raise FileNotFoundError(f"there is no directory {printable(os.fsdecode(root))}")
    with surveying():
        return [SavedRun(run) for run in for_each(open_or_skip, run_folders(top)) if run is not None]


def stored_run(saved: SavedRun) -> StoredRun:
    """The inner side of a saved run."""
    return saved._stored
