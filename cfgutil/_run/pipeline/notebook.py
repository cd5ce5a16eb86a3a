"""A notebook's cell that runs again finds its `Run` still open, if it had no `with` block."""

import sys
import threading
import weakref
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._run.pipeline.writer import Writer
from cfgutil._run.store.ending import Ending


class _Opening(NamedTuple):
    place: tuple[str, str]
    """The folder and the mode."""
    thread: int
    execution: int
    """It goes up whenever a cell runs."""
    cell: str | None
    """It stays the same when the cell is edited or runs again. Not every front end tells it."""

    def replaces(self, earlier: "_Opening") -> bool:
        """A run of another thread may still be training."""
        is_later = self.thread == earlier.thread and self.execution != earlier.execution
        is_same_cell = self.cell is not None and self.cell == earlier.cell
        return is_later and (is_same_cell or self.place == earlier.place)


_opened: weakref.WeakKeyDictionary[Writer, _Opening] = weakref.WeakKeyDictionary()


def note(writer: Writer, folder: Folder, mode: str) -> None:
    if opening := _opening(folder, mode):
        _opened[writer] = opening


def close_earlier(folder: Folder, mode: str) -> None:
    """Close the runs that this cell opened when it last ran, and the one that has this folder."""
    opening = _opening(folder, mode)
    for writer, earlier in list(_opened.items()):
        if opening and opening.replaces(earlier) and writer.state != "disowned":
            writer.close_quietly(Ending("interrupted"))


def _opening(folder: Folder, mode: str) -> _Opening | None:
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if not shell:
        return None
    return _Opening((folder.identity(), mode), threading.get_ident(), shell.execution_count, _cell_id(shell))


def _cell_id(shell: Any) -> str | None:
    """Another thread belongs to no cell, and IPython in a terminal has none."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(shell, "get_parent"):
        return None
    cell: str | None = shell.get_parent().get("metadata", {}).get("cellId")
    return cell
