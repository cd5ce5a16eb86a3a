"""Where an attempt's rows go: straight into the folder on a disk, or by way of a spool to a bucket."""

import abc
import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from cfgutil._folders import Folder, open_folder
from cfgutil._run.store import pieces, row_format, run_info
from cfgutil._run.store.claim import Claim
from cfgutil._run.store.columns import shelf
from cfgutil._run.store.metrics_file import MetricsFile
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import AttemptInfo, RunInfo
from cfgutil._support.atomic import DRAFT, write_atomically
from cfgutil._support.patience import patiently

_CHECK_SECS = 0.2


class Outlet(abc.ABC):
    """Only `wait` and `put` may wait for the network."""

    file: MetricsFile
    local: Path
    """The folder that holds `file`."""

    @abc.abstractmethod
    def check(self, *, thoroughly: bool = False) -> None:
        """Raise `claim.Lost` if the folder is known to be no longer ours."""

    def sent(self) -> int:
        """Where the rows end that are in the run's folder."""
        return self.file.end

    def post(self, name: str, content: str | bytes) -> None:
        """Replace one of the run's small files, now or soon."""
        self.put(name, content)

    @abc.abstractmethod
    def put(self, name: str, content: str | bytes) -> None:
        """Replace one of the run's small files, after all that was written or posted before."""

    @abc.abstractmethod
    def wait(self, seconds: float, *, is_last: bool = False) -> None:
        """Return once all that `file` has synced is in the run's folder, or give up after `seconds`."""

    @abc.abstractmethod
    def append(self, position: int, lines: bytes, media: dict[str, bytes]) -> None:
        """Put rows straight into the run's folder. This works after `close`."""

    @abc.abstractmethod
    def rescue(self, info: RunInfo) -> Path:
        """Keep this attempt's rows as a run of their own on the local disk, and say where."""

    @abc.abstractmethod
    def close(self) -> None: ...


class DiskOutlet(Outlet):
    def __init__(self, claim: Claim, path: Path, earlier: Rows | None) -> None:
        self.local = path
        self._claim = claim
        self._checked_at = 0.0
        remove_drafts(claim.folder, claim.folder / row_format.MEDIA, claim.folder / shelf.FOLDER)
        self.file = MetricsFile(path, _put_in_order(claim.folder, path, earlier))

    def check(self, *, thoroughly: bool = False) -> None:
        # This is called many times a second. To take a folder over takes far longer than `_CHECK_SECS`.
        if self._claim.loss or thoroughly or not 0 <= time.time() - self._checked_at < _CHECK_SECS:
            if self.file.has_unwritten or self._claim.loss:
                self._claim.check()
                self._checked_at = time.time()
            if not self.file.is_in_place():
                self._claim.give_up("was removed, replaced or taken over")

    def put(self, name: str, content: str | bytes) -> None:
        self._claim.check()
        self._claim.folder.write(name, content)

    def wait(self, seconds: float, *, is_last: bool = False) -> None:
        patiently(self._claim.check, f"{self.local} cannot be read", seconds=seconds)

    def append(self, position: int, lines: bytes, media: dict[str, bytes]) -> None:
        _append(self.local, position, lines, media)

    def rescue(self, info: RunInfo) -> Path:
        place = Path(tempfile.mkdtemp(prefix=f"cfgutil-{self._claim.id}-"))
        self.file.copy_to(place)
        describe_as_a_run(place, info)
        return place

    def close(self) -> None:
        self.file.close()


def keep_elsewhere(file: MetricsFile, info: RunInfo) -> Path | None:
    """Make a run of the rows that `file` could not write. None if there is no room for them anywhere."""
    # The temporary folder may be on the disk that is full. Shared memory is not, and outlasts the process.
    for root in (None, "/dev/shm"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
            place = Path(tempfile.mkdtemp(prefix="cfgutil-rows-", dir=root))
            undo.callback(shutil.rmtree, place, ignore_errors=True)
            _append(place, 0, *file.unwritten())
            describe_as_a_run(place, info)
            undo.pop_all()
            return place
    return None


def _append(directory: Path, position: int, lines: bytes, media: dict[str, bytes]) -> None:
    for name, content in media.items():
        open_folder(directory).write(name, content)
    with open(directory / pieces.FILE, "ab") as file:
        file.truncate(position)
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())


def describe_as_a_run(place: Path, info: RunInfo) -> None:
    """Make a folder with one attempt's rows open as a run."""
    alone = info.latest.changed(status="interrupted", additions=())
    open_folder(place).write(run_info.FILE, RunInfo.of(alone).text())


def remove_drafts(*folders: Folder) -> None:
    """A writer that was killed leaves behind the files that it was about to put in place."""
    for folder in folders:
        folder.remove(*filter(DRAFT.fullmatch, folder.list().files))


def _put_in_order(folder: Folder, path: Path, rows: Rows | None) -> int:
    """Leave metrics.jsonl with all the earlier rows, and ending with a whole line. Return its size."""
    rows = rows or Rows(folder, RunInfo.of(AttemptInfo(status="running")), folder.stat(pieces.FILE))
    end, line_end = rows.sequel()
    objects = pieces.object_names(folder) if rows.has_objects else []
    if objects:  # The folder was copied down from a bucket.
        write_atomically(path / pieces.FILE, rows.chunks(0, end))
        folder.remove(*objects)
        with contextlib.suppress(OSError):
            os.rmdir(path / pieces.OBJECTS)
    with open(path / pieces.FILE, "ab") as file:
        if file.tell() > end:
            file.truncate(end)
        return end + file.write(line_end)
