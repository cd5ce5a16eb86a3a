"""What an attempt finds in a run's folder, or copies there from a parent, before it writes."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._run.store import damage, pieces, run_info
from cfgutil._run.store.claim import Claim
from cfgutil._run.store.rows import Rows
from cfgutil._support.text import printable


class Parent(NamedTuple):
    name: str
    open: Callable[[], Rows]
    """It is called only for the first attempt, since a parent may be gone by the next."""
    settings_unlike: Callable[[Any], dict[str, Any]]
    """Its value of each setting that is different in a config."""


class Opening(NamedTuple):
    """What a run was given, as far as its folder cares."""

    config: Any
    about: dict[str, Any]
    """The fields of `AttemptInfo` that the run was given, such as its name."""
    allow_config_change: Any = False
    is_addition: bool = False
    save_diff: bool = False
    parent: Parent | None = None


def earlier_rows(claim: Claim, parent: Parent | None) -> Rows | None:
    """The rows of the run in the claimed folder, or None if there is no run yet."""
    folder = claim.folder
    if not folder.has(run_info.FILE):
        damage.refuse_stray_rows(folder)
        file = folder.stat(pieces.FILE)
        if file is not None and file.size:
            raise ValueError(
                f"{printable(str(folder))} has a {pieces.FILE} that is not a run's; move it away, or choose"
                " another directory"
            )
        return None
    info = run_info.read(folder)
    if parent is not None and parent.name != info.parent:
        origin = f"was branched from {info.parent}" if info.parent else "has no parent"
        raise ValueError(
            printable(f"{folder} holds a run that {origin}, so it cannot branch from {parent.name}.")
            + " Choose another directory, or leave parent out to continue this run"
        )
    rows = Rows(folder, info, folder.stat(pieces.FILE))
    # A writer that was taken over may still be alive, and its spool is then its own.
    if folder.local is None and claim.follows_the_dead:
        from cfgutil._run.store.uploader import send_leftovers

        last = rows.spans[-1]
        if send_leftovers(folder, last.id, last.start, rows.size):
            rows = Rows(folder, info, folder.stat(pieces.FILE))
    damage.refuse_missing_rows(rows)
    return rows


def copy_rows(rows: Rows, folder: Folder) -> Rows:
    """Copy a parent's rows and media into a new run's folder, and return them as they lie there."""
    source = rows.folder
    list(folder.map(lambda name: folder.write(name, source.read(name)), pieces.media_names(source)))
    end, line_end = rows.sequel()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, pieces.FILE)
        with open(path, "wb") as file:
            file.writelines(rows.chunks(0, end))
            file.write(line_end)
        folder.upload(pieces.FILE, path)
    return Rows(folder, rows.info, folder.stat(pieces.FILE))


def last_step(rows: Rows, *, with_additions: bool) -> int | None:
    """Training goes on from its own last row, wherever a later evaluation has put its rows."""
    ends = (
        span.end for span in reversed(rows.spans) if span.start < span.end and (span.hides or with_additions)
    )
    _, last = rows.whole_lines(next(ends, 0))
    return last["_step"] if last else None
