"""A built-in tracker's position in the run's rows, kept in `.positions/` for the next attempt or sync."""

import collections
import hashlib
import json
import math
import time
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._run.store.run_info import Span
from cfgutil.trackers._base import Backend

FOLDER = ".positions"


class Position(NamedTuple):
    end: int
    """The tracker holds the rows before this byte."""
    whole: bool
    """False if it lacks some of those: it joined the run late, or it refused some."""
    mark: Any
    """What the tracker needs to tell that it still holds them."""
    attempt: int = 0
    """The run's latest attempt when this was written, counted from 0."""
    status: str = "running"
    """The status that the tracker was told last."""
    by: str = "run"
    """Who wrote this: the run itself, or `sync`."""
    abandoned: list[list[int]] | None = None
    """For a tracker that mirrors the history, what tells the points that it was not given."""


class Bookmark:
    def __init__(self, folder: Folder, tracker: Backend) -> None:
        place = tracker.place()
        # A server's address may hold a password.
        suffix = place and "-" + hashlib.sha256(place.encode(errors="replace")).hexdigest()[:8]
        self._folder = folder
        self._file = f"{FOLDER}/{tracker.name.replace(' ', '-')}{suffix}.json"
        self._tracker = tracker
        self._unsettled: collections.deque[tuple[float, int]] = collections.deque()
        self._settled = 0
        self.saved = self._read()

    def resumable(self, spans: list[Span]) -> Position | None:
        """The saved position, as far as it still fits the run. A power cut may have taken its last rows."""
        saved = self.saved
        if saved is None or saved.attempt > len(spans):
            return None
        # An attempt that logs nothing leaves a finished run with no trace of it.
        saved = saved._replace(attempt=min(saved.attempt, len(spans) - 1))
        end = spans[saved.attempt].end
        if saved.end <= end:
            return saved
        return None if self._tracker.keeps_files else saved._replace(end=end)

    def settled(self, end: int) -> int:
        """How much of what the tracker was given, up to `end`, a kill can no longer take from it."""
        lag = self._tracker.lag
        now = time.monotonic()
        if lag.secs < math.inf and (not self._unsettled or self._unsettled[-1][1] != end):
            self._unsettled.append((now, end))
        while self._unsettled:
            when, position = self._unsettled[0]
            if now - when < lag.secs or end - position < lag.bytes:
                break
            self._settled = self._unsettled.popleft()[1]
        return self._settled

    def begin_at(self, end: int) -> None:
        self._unsettled.clear()
        self._settled = end

    def save(self, position: Position) -> None:
        if position != self.saved:
            self._folder.write(self._file, json.dumps(position._asdict()) + "\n")
            self.saved = position

    def was_moved(self) -> bool:
        """Whether somebody else has written the position since we did."""
        return self._read() != self.saved

    def _read(self) -> Position | None:
        """One that is damaged is as good as none."""
        try:
            position = Position(**self._folder.read_json(self._file))
        except TypeError:
            return None
        is_sound = all(type(number) is int and number >= 0 for number in (position.end, position.attempt))
        return position if is_sound else None
