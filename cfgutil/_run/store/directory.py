"""A run's folder while one attempt writes to it: a first attempt, one that continues, or an addition."""

import contextlib
import importlib
from collections.abc import Sequence
from pathlib import Path

from cfgutil._folders import Folder, trusting_listings
from cfgutil._metrics.block import Block
from cfgutil._metrics.row import Row
from cfgutil._run.store import claim, moves, row_format, run_info
from cfgutil._run.store.claim import Lost
from cfgutil._run.store.columns.keeper import Keeper
from cfgutil._run.store.columns.reading import Reading
from cfgutil._run.store.ending import Ending
from cfgutil._run.store.metrics_file import LiveRows
from cfgutil._run.store.opening import Opening, copy_rows, earlier_rows, last_step
from cfgutil._run.store.outlet import DiskOutlet, Outlet, describe_as_a_run, keep_elsewhere
from cfgutil._run.store.record import AttemptRecord
from cfgutil._run.store.rows import Rows
from cfgutil._support import patience
from cfgutil._support.text import printable


class Directory:
    """The folder is claimed until `release`. Only the writer's thread adds to it and ends it."""

    def __init__(self, folder: Folder, opening: Opening) -> None:
        self.folder = folder
        self.is_addition = opening.is_addition
        self._loss: Lost | None = None
        self._is_reachable = True
        if opening.is_addition and not _has_run(folder):
            raise FileNotFoundError(f"{printable(str(folder))} holds no run to add to; leave mode='add' out")
        inherited = opening.parent.open() if opening.parent and not _has_run(folder) else None
        with contextlib.ExitStack() as undo, trusting_listings():
            self._claim = undo.enter_context(moves.claim_unmoved(folder))
            earlier = earlier_rows(self._claim, opening.parent)
            self._record = AttemptRecord(folder, self._claim.id, opening, earlier.info if earlier else None)
            copied = copy_rows(inherited, folder) if inherited and not earlier else None
            rows = earlier or copied
            self.last_step = last_step(rows, with_additions=self.is_addition) if rows else None
            self._outlet = undo.enter_context(contextlib.closing(self._open_outlet(rows)))
            self._record.place(self._outlet.file.start, copied.info if copied else None)
            if folder.local is None:
                describe_as_a_run(self.local, self._record.info)
            # A finished run stays as it is until the attempt logs something.
            self._has_begun = earlier is None or earlier.info.status != "finished"
            self.rows = LiveRows(folder, self._record.info, self._outlet.file, self._outlet.sent)
            if self._has_begun:
                self._claim.check()
                self._record.save(folder.write)
            undo.pop_all()
        file = self._outlet.file
        self._keeper = Keeper(folder, self._claim.id, file.end + len(file.unwritten()[0]))
        # They are imported here, as an import on the writer's thread could meet a fork or the exit.
        importlib.import_module("msgspec")
        if rows:
            importlib.import_module("cfgutil._run.store.history.verdict")
            importlib.import_module("cfgutil._run.store.columns.curve")
        self._record.announce(self.last_step)

    @property
    def local(self) -> Path:
        """A local folder for files that grow: the run's own, or for a bucket its spool."""
        return self._outlet.local

    @property
    def has_unwritten(self) -> bool:
        return self._has_begun and self._outlet.file.has_unwritten and self._loss is None

    def check(self) -> None:
        """Raise `claim.Lost` if the folder is no longer this attempt's. It may wait for the network."""
        self._claim.check()

    def add(self, rows: Sequence[Row]) -> None:
        self._has_begun = True
        media: dict[str, bytes] = {}
        records = rows if isinstance(rows, Block) else [row_format.record_of(row, media) for row in rows]
        lines = (
            row_format.lines_of_block(records) if isinstance(records, Block) else row_format.lines_of(records)
        )
        self._outlet.file.add(lines, media)
        self._keeper.add(records, lines)

    def write(self, *, sync: bool = False) -> None:
        """Write what was added to the local disk. It never waits for the network."""
        self._outlet.check(thoroughly=sync)
        if not self._has_begun:
            return
        # An attempt must be in the record before its rows are there, or they would pass for another's.
        if not self._record.is_saved:
            self._record.save(self._outlet.post)
        self._outlet.file.write()
        self._record.refresh()
        self._record.save(self._outlet.post)
        if sync:
            self._outlet.file.sync()

    def wait(self) -> None:
        """Return once what was written and synced is in the run's folder. Any thread may call this."""
        self._outlet.wait(patience.SECS)

    def end(self, ending: Ending, patience_secs: float | None = None) -> None:
        """With `patience_secs` there is no time to lose, and the last columns are left to a reader."""
        if not self._has_begun:
            return
        seconds = patience_secs or patience.SECS
        try:
            self._outlet.wait(seconds, is_last=True)
        except OSError:
            self._is_reachable = False
            raise
        self._record.end(ending, self.rows.size)
        # Rows that are still unwritten have already used the patience up.
        seconds = 0 if self.has_unwritten else seconds
        patience.patiently(
            lambda: self._record.save(self._outlet.put), f"{self.folder} cannot be written", seconds=seconds
        )
        if patience_secs is None and not self.has_unwritten:
            # Readers make the columns and the digest where there are none, so they are not worth a failure.
            with contextlib.suppress(OSError):
                Reading(self.rows, self._keeper.finish(), settled=self.rows.size).cover()

    def restate(self, ending: Ending) -> None:
        """After the release, record another ending, with the rows that a full disk had left unwritten."""
        if not self._has_begun:
            return
        with claim.acquire(self.folder):
            if not self._record.is_the_latest():
                return
            if self.has_unwritten:
                self._record.save(self.folder.write)
                self._outlet.file.hand_over(self._outlet.append)
            self._record.end(ending, self.rows.size)
            self._record.save(self.folder.write)

    def status_after(self, ending: Ending) -> str:
        """The run's status once this attempt has ended. An addition leaves it as it was."""
        if not self._has_begun:
            return "finished"
        return self._record.info.status if self.is_addition else ending.status

    def rescue(self, loss: Lost) -> Lost:
        """Keep this attempt's rows elsewhere. Return the error to raise, which says where."""
        if self._loss is None:
            try:
                fate = f"this attempt's rows are kept in {self._outlet.rescue(self._record.info)}"
            except OSError as error:
                fate = f"this attempt's rows could not be kept elsewhere: {error}"
            self._loss = Lost(f"{loss}, so this run has ended; {fate}")
        return self._loss

    def rescue_unwritten(self, failure: OSError) -> OSError:
        """Keep a copy of the rows that the disk did not take. Return the error to raise, which says where."""
        place = keep_elsewhere(self._outlet.file, self._record.info)
        fate = f"the rows that it lacks are kept in {place}, and " if place else ""
        remedy = f"{fate}a second close() adds them to the run once there is room"
        return OSError(failure.errno, f"{failure.strerror} in {printable(str(self.folder))}; {remedy}")

    def release(self) -> None:
        try:
            self._outlet.close()
        finally:
            self._claim.release(quickly=not self._is_reachable)

    def disown(self) -> None:
        """Call this in a forked child, where the files belong to the parent."""
        self._outlet.file.close()

    def _open_outlet(self, earlier: Rows | None) -> Outlet:
        if self.folder.local is not None:
            return DiskOutlet(self._claim, self.folder.local, earlier)
        from cfgutil._run.store.uploader import BucketOutlet

        return BucketOutlet(self._claim, earlier)


def _has_run(folder: Folder) -> bool:
    moves.finish(folder)
    return folder.has(run_info.FILE)
