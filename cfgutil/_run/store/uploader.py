"""An attempt that writes to a bucket: its rows wait in a local spool, and a thread sends them up."""

import contextlib
import errno
import os
import shutil
import tempfile
import time
from pathlib import Path

from cfgutil._console.logs import inform, logger
from cfgutil._folders import Folder
from cfgutil._run.store import claim as claims
from cfgutil._run.store import pieces, row_format
from cfgutil._run.store.claim import Claim, Lost
from cfgutil._run.store.crew import Chore
from cfgutil._run.store.metrics_file import MetricsFile
from cfgutil._run.store.outlet import Outlet, describe_as_a_run
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import RunInfo
from cfgutil._support.patience import polling
from cfgutil._support.text import printable

SEND_SECS = 10.0
RETRY_SECS = 2.0
MERGE_SECS = 3600.0
MERGE_BYTES = 8 << 20
# A trainer that flushes at every step makes many more objects than one each `SEND_SECS`.
MERGE_OBJECTS = 400


class BucketOutlet(Outlet):
    def __init__(self, claim: Claim, earlier: Rows | None) -> None:
        self._claim = claim
        self._folder = claim.folder
        start, line_end = earlier.sequel() if earlier else (0, b"")
        self.local = _spool_of(claim.id)
        self.local.mkdir(mode=0o700)
        self.file = MetricsFile(self.local, start)
        self.file.add(line_end, {})
        self._sent = self._merged = start
        self._unmerged: list[str] = []
        self._merged_at = time.monotonic()
        self._obsolete: list[str] = []
        self._posted: dict[str, str | bytes] = {}
        self._trouble: OSError | None = None
        self._is_closed = self._is_kept = self._is_last = False
        self._rounds_begun = self._last_good_round = self._calls = 0
        self._chore = Chore("uploader", self._do_round, SEND_SECS)

    def check(self, *, thoroughly: bool = False) -> None:
        if self._claim.loss:
            self._claim.check()

    def sent(self) -> int:
        return self._sent

    def post(self, name: str, content: str | bytes) -> None:
        self._posted[name] = content

    def put(self, name: str, content: str | bytes) -> None:
        self._posted.pop(name, None)
        self._claim.check()
        self._folder.write(name, content)

    def wait(self, seconds: float, *, is_last: bool = False) -> None:
        """The time counts from the last object that went up, so a long backlog is no failure."""
        self._is_last |= is_last
        wanted = self._rounds_begun + 1
        self._chore.wake()
        while self._last_good_round < wanted and not self._is_closed:
            if not self._moves_on(wanted, seconds):
                self._is_kept |= is_last
                cause = f" ({self._trouble.strerror})" if self._trouble else ""
                raise TimeoutError(
                    errno.ETIMEDOUT,
                    f"{printable(str(self._folder))} has taken nothing for {seconds:g} seconds{cause};"
                    f" this attempt's rows are kept in {self.local}",
                )

    def _moves_on(self, wanted: int, seconds: float) -> bool:
        """Whether an object goes up in that time, or the round `wanted` is completed."""
        calls = self._calls
        for _ in polling(seconds, longest_pause=0.005):
            self.check()
            if self._calls != calls or self._last_good_round >= wanted or self._is_closed:
                return True
        return False

    def append(self, position: int, lines: bytes, media: dict[str, bytes]) -> None:
        for name, content in media.items():
            self._folder.write(name, content)
        self._folder.write(pieces.object_name(position, position + len(lines), self._claim.id), lines)

    def rescue(self, info: RunInfo) -> Path:
        self._is_kept = True
        self.file.write()
        describe_as_a_run(self.local, info)
        return self.local

    def close(self) -> None:
        self._is_closed = True
        self._chore.wake()
        self.file.close()
        if not self._is_kept:
            shutil.rmtree(self.local, ignore_errors=True)

    def _do_round(self) -> float | None:
        self._rounds_begun += 1
        try:
            self._send()
        except Lost:
            return None
        except OSError as error:
            self._note_trouble(error)
        else:
            self._note_trouble(None)
            self._last_good_round = self._rounds_begun
        if self._is_closed:
            return None
        return RETRY_SECS if self._trouble else SEND_SECS

    def _send(self) -> None:
        # Media go first, so that no line points at nothing. Those of the lines up to `end` are all written.
        end = self.file.end
        media = pieces.media_names(self.file.folder)
        if self._is_closed or not (media or self._sent < end or self._posted or self._is_merge_due()):
            return
        self._claim.check()
        list(self._folder.map(self._send_media, media))
        for name, content in list(self._posted.items()):
            self._write(name, content)
            if self._posted.get(name) is content:
                self._posted.pop(name, None)
        while self._sent < end or self._is_merge_due():
            self._send_object(end)
        # A successor reads the objects after it has the claim. If that is still ours, it will find them.
        self._claim.check()
        self._remove_obsolete()

    def _send_media(self, name: str) -> None:
        self._write(name, self.file.folder.read(name))
        self.file.folder.remove(name)

    def _send_object(self, end: int) -> None:
        """Send the new rows. If a merge is due, all since the last merge go with them, as one object."""
        is_merge = self._is_merge_due() or end - self._merged >= MERGE_BYTES
        start = self._merged if is_merge else self._sent
        lines = row_format.read_lines(self.file.read, start, end, max(MERGE_BYTES, self._sent - start))
        name = pieces.object_name(start, start + len(lines), self._claim.id)
        self._write(name, lines)
        self._sent = start + len(lines)
        if is_merge:
            self._obsolete += [each for each in self._unmerged if each != name]
            self._unmerged, self._merged, self._merged_at = [], self._sent, time.monotonic()
        else:
            self._unmerged.append(name)

    def _is_merge_due(self) -> bool:
        is_time = self._is_last or time.monotonic() - self._merged_at >= MERGE_SECS
        return len(self._unmerged) >= (2 if is_time else MERGE_OBJECTS)

    def _remove_obsolete(self) -> None:
        """A reader passes over what a merged object covers, so one that cannot be removed does no harm."""
        obsolete, self._obsolete = self._obsolete, []
        with contextlib.suppress(OSError):
            self._folder.remove(*obsolete)

    def _write(self, name: str, content: str | bytes) -> None:
        self._folder.write(name, content)
        self._calls += 1

    def _note_trouble(self, error: OSError | None) -> None:
        place = printable(str(self._folder))
        if error and not self._trouble and not self._is_closed:
            logger.warning(
                "%s cannot be written (%s). The run goes on; its rows wait in %s, and will follow",
                *(place, error.strerror, self.local),
            )
        if self._trouble and not error:
            inform(f"{place} can be written again, and has the rows that waited")
        self._trouble = error


def send_leftovers(folder: Folder, attempt_id: object, start: int, sent: int) -> bool:
    """Send what an earlier attempt on this machine could not, and remove its spool. Say if there was any.

    That attempt began at the position `start`, and the bucket has the rows up to `sent`.
    """
    if not isinstance(attempt_id, str) or not claims.ID.fullmatch(attempt_id):
        return False
    spool = _spool_of(attempt_id)
    if not _is_our_own(spool) or sent < start:
        return False
    with contextlib.closing(MetricsFile(spool, start + (spool / pieces.FILE).stat().st_size)) as file:
        for name in pieces.media_names(file.folder):
            folder.write(name, file.folder.read(name))
        position = sent
        while b"\n" in (data := row_format.read_lines(file.read, position, file.end, MERGE_BYTES)):
            lines = data[: data.rfind(b"\n") + 1]  # A kill may have torn the last one.
            folder.write(pieces.object_name(position, position + len(lines), attempt_id), lines)
            position += len(lines)
    shutil.rmtree(spool, ignore_errors=True)
    return position > sent


def _spool_of(attempt_id: str) -> Path:
    return Path(tempfile.gettempdir(), f"cfgutil-{attempt_id}")


def _is_our_own(spool: Path) -> bool:
    """Other users can make folders there too."""
    try:
        return (spool / pieces.FILE).is_file() and (os.name != "posix" or spool.lstat().st_uid == os.getuid())
    except OSError:
        return False
