"""Reading runs back, whether they are finished, interrupted or still being written."""

import errno
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from cfgutil._console.logs import logger
from cfgutil._folders import Folder, Stat, open_folder
from cfgutil._metrics.row import Histogram, Image
from cfgutil._run.read.metric_table import MetricTable
from cfgutil._run.store import claim, digest, pieces, run_info
from cfgutil._run.store.digest import Digester, Digests, OnProgress
from cfgutil._run.store.row_format import MediaFile
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.text import closest, printable

T = TypeVar("T")

# Most readers want a few series. These many are read one by one, and after that all the rest at once.
_SINGLE_SERIES = 4
_SMALL_BYTES = 1 << 20


class Point(NamedTuple):
    step: int
    wall_time: float
    value: Any


class SavedRun:
    """A run as it stood when `read_run` or `list_runs` opened it. Metrics are read when first asked for."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._open(open_folder(directory), None)

    def _open(self, folder: Folder, earlier: "SavedRun | None") -> None:
        self._folder = folder
        self.directory = folder.path
        """The run's folder: an absolute `pathlib.Path`, or for a bucket an `epath.Path`."""
        # The size is read before run_info.json. An attempt is listed there before it writes any row, so
        # every row within this size belongs to an attempt that we know of.
        file = _stat_rows(folder)
        self.info = _read_info(folder)
        """The content of run_info.json. A running run with no live writer has the status `interrupted`."""
        self._rows = Rows(folder, self.info, file)
        self._config_file: Stat | None = folder.stat(CONFIG)
        same = earlier if earlier and earlier.info.get("started") == self.info.get("started") else None
        has_same_config = same and same._config_file == self._config_file
        self.config: dict[str, Any] = same.config if same and has_same_config else self._read_config()
        """The config as plain data; empty if the run has none."""
        self._table: MetricTable | None = None
        self._single_tables: dict[str, MetricTable] = {}
        self._known_digests: Digests | None = None
        self._digester: Digester | None = same._digester if same else None
        self._rows.has_warned = bool(same and same._rows.has_warned)

    @property
    def tags(self) -> list[str]:
        """The metrics' names, in the order in which they were first logged."""
        return list(self._digests()) if self._table is None else self._table.tags

    def series(self, tag: str) -> list[Point]:
        """The points of one metric, by step, each with `.step`, `.wall_time` and `.value`."""
        table = self._table_with(tag)
        if tag not in table:
            near = closest(str(tag), self.tags)
            hint = f"did you mean {near!r}?" if near else "its .tags lists those that it has"
            raise KeyError(f"{self.directory} has no metric {tag!r}; {hint}")
        steps, times, values = table.curve(tag)
        points = map(Point, steps, times, map(self._loaded, values))
        return [point for point in points if point.value is not None]

    def __fspath__(self) -> str:
        return str(self._folder)

    def __repr__(self) -> str:
        return printable(f"<{self.info['status']} run in {self._folder}>")

    @property
    def _size(self) -> int:
        return self._rows.size

    def _metrics(self, on_progress: OnProgress = None) -> MetricTable:
        """`on_progress` is told how many of the `_size` bytes have been read."""
        if self._table is None:
            self._table = MetricTable(self._rows, on_progress)
            self._single_tables = {}
        return self._table

    def _digests(self, on_progress: OnProgress = None) -> Digests:
        """What a table shows of each metric. No row is read if the run has kept that."""
        if self._known_digests is None:
            self._known_digests = digest.saved(self._rows)
        if self._known_digests is None:
            earlier = self._digester
            follows = earlier is not None and earlier.follows(self._rows)
            digester = earlier.copy() if earlier and follows else Digester(self._rows.spans[-1])
            digester.catch_up(self._rows, on_progress)
            self._known_digests = digester.result(self._rows)
            self._digester = digester
        return self._known_digests

    def _refreshed(self) -> "SavedRun":
        """The run as it stands now. Its digests take up where this one's left off."""
        run = object.__new__(SavedRun)
        run._open(self._folder, self)
        return run

    def _read_config(self) -> dict[str, Any]:
        if self._config_file is None:
            return {}
        from cfgutil._config.sources.files import read_plain

        return read_plain(f"{self._folder}/{CONFIG}")

    def _table_with(self, tag: str) -> MetricTable:
        singles = self._single_tables
        if tag in singles:
            return singles[tag]
        is_worth_it = self._table is None and self._size > _SMALL_BYTES and len(singles) < _SINGLE_SERIES
        if not is_worth_it or not isinstance(tag, str):
            return self._metrics()
        singles[tag] = MetricTable(self._rows, only=tag)
        return singles[tag]

    def _loaded(self, value: Any) -> Any:
        """A stored value as the user gets it, with media in NumPy arrays. None if its file is damaged."""
        if not isinstance(value, tuple):
            return value
        if isinstance(value, Histogram):
            return value.in_arrays()
        assert isinstance(value, MediaFile)
        media = self._rows.media(value)
        if media is None:
            return None
        return media.pixels if isinstance(media, Image) else media.array


def read_run(directory: str | os.PathLike[str]) -> SavedRun:
    """Open a run's directory. The result has `.config`, `.info`, `.tags` and `.series(tag)`.

    >>> import tempfile, cfgutil
    >>> folder = tempfile.mkdtemp()
    >>> with cfgutil.Run(folder, console_secs=None) as run:
    ...     run.log({"loss": 0.5}, step=10)
    >>> [(point.step, point.value) for point in cfgutil.read_run(folder).series("loss")]
    [(10, 0.5)]
    """
    folder = open_folder(directory)
    if not folder.has(run_info.FILE):
        is_there = folder.exists() or folder.parent.has(folder.name)
        reason = f"it has no {run_info.FILE}" if is_there else "there is no such directory"
        raise FileNotFoundError(f"{printable(os.fsdecode(directory))} is not a run: {reason}")
    return SavedRun(folder)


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
    return [run for run in for_each(_opened, run_folders(top)) if run is not None]


def run_folders(root: Folder) -> list[Folder]:
    """Links to folders are followed, as runs often live on another disk, but no run is listed twice."""
    found: list[Folder] = []
    seen: set[str] = set()
    level = [root]
    links: list[Folder] = []
    while level or links:
        # A run is listed under its own path, where it has one below the root.
        level, links = (level, links) if level else (links, [])
        unseen = []
        for folder in level:
            identity = folder.identity()
            if identity not in seen:
                seen.add(identity)
                unseen.append(folder)
        level = []
        for folder, (files, folders) in zip(unseen, for_each(_listing, unseen), strict=True):
            if run_info.FILE in files:
                found.append(folder)
            for child in (folder / name for name in folders if not name.startswith(".")):
                (links if child.local and child.local.is_symlink() else level).append(child)
    return sorted(found)


def for_each(read: Callable[[Folder], T], folders: list[Folder]) -> Iterable[T]:
    """Like `map`. A bucket is asked for several at once."""
    return folders[0].map(read, folders) if folders else []


def _listing(folder: Folder) -> tuple[list[str], list[str]]:
    try:
        return folder.list()
    except PermissionError:  # Such as `lost+found`, or a colleague's folder.
        return [], []


def _opened(folder: Folder) -> SavedRun | None:
    try:
        return SavedRun(folder)
    except (ValueError, OSError) as error:
        logger.warning("Skipping the run in %s: %s", printable(str(folder)), error)
        return None


def _stat_rows(folder: Folder) -> Stat | None:
    """A folder in the file's place is damage, and must not pass for a run with no rows."""
    file = folder.stat(pieces.FILE)
    if file is None and folder.local and (folder.local / pieces.FILE).is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(folder.local / pieces.FILE))
    return file


def _read_info(folder: Folder) -> dict[str, Any]:
    record = run_info.read(folder)
    while record["status"] == "running" and not claim.is_held(folder):
        # The writer may have finished in the meantime, and another may have started.
        earlier, record = record, run_info.read(folder)
        if record == earlier:
            record["status"] = "interrupted"
    return record
