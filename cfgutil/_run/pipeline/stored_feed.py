"""Feeds that read the run's own rows, so that a tracker may be any way behind and cost no memory."""

import functools
import threading
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._metrics.row import Row
from cfgutil._run.pipeline.bookmark import Bookmark, Position
from cfgutil._run.pipeline.feed import Feed
from cfgutil._run.pipeline.mirror import Mirror
from cfgutil._run.store import row_format
from cfgutil._run.store.claim import Lost
from cfgutil._run.store.rows import Rows
from cfgutil._support.patience import wait_for
from cfgutil._support.text import first_line
from cfgutil.trackers._base import UNTIL_CLOSED, Backend

# Nothing wakes a feed when rows reach a bucket, or when it is time to keep its position.
_POLL_SECS = 1.0
# Rows are written far more often than a tracker should be called.
_GATHER_SECS = 0.2
_LONGEST_PAUSE_SECS = 60.0


class FedRun(NamedTuple):
    """The run that a feed reads."""

    rows: Rows
    local: Path
    """Where trackers write: the run's folder, or for a bucket a private one."""
    check: Callable[[], None]
    """Raises `Lost` once the folder is no longer this run's."""
    saved_config: Callable[[Backend], dict[str, Any]]
    """For a tracker that is new to a run that was opened without its config."""


class StoredFeed(Feed):
    """It begins at this attempt, and keeps no position. That is all that a user's own tracker needs."""

    def __init__(self, name: str, tracker: Any, config: dict[str, Any] | None, source: FedRun) -> None:
        self._source = source
        self._folder = source.rows.folder
        self._attempt_start = self._position = source.rows.spans[-1].start
        self._is_open = self._is_ending = False
        self._woken = threading.Event()
        super().__init__(name, tracker, config)

    def offer(self, rows: Sequence[Row], media_bytes: int) -> None:
        self._rows_in += len(rows)
        self._woken.set()

    def end(self, status: str) -> None:
        self._is_ending = self._is_late  # A thread that starts only now must not wait for more rows.
        super().end(status)
        self._is_ending = True
        self._woken.set()

    def _serve(self) -> None:
        try:
            if self._follow():
                self._finish()
        except Lost:
            self._let_go()  # The run itself raises, and says what has happened.
        except Exception as error:
            self._report("stopped", f"has stopped ({first_line(error)})", f"the run goes on{self._remedy()}")
        finally:
            self._announce_start()

    def _follow(self) -> bool:
        """Deliver rows until the run has ended and none is left. Return False if the tracker cannot start."""
        pause = _POLL_SECS
        while not self._abandoned:
            self._woken.clear()
            is_last = self._is_ending
            try:
                self._is_open = self._is_open or self._open()
                if not self._is_open:
                    return False
                size = self._source.rows.size
                if self._advance():
                    pause = _POLL_SECS
                    if self._position >= size:
                        self._pause(_GATHER_SECS)
                elif is_last:
                    break
                else:
                    self._woken.wait(_POLL_SECS)
            except OSError as error:
                if is_last:
                    raise
                self._announce_start()
                self._report("raised", f"is held up ({first_line(error)})", "it will catch up")
                self._pause(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECS)
        return self._is_open

    def _pause(self, seconds: float) -> None:
        wait_for(lambda: self._is_ending, seconds)

    def _open(self) -> bool:
        return self._start()

    def _advance(self) -> bool:
        """Deliver the next rows, and say whether there were any."""
        rows, after = self._watched(functools.partial(self._source.rows.read, self._position, self._limit()))
        if after == self._position:
            return False
        self._check_folder()
        self._deliver(rows)
        if self._position >= self._attempt_start and not self._abandoned:
            self._rows_out += len(rows)
        self._position = after
        return True

    def _check_folder(self) -> None:
        """If a folder on a disk was replaced, its rows and the trackers' files are another run's."""
        if self._folder.local is not None:
            self._source.check()

    def _limit(self) -> int | None:
        """The position beyond which it may not read yet, if there is one."""
        return None

    def _finish(self) -> None:
        self._call("finish")

    def _let_go(self) -> None:
        self._call("finish")


class ResumingFeed(StoredFeed):
    """For a built-in tracker. It keeps a position, and first delivers what earlier attempts did not."""

    _tracker: Backend
    _bookmark: Bookmark
    _mirror: Mirror | None = None
    _by = "run"
    _is_whole = True
    _next_mark = 0.0

    def _open(self) -> bool:
        self._source.check()
        self._bookmark = self._watched(lambda: Bookmark(self._folder, self._tracker))
        earlier = self._bookmark.resumable(self._source.rows.spans)
        position = self._prepare(earlier)
        if position is None or not self._call("start"):
            return False
        if self._abandoned:
            return True
        if not self._tracker.continues:
            position = self._beginning()
        self._position = position.end
        self._is_whole = position.whole
        self._bookmark.begin_at(position.end)
        if self._tracker.mirrors_history:
            held = position.abandoned if self._tracker.continues else []
            self._mirror = Mirror(self._source.rows, self._tracker, held, self._pulse)
        self._give_config(is_new=earlier is None or earlier.mark is None or not self._tracker.continues)
        self._keep_position()
        self._announce_start()
        return True

    def _give_config(self, *, is_new: bool) -> None:
        if self._config is not None:
            self._call("store_init_configuration", self._config)
        elif is_new:
            self._call("store_init_configuration", self._source.saved_config(self._tracker))

    def _prepare(self, earlier: Position | None) -> Position | None:
        """Tell the tracker where it stood. Return where it goes on if it can, or None to leave it alone."""
        position = earlier or self._beginning()
        # A vendor takes seconds to start. What is logged meanwhile is owed to it, even after a kill.
        self._save(position._replace(status="running"))
        self._tracker.attach(self._source.local, position.mark, self._stored_rows)
        return position

    def _beginning(self) -> Position:
        """Where it starts with no position."""
        start = 0 if self._tracker.keeps_files or self._is_late else self._attempt_start
        return Position(start, whole=start == 0, mark=None)

    def _stored_rows(self, position: int) -> Collection[tuple[int, float]]:
        rows = self._source.rows
        found: dict[tuple[int, float], None] = {}
        for chunk in rows.chunks(position, rows.size):
            records, _ = row_format.parse_lines(chunk)
            found |= dict.fromkeys((record["_step"], record["_time"]) for record in records)
            self._pulse()
        return found

    def _pulse(self) -> None:
        """A long run takes long to read, and that is no hang."""
        self._busy_since = time.monotonic()

    def _limit(self) -> int | None:
        """Files in a bucket must not get ahead of the rows there, which a kill may leave shorter."""
        return self._source.rows.sent if self._tracker.keeps_files else None

    def _advance(self) -> bool:
        self._revise()
        has_moved = super()._advance()
        if time.monotonic() >= self._next_mark and not self._abandoned:
            self._keep_position()
        return has_moved

    def _revise(self) -> None:
        if self._mirror is None:
            return
        self._check_folder()
        try:
            position = self._watched(
                functools.partial(self._mirror.revise, self._position, is_last=self._is_ending)
            )
            if position is not None:
                self._position = position
                self._bookmark.begin_at(position)
                # What the tracker is given next must not be there under the position's old history.
                self._save(self._position_at(position, self._watched(self._tracker.mark)))
        except OSError:
            self._is_open = False  # It is started again, as after a kill.
            raise

    def _position_at(self, end: int, mark: Any) -> Position:
        return Position(end, self._is_whole, mark, abandoned=self._mirror.held if self._mirror else None)

    def _deliver(self, rows: list[Row]) -> None:
        super()._deliver(self._mirror.counted(self._position, rows) if self._mirror else rows)

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> bool:
        """The process may have been paused, and taken over, since the last batch."""
        self._check_folder()
        return super()._call(method, *arguments, **keywords)

    def _on_error(self, method: str, error: BaseException) -> None:
        if isinstance(error, OSError) and self._tracker.keeps_files and method != "finish":
            # The disk or the bucket may recover. The tracker is then started again, as after a kill.
            self._is_open = False
            raise error
        if method == "write":
            self._is_whole = False
        super()._on_error(method, error)

    def _keep_position(self) -> None:
        if self._tracker.lag is not UNTIL_CLOSED:
            try:
                if self._watched(self._tracker.has_delivered):
                    self._source.check()
                    mark = self._watched(self._tracker.mark)
                    self._save(self._position_at(self._bookmark.settled(self._position), mark))
            except OSError:
                pass  # The run reports a folder that fails, and an old position only costs some repeats.
        self._next_mark = time.monotonic() + self._tracker.secs_between_marks()

    def _save(self, position: Position) -> None:
        ours = position._replace(attempt=len(self._source.rows.spans) - 1, by=self._by)
        self._watched(functools.partial(self._bookmark.save, ours))

    def _finish(self) -> None:
        if not self._call("finish") or self._abandoned:
            return
        self._source.check()
        if self._folder.local is None:
            for name in self._tracker.files_for_bucket():
                self._watched(functools.partial(self._folder.upload, name, self._source.local / name))
        mark = self._watched(self._tracker.mark)
        self._save(self._position_at(self._position, mark)._replace(status=self._tracker.status))

    def _let_go(self) -> None:
        """To finish would write into another run's folder, or end the vendor's run under its new writer."""

    def _remedy(self) -> str:
        senders = "the next attempt or `cfgutil sync`" if self._is_whole else "`cfgutil sync`"
        return f"; {senders} sends what it lacks"
