"""One writer for a folder, on any machine.

A writer holds a lock, and leaves a heartbeat. The lock answers at once, but a bucket has none and some
cluster file systems keep it to one node. Where it cannot tell, the heartbeat does. So it does when NFS keeps
the lock of a machine that has vanished.

Each writer creates the next file of `.heartbeat-1`, `-2` and so on, which only one of many can do, and then
rewrites that file alone, until it removes it at the end. The highest number holds the claim, and removes the
lower ones. So a writer that was taken over finds out, and cannot hide its successor's beats.
"""

import contextlib
import functools
import json
import os
import platform
import re
import threading
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from cfgutil._console.logs import inform, logger
from cfgutil._folders import Folder, Listing
from cfgutil._run.store import lock
from cfgutil._run.store.crew import Chore, present_crew
from cfgutil._support.patience import polling
from cfgutil._support.processes import after_each_fork
from cfgutil._support.text import printable

LOCK = ".lock"
_BEAT = ".heartbeat-"
BEAT_SECS = 5.0
STALE_SECS = 20.0
# A writer that holds its lock may merely be busy, so it may be silent this many times as long.
_WITH_A_LOCK = 6
_SILENT_WAIT_SECS = 10.0

_NUMBERED = re.compile(rf"{re.escape(_BEAT)}([1-9][0-9]*)")
ID = re.compile(r"[0-9a-f]{12}")


class Busy(RuntimeError):
    """Another writer is alive."""


class Lost(RuntimeError):
    """The folder is no longer this writer's."""


class _Beat(NamedTuple):
    id: str = ""
    locked_on: str | None = None
    """The machine on which the writer holds a lock that works."""
    beats: int = 0
    crew: str = ""
    """The id of the crew whose lock stands for the writer's own."""


class Claim:
    """It is held until `release`, or until the process ends. A forked child does not inherit it."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.id = os.urandom(6).hex()
        self.loss: str | None = None
        """What became of the folder, once it is known to be lost."""
        self.follows_the_dead = True
        """False if the last writer was only silent, and may still be alive."""
        self._overtaken: list[int] = []
        self._number: int | None = None
        self._lock: BinaryIO | None = None
        self._beat = _Beat(self.id)
        self._beating = threading.Lock()
        self._crew = present_crew()
        self._heartbeat: Chore | None = None

    def check(self) -> None:
        """Raise `Lost` unless the folder is still ours. If that cannot be found out, it is an `OSError`."""
        if self.loss is None and not self._has_its_beat():
            self.loss = "was removed, replaced or taken over"
        if self.loss is not None:
            raise Lost(f"{printable(str(self.folder))} {self.loss}")

    def give_up(self, loss: str) -> None:
        """Raise `Lost`, now and at each later check."""
        self.loss = self.loss or loss
        self.check()

    def release(self, *, quickly: bool = False) -> None:
        """With `quickly` the heartbeat just stops, as suits a folder that does not answer."""
        if self not in _held:
            return
        _held.discard(self)
        if self._heartbeat:
            self._heartbeat.wake()
        try:
            if self._number is not None and not quickly:
                with self._beating, contextlib.suppress(OSError):
                    self._withdraw()
        finally:
            self._unlock()
            # After a quick release, the free lock is what tells this machine that the writer is gone.
            if self.folder.local is None and (self._number is None or not quickly):
                _lock_of(self.folder, self.id).unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _take(self) -> bool:
        """Return False if another writer is alive."""
        _held.add(self)
        self.folder.make()
        try:
            self._take_lock()
        except BlockingIOError:
            if not self._take_from_a_vanished_machine():
                return False
        else:
            # Most folders have no writer, and in a bucket it would take one more request to ask first.
            is_taken = self.folder.local is None and self._create_beat(1)
            if not is_taken and not self._take_over(STALE_SECS):
                return False
        self.folder.remove(*map(_name, self._overtaken))
        if self._crew:
            self._unlock()
        self._heartbeat = Chore("heartbeat", self._keep_beating, BEAT_SECS)
        return True

    def _take_lock(self) -> None:
        self._lock = lock.acquire(_lock_of(self.folder, self.id))
        if self._crew:
            self._beat = _Beat(self.id, _machine() if self._crew.lock else None, crew=self._crew.id)
        else:
            self._beat = _Beat(self.id, _machine() if self._lock else None)

    def _take_from_a_vanished_machine(self) -> bool:
        """The lock is held. If its holder has long been silent, the lock's file is replaced."""
        if _is_locked_by_the_living(self.folder) or not self._take_over(_WITH_A_LOCK * STALE_SECS):
            return False
        self.folder.remove(LOCK)
        with contextlib.suppress(BlockingIOError):
            self._take_lock()
        self._write_beat()
        return True

    def _take_over(self, stale_secs: float) -> bool:
        number, beat = _latest(self.folder)
        is_alive = _is_alive(self.folder, beat) if number else False
        if is_alive is None:
            now = self._next_beat(number, beat, stale_secs)
            if now != (number, beat):
                number, is_alive = now[0], now[0] > 0
        if is_alive or not self._create_beat(number + 1):
            return False
        self.follows_the_dead = is_alive is False
        if self.folder.local is None and self.follows_the_dead and beat.id:
            with contextlib.suppress(OSError):
                _lock_of(self.folder, beat.id).unlink()
        return True

    def _create_beat(self, number: int) -> bool:
        """Return whether it is ours, and the highest. A higher one may have cleared that number away."""
        if not self.folder.create(_name(number), json.dumps(self._beat._asdict())):
            return False
        self._number = number
        numbers = _numbers(self.folder.list())
        if numbers[-1:] == [number]:
            self._overtaken = numbers[:-1]
            return True
        self._withdraw()
        self._number = None
        return False

    def _withdraw(self) -> None:
        if self._has_its_beat():
            self.folder.remove(_name(self._number))

    def _has_its_beat(self) -> bool:
        """The file is not parsed, since the heartbeat's thread may be writing it just now."""
        try:
            return self.id.encode() in self.folder.read(_name(self._number))
        except FileNotFoundError:
            return False

    def _next_beat(self, number: int, beat: _Beat, stale_secs: float) -> tuple[int, _Beat]:
        """Wait until the writer beats again or ends, or its last beat is stale. Return what stands then."""
        # After an outage every beat is stale, and its writer is about to try again.
        seconds = max(stale_secs - _age(self.folder, number), min(BEAT_SECS / 5, stale_secs))
        if seconds > 1:
            inform(
                f"Waiting up to {seconds:.0f} seconds, to see if {printable(str(self.folder))} has a writer"
            )
        for _ in polling(seconds, longest_pause=BEAT_SECS / 10):
            now = _latest(self.folder)
            if now != (number, beat):
                return now
        return number, beat

    def _keep_beating(self) -> float | None:
        # A folder that fails is reported by whoever writes to it, and a loss is kept in `loss`.
        with self._beating, contextlib.suppress(OSError, Lost):
            if self not in _held or self.loss is not None:
                return None
            self._beat_once()
            return BEAT_SECS
        return BEAT_SECS / 10

    def _beat_once(self) -> None:
        self.check()
        self._beat = self._beat._replace(beats=self._beat.beats + 1)
        self._write_beat()
        # A successor may have died before it removed our file, or a late write to a bucket brought that back.
        if _numbers(self.folder.list())[-1:] != [self._number]:
            self.loss = "was taken over by another writer"
            self._withdraw()

    def _write_beat(self) -> None:
        """On a disk it is written in place. That takes no room, and cannot bring back a removed file."""
        content = json.dumps(self._beat._asdict()).encode()
        if self.folder.local is None:
            return self.folder.write(_name(self._number), content)
        with open(self.folder.local / _name(self._number), "r+b") as file:
            if self.id.encode() in file.read():
                file.seek(0)
                file.write(content)

    def _unlock(self) -> None:
        if self._lock is not None:
            self._lock.close()


def acquire(folder: Folder, patience_secs: float = 0.0) -> Claim:
    """Make the folder if need be, and claim it. Another writer gets `patience_secs` to end; then `Busy`."""
    claim = _acquire_within(folder, min(patience_secs, _SILENT_WAIT_SECS))
    if claim is None and patience_secs > _SILENT_WAIT_SECS:
        logger.warning("Waiting for the process that holds %s", printable(str(folder)))
        claim = _acquire_within(folder, patience_secs - _SILENT_WAIT_SECS)
    if claim is None:
        raise Busy(
            f"another run is still writing to {printable(str(folder))}; close it, or choose another directory"
        )
    return claim


def _acquire_within(folder: Folder, seconds: float) -> Claim | None:
    for _ in polling(seconds, longest_pause=0.2):
        claim = Claim(folder)
        try:
            if claim._take():
                return claim
        except BaseException:
            claim.release(quickly=folder.local is None)
            raise
        claim.release()
    return None


def is_held(folder: Folder) -> bool:
    """Whether a writer is alive, as far as can be told without waiting."""
    if folder.local is not None and lock.is_held(folder.local / LOCK):
        return _is_locked_by_the_living(folder)
    number, beat = _latest(folder)
    is_alive = _is_alive(folder, beat) if number else False
    return _age(folder, number) < STALE_SECS if is_alive is None else is_alive


def _is_locked_by_the_living(folder: Folder) -> bool:
    """For a lock that is held. This machine's own locks end with their processes."""
    number, beat = _latest(folder)
    is_elsewhere = number and beat.locked_on != _machine()
    return not is_elsewhere or _age(folder, number) < _WITH_A_LOCK * STALE_SECS


def _age(folder: Folder, number: int) -> float:
    """Of a beat, by the folder's own clock. One that is dated in the future is no sign of life either."""
    beat = folder.stat(_name(number))
    return abs(folder.now() - beat.modified) if beat else 0.0


def is_its_file(name: str) -> bool:
    """Whether a path in a folder belongs to the claim on that folder."""
    return name == LOCK or name.startswith(_BEAT)


def _is_alive(folder: Folder, beat: _Beat) -> bool | None:
    """None if only time can tell. A disk's lock is taken to be free, or the caller's own."""
    if beat.locked_on != _machine():
        return None
    if beat.crew:
        return lock.is_held(lock.temporary(beat.crew))
    if folder.local is not None:
        return False
    return lock.is_held(_lock_of(folder, beat.id))


def _lock_of(folder: Folder, writer: str) -> Path:
    return lock.temporary(writer) if folder.local is None else folder.local / LOCK


def _name(number: int | None) -> str:
    return f"{_BEAT}{number}"


def _numbers(listing: Listing) -> list[int]:
    matches = map(_NUMBERED.fullmatch, listing.files)
    return sorted(int(match[1]) for match in matches if match)


def _latest(folder: Folder) -> tuple[int, _Beat]:
    """The highest number, or 0, and its beat."""
    number = max(_numbers(folder.list()), default=0)
    return number, _read(folder, number) if number else _Beat()


def _read(folder: Folder, number: int) -> _Beat:
    """A beat that cannot be read tells nothing."""
    fields = folder.read_json(_name(number))
    try:
        beat = _Beat(fields["id"], fields["locked_on"], fields["beats"], fields.get("crew", ""))
        return beat if ID.fullmatch(beat.id) and ID.fullmatch(beat.crew or beat.id) else _Beat()
    except (TypeError, KeyError):
        return _Beat()


@functools.cache
def _machine() -> str:
    """The same for processes that see each other's locks. Many machines may share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
    except OSError:
        boot = ""
    return f"{platform.node()} {boot}".strip()


def _release_in_child() -> None:
    """A data loader that was forked may outlive the writer, and must not keep the next one out."""
    while _held:
        _held.pop()._unlock()


_held: set[Claim] = set()
after_each_fork(_release_in_child)
