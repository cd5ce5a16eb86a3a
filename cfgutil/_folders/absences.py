"""Sparing a bucket the requests for things that a listing has just shown not to be there."""

import contextlib
import contextvars
from collections.abc import Iterator

from cfgutil._folders.folder import Listing


class _Seen:
    def __init__(self) -> None:
        self.names: dict[str, set[str]] = {}
        """What is in each folder that has been listed, by its URL."""
        self.is_over = False
        """A thread that was started in the block still has this object afterwards."""


_seen: contextvars.ContextVar[_Seen | None] = contextvars.ContextVar("seen", default=None)


@contextlib.contextmanager
def trusting_listings() -> Iterator[None]:
    """In this short block, what a listing lacks counts as absent, until something is written."""
    seen = _Seen()
    token = _seen.set(seen)
    try:
        yield
    finally:
        seen.is_over = True
        _seen.reset(token)


def note_listing(url: str, listing: Listing) -> None:
    seen = _seen.get()
    if seen and not seen.is_over:
        seen.names[url] = {*listing.files, *listing.folders}


def note_write() -> None:
    seen = _seen.get()
    if seen:
        seen.names.clear()


def is_known(url: str) -> bool:
    """Whether that file or folder is known to be absent."""
    seen = _seen.get()
    while seen and not seen.is_over and url:
        url, _, name = url.rpartition("/")
        names = seen.names.get(url)
        if names is not None:
            return name not in names
    return False
