"""Reading runs back, whether they are finished, interrupted or still being written."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._console.logs import logger
from cfgutil._metrics.row import Histogram
from cfgutil._run.read.metric_table import MetricTable
from cfgutil._run.store import lock, metrics_file, run_info
from cfgutil._run.store.row_format import MediaFile
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.local_paths import local_path
from cfgutil._support.text import closest


class Point(NamedTuple):
    step: int
    wall_time: float
    value: Any


class SavedRun:
    """A run as it stood when `read_run` was called. Its metrics are read when first asked for."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        metrics = directory / metrics_file.FILE
        # The size is read before run_info.json. An attempt is listed there before it writes any row, so
        # every row within this size belongs to an attempt that we know of.
        self._size = metrics.stat().st_size if metrics.exists() else 0
        self.info = _read_info(directory)
        """The content of run_info.json. A running run with no live writer has the status `interrupted`."""
        self.config = _read_config(directory)
        """The config as plain data; empty if the run has none."""
        self._table: MetricTable | None = None

    @property
    def tags(self) -> list[str]:
        """The metrics' names, in the order in which they were first logged."""
        return self._metrics().tags

    def series(self, tag: str) -> list[Point]:
        """The points of one metric, by step, each with `.step`, `.wall_time` and `.value`."""
        if tag not in self.tags:
            near = closest(str(tag), self.tags)
            hint = f"did you mean {near!r}?" if near else "its .tags lists those that it has"
            raise KeyError(f"{self.directory} has no metric {tag!r}; {hint}")
        steps, times, values = self._metrics().curve(tag)
        points = map(Point, steps, times, map(_loaded, values))
        return [point for point in points if point.value is not None]

    def __fspath__(self) -> str:
        return str(self.directory)

    def __repr__(self) -> str:
        return f"<{self.info['status']} run in {self.directory}>"

    def _metrics(self, on_progress: Callable[[int], object] | None = None) -> MetricTable:
        """`on_progress` is told how many of the `_size` bytes have been read."""
        if self._table is None:
            ends = [attempt["metrics_end"] for attempt in self.info["earlier_attempts"]]
            self._table = MetricTable(self.directory / metrics_file.FILE, self._size, ends, on_progress)
        return self._table


def read_run(directory: str | os.PathLike[str]) -> SavedRun:
    """Open a run's directory. The result has `.config`, `.info`, `.tags` and `.series(tag)`.

    >>> import tempfile, cfgutil
    >>> folder = tempfile.mkdtemp()
    >>> with cfgutil.Run(folder, console_secs=None) as run:
    ...     run.log({"loss": 0.5}, step=10)
    >>> [(point.step, point.value) for point in cfgutil.read_run(folder).series("loss")]
    [(10, 0.5)]
    """
    path = local_path(directory)
    if not (path / run_info.FILE).is_file():
        reason = f"it has no {run_info.FILE}" if path.exists() else "there is no such directory"
        raise FileNotFoundError(f"{os.fspath(directory)} is not a run: {reason}")
    return SavedRun(path)


def list_runs(root: str | os.PathLike[str]) -> list[SavedRun]:
    """Open every run in or below `root`, ordered by path.

    Hidden folders are not searched. A damaged run is left out, with a warning.

    >>> import tempfile, cfgutil
    >>> root = tempfile.mkdtemp()
    >>> cfgutil.Run(f"{root}/first").close()
    >>> [run.directory.name for run in cfgutil.list_runs(root)]
    ['first']
    """
    if not local_path(root).is_dir():
        raise FileNotFoundError(f"there is no directory {os.fspath(root)}")
    runs = []
    for directory in _run_directories(local_path(root)):
        try:
            runs.append(SavedRun(directory))
        except (ValueError, OSError) as error:
            logger.warning("Skipping the run in %s: %s", directory, error)
    return runs


def _run_directories(root: Path) -> list[Path]:
    """Links to folders are followed, as runs often live on another disk, but no run is listed twice."""
    found: list[Path] = []
    seen: set[str] = set()
    tops = [root]
    for top in tops:
        for folder, subfolders, files in os.walk(top):
            if os.path.realpath(folder) in seen:
                subfolders.clear()
                continue
            seen.add(os.path.realpath(folder))
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            children = [Path(folder, name) for name in sorted(subfolders)]
            tops.extend(child for child in children if child.is_symlink())
            if run_info.FILE in files:
                found.append(Path(folder))
    return sorted(found)


def _read_info(directory: Path) -> dict[str, Any]:
    # The lock is asked before and after, as a writer may finish or start in between.
    was_live = lock.is_held(directory)
    record = run_info.read(directory)
    if record["status"] == "running" and not was_live and not lock.is_held(directory):
        record["status"] = "interrupted"
    return record


def _read_config(directory: Path) -> dict[str, Any]:
    if not (directory / CONFIG).exists():
        return {}
    from cfgutil._config.sources.files import read_plain

    return read_plain(directory / CONFIG)


def _loaded(value: Any) -> Any:
    """A stored value as the user gets it, with media in NumPy arrays. None if its file is damaged."""
    if not isinstance(value, tuple):
        return value
    if isinstance(value, Histogram):
        import numpy as np

        arrays: Any = {"edges": np.array(value.edges), "counts": np.array(value.counts)}
        return value._replace(**arrays)
    assert isinstance(value, MediaFile)
    try:
        return value.load()
    except (ValueError, OSError) as error:
        logger.warning("Skipping %s: %s", value.path, error)
        return None
