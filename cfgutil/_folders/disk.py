"""A folder on a local or mounted file system."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import stat
from pathlib import Path

from cfgutil._folders.folder import Folder, Listing, Stat, as_bytes
from cfgutil._support.atomic import write_atomically

_ABSENT = (FileNotFoundError, NotADirectoryError)


class Disk(Folder):
    local: Path

    def __init__(self, path: Path) -> None:
        self.local = path

    @property
    def path(self) -> Path:
        return self.local

    @property
    def name(self) -> str:
        return self.local.name

    @property
    def parent(self) -> Disk:
        return Disk(self.local.parent)

    def __truediv__(self, name: str) -> Disk:
        return Disk(self.local / name)

    def __fspath__(self) -> str:
        return str(self.local)

    def identity(self) -> str:
        return os.path.realpath(self.local)

    def exists(self) -> bool:
        return self.local.is_dir()

    def make(self) -> None:
        self.local.mkdir(parents=True, exist_ok=True)

    def list(self) -> Listing:
        listing = Listing([], [])
        with contextlib.suppress(*_ABSENT), os.scandir(self.local) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                (listing.folders if _is_folder(entry) else listing.files).append(entry.name)
        return listing

    def files_below(self) -> tuple[str, ...]:
        found = []
        for folder, subfolders, files in os.walk(self.local):
            links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
            found += [Path(folder, name).relative_to(self.local).as_posix() for name in files + links]
        return tuple(sorted(found))

    def stat(self, name: str) -> Stat | None:
        try:
            found = os.stat(self._file(name))
        except _ABSENT:
            return None
        return Stat(found.st_size, found.st_mtime) if stat.S_ISREG(found.st_mode) else None

    def read(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        with open(self._file(name), "rb") as file:
            file.seek(start)
            return file.read(-1 if end is None else max(0, end - start))

    def write(self, name: str, content: str | bytes) -> None:
        write_atomically(self._new_file(name), content)

    def refresh(self, name: str, content: str | bytes) -> None:
        write_atomically(self._file(name), content, durably=False)

    def create(self, name: str, content: str | bytes) -> bool:
        path = self._new_file(name)
        try:
            with open(path, "xb") as file:
                file.write(as_bytes(content))
        except FileExistsError:
            return False
        except OSError as error:
            if error.filename is None:  # It was made, and a full disk has left it empty.
                self.remove(name)
            raise
        return True

    def upload(self, name: str, source: Path) -> None:
        if source != self.local / name:
            with open(source, "rb") as file:
                write_atomically(self._new_file(name), iter(functools.partial(file.read, 1 << 20), b""))

    def download(self, name: str, target: Path) -> None:
        Disk(target.parent).upload(target.name, self.local / name)

    def remove(self, *names: str) -> None:
        for name in names:
            with contextlib.suppress(*_ABSENT):
                os.unlink(self._file(name))

    def move(self, name: str, target: Folder) -> None:
        assert isinstance(target, Disk)
        shutil.move(self._file(name), target._new_file(name))

    def rename(self, target: Folder) -> bool:
        assert isinstance(target, Disk)
        target.parent.make()
        try:
            self.local.rename(target.local)
        except OSError:  # A mounted bucket refuses, each kind with an error of its own.
            return False
        return True

    def prune(self) -> None:
        for folder, _, _ in os.walk(self.local, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def _store(self) -> object:
        try:
            return self.local.stat().st_dev
        except OSError:
            return None

    def _file(self, name: str) -> str:
        return f"{self.local}{os.sep}{name}"

    def _new_file(self, name: str) -> str:
        path = self._file(name)
        if not os.path.isdir(os.path.dirname(path)):
            os.makedirs(os.path.dirname(path), exist_ok=True)
        return path


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads in a circle, or to where we may not look.
        return False
