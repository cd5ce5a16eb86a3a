"""Folders whose rows and record do not belong together, as after a copy that was cut short."""

from cfgutil._folders import Folder
from cfgutil._run.store import digest, moves, pieces, run_info
from cfgutil._run.store.rows import Rows
from cfgutil._support.text import printable

_ROW_START = b'{"_step"'


def has_stray_rows(folder: Folder) -> bool:
    """Whether a folder with no record has a run's rows. Other tools call their files metrics.jsonl too."""
    has_file = folder.has(pieces.FILE) and folder.read(pieces.FILE, 0, len(_ROW_START)) == _ROW_START
    has_rows = has_file or bool(pieces.object_names(folder))
    return has_rows and not moves.is_under_way(folder) and not folder.has(run_info.FILE)


def refuse_stray_rows(folder: Folder) -> None:
    """Call this for a folder that has no record."""
    if has_stray_rows(folder):
        raise ValueError(
            f"{printable(str(folder))} is damaged: it has rows, but no {run_info.FILE} to say whose they are."
            " Restore that file, or move the rows away"
        )


def missing_bytes(rows: Rows) -> int:
    """How much a finished run lacks of the rows that it had at its close."""
    latest = rows.info.latest
    if latest.status != "finished":
        return 0
    if latest.metrics_end is None:  # Before format 3 only the digest had the size.
        size = digest.recorded_size(rows.folder)
    else:
        size = max(each.metrics_end or 0 for each in (latest, *latest.additions))
    missing = size - rows.size
    return missing if missing > 1 else 0  # The last row is whole without its line end.


def refuse_missing_rows(rows: Rows) -> None:
    missing = missing_bytes(rows)
    if missing:
        raise ValueError(
            f"{printable(str(rows.folder))} is damaged: it has {rows.size:,} bytes of rows, and finished with"
            f" {rows.size + missing:,}. Restore them, or set its status in {run_info.FILE} to"
            ' "interrupted" to use what is left'
        )
