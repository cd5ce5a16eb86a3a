"""A copy of the project as it stands, for jobs that start later.

The copy repeats each file's whole path below its own folder. So `Path(__file__).parent.parent / "data"` leads
to the same place in both, by a link.
"""

import contextlib
import functools
import os
import pkgutil
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import cfgutil
from cfgutil._support.project import is_installed

# How many folders without a Python file may lie above one, as in `src/lab/models/vit.py`. Deeper lies data.
_MOST_BARE_FOLDERS = 2
_MARKS_OF_ENVIRONMENT = frozenset({"pyvenv.cfg", "conda-meta"})


class Snapshot:
    def __init__(self, place: Path, roots: Iterable[str], sources: Iterable[str], apart: Path) -> None:
        """Copy `sources`, and the Python files below `roots`, to `place`. `apart` is not searched."""
        self._place = place
        self._apart = {apart.resolve(), Path(cfgutil.__file__).parent.resolve()}
        folders = [Path(root) for root in roots if os.path.isdir(root)]
        found = {Path(os.path.abspath(source)) for source in sources if os.path.isfile(source)}
        found.update(path for folder in folders for path in self._python_files(folder, 0, ()))
        self._folders = {parent for path in found for parent in path.parents}
        for folder in self._folders:
            self._copy_of(folder).mkdir(parents=True, exist_ok=True)
        for path in found:
            shutil.copy(path, self._copy_of(path))
        for folder in self._folders:
            # Those far above the project, such as `/home`, are large and hold nothing of it.
            is_near = os.access(folder, os.W_OK) and not is_installed(str(folder))
            if is_near or any(map(folder.is_relative_to, folders)):
                self._link_the_rest(folder)

    def path_of(self, original: str) -> str:
        """Where the copy has that file or folder. One that holds no Python file stays as it is."""
        path = Path(original)
        is_copied = path in self._folders or (path.parent in self._folders and path.is_file())
        return str(self._copy_of(path)) if is_copied else original

    def search_path(self, entries: Iterable[str]) -> list[str]:
        """What `sys.path` is to be in a job."""
        path: list[str] = []
        for entry in entries:
            copy = self.path_of(entry)
            if copy == entry or is_installed(entry):  # Beside a copied package, the others are still needed.
                path += dict.fromkeys([copy, entry])
            else:
                path.append(_CopiedEntry(copy, entry))
        return path

    def _copy_of(self, path: Path) -> Path:
        return self._place / path.relative_to(path.anchor)

    def _python_files(self, folder: Path, bare_above: int, above: tuple[Path, ...]) -> list[Path]:
        real = folder.resolve()
        names = _names_in(folder)
        is_foreign = real in self._apart or not _MARKS_OF_ENVIRONMENT.isdisjoint(names)
        is_foreign |= is_installed(str(folder)) and not is_installed(str(folder.parent))
        if above and (is_foreign or any(each.is_relative_to(real) for each in above)):
            return []
        found = [folder / name for name in names if name.endswith(".py") and (folder / name).is_file()]
        bare = 0 if found or not above else bare_above + 1
        if bare <= _MOST_BARE_FOLDERS:
            for name in (name for name, is_folder in names.items() if is_folder and name[0] != "."):
                found += self._python_files(folder / name, bare, (*above, real))
        return found

    def _link_the_rest(self, folder: Path) -> None:
        # With a link to the original's bytecode, each would overwrite the other's.
        for name in _names_in(folder).keys() - {"__pycache__"}:
            with contextlib.suppress(FileExistsError):
                (self._copy_of(folder) / name).symlink_to(folder / name)


class _CopiedEntry(str):
    """An entry of `sys.path`. In a process that unpickles it, the original entry leads to the copy too.

    A script may put the original first again, as `sys.path.insert(0, ".")` does. `sys.path` is all that a
    worker is sent before it imports the script.
    """

    original: str

    def __new__(cls, copy: str, original: str) -> Self:
        entry = super().__new__(cls, copy)
        entry.original = original
        return entry

    def __reduce__(self) -> tuple[Any, ...]:
        return _redirected, (str(self), self.original)


@functools.cache
def _redirected(copy: str, original: str) -> _CopiedEntry:
    def find_importer(entry: str) -> Any:
        if os.path.abspath(entry) != original:
            raise ImportError
        return pkgutil.get_importer(copy)

    sys.path_hooks.insert(0, find_importer)
    sys.path_importer_cache.clear()
    return _CopiedEntry(copy, original)


def _names_in(folder: Path) -> dict[str, bool]:
    """Each name, and whether it is a folder's."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir() for entry in entries}
    except OSError:  # Such as a colleague's folder.
        return {}
