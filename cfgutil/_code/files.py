"""The project's Python files: which of them this process has loaded, and what each said when it did."""

import os
import sys
import types
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import PurePath
from typing import Any, NamedTuple

import cfgutil
from cfgutil._code import live
from cfgutil._support import python_source
from cfgutil._support.project import is_installed, is_of_project
from cfgutil._support.python_source import digest_of

MAIN = ("__main__", "__mp_main__")
"""The names of a script in its own process, and in a worker."""

# What `--config=file.py` has read is a config, and is recorded as one.
_CONFIG_FILES = "cfgutil_config_"

Stamp = tuple[int, int, int]


class File(NamedTuple):
    """A file as it was imported."""

    name: str
    """Its path below `root`, such as `models/vit.py`, which stays the same when a checkout is moved."""
    root: str
    path: str
    digest: str
    source: bytes | None
    """None if the file had been edited by the time that we first read it."""
    namespace: Mapping[str, Any]

    @property
    def top(self) -> str:
        """The folder of the file's project, or of its package if that is installed."""
        return os.path.join(self.root, self.name.partition("/")[0]) if is_installed(self.path) else self.root


class _Sighting(NamedTuple):
    file: File
    stamp: Stamp
    spec: object
    codes: list[types.CodeType]


_sightings: dict[str, _Sighting] = {}
_digests: dict[str, str] = {}
"""By the digest of a file's bytes."""


def loaded(package: str | None = None) -> dict[str, File]:
    """By module, the files outside the standard library and site-packages, and those of `package`."""
    return _files_of(sys.modules.copy(), package)


def of_module(module: str) -> File | None:
    """One entry of `loaded`, without a look at the thousands of other modules."""
    return _files_of({module: sys.modules.get(module)}, None).get(module)


def _files_of(modules: Mapping[str, object], package: str | None) -> dict[str, File]:
    found = {}
    for module, content in modules.items():
        namespace = live.own_attributes(content)
        path = namespace.get("__file__")
        if type(path) is str and (is_of_project(path) or (package and module.partition(".")[0] == package)):
            is_code = (path.endswith(".py") or module in MAIN) and not module.startswith(_CONFIG_FILES)
            found[module] = _as_loaded(module, path, namespace) if is_code else None
    return {module: file for module, file in found.items() if file}


def digest_today(path: str) -> str | None:
    """Of the file as it is now, or None if there is none."""
    try:
        with open(path, "rb") as file:
            return _digest(file.read())
    except OSError:
        return None


def known_digests() -> dict[str, str]:
    """What another process can `adopt`, so that it need not parse the same files again."""
    return dict(_digests)


def adopt(digests: Mapping[str, str]) -> None:
    _digests.update(digests)


def _digest(source: bytes) -> str:
    raw = digest_of(source)
    if raw not in _digests:
        try:
            _digests[raw] = digest_of(python_source.spelling(python_source.parse(source)))
        except (SyntaxError, ValueError, RecursionError):
            _digests[raw] = raw
    return _digests[raw]


def _as_loaded(module: str, path: str, namespace: Mapping[str, Any]) -> File | None:
    seen = _sightings.get(module)
    if seen and (seen.spec is not namespace.get("__spec__") or seen.file.namespace is not namespace):
        seen = None
    try:
        status = os.stat(path)
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if seen and seen.stamp == stamp:
            return seen.file
        with open(path, "rb") as opened:
            source = opened.read()
    except OSError:
        return seen.file if seen else None
    functions = live.functions_by_file(namespace.values())[path]
    codes = [function.__code__ for function in functions]
    if seen and not _is_patched(seen, codes, source):
        return seen.file
    file = File(*_name_and_root(path, namespace), path, _digest(source), source, namespace)
    if may_be_edited(file) and not says(source, functions, namespace):
        ran = [file.digest, *map(python_source.instructions, codes)]
        file = file._replace(digest=digest_of(repr(ran)), source=None)
    _sightings[module] = _Sighting(file, stamp, namespace.get("__spec__"), codes)
    return file


def _is_patched(seen: _Sighting, codes: list[types.CodeType], source: bytes) -> bool:
    """IPython's `%run` and `%autoreload` bring new functions and constants in without an import."""
    if not set(map(id, seen.codes)) <= set(map(id, codes)):
        return True
    old, namespace = seen.file.source, seen.file.namespace
    is_edited = old is not None and _digest(source) != seen.file.digest
    return is_edited and says(source, [], namespace) and not says(old or b"", [], namespace)


def may_be_edited(file: File) -> bool:
    """Whether the file was written since the program began. Other loaders rewrite code, as pytest's does."""
    try:
        status = os.stat(file.path)
    except OSError:
        return False
    is_plain = type(file.namespace.get("__loader__")) in (SourceFileLoader, type(None))
    return is_plain and max(status.st_mtime, status.st_ctime) > cfgutil._STARTED


def says(source: bytes, functions: list[types.FunctionType], namespace: Mapping[str, Any]) -> bool:
    """Whether `source` is where these functions, and the constants in `namespace`, came from."""
    try:
        tree = python_source.parse(source)
        return live.are_as_written(functions, tree) and live.has_constants_of(tree, namespace)
    except (SyntaxError, ValueError, RecursionError):
        return False


def _name_and_root(path: str, namespace: Mapping[str, Any]) -> tuple[str, str]:
    module = getattr(namespace.get("__spec__"), "name", "")
    place = PurePath(os.path.abspath(path))
    depth = min(module.count(".") + (place.stem == "__init__"), len(place.parents) - 1)
    root = place.parents[depth]
    return place.relative_to(root).as_posix(), str(root)
