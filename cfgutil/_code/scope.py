"""The code of a sweep's trials: the project's files, and parts of the script that starts the sweep."""

import contextlib
import functools
import itertools
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from cfgutil._code import files, live, settings
from cfgutil._code.reach import METHODS, Reach, parts_of
from cfgutil._code.script import Script, digest_of_nodes
from cfgutil._code.version import FUNCTION, Code, home
from cfgutil._schema.signatures import without_partials
from cfgutil._support.project import is_installed, is_of_project

_before_sweep: dict[tuple[str, str], str] = {}
"""For a key and its digest after a sweep of this process, the digest before that sweep."""


class Scope:
    """It is plain data, and goes along with a trial to whichever process runs that."""

    def __init__(self, fn: Any, configs: Collection[Any]) -> None:
        self._package = _installed_package(fn)
        self._module = _starting_module()
        self._parts, reach = self._reach(fn, configs)
        self._written = reach.written
        loaded = self.files()
        self._settings = settings.Settings(set(map(type, configs)))
        self._read = reach.settings | settings.defined_by(loaded)
        self.outdated = _outdated(loaded, reach.met)
        """The modules whose files no longer say what this process would run."""
        self._known = files.known_digests()
        self._script_digest = getattr(files.of_module(self._module), "digest", None)
        self._latest: tuple[int, Code] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def files(self) -> dict[str, files.File]:
        """By module, the files that count as a whole."""
        script = (self._module, *files.MAIN)
        return {name: file for name, file in files.loaded(self._package).items() if name not in script}

    def code(self, *, copies_main: bool = False) -> Code:
        """What this process runs. With `copies_main` it has not imported the script for itself."""
        modules = len(sys.modules)
        if self._latest is None or self._latest[0] != modules:
            files.adopt(self._known)
            is_copied = copies_main and self._module == "__main__"
            parts = self._parts if is_copied else self._parts | self._edited_parts()
            loaded = self.files().values()
            read = self._read.union(*(settings.read_in_file(file.source) for file in loaded))
            self._latest = (modules, Code.of(loaded, parts | self._settings.digests(read)))
        return self._latest[1]

    @contextlib.contextmanager
    def running(self, fn: Any, configs: Iterable[Any]) -> Iterator[None]:
        """What trials do to a notebook's variables, such as filling a cache, is no change of the code."""
        try:
            yield
        finally:
            if self._parts != self._written | {FUNCTION: self._parts[FUNCTION].partition("#")[0]}:
                after = self._reach(fn, configs)[0]
                changed = (key for key in self._parts if after.get(key, self._parts[key]) != self._parts[key])
                _before_sweep.update({(key, after[key]): self._parts[key] for key in changed})

    def _reach(self, fn: Any, configs: Iterable[Any]) -> tuple[dict[str, str], Reach]:
        classes, others = parts_of(configs)
        reach = Reach(self._module, self._script(), home(), classes)
        function = reach.describe(fn)
        for value in (*sorted(classes, key=repr), *others):
            reach.describe(value)
        for file in self.files().values():
            for value in list(file.namespace.values()):
                reach.add_registered(value)
        parts = {FUNCTION: function} | dict(sorted(reach.digests.items()))
        parts = {key: _before_sweep.get((key, digest), digest) for key, digest in parts.items()}
        return parts, reach

    def _script(self) -> Script | None:
        file = files.of_module(self._module)
        return _parsed(file.source) if file and file.source is not None else None

    def _edited_parts(self) -> dict[str, str]:
        """A worker imports the script when it starts, which may be after an edit."""
        file = files.of_module(self._module)
        if file is None or file.digest == self._script_digest:
            return {}
        script = self._script()
        if script is None:
            return dict.fromkeys(self._written, file.digest)
        now = {}
        for key in self._written:
            name = key.partition(":")[2].removesuffix(METHODS)
            now[key] = digest_of_nodes(script.nodes(name, without_fields=key.endswith(METHODS)))
        return {key: digest for key, digest in now.items() if digest != self._written[key]}


_parsed = functools.lru_cache(maxsize=1)(Script)


def _starting_module() -> str:
    """The script or the notebook. Under a launcher, such as pytest, the project's module that it called."""
    script = live.path_of("__main__")
    if script is not None and is_of_project(script):
        return "__main__"
    callers = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe())]
    own = {*filter(files.of_module, callers), *(["__main__"] if script is None else [])}
    from_first_own = itertools.dropwhile(lambda name: name not in own, callers)
    nearest = list(itertools.takewhile(own.__contains__, from_first_own))
    return nearest[-1] if nearest and "__main__" not in nearest else "__main__"


def _installed_package(fn: Any) -> str | None:
    module = getattr(without_partials(fn), "__module__", None) or ""
    path = live.path_of(module)
    return module.partition(".")[0] if path and is_installed(path) else None


def _outdated(loaded: dict[str, files.File], met: list[Any]) -> list[str]:
    """After a reload, `from model import build` elsewhere still holds the old function."""
    held = [*met, *(value for file in loaded.values() for value in file.namespace.values())]
    functions = live.functions_by_file(held) if any(map(files.may_be_edited, loaded.values())) else {}

    def is_outdated(file: files.File) -> bool:
        if files.digest_today(file.path) not in (file.digest, None) or file.source is None:
            return True
        return files.may_be_edited(file) and not files.says(file.source, functions.get(file.path, []), {})

    return [module for module, file in loaded.items() if is_outdated(file)]
