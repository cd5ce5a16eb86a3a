"""A run's folder while one attempt writes to it: a first attempt, one that continues, or an addition."""

import contextlib
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._code.version import Code, named
from cfgutil._console.logs import inform, logger
from cfgutil._folders import Folder
from cfgutil._metrics.block import Block
from cfgutil._metrics.row import Row
from cfgutil._run.store import claim, digest, moves, pieces, row_format, run_info, surroundings
from cfgutil._run.store.claim import Lost
from cfgutil._run.store.ending import Ending
from cfgutil._run.store.metrics_file import LiveRows
from cfgutil._run.store.outlet import DiskOutlet, Outlet, describe_as_a_run
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.run_info import AttemptInfo, RunInfo
from cfgutil._support.text import printable

PATIENCE_SECS = 60.0
"""How long `flush` and `close` wait for a bucket that takes nothing."""


class Opening(NamedTuple):
    """What a run was given, as far as its folder cares."""

    config: Any
    about: dict[str, Any]
    """The fields of `AttemptInfo` that the run was given: its name, project and command."""
    allow_config_change: Any = False
    is_addition: bool = False
    save_diff: bool = False


class Directory:
    """The folder is claimed until `release`. Only the writer's thread adds to it and ends it."""

    def __init__(self, folder: Folder, opening: Opening) -> None:
        self.folder = folder
        self.is_addition = opening.is_addition
        self._loss: Lost | None = None
        self._is_reachable = True
        self._provenance = surroundings.provenance()
        self._modules = len(sys.modules)
        # It is imported here, as an import on the writer's thread could meet a fork or the exit.
        importlib.import_module("msgspec")
        moves.finish(folder)
        if opening.is_addition and not folder.has(run_info.FILE):
            raise FileNotFoundError(f"{printable(str(folder))} holds no run to add to; leave mode='add' out")
        with contextlib.ExitStack() as undo:
            self._claim = undo.enter_context(claim.acquire(folder))
            self.attempt_id = self._claim.id
            earlier = run_info.read(folder) if folder.has(run_info.FILE) else None
            kept_config = self._note_config(opening, is_restart=earlier is not None)
            rows = self._earlier_rows(earlier) if earlier else None
            digests = digest.saved(rows) if rows else None
            self.last_step = _last_step(rows, with_additions=opening.is_addition) if rows else None
            self._outlet = undo.enter_context(contextlib.closing(self._open_outlet(rows)))
            self._info = self._begin(opening, earlier, kept_config)
            self.rows = LiveRows(folder, self._info, self._outlet.file, self._outlet.sent)
            self._digester = digest.Digester(self.rows.spans[-1], digests)
            undo.pop_all()
        if earlier:
            self._announce(earlier.latest)

    @property
    def local(self) -> Path:
        """A local folder for files that grow: the run's own, or for a bucket its spool."""
        return self._outlet.local

    def check(self) -> None:
        """Raise `claim.Lost` if the folder is no longer this attempt's. It may wait for the network."""
        self._claim.check()

    def add(self, rows: Sequence[Row]) -> None:
        if isinstance(rows, Block):
            self._outlet.file.add(row_format.lines_of_block(rows), {})
            self._digester.tally.add(rows)
            return
        media: dict[str, bytes] = {}
        records = [row_format.record_of(row, media) for row in rows]
        self._outlet.file.add(row_format.lines_of(records), media)
        self._digester.tally.add(records)

    def write(self, *, sync: bool = False) -> None:
        """Write what was added to the local disk. It never waits for the network."""
        self._outlet.check()
        self._outlet.file.write()
        self._note_accelerators()
        self._note_code()
        if sync:
            self._outlet.file.sync()

    def wait(self) -> None:
        """Return once what was written and synced is in the run's folder. Any thread may call this."""
        self._outlet.wait(PATIENCE_SECS)

    def end(self, ending: Ending, patience_secs: float | None = None) -> None:
        """With `patience_secs` there is no time to lose, and a digest is kept only if it is at hand."""
        try:
            self._outlet.wait(patience_secs or PATIENCE_SECS, is_last=True)
        except OSError:
            self._is_reachable = False
            raise
        self._outlet.put(run_info.FILE, self._text_after(ending))
        if patience_secs is None or not self._digester.must_read():
            # Readers work the digest out where there is none, so it is not worth a failure.
            with contextlib.suppress(OSError):
                self._outlet.put(digest.FILE, digest.text_of(self._digester.result(self.rows), self.rows))

    def restate(self, ending: Ending) -> None:
        """Record another ending after the release, unless a later attempt has begun."""
        with claim.acquire(self.folder):
            if run_info.read(self.folder).latest.id == self.attempt_id:
                self.folder.write(run_info.FILE, self._text_after(ending))

    def status_after(self, ending: Ending) -> str:
        """The run's status once this attempt has ended. An addition leaves it as it was."""
        return self._info.status if self.is_addition else ending.status

    def rescue(self, loss: Lost) -> Lost:
        """Keep this attempt's rows elsewhere. Return the error to raise, which says where."""
        if self._loss is None:
            try:
                fate = f"this attempt's rows are kept in {self._outlet.rescue(self._info)}"
            except OSError as error:
                fate = f"this attempt's rows could not be kept elsewhere: {error}"
            self._loss = Lost(f"{loss}, so this run has ended; {fate}")
        return self._loss

    def release(self) -> None:
        try:
            self._outlet.close()
        finally:
            self._claim.release(quickly=not self._is_reachable)

    def disown(self) -> None:
        """Call this in a forked child, where the files belong to the parent."""
        self._outlet.file.close()

    def _text_after(self, ending: Ending) -> str:
        return self._with_own(self._own.after(ending).changed(metrics_end=self.rows.size)).text()

    @property
    def _own(self) -> AttemptInfo:
        """The record of this attempt or addition."""
        latest = self._info.latest
        return latest.additions[-1] if self.is_addition else latest

    def _with_own(self, own: AttemptInfo) -> RunInfo:
        latest = self._info.latest
        if self.is_addition:
            return self._info.with_latest(latest.changed(additions=(*latest.additions[:-1], own)))
        return self._info.with_latest(own)

    def _note_config(self, opening: Opening, *, is_restart: bool) -> str | None:
        if opening.config is None:
            return None
        from cfgutil._run.store import config_file

        if not opening.is_addition:
            return config_file.write(
                self.folder, opening.config, opening.allow_config_change, is_restart=is_restart
            )
        config_file.check(self.folder, opening.config, opening.allow_config_change)
        return None

    def _earlier_rows(self, info: RunInfo) -> Rows:
        rows = Rows(self.folder, info, self.folder.stat(pieces.FILE))
        # A writer that was taken over may still be alive, and its spool is then its own.
        if self.folder.local is None and self._claim.follows_the_dead:
            from cfgutil._run.store.uploader import send_leftovers

            last = rows.spans[-1]
            if send_leftovers(self.folder, last.id, last.start, rows.size):
                return Rows(self.folder, info, self.folder.stat(pieces.FILE))
        return rows

    def _open_outlet(self, earlier: Rows | None) -> Outlet:
        if self.folder.local is not None:
            return DiskOutlet(self._claim, self.folder.local, earlier)
        from cfgutil._run.store.uploader import BucketOutlet

        return BucketOutlet(self._claim, earlier)

    def _begin(self, opening: Opening, earlier: RunInfo | None, kept_config: str | None) -> RunInfo:
        facts = opening.about | self._provenance.describe()
        own = AttemptInfo(id=self.attempt_id, status="running", started=run_info.now(), **facts)
        if opening.save_diff:
            self._save_diff(own.git)
        start = self._outlet.file.start
        if earlier is None:
            info = RunInfo.of(own)
        elif opening.is_addition:
            info = earlier.with_addition(own, start)
        else:
            info = earlier.with_attempt(own, start, kept_config)
        if self.folder.local is None:
            describe_as_a_run(self.local, info)
        self._outlet.put(run_info.FILE, info.text())
        return info

    def _save_diff(self, git: Any) -> None:
        if git is None or git["commit"] is None:
            logger.warning("save_diff has no effect, as the program is in no git repository with a commit")
            return
        if not git["dirty"]:
            return
        diff = self._provenance.diff
        if diff is None or len(diff) > surroundings.MOST_DIFF_BYTES:
            reason = "git could not give it" if diff is None else "it is larger than 1 MiB"
            logger.warning("The uncommitted diff is not saved: %s", reason)
            return
        git["diff"] = f"diff-{self.attempt_id}.patch" if self.folder.has("diff.patch") else "diff.patch"
        self.folder.write(git["diff"], diff)

    def _note_accelerators(self) -> None:
        """Record JAX's devices as soon as they are known.

        JAX often starts after the run does. This cannot wait for `end`, which a killed run never reaches.
        """
        machine = self._own.machine
        if machine is None or machine["accelerators"] is not None:
            return
        machine["accelerators"] = surroundings.accelerators()
        if machine["accelerators"] is not None:
            self._outlet.post(run_info.FILE, self._info.text())

    def _note_code(self) -> None:
        """Record the files that the program has imported since the run was opened."""
        if len(sys.modules) == self._modules:
            return
        self._modules = len(sys.modules)
        code = self._provenance.code().added_to(Code.read(self._own.code)).stored()
        if code != self._own.code:
            info = self._with_own(self._own.changed(code=code))
            self._outlet.post(run_info.FILE, info.text())
            self._info = info

    def _announce(self, earlier: AttemptInfo) -> None:
        message = (
            f"{'Adding to' if self.is_addition else 'Continuing'} the run in {printable(str(self.folder))}"
        )
        if self.last_step is not None:
            message += f", which last logged step {self.last_step}"
        then = Code.read(earlier.code)
        if then and not self.is_addition:
            changed = then.changes(self._provenance.code().with_unloaded([then]))
            message += f". Its code has changed since then: {printable(named(changed))}" if changed else ""
        inform(message)


def _last_step(rows: Rows, *, with_additions: bool) -> int | None:
    """Training goes on from its own last row, wherever a later evaluation has put its rows."""
    ends = (
        span.end for span in reversed(rows.spans) if span.start < span.end and (span.hides or with_additions)
    )
    return rows.whole_lines(next(ends, 0))[1]
