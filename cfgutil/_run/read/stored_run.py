"""`StoredRun`: a run's folder, as the package itself reads it. `SavedRun` is its public face."""

import contextlib
import errno
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from cfgutil._console.logs import logger
from cfgutil._folders import Folder, Listing, Stat, open_folder
from cfgutil._run.read import queued
from cfgutil._run.store import claim, damage, pieces, run_info
from cfgutil._run.store.columns import shelf
from cfgutil._run.store.columns.cover import OnProgress
from cfgutil._run.store.columns.reading import Reading
from cfgutil._run.store.digest import Digests
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import AttemptInfo, RunInfo
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import printable

if TYPE_CHECKING:
    from cfgutil._run.store.columns.curve import Curve

T = TypeVar("T")
Place = TypeVar("Place", bound="Folder | StoredRun")

_POINTS_AT_ONCE = 4_000_000
# A bucket lists a thousand files at a time. Beyond so many pages, it is quicker to list the folders at once.
_SURVEYED_PAGES = 5


class StoredRun:
    """A run as it stood when this was made. Its rows are read when they are first asked for."""

    def __init__(
        self, folder: Folder, earlier: "StoredRun | None" = None, attempt: int | None = None
    ) -> None:
        """`earlier` is an older look at the same folder, and what it has read is not read again.

        With `attempt`, counted from 1, it is the run as it stood when that attempt ended.
        """
        self.folder = folder
        self.attempt = attempt
        self.rows: Rows = _read_rows(folder)
        self.config_name = CONFIG
        if attempt is not None:
            self._go_back(attempt)
        self.info: RunInfo = self.rows.info
        """A running run with no live writer has the status `interrupted`."""
        self._config_file: Stat | None = folder.stat(self.config_name)
        same = earlier if earlier and earlier.info.latest.started == self.info.latest.started else None
        self.rows.has_warned = bool(same and same.rows.has_warned)
        self.reading: Reading = self._reading_after(same)
        has_same_config = same and same._config_file == self._config_file
        self.config: dict[str, Any] = same.config if same and has_same_config else self._read_config()

    @property
    def name(self) -> str:
        """The path or the URL, with the attempt's number if it stands for one."""
        return str(self.folder) if self.attempt is None else f"{self.folder}@{self.attempt}"

    def settings(self) -> dict[str, Any]:
        """The config with dotted keys, as a table shows it."""
        from cfgutil._config.export.views import flattened

        # The releases that recorded no code saved a credential if it had no marker.
        is_older = self.info.latest.code is None
        return flattened(SECRETS.masked_data(self.config, is_message=False) if is_older else self.config)

    def settings_unlike(self, config: Any) -> dict[str, Any]:
        """Its value of each setting that tells it apart from `config`."""
        if config is None or not self.config:
            return {}
        from cfgutil._config.export.compare import Record, Today

        record = Record(f"{self.folder}/{self.config_name}", self.config_text(), config)
        return {
            path: old for path, (old, _) in record.changes(Today(config)).items() if path in record.settings
        }

    def digests(self, on_progress: OnProgress = None) -> Digests:
        """What a table shows of each metric. No row is read if the run has kept that."""
        return self.reading.digests(on_progress)

    def curves(self, names: Collection[str], on_progress: OnProgress = None) -> "dict[str, Curve]":
        """Those of the metrics that have a point. `on_progress` is told how far into the rows it has come."""
        return self.reading.curves(names, on_progress)

    def each_curve(
        self, names: Iterable[str], on_progress: OnProgress = None
    ) -> "Iterator[tuple[str, Curve]]":
        """Like `curves`, but a few are read at a time, so that a long run does not fill the memory."""
        digests = self.digests(on_progress)
        batch, points = list[str](), 0
        for name in filter(digests.__contains__, names):
            batch.append(name)
            points += digests[name].count
            if points >= _POINTS_AT_ONCE:
                yield from self.curves(batch, on_progress).items()
                batch, points = [], 0
        if batch:
            yield from self.curves(batch, on_progress).items()

    def config_text(self) -> str:
        """Raises `FileNotFoundError` if the run has no config."""
        return self._copied_config() or self.folder.read(self.config_name).decode()

    def refreshed(self) -> Self:
        """The run as it stands now. Its digests take up where this one's left off."""
        return type(self)(self.folder, self, self.attempt)

    def _reading_after(self, earlier: "StoredRun | None") -> Reading:
        rows = self.rows
        if earlier and earlier._state() == self._state():
            return earlier.reading
        latest = self.info.latest
        is_live = any(each.status == "running" for each in (latest, *latest.additions[-1:]))
        # What a closed run's digest vouches for must have been checked against the rows as they are now.
        has_grown = earlier and is_live and earlier.rows.size <= rows.size
        known = earlier.reading.known if earlier and has_grown else ()
        if self.attempt is not None or not _may_add_to(self.folder) or rows.size < shelf.SMALL_BYTES:
            return Reading(rows, known)
        return Reading(rows, known, settled=rows.spans[-1].start if is_live else rows.size)

    def _state(self) -> object:
        return self.info, self.rows.size, self.rows.file, self._config_file

    def _go_back(self, number: int) -> None:
        info = self.rows.info
        count = len(info.attempts)
        if not 1 <= number <= count:
            known = "only the attempt @1" if count == 1 else f"the attempts @1 to @{count}"
            raise ValueError(f"{printable(str(self.folder))} has {known}, and no @{number}")
        # A config is kept under another name by the attempt that replaces it, which may be a later one.
        kept = (attempt.config for attempt in info.attempts[number - 1 :] if attempt.config)
        self.config_name = next(kept, CONFIG)
        if number < count:
            then = info._replace(attempts=info.attempts[:number])
            self.rows = Rows(self.folder, then, _stat_rows(self.folder), then.latest.metrics_end)

    def _copied_config(self) -> str | None:
        saved = self.reading.saved if self.folder.local is None and self.config_name == CONFIG else None
        return saved.config if saved else None

    def _read_config(self) -> dict[str, Any]:
        if self._config_file is None:
            return {}
        from cfgutil._config.sources.files import read_record

        text = self._copied_config()
        if text is None:
            # The config's reader would report an outage as damage. Bytes that are no text are left to it.
            with contextlib.suppress(UnicodeDecodeError):
                text = self.folder.read(self.config_name).decode()
        return read_record(f"{self.folder}/{self.config_name}", text, references=False).plain()


class QueuedRun(StoredRun):
    """A trial that waits on SLURM, as a table shows it. It has no folder yet."""

    def __init__(self, folder: Folder, config: dict[str, Any]) -> None:
        self.folder = folder
        self.attempt = None
        self.config = config
        self.info = RunInfo.of(AttemptInfo(status="queued"))
        self.rows = Rows(folder, self.info, None)
        self.reading = Reading(self.rows)
        self.config_name = CONFIG

    def config_text(self) -> str:
        from cfgutil._config.export.yaml_writer import write_yaml

        return write_yaml(self.config)


def open_stored(directory: str | os.PathLike[str]) -> StoredRun:
    """Open the run that a user has named, or say why it is none."""
    folder, attempt = split_attempt(open_folder(directory))
    if not folder.has(run_info.FILE):
        damage.refuse_stray_rows(folder)
        is_there = folder.exists() or folder.parent.has(folder.name)
        reason = f"it has no {run_info.FILE}" if is_there else "there is no such directory"
        raise FileNotFoundError(f"{printable(os.fsdecode(directory))} is not a run: {reason}")
    return StoredRun(folder, attempt=attempt)


def folder_or_attempt(place: str | os.PathLike[str]) -> Folder | StoredRun:
    """A folder to look for runs in, or the attempt that `RUN@2` names."""
    folder, attempt = split_attempt(open_folder(place))
    return folder if attempt is None else StoredRun(folder, attempt=attempt)


def split_attempt(folder: Folder) -> tuple[Folder, int | None]:
    """`RUN@2` names the second attempt at `RUN`, unless there is a folder of that name."""
    found = re.fullmatch(r"(.+)@([0-9]{1,9})", str(folder), re.DOTALL)
    if found is None or folder.exists():
        return folder, None
    run = open_folder(found[1])
    return (run, int(found[2])) if run.has(run_info.FILE) else (folder, None)


def run_folders(root: Folder) -> list[Folder]:
    return sorted(folder for folder, listing in _walk(root) if _holds_a_run(folder, listing))


def runs_and_queued(root: Folder) -> list[Folder | StoredRun]:
    """The folders of the runs in or below `root`, and among them the trials that wait on SLURM."""
    found: dict[Folder, Folder | StoredRun] = {}
    for folder, listing in _walk(root):
        if queued.FOLDER in listing.folders:
            waiting = queued.waiting_in(folder).items()
            found |= {folder / name: QueuedRun(folder / name, trial.config) for name, trial in waiting}
        if _holds_a_run(folder, listing):
            found[folder] = folder
    return [found[folder] for folder in sorted(found)]


def open_or_skip(folder: Folder, earlier: StoredRun | None = None) -> StoredRun | None:
    """For one run of many. If it cannot be read it is left out, with a warning."""
    try:
        return StoredRun(folder, earlier)
    except FileNotFoundError:  # It was removed or set aside since it was found.
        return None
    except (ValueError, OSError) as error:
        warn_of_skipping(folder, error)
        return None


def warn_of_skipping(folder: Folder, error: Exception) -> None:
    logger.warning("Skipping the run in %s: %s", printable(str(folder)), error)


def _holds_a_run(folder: Folder, listing: Listing) -> bool:
    has_rows = pieces.FILE in listing.files or pieces.OBJECTS in listing.folders
    return run_info.FILE in listing.files or (has_rows and _has_stray_rows(folder))


def _walk(root: Folder) -> Iterator[tuple[Folder, Listing]]:
    """Links to folders are followed, as runs often live on another disk, but no folder comes twice."""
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
        for folder, listing in zip(unseen, for_each(_listing, unseen), strict=True):
            yield folder, listing
            for child in (folder / name for name in listing.folders if not name.startswith(".")):
                (links if child.local and child.local.is_symlink() else level).append(child)


def for_each(read: Callable[[Place], T], places: Sequence[Place]) -> Iterable[T]:
    """Like `map`. A bucket is asked for several at once."""
    return _folder_of(places[0]).map(read, places) if places else []


def distinct(places: Iterable[Place]) -> list[Place]:
    """Each run, or each attempt that is named, once."""
    found: dict[tuple[str, int | None], Place] = {}
    for place in places:
        attempt = place.attempt if isinstance(place, StoredRun) else None
        found.setdefault((_folder_of(place).identity(), attempt), place)
    return list(found.values())


def _folder_of(place: Folder | StoredRun) -> Folder:
    return place.folder if isinstance(place, StoredRun) else place


def _listing(folder: Folder) -> Listing:
    try:
        folder.survey(_SURVEYED_PAGES)
        return folder.list()
    except PermissionError:  # Such as `lost+found`, or a colleague's folder.
        return Listing([], [])


def _has_stray_rows(folder: Folder) -> bool:
    """Such a folder is listed as a run, so that whoever opens it reports the damage."""
    try:
        return damage.has_stray_rows(folder)
    except OSError:
        return False


def _read_rows(folder: Folder) -> Rows:
    # The size is read before run_info.json. An attempt is listed there before it writes any row, so
    # every row within this size belongs to an attempt that we know of.
    file = _stat_rows(folder)
    try:
        rows = Rows(folder, _read_info(folder), file)
    except FileNotFoundError:
        damage.refuse_stray_rows(folder)
        raise
    # The run may have ended between those two reads.
    if damage.missing_bytes(rows) or rows.size < (rows.info.latest.metrics_end or 0):
        folder.forget_survey()
        rows = Rows(folder, rows.info, _stat_rows(folder))
        damage.refuse_missing_rows(rows)
    return rows


def _may_add_to(folder: Folder) -> bool:
    """A colleague might not be able to remove what we left in their folder."""
    try:
        return folder.local is None or os.name != "posix" or folder.local.stat().st_uid == os.geteuid()
    except OSError:
        return False


def _stat_rows(folder: Folder) -> Stat | None:
    """A folder in the file's place is damage, and must not pass for a run with no rows."""
    file = folder.stat(pieces.FILE)
    if file is None and folder.local and (folder.local / pieces.FILE).is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(folder.local / pieces.FILE))
    return file


def _read_info(folder: Folder) -> RunInfo:
    info = run_info.read(folder)
    if info.status == "running":
        folder.forget_survey()  # An old heartbeat would pass for that of a dead writer.
    while info.status == "running" and not claim.is_held(folder):
        # The writer may have finished in the meantime, and another may have started.
        earlier, info = info, run_info.read(folder)
        if info == earlier:
            return info.with_latest(info.latest.changed(status="interrupted"))
    return info
