"""Setting a folder aside: by a rename where that works, or else marked, and moved file by file."""

import itertools
import os
from pathlib import PurePosixPath

from cfgutil._folders import Folder
from cfgutil._run.store import claim, run_info

_MARK = ".moving"


def set_aside(folder: Folder, history: Folder) -> None:
    """Move `folder`, checkpoints and all, to the next free number in `history`, which is below its parent.

    Raises `claim.Busy` if a run is writing there.
    """
    finish(folder)
    if not folder.exists():
        return
    taken = set(itertools.chain(*history.list()))
    target = history / next(name for name in map(str, itertools.count(1)) if name not in taken)
    claim.acquire(folder).release()
    if not folder.rename(target):
        folder.write(_MARK, os.fsencode(str(target).removeprefix(str(folder.parent)).lstrip("/")))
        finish(folder)


def is_under_way(folder: Folder) -> bool:
    """Whether the folder is being set aside, or was left half moved. What is in it is then no run."""
    return folder.has(_MARK)


def finish(folder: Folder) -> None:
    """Complete a move that was begun, if there is one."""
    if not is_under_way(folder):
        return
    with claim.acquire(folder):
        # Another process may have finished it in the meantime, and a new run may have come and gone.
        if not is_under_way(folder):
            return
        target = _target(folder)
        names = [name for name in folder.files_below() if name != _MARK and not claim.is_its_file(name)]
        # Once its record has gone, no reader takes the rest for a run.
        for name in sorted(names, key=lambda name: name != run_info.FILE):
            folder.move(name, target)
        folder.remove(_MARK)
        for name in filter(claim.is_its_file, folder.files_below()):
            folder.remove(name)
    folder.prune()


def _target(folder: Folder) -> Folder:
    path = PurePosixPath(os.fsdecode(folder.read(_MARK)))
    if path.is_absolute() or ".." in path.parts or path.parts[:1] in ((), (folder.name,)):
        raise ValueError(f"{folder}/{_MARK} is damaged: it should name a folder beside this one; remove it")
    return folder.parent / str(path)
