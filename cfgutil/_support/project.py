"""Whose a Python file is: the user's project's, or that of Python or of an installed package."""

import contextlib
import functools
import os
import pathlib
import re
import sys
import sysconfig

_INSTALLED = frozenset({"site-packages", "dist-packages"})


@functools.cache
def is_of_project(path: str) -> bool:
    return not is_installed(path) and not path.startswith(_other_folders())


def is_installed(path: str) -> bool:
    """Whether it is in site-packages, or was put elsewhere on `sys.path` by `pip install --target`."""
    if not _INSTALLED.isdisjoint(path.split(os.sep)):
        return True
    folders = (entry for entry in map(str, sys.path) if entry and path.startswith(entry + os.sep))
    return any(path[len(folder) + 1 :].partition(os.sep)[0] in _installed_in(folder) for folder in folders)


@functools.cache
def _installed_in(folder: str) -> set[str]:
    """The files and folders that an installer has recorded there."""
    names: set[str] = set()
    for record in pathlib.Path(folder).glob("*.dist-info/RECORD"):
        with contextlib.suppress(OSError, ValueError):
            names.update(re.findall(r"^[^,/\n]+", record.read_text("utf-8"), re.MULTILINE))
    return names


@functools.cache
def _other_folders() -> tuple[str, ...]:
    """The standard library, the launchers that pip has written, and cfgutil."""
    folders = (
        os.path.dirname(os.__file__),
        sysconfig.get_path("scripts"),
        os.path.dirname(os.path.dirname(__file__)),
    )
    return tuple(folder + os.sep for folder in folders)
