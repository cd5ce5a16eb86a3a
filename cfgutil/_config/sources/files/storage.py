"""The bytes and the text of a file, which is local or at a URL."""

from __future__ import annotations

import json
import os
import posixpath

from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._schema.given import MAX_TEXT
from cfgutil._support.atomic import write_atomically
from cfgutil._support.local_paths import is_url as is_url
from cfgutil._support.local_paths import refuse_mangled_url
from cfgutil._support.text import closest

DATA_EXTENSIONS = (".yaml", ".yml", ".json", ".toml")
_SMALL = 2**16


def extension_of(name: str) -> str:
    return os.path.splitext(name.partition("?")[0] if is_url(name) else name)[1].lower()


def beside(name: str, other: str) -> str:
    """The file `other`, as the file `name` refers to it."""
    if is_url(other):
        return other
    if not is_url(name):
        path = os.path.join(os.path.dirname(name), os.path.expanduser(other))
        # `..` may be folded away only where no link makes it mean something else.
        return os.path.normpath(path) if identity(os.path.normpath(path)) == identity(path) else path
    scheme, _, path = name.partition("?")[0].partition("://")
    return f"{scheme}://{posixpath.normpath(posixpath.join(posixpath.dirname(path), other))}"


def identity(name: str) -> str:
    """Equal for two names of one file."""
    return name if is_url(name) or "\0" in name else os.path.realpath(os.path.expanduser(name))


def read_text(name: str) -> str:
    """The file's text, with `\\n` for line ends. Raises `Unreadable`."""
    data = _read_bytes(name)
    if len(data) > MAX_TEXT:
        raise Unreadable("the file is larger than 16 MiB")
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(
            f"the text is not valid {error.encoding.upper()}; save the file as UTF-8", line
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def write_text(name: str, text: str) -> None:
    """Write the whole file or leave the old one. An object store does so by itself."""
    refuse_mangled_url(name)
    if is_url(name):
        from cfgutil._config.sources.files import urls

        return urls.write(name, text.encode())
    name = os.path.expanduser(name)
    os.makedirs(os.path.dirname(os.path.abspath(name)), exist_ok=True)
    write_atomically(name, text)


def why_missing(name: str) -> str:
    folder, base = os.path.split(name)
    try:
        near = closest(base, os.listdir(folder or "."))
    except OSError:
        near = None
    return "no such file" + (f"; did you mean {os.path.join(folder, near)}?" if near and near != base else "")


def _read_bytes(name: str) -> bytes:
    try:
        refuse_mangled_url(name)
        if is_url(name):
            from cfgutil._config.sources.files import urls

            return urls.read(name, MAX_TEXT + 1)
        with open(os.path.expanduser(name), "rb") as file:
            # A read sets aside room for all that it is asked for, and nearly every file is small.
            data: bytes = file.read(_SMALL)
            return data + file.read(MAX_TEXT + 1 - _SMALL) if len(data) == _SMALL else data
    except FileNotFoundError:
        raise Unreadable(why_missing(name)) from None
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        raise Unreadable(f"cannot read the file: {getattr(error, 'strerror', None) or error}") from None
