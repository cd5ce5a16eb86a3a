"""One writer for a folder, on any machine.

A writer holds a lock, and leaves a heartbeat. The lock answers at once, but a bucket has none and some
cluster file systems keep it to one node. Where it cannot tell, the heartbeat does.

Each writer creates the next file of `.heartbeat-1`, `-2` and so on, which only one of many can do, and then
rewrites that file alone, until it removes it at the end. The highest number holds the claim. So a writer that
was taken over finds out, and cannot hide its successor's beats.
"""

import contextlib
import functools
import json
import os
import platform
import re
import tempfile
import threading
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from cfgutil._console.callers import start_thread
from cfgutil._console.logs import inform
from cfgutil._folders import Folder
from cfgutil._run.store import lock
from cfgutil._support.text import printable

LOCK = ".lock"
_BEAT = ".heartbeat-"
BEAT_SECS = 5.0
STALE_SECS = 20.0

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


class Claim:
    """It is held until `release`, or until the process ends. A forked child does not inherit it."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.id = os.urandom(6).hex()
        self.loss: str | None = None
        """What became of the folder, once it is known to be lost."""
        self.follows_the_dead = True
        """False if the last writer was only silent, and may still be alive."""
        self._number: int | None = None
        self._lock: BinaryIO | None = None
        self._beat = _Beat(self.id)
        self._beating = threading.Lock()
        self._released = threading.Event()

    def check(self) -> None:
        """Raise `Lost` unless the folder is still ours. If that cannot be found out, it is an `OSError`."""
        if self.loss is None:
            number, beat = _latest(self.folder)
            if number > (self._number or 0):
                self.loss = "was taken over by another writer"
            elif beat.id != self.id:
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
        self._released.set()
        try:
            if self._number is not None and not quickly:
                with self._beating, contextlib.suppress(OSError):
                    if _read(self.folder, self._number).id == self.id:
                        self.folder.remove(_name(self._number))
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
            self._lock = lock.acquire(_lock_of(self.folder, self.id))
        except BlockingIOError:
            return False
        number, beat = _latest(self.folder)
        is_alive = _is_alive(self.folder, beat) if number else False
        if is_alive is None:
            now = self._next_beat(number, beat)
            if now != (number, beat):
                number, is_alive = now[0], now[0] > 0
        if is_alive:
            return False
        self.follows_the_dead = is_alive is False
        self._beat = _Beat(self.id, _machine() if self._lock else None)
        if not self.folder.create(_name(number + 1), json.dumps(self._beat._asdict())):
            return False
        self._number = number + 1
        # While we waited, that number may have been taken, overtaken and cleared away.
        numbers = _numbers(self.folder)
        if max(numbers, default=0) != self._number:
            return False
        self.folder.remove(*map(_name, numbers[:-1]))
        if self.folder.local is None and self.follows_the_dead and beat.id:
            with contextlib.suppress(OSError):
                _lock_of(self.folder, beat.id).unlink()
        start_thread("cfgutil-heartbeat", self._keep_beating)
        return True

    def _next_beat(self, number: int, beat: _Beat) -> tuple[int, _Beat]:
        """Wait until the writer beats again or ends, or its last beat is stale. Return what stands then."""
        seconds = min(STALE_SECS, STALE_SECS - self._age(_name(number)))
        if seconds > 1:
            inform(
                f"Waiting up to {seconds:.0f} seconds, to see if {printable(str(self.folder))} has a writer"
            )
        deadline = time.monotonic() + seconds
        pause = 0.01
        while time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(2 * pause, BEAT_SECS / 10)
            now = _latest(self.folder)
            if now != (number, beat):
                return now
        return number, beat

    def _age(self, name: str) -> float:
        """By the folder's own clock, which ours may not agree with."""
        probe = f"{_BEAT}clock-{self.id}"
        self.folder.create(probe, b"")  # `write` makes a draft, which a writer that has just won clears away.
        then, now = self.folder.stat(name), self.folder.stat(probe)
        self.folder.remove(probe)
        return now.modified - then.modified if then and now else 0

    def _keep_beating(self) -> None:
        while not self._released.wait(BEAT_SECS) and self.loss is None:
            # A folder that fails is reported by whoever writes to it, and a loss is kept in `loss`.
            with self._beating, contextlib.suppress(OSError, Lost):
                if not self._released.is_set():
                    self.check()
                    self._beat = self._beat._replace(beats=self._beat.beats + 1)
                    self.folder.refresh(_name(self._number), json.dumps(self._beat._asdict()))

    def _unlock(self) -> None:
        if self._lock is not None:
            self._lock.close()


def acquire(folder: Folder, patience_secs: float = 0.0) -> Claim:
    """Make the folder if need be, and claim it. Another writer gets `patience_secs` to end; then `Busy`."""
    deadline = time.monotonic() + patience_secs
    while True:
        claim = Claim(folder)
        try:
            if claim._take():
                return claim
        except BaseException:
            claim.release(quickly=True)
            raise
        claim.release()
        if time.monotonic() > deadline:
            raise Busy(
                f"another run is still writing to {printable(str(folder))};"
                " close it, or choose another directory"
            )
        time.sleep(0.2)


def is_held(folder: Folder) -> bool:
    """Whether a writer is alive, as far as can be told without waiting."""
    if folder.local is not None and lock.is_held(folder.local / LOCK):
        return True
    number, beat = _latest(folder)
    is_alive = _is_alive(folder, beat) if number else False
    if is_alive is not None:
        return is_alive
    last = folder.stat(_name(number))
    return last is not None and time.time() - last.modified < STALE_SECS


def is_its_file(name: str) -> bool:
    """Whether a path in a folder belongs to the claim on that folder."""
    return name == LOCK or name.startswith(_BEAT)


def _is_alive(folder: Folder, beat: _Beat) -> bool | None:
    """None if only time can tell. A disk's lock is taken to be free, or the caller's own."""
    if beat.locked_on != _machine():
        return None
    if folder.local is not None:
        return False
    return lock.is_held(_lock_of(folder, beat.id))


def _lock_of(folder: Folder, writer: str) -> Path:
    """The writer of a bucket locks a temporary file, which others on its machine can see."""
    if folder.local is not None:
        return folder.local / LOCK
    return Path(tempfile.gettempdir(), f"cfgutil-{writer}.lock")


def _name(number: int | None) -> str:
    return f"{_BEAT}{number}"


def _numbers(folder: Folder) -> list[int]:
    matches = map(_NUMBERED.fullmatch, folder.list().files)
    return sorted(int(match[1]) for match in matches if match)


def _latest(folder: Folder) -> tuple[int, _Beat]:
    """The highest number, or 0, and its beat."""
    number = max(_numbers(folder), default=0)
    return number, _read(folder, number) if number else _Beat()


def _read(folder: Folder, number: int) -> _Beat:
    """A beat that cannot be read tells nothing."""
    try:
        fields = json.loads(folder.read(_name(number)))
        beat = _Beat(*(fields[name] for name in _Beat._fields))
        return beat if ID.fullmatch(beat.id) else _Beat()
    except (FileNotFoundError, ValueError, TypeError, KeyError):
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
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_in_child)
