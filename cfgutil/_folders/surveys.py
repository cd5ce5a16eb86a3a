"""Reading many runs in a bucket, where one listing answers what would take a request for each file."""

import contextlib
import contextvars
from collections.abc import Mapping

from cfgutil._folders.folder import Stat
from cfgutil._support.context import setting

Entries = dict[str, Stat | None]
"""What is directly in a folder. The name of a folder ends in a slash, and it has no `Stat`."""

_known: contextvars.ContextVar[dict[str, Entries] | None] = contextvars.ContextVar("surveyed", default=None)


def surveying() -> contextlib.AbstractContextManager[None]:
    """In this block, a bucket's folder stays as it was when it was listed, until it is forgotten."""
    return setting(_known, {})


def is_on() -> bool:
    return _known.get() is not None


def note(url: str, below: Mapping[str, Stat | None]) -> Entries:
    """Keep the entries of a folder, and of those in it as far as `below` has them. Return the former."""
    found: dict[str, Entries] = {url: {}}
    for path, stat in below.items():
        *folders, name = path.split("/")
        place = url
        for folder in filter(None, folders):
            found.setdefault(place, {})[f"{folder}/"] = None
            place = f"{place}/{folder}"
        if name:  # An object may have a folder's own name, as the markers of a web console do.
            found.setdefault(place, {})[name] = stat
    known = _known.get()
    if known is not None:
        known.update(found)
    return found[url]


def entries_of(url: str) -> Entries | None:
    """None if they are not known."""
    known = _known.get() or {}
    parent, _, name = url.rpartition("/")
    around = known.get(parent)
    return known.get(url, {} if around is not None and f"{name}/" not in around else None)


def forget(url: str) -> None:
    """From now on the bucket is asked about this folder, and those in it."""
    for name in (_known.get() or {}).pop(url, {}):
        if name.endswith("/"):
            forget(f"{url}/{name[:-1]}")
