"""Sending a saved run to a built-in tracker, with the feed and the position that a live run would use."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._metrics.row import Row
from cfgutil._run.pipeline.bookmark import FOLDER, Position
from cfgutil._run.pipeline.choosing import config_for, with_companions
from cfgutil._run.pipeline.stored_feed import FedRun, ResumingFeed
from cfgutil._run.store import claim
from cfgutil._run.store.rows import Rows
from cfgutil.trackers._base import Backend


class Sent(NamedTuple):
    rows: int
    problems: list[str]
    is_fed_by_run: bool = False
    """Whether the run is live and feeds this tracker itself, so that nothing was sent."""
    has_hung: bool = False


def send(rows: Rows, status: str, flat: dict[str, Any], tracker: Backend) -> Sent:
    """Send what the tracker lacks of a run, which may be live. A second sync of it raises `claim.Busy`."""
    with contextlib.ExitStack() as stack:
        held = stack.enter_context(claim.acquire(rows.folder / FOLDER))
        local = rows.folder.local or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        source = FedRun(rows, local, held.check, lambda tracker: {})
        feeds = []
        # A companion has nothing to do until its tracker has started, which it may not.
        for name, part in with_companions({tracker.name: tracker}):
            feed = _SyncFeed(name, part, config_for(part, flat), source, status)
            feeds.append(feed)
            feed.end(status)
            feed.join()
            if not feed.has_started:
                break
    problems = [problem for feed in feeds for problem in feed.problems]
    return Sent(feeds[0].count, problems, feeds[0].is_fed_by_run, any(feed.has_hung for feed in feeds))


class _SyncFeed(ResumingFeed):
    _by = "sync"

    def __init__(
        self, name: str, tracker: Backend, config: dict[str, Any], source: FedRun, status: str
    ) -> None:
        self.count = 0
        self.problems: list[str] = []
        self.has_started = self.has_hung = self.is_fed_by_run = self._is_finishing = False
        self._status = status
        super().__init__(name, tracker, config, source)

    def join(self) -> None:
        try:
            super().join()
            self.has_hung = self._abandoned
        finally:
            self.abandon()  # After Ctrl-C, too, it must not write on without the claim.

    def _is_hung(self) -> bool:
        """A vendor that sends in the background does most of its work in `finish`, and shows its progress."""
        is_uploading = self._is_finishing and not self._tracker.takes_repeats
        return not is_uploading and super()._is_hung()

    def _finish(self) -> None:
        self._is_finishing = True
        super()._finish()

    def _prepare(self, earlier: Position | None) -> Position | None:
        rows, tracker = self._source.rows, self._tracker
        if earlier is not None and earlier.by == "run" and earlier.attempt == len(rows.spans) - 1:
            # A live addition leaves the run's status as it was.
            self.is_fed_by_run = self._status == "running" or claim.is_held(rows.folder)
        if self.is_fed_by_run:
            return None
        if earlier is None or not earlier.whole:
            # A vendor that would show the repeats gets a whole new run, beside the one that has gaps.
            mark = None if earlier is None or tracker.keeps_files else earlier.mark
            tracker.attach(self._source.local, mark, self._stored_rows, anew=not tracker.takes_repeats)
            return self._beginning()
        is_current = earlier.status == self._status and rows.read(earlier.end)[1] == earlier.end
        if is_current and not tracker.takes_repeats:
            return None  # Merely to open the vendor's run would leave an empty attempt in it.
        tracker.attach(self._source.local, earlier.mark, self._stored_rows)
        return earlier

    def _open(self) -> bool:
        self.has_started = super()._open()
        return self.has_started

    def _beginning(self) -> Position:
        return Position(0, whole=True, mark=None)

    def _deliver(self, rows: list[Row]) -> None:
        if self._bookmark.was_moved():
            raise RuntimeError("the run was restarted, and now feeds this tracker itself")
        super()._deliver(rows)
        self.count += len(rows)

    def _let_go(self) -> None:
        self.problems.append("the run was removed, or another sync has taken over")

    def _report(self, trouble: str, what: str, outlook: str) -> None:
        if trouble not in self._troubles:
            self._troubles.add(trouble)
            self.problems.append(f"{self.name} {what}")
