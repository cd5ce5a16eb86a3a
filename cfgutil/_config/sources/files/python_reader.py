"""Python files with `get_config()`, as ml_collections has them."""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any

from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._config.sources.files.storage import identity, is_url, why_missing
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.foreign import is_mapping

_PREFIX = "cfgutil_config_"
_PACKAGE = "cfgutil_config_folder"

_SIBLINGS: list[str] = []
"""The modules that the last file imported from beside it."""


def split_python(name: str) -> tuple[str, list[str]] | None:
    """The path and the argument, if any, in `file.py` or `file.py:arg`."""
    found = re.fullmatch(r"(.*?\.py)(?::(.*))?", name, re.IGNORECASE | re.DOTALL)
    return (found[1], [] if found[2] is None else [found[2]]) if found else None


def read_python(path: str, arguments: list[str]) -> Any:
    """Run the file and return its config. Raises `Unreadable`."""
    if is_url(path):
        raise Unreadable("a Python file is run, so it must be local; only data files may be URLs")
    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        raise Unreadable(why_missing(path))
    try:
        with _with_siblings(path):
            get_config = getattr(_already_imported(path) or _imported(path), "get_config", None)
            config = get_config(*arguments) if callable(get_config) else None
    except Exception as error:
        message = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        raise Unreadable(message, _line(error, path)) from None
    if not callable(get_config):
        raise Unreadable("the file defines no get_config()")
    if not (is_mapping(config) or is_config_class(type(config))):
        kind = type(config).__name__
        raise Unreadable(f"get_config() returned {kind}; return a ConfigDict, a dict or a dataclass")
    return config


def _already_imported(path: str) -> Any:
    """A file may define the config's class too. Running it again would make another class of that name."""
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, types.ModuleType) else None
        is_candidate = isinstance(file, str) and os.path.basename(file) == os.path.basename(path)
        if is_candidate and not name.startswith(_PREFIX) and identity(str(file)) == identity(path):
            return module
    return None


def _imported(path: str) -> Any:
    stem = re.sub(r"\W", "_", os.path.splitext(os.path.basename(path))[0])
    name = _PREFIX + stem
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(f"{_PACKAGE}.{stem}", loader, origin=path)
    module = importlib.util.module_from_spec(spec)
    module.__name__, module.__file__ = name, path
    sys.modules[name] = module  # `dataclass` looks a class's module up there.
    # Cached bytecode would hide an edit that keeps the file's size and falls within the same second.
    exec(loader.source_to_code(loader.get_data(path), path), vars(module))
    return module


@contextlib.contextmanager
def _with_siblings(path: str) -> Iterator[None]:
    """Let a file import those beside it, as `base` or as `.base`.

    Another folder may have a `base.py` of its own, so what was imported this way is forgotten before the
    next file is read.
    """
    folder = os.path.dirname(os.path.abspath(path))
    while _SIBLINGS:
        sys.modules.pop(_SIBLINGS.pop(), None)
    package = sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    package.__path__ = [folder]
    is_on_path = folder in map(os.path.abspath, sys.path)
    before = set(sys.modules)
    sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
        for name in sys.modules.keys() - before:
            top = name.partition(".")[0]
            if top == _PACKAGE or (not is_on_path and _folder_of(top) == folder):
                _SIBLINGS.append(name)


def _folder_of(name: str) -> str | None:
    """The entry of `sys.path` in which a top-level module was found."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    places = spec and [*(spec.submodule_search_locations or ()), spec.origin]
    return os.path.dirname(places[0]) if places and places[0] else None


def _line(error: Exception, path: str) -> int:
    if isinstance(error, SyntaxError) and error.filename == path:
        return error.lineno or 0
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    return (lines[-1] or 0) if lines else 0
