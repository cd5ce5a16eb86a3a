"""Setting a folder aside: by a rename where that works, or else marked, and moved file by file."""

import contextlib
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
    target = history / history.free_name("{}")
    claim.acquire(folder).release()
    if folder.rename(target):
        return
    with claim.acquire(folder):
        folder.write(_MARK, os.fsencode(str(target).removeprefix(str(folder.parent)).lstrip("/")))
        _move_files(folder)
    folder.prune()


def is_under_way(folder: Folder) -> bool:
    """Whether the folder is being set aside, or was left half moved. What is in it is then no run."""
    return folder.has(_MARK)


def finish(folder: Folder) -> None:
    """Complete a move that was begun, if there is one."""
    if not is_under_way(folder):
        return
    with claim.acquire(folder):
        # Another process may have finished it in the meantime, and a new run may have come and gone.
        if is_under_way(folder):
            _move_files(folder)
    folder.prune()


def claim_unmoved(folder: Folder) -> claim.Claim:
    """Claim the folder, once any move of it has been completed."""
    with contextlib.ExitStack() as undo:
        held = undo.enter_context(claim.acquire(folder))
        if not is_under_way(folder):
            undo.pop_all()
            return held
    finish(folder)
    return claim.acquire(folder)


def _move_files(folder: Folder) -> None:
    target = _target(folder)
    # Once its record has gone, no reader takes the rest for a run.
    if folder.has(run_info.FILE):
        folder.move(run_info.FILE, target)
    names = [name for name in folder.files_below() if name != _MARK and not claim.is_its_file(name)]
    list(folder.map(lambda name: folder.move(name, target), names))
    folder.remove(_MARK)
    folder.remove(*filter(claim.is_its_file, folder.files_below()))


def _target(folder: Folder) -> Folder:
    path = PurePosixPath(os.fsdecode(folder.read(_MARK)))
    if path.is_absolute() or ".." in path.parts or path.parts[:1] in ((), (folder.name,)):
        raise ValueError(f"{folder}/{_MARK} is damaged: it should name a folder beside this one; remove it")
    return folder.parent / str(path)
