"""A config file at a URL. One in a bucket is reached as a run's files are, and any other through fsspec."""

from typing import Any

from cfgutil._folders import Folder, open_folder
from cfgutil._folders.bucket import SCHEMES
from cfgutil._support.extras import require

_CALL_SECS = 30.0


def read(url: str, most_bytes: int) -> bytes:
    fsspec = require("fsspec", extra="cloud")
    if _is_in_a_bucket(url):
        folder, name = _split(url)
        return folder.read(name, 0, most_bytes)
    filesystem, path = fsspec.url_to_fs(url)
    if filesystem.async_impl:
        return bytes(_in_time(filesystem.cat_file, path))
    with filesystem.open(path, "rb") as file:
        return bytes(file.read(most_bytes))


def write(url: str, content: bytes) -> None:
    """An object store writes the whole file or leaves the old one, and so must a `file://` URL."""
    fsspec = require("fsspec", extra="cloud")
    if not _is_in_a_bucket(url):
        filesystem, path = fsspec.url_to_fs(url)
        if filesystem.async_impl:
            _in_time(filesystem.pipe_file, path, content)
            return
        if not getattr(filesystem, "local_file", False):
            filesystem.pipe_file(path, content)
            return
        url = path
    folder, name = _split(url)
    folder.write(name, content)


def _is_in_a_bucket(url: str) -> bool:
    return url.partition("://")[0] in SCHEMES


def _split(file: str) -> tuple[Folder, str]:
    place = open_folder(file)
    return place.parent, place.name


def _in_time(method: Any, *arguments: Any) -> Any:
    """Only fsspec's asynchronous back ends, such as HTTP and Azure, take a time limit."""
    try:
        return method(*arguments, timeout=_CALL_SECS)
    except TimeoutError:
        raise TimeoutError(f"no answer within {_CALL_SECS:g} seconds") from None
