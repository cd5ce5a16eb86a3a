"""What every kind of folder can do."""

from __future__ import annotations

import abc
import functools
import itertools
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CLOCK_PROBE = ".heartbeat-clock-"
# A table of many live runs asks for the time once, and not for each of them.
_CLOCK_SECS = 10.0
_clock_offsets: dict[object, tuple[float, float]] = {}


class Listing(NamedTuple):
    """The names directly in a folder, sorted."""

    files: list[str]
    folders: list[str]


class Stat(NamedTuple):
    size: int
    modified: float
    """In seconds since the epoch, by the clock of whatever holds the file. S3 gives whole seconds."""


@functools.total_ordering
class Folder(abc.ABC):
    """A place, which may or may not exist. A file's name may have slashes. Every failure is an `OSError`."""

    local: Path | None
    """The folder's path if it is on a disk."""

    @property
    @abc.abstractmethod
    def path(self) -> Path:
        """What users are given: a `pathlib.Path`, or for a bucket an `epath.Path`, which acts like one."""

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @property
    @abc.abstractmethod
    def parent(self) -> Folder: ...

    @abc.abstractmethod
    def __truediv__(self, name: str) -> Folder: ...

    @abc.abstractmethod
    def __fspath__(self) -> str:
        """The absolute path, or the URL."""

    def identity(self) -> str:
        """Equal for two names of one folder."""
        return str(self)

    @abc.abstractmethod
    def exists(self) -> bool:
        """In a bucket, a folder exists for as long as it holds a file."""

    @abc.abstractmethod
    def make(self) -> None:
        """Make the folder and its parents, where folders have to be made."""

    @abc.abstractmethod
    def list(self) -> Listing:
        """It is empty if there is no such folder."""

    @abc.abstractmethod
    def files_below(self) -> tuple[str, ...]:
        """The files at any depth. A link counts as a file, and is not followed."""

    @abc.abstractmethod
    def stat(self, name: str) -> Stat | None:
        """None if there is no such file."""

    def survey(self, pages: int = 1) -> None:  # noqa: B027
        """While `surveying`, learn of all the files below at once, unless they fill more pages than these."""

    def forget_survey(self) -> None:  # noqa: B027
        """See this folder as it is from now on."""

    def now(self) -> float:
        """The time by the clock that dates this folder's files, which ours may not agree with.

        To learn it takes a file. Someone who may only read gets our own clock.
        """
        offset, measured_at = _clock_offsets.get(self._store(), (0.0, math.inf))
        if abs(time.time() - measured_at) > _CLOCK_SECS:
            offset = self._probe_clock() - time.time()
            _clock_offsets[self._store()] = offset, time.time()
        return time.time() + offset

    def _probe_clock(self) -> float:
        probe = f"{CLOCK_PROBE}{os.urandom(6).hex()}"
        try:
            self.refresh(probe, b"")
            found = self.stat(probe)
            self.remove(probe)
        except OSError:
            found = None
        return found.modified if found else time.time()

    @abc.abstractmethod
    def _store(self) -> object:
        """What tells the file system or the bucket that this folder is in from others."""

    def has(self, name: str) -> bool:
        return self.stat(name) is not None

    def free_name(self, pattern: str) -> str:
        """`pattern` with the lowest number from 1 up in its `{}` that no file or folder here has."""
        taken = set(itertools.chain(*self.list()))
        return next(name for name in map(pattern.format, itertools.count(1)) if name not in taken)

    @abc.abstractmethod
    def read(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        """The bytes from `start` up to `end`, or as many of them as the file has."""

    def read_json(self, name: str) -> Any:
        """None if the file is absent, or is not JSON."""
        try:
            return json.loads(self.read(name))
        except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
            return None

    @abc.abstractmethod
    def write(self, name: str, content: str | bytes) -> None:
        """Replace the file durably, so that a reader sees the old content or the new and never a part."""

    def refresh(self, name: str, content: str | bytes) -> None:
        """Like `write`, for what is soon out of date. It need not be durable, and makes no folder."""
        self.write(name, content)

    @abc.abstractmethod
    def create(self, name: str, content: str | bytes) -> bool:
        """Write the file unless there is one, and say whether it was written. Of many callers, one wins.

        The content should be unique to the caller: after a lost reply, that is how it knows that it won.
        On a disk, a reader may find the file empty for a moment.
        """

    @abc.abstractmethod
    def upload(self, name: str, source: Path) -> None:
        """Like `write`, from a local file of any size."""

    @abc.abstractmethod
    def download(self, name: str, target: Path) -> None:
        """Copy a file of any size to the local disk."""

    @abc.abstractmethod
    def remove(self, *names: str) -> None:
        """Remove those of the files that are there."""

    @abc.abstractmethod
    def move(self, name: str, target: Folder) -> None:
        """Move a file to the same name in `target`. If that is cut short, it is still here or fully there."""

    def rename(self, target: Folder) -> bool:
        """Move the whole folder in one step. Return False where that cannot be done."""
        return False

    @abc.abstractmethod
    def prune(self) -> None:
        """Remove the folders that hold no file, this one included."""

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        """Like `map`, for work on this kind of folder. A bucket does several at once."""
        return map(work, items)

    def __str__(self) -> str:
        return self.__fspath__()

    def __repr__(self) -> str:
        return f"<folder {self.__fspath__()!r}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Folder) and str(self) == str(other)

    def __lt__(self, other: Folder) -> bool:
        return str(self).split("/") < str(other).split("/")

    def __hash__(self) -> int:
        return hash(str(self))


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
