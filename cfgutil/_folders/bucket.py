"""A folder in Google Cloud Storage or S3: the objects whose names start with its path."""

from __future__ import annotations

import abc
import contextlib
import datetime
import errno
import math
import os
import posixpath
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from cfgutil._folders import absences, surveys
from cfgutil._folders.folder import Folder, Item, Listing, Result, Stat, as_bytes
from cfgutil._support.atomic import draft_name
from cfgutil._support.extras import require
from cfgutil._support.patience import polling

# S3 tells one of two that create an object at the same moment to try again.
_CONFLICT_SECS = 2.0

_Page = tuple[dict[str, Stat | None], str | None]
"""The keys of some objects and folders, without the bucket's name, and the token of the next page."""


class Bucket(Folder):
    local = None

    def __init__(self, scheme: str, key: str) -> None:
        """`key` starts with the bucket's name."""
        self._scheme = scheme
        self._key = key

    @property
    def path(self) -> Path:
        path: Path = require("etils.epath", extra="cloud").Path(str(self))
        return path

    @property
    def name(self) -> str:
        return posixpath.basename(self._key)

    @property
    def parent(self) -> Bucket:
        return type(self)(self._scheme, posixpath.dirname(self._key) or self._key)

    def __truediv__(self, name: str) -> Bucket:
        return type(self)(self._scheme, self._file(name))

    def __fspath__(self) -> str:
        return f"{self._scheme}://{self._key}"

    def exists(self) -> bool:
        return any(self.list())

    def make(self) -> None:
        pass

    def list(self) -> Listing:
        if absences.is_known(str(self)):
            return Listing([], [])
        entries = surveys.entries_of(str(self))
        if entries is None:
            entries = self._listed("/", math.inf) or {}
        folders = [name[:-1] for name in entries if name.endswith("/")]
        listing = Listing(sorted(name for name in entries if not name.endswith("/")), sorted(folders))
        absences.note_listing(str(self), listing)
        return listing

    def survey(self, pages: int = 1) -> None:
        if surveys.is_on() and surveys.entries_of(str(self)) is None:
            self._listed("", pages)

    def forget_survey(self) -> None:
        surveys.forget(str(self))

    def _listed(self, delimiter: str, pages: float) -> surveys.Entries | None:
        """None if there are more pages. With no delimiter the listing goes to any depth."""
        bucket, _, prefix = f"{self._key}/".partition("/")
        found: dict[str, Stat | None] = {}
        token = None
        while pages > 0:
            try:
                page, token = self._page(bucket, prefix, delimiter, token)
            except FileNotFoundError:
                return {}
            found |= {key.removeprefix(prefix): stat for key, stat in page.items()}
            if token is None:
                return surveys.note(str(self), found)
            pages -= 1
        return None

    @abc.abstractmethod
    def _page(self, bucket: str, prefix: str, delimiter: str, token: str | None) -> _Page: ...

    def files_below(self) -> tuple[str, ...]:
        files, folders = self.list()
        deeper = [f"{folder}/{name}" for folder in folders for name in (self / folder).files_below()]
        return tuple(sorted(files + deeper))

    def stat(self, name: str) -> Stat | None:
        folder, _, base = f"{self}/{name}".rpartition("/")
        if (entries := surveys.entries_of(folder)) is not None:
            return entries.get(base)
        with contextlib.suppress(FileNotFoundError):
            return None if absences.is_known(f"{self}/{name}") else self._stat(name)
        return None

    @abc.abstractmethod
    def _stat(self, name: str) -> Stat | None: ...

    def read(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        folder, _, base = f"{self}/{name}".rpartition("/")
        entries = surveys.entries_of(folder)
        if absences.is_known(f"{self}/{name}") or (entries is not None and base not in entries):
            raise self._not_found(name)
        if start == 0 and end is None:
            return bytes(self._call("cat_file", self._file(name)))
        # A server refuses a range that starts at the end of the object, or beyond.
        size = self._size(name)
        end = size if end is None else min(end, size)
        if end <= start:
            return b""
        return bytes(self._call("cat_file", self._file(name), start=start, end=end, size=end - start))

    def write(self, name: str, content: str | bytes) -> None:
        self._call("pipe_file", self._file(name), as_bytes(content), size=len(content))

    def create(self, name: str, content: str | bytes) -> bool:
        data = as_bytes(content)
        for _ in polling(_CONFLICT_SECS, longest_pause=0.5):
            with contextlib.suppress(BlockingIOError):
                return self._create_once(name, data)
        return self._create_once(name, data)

    def _create_once(self, name: str, data: bytes) -> bool:
        try:
            self._call("pipe_file", self._file(name), data, mode="create", size=len(data))
        except FileExistsError:
            # The client repeats a request whose reply was lost, and the winner is then told that it lost.
            with contextlib.suppress(FileNotFoundError):
                return self.read(name) == data
            return False
        return True

    def upload(self, name: str, source: Path) -> None:
        self._call("put_file", str(source), self._file(name), size=source.stat().st_size)

    def download(self, name: str, target: Path) -> None:
        size = self._size(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(draft_name())
        try:
            self._call("get_file", self._file(name), str(draft), size=size)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def remove(self, *names: str) -> None:
        list(self.map(self._remove, names))

    def move(self, name: str, target: Folder) -> None:
        assert isinstance(target, Bucket)
        self._call("cp_file", self._file(name), target._file(name), size=self._size(name))
        self.remove(name)

    def prune(self) -> None:
        pass

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        from cfgutil._folders import clients

        return clients.map_at_once(work, items)

    def _remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._call("rm_file", self._file(name))

    def _store(self) -> object:
        return self._scheme, self._key.partition("/")[0]

    def _file(self, name: str) -> str:
        return f"{self._key}/{name}"

    def _size(self, name: str) -> int:
        found = self.stat(name)
        if found is None:
            raise self._not_found(name)
        return found.size

    def _not_found(self, name: str) -> OSError:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f"{self}/{name}")

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        from cfgutil._folders import clients

        if method in ("pipe_file", "put_file", "cp_file"):
            absences.note_write()
            self.forget_survey()
        return clients.call(self._scheme, method, *arguments, **keywords)


class GcsBucket(Bucket):
    def _stat(self, name: str) -> Stat | None:
        found = self._call("info", self._file(name))
        return Stat(found["size"], found["mtime"].timestamp()) if found["type"] == "file" else None

    def _page(self, bucket: str, prefix: str, delimiter: str, token: str | None) -> _Page:
        """When gcsfs's own `ls` finds nothing, it goes on to look for an object of that name."""
        more = {"delimiter": delimiter, "pageToken": token}
        request = {"prefix": prefix, "json_out": True} | {key: each for key, each in more.items() if each}
        page = self._call("call", "GET", "b/{}/o", bucket, **request)
        found = dict.fromkeys(page.get("prefixes", ()))
        for each in page.get("items", ()):
            modified = datetime.datetime.fromisoformat(each["updated"])
            found[each["name"]] = Stat(int(each["size"]), modified.timestamp())
        return found, page.get("nextPageToken") or None


class S3Bucket(Bucket):
    """When s3fs's own `info` and `ls` find nothing, they go on to list the folder around. These ask once."""

    def _stat(self, name: str) -> Stat:
        bucket, _, key = self._file(name).partition("/")
        found = self._call("call_s3", "head_object", Bucket=bucket, Key=key)
        return Stat(found["ContentLength"], found["LastModified"].timestamp())

    def _page(self, bucket: str, prefix: str, delimiter: str, token: str | None) -> _Page:
        more = {"Delimiter": delimiter, "ContinuationToken": token}
        request = {"Bucket": bucket, "Prefix": prefix} | {key: each for key, each in more.items() if each}
        page = self._call("call_s3", "list_objects_v2", **request)
        found = dict.fromkeys(each["Prefix"] for each in page.get("CommonPrefixes", ()))
        for each in page.get("Contents", ()):
            found[each["Key"]] = Stat(each["Size"], each["LastModified"].timestamp())
        return found, page["NextContinuationToken"] if page.get("IsTruncated") else None


SCHEMES: dict[str, Callable[[str, str], Bucket]] = {"gs": GcsBucket, "s3": S3Bucket}
