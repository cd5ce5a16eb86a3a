"""`Code`: the digests that an attempt records, and when two attempts had other code."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from cfgutil._code import files, live
from cfgutil._code.settings import Settings
from cfgutil._support.project import is_of_project
from cfgutil._support.python_source import digest_of
from cfgutil._support.text import listed

FUNCTION = "function"
"""The key of a sweep's function. Any other is a file, a setting, or `module:name` for a script's part."""

_DIGITS = 6


class Code(NamedTuple):
    digests: dict[str, str]
    folders: list[str]
    """Where the files were imported from, relative to `home`."""
    accepted: tuple[dict[str, str], ...] = ()
    """The digests of later code, of which the user has said that it gives the same results."""

    @classmethod
    def of(cls, loaded: Iterable[files.File], parts: Mapping[str, str]) -> Self:
        found = sorted(loaded, key=lambda file: file.name)
        roots = {file.root for file in found if is_of_project(file.path)}
        folders = sorted(map(_from_home, roots))
        return cls({**parts, **{file.name: file.digest for file in found}}, folders)

    @classmethod
    def read(cls, stored: Any) -> Self | None:
        """None for a run from before the code was recorded."""
        match stored:
            case {"files": dict(digests), "folders": list(folders)}:
                return cls({key: str(digest) for key, digest in digests.items()}, list(map(str, folders)))
        return None

    def stored(self) -> dict[str, Any]:
        return {"hash": self.hash, "files": self.digests, "folders": self.folders}

    @property
    def hash(self) -> str:
        """A name for people. Equal code may have two, since not all runs load the same files."""
        latest = self.digests | (self.accepted[-1] if self.accepted else {})
        return digest_of(repr(sorted(latest.items())))[:_DIGITS]

    def changes(self, other: "Code") -> list[str]:
        """The keys that both have, with different digests."""
        differing = (key for key, digest in self.digests.items() if other.digests.get(key, digest) != digest)
        return [key for key in differing if self._versions(key).isdisjoint(other._versions(key))]

    def added_to(self, earlier: "Code | None") -> Self:
        """With what the same process had loaded earlier, which wins."""
        if earlier is None:
            return self
        return type(self)(self.digests | earlier.digests, sorted({*self.folders, *earlier.folders}))

    def with_unloaded(self, earlier: Iterable["Code"]) -> Self:
        """With the files and settings that `earlier` has and this process has not met, as they are now."""
        keys: set[str] = set()
        folders: set[str] = set()
        for code in earlier:
            keys.update(code.digests.keys() - self.digests.keys())
            folders.update(code.folders)
        roots = [*sys.path, *(os.path.join(home(), folder) for folder in sorted(folders))]
        found = Settings().digests(keys)
        for name in (key for key in keys if key.endswith(".py")):
            digests = (files.digest_today(os.path.join(root, name)) for root in roots)
            if digest := next(filter(None, digests), None):
                found[name] = digest
        return self._replace(digests=self.digests | found)

    def _versions(self, key: str) -> set[str]:
        return {digests[key] for digests in (self.digests, *self.accepted) if key in digests}


def of_this_process() -> Code:
    return Code.of(files.loaded().values(), {})


def home() -> str:
    """The folder of the project's script, or for a notebook the working directory."""
    script = live.path_of("__main__")
    if script and is_of_project(script) and os.path.isfile(script):
        return os.path.dirname(os.path.abspath(script))
    try:
        return os.getcwd()
    except FileNotFoundError:  # It has been removed.
        return os.sep


def _from_home(folder: str) -> str:
    try:
        return os.path.relpath(folder, home())
    except ValueError:  # It is on another drive of Windows.
        return folder


def named(keys: Iterable[str]) -> str:
    """The files and the functions, as a message lists them."""
    return listed([key.removeprefix("__main__:") for key in keys], most=10)
