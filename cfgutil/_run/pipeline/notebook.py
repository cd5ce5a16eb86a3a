"""A notebook's cell that runs again finds its `Run` still open, if it had no `with` block."""

import sys
import threading
import weakref
from typing import NamedTuple

from cfgutil._folders import Folder
from cfgutil._run.pipeline.writer import Writer
from cfgutil._run.store.ending import Ending


class _Opening(NamedTuple):
    folder: str
    mode: str
    thread: int


_opened: weakref.WeakKeyDictionary[Writer, tuple[_Opening, int]] = weakref.WeakKeyDictionary()
"""How each run was opened, and the number of the cell that did it."""


def note(writer: Writer, folder: Folder, mode: str) -> None:
    cell = _cell_number()
    if cell is not None:
        _opened[writer] = _opening(folder, mode), cell


def close_earlier(folder: Folder, mode: str) -> None:
    """Close the run that an earlier cell opened in the same way. One of another thread may be training."""
    for writer, (opening, cell) in list(_opened.items()):
        if writer.state != "disowned" and opening == _opening(folder, mode) and cell != _cell_number():
            writer.close_quietly(Ending("interrupted"))


def _opening(folder: Folder, mode: str) -> _Opening:
    return _Opening(folder.identity(), mode, threading.get_ident())


def _cell_number() -> int | None:
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    return shell.execution_count if shell else None
