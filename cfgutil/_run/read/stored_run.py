"""`StoredRun`: a run's folder, as the package itself reads it. `SavedRun` is its public face."""

import errno
import os
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from cfgutil._folders import Folder, Stat, open_folder
from cfgutil._run.read.metric_table import MetricTable
from cfgutil._run.store import claim, digest, pieces, run_info
from cfgutil._run.store.digest import Digester, Digests, OnProgress
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import RunInfo
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.text import printable

T = TypeVar("T")


class StoredRun:
    """A run as it stood when this was made. Its rows are read when they are first asked for."""

    def __init__(self, folder: Folder, earlier: "StoredRun | None" = None) -> None:
        """`earlier` is an older look at the same folder. What it has read is not read again."""
        self.folder = folder
        # The size is read before run_info.json. An attempt is listed there before it writes any row, so
        # every row within this size belongs to an attempt that we know of.
        file = _stat_rows(folder)
        self.info: RunInfo = _read_info(folder)
        """A running run with no live writer has the status `interrupted`."""
        self.rows: Rows = Rows(folder, self.info, file)
        self._config_file: Stat | None = folder.stat(CONFIG)
        same = earlier if earlier and earlier.info.latest.started == self.info.latest.started else None
        has_same_config = same and same._config_file == self._config_file
        self.config: dict[str, Any] = same.config if same and has_same_config else self._read_config()
        self._digests: Digests | None = None
        self._digester: Digester | None = same._digester if same else None
        self.rows.has_warned = bool(same and same.rows.has_warned)

    def digests(self, on_progress: OnProgress = None) -> Digests:
        """What a table shows of each metric. No row is read if the run has kept that."""
        if self._digests is None:
            self._digests = digest.saved(self.rows)
        if self._digests is None:
            earlier = self._digester
            follows = earlier is not None and earlier.follows(self.rows)
            digester = earlier.copy() if earlier and follows else Digester(self.rows.spans[-1])
            digester.catch_up(self.rows, on_progress)
            self._digests = digester.result(self.rows)
            self._digester = digester
        return self._digests

    def table(self, on_progress: OnProgress = None, only: str | None = None) -> MetricTable:
        """Read all metrics, or one. `on_progress` is told how many of the rows' bytes have been read."""
        return MetricTable(self.rows, on_progress, only)

    def refreshed(self) -> Self:
        """The run as it stands now. Its digests take up where this one's left off."""
        return type(self)(self.folder, self)

    def _read_config(self) -> dict[str, Any]:
        if self._config_file is None:
            return {}
        from cfgutil._config.sources.files import read_plain

        return read_plain(f"{self.folder}/{CONFIG}")


def open_stored(directory: str | os.PathLike[str]) -> StoredRun:
    """Open the run that a user has named, or say why it is none."""
    folder = open_folder(directory)
    if not folder.has(run_info.FILE):
        is_there = folder.exists() or folder.parent.has(folder.name)
        reason = f"it has no {run_info.FILE}" if is_there else "there is no such directory"
        raise FileNotFoundError(f"{printable(os.fsdecode(directory))} is not a run: {reason}")
    return StoredRun(folder)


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


def _stat_rows(folder: Folder) -> Stat | None:
    """A folder in the file's place is damage, and must not pass for a run with no rows."""
    file = folder.stat(pieces.FILE)
    if file is None and folder.local and (folder.local / pieces.FILE).is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(folder.local / pieces.FILE))
    return file


def _read_info(folder: Folder) -> RunInfo:
    info = run_info.read(folder)
    while info.status == "running" and not claim.is_held(folder):
        # The writer may have finished in the meantime, and another may have started.
        earlier, info = info, run_info.read(folder)
        if info == earlier:
            return info.with_latest(info.latest.changed(status="interrupted"))
    return info
