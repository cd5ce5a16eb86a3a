"""Finding the runs to compare, and reading of each no more than a table needs."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from cfgutil._config.export.views import shown_flat
from cfgutil._folders import Folder, is_url
from cfgutil._run.read.stored_run import (
    QueuedRun,
    StoredRun,
    distinct,
    for_each,
    open_or_skip,
    runs_and_queued,
    warn_of_skipping,
)
from cfgutil._run.store.digest import Digest

T = TypeVar("T")

OnProgress = Callable[[int], object]
Progress = Callable[[int], contextlib.AbstractContextManager[OnProgress]]
"""Given the bytes there are to read, it gives a function that is told of each further amount."""

_NONE_READABLE = "none of the runs can be read"


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """One run in a comparison."""

    run: StoredRun
    name: str
    settings: dict[str, Any]
    digests: dict[str, Digest]

    @property
    def status(self) -> str:
        return self.run.info.status

    @property
    def step(self) -> int | None:
        return max((digest.step for digest in self.digests.values()), default=None)


def _no_progress(total: int) -> contextlib.AbstractContextManager[OnProgress]:
    return contextlib.nullcontext(lambda count: None)


class Finder:
    """Some runs, and those in or below some folders. A second look reads only what is new."""

    def __init__(self, sources: Sequence[Folder | StoredRun], progress: Progress = _no_progress) -> None:
        self._sources = sources
        self._progress = progress
        self._known: dict[str, Entry] = {}

    def look(self) -> list[Entry]:
        places = self._places()
        runs = [run for run in for_each(self._open, places) if run is not None]
        if places and not runs:
            raise ValueError(_NONE_READABLE)
        digests = read_each(runs, StoredRun.digests, self._progress)
        names = short_names(run.name for run in digests)
        entries = [
            Entry(run, name, self._settings(run), digests[run])
            for run, name in zip(digests, names, strict=True)
        ]
        self._known = {entry.run.name: entry for entry in entries if not isinstance(entry.run, QueuedRun)}
        return entries

    def _places(self) -> Sequence[Folder | StoredRun]:
        """A run that several sources lead to comes once."""
        found = [[each] if isinstance(each, StoredRun) else runs_and_queued(each) for each in self._sources]
        if len(found) == 1:
            return found[0]
        return distinct(itertools.chain.from_iterable(found))

    def _open(self, folder: Folder | StoredRun) -> StoredRun | None:
        if isinstance(folder, StoredRun):
            return folder
        known = self._known.get(str(folder))
        return open_or_skip(folder, known.run if known else None)

    def _settings(self, run: StoredRun) -> dict[str, Any]:
        known = self._known.get(run.name)
        return known.settings if known and known.run.config is run.config else shown_flat(run.config)


def read_each(
    runs: Sequence[StoredRun], read: Callable[[StoredRun, OnProgress], T], progress: Progress = _no_progress
) -> dict[StoredRun, T]:
    """What `read` makes of each run. Of several runs, one that cannot be read is left out with a warning."""
    with progress(sum(run.rows.size for run in runs)) as advance:
        outcomes = list(for_each(lambda run: _outcome(read, run, advance), runs))
    found = {}
    for run, outcome in zip(runs, outcomes, strict=True):
        if not isinstance(outcome, OSError):
            found[run] = outcome
        elif len(runs) == 1:
            raise outcome
        else:
            warn_of_skipping(run.folder, outcome)
    if runs and not found:
        raise ValueError(_NONE_READABLE)
    return found


def _outcome(read: Callable[[StoredRun, OnProgress], T], run: StoredRun, advance: OnProgress) -> T | OSError:
    done = 0

    def on_progress(position: int) -> None:
        nonlocal done
        advance(position - done)
        done = position

    try:
        return read(run, on_progress)
    except OSError as error:
        return error
    finally:
        on_progress(run.rows.size)


def short_names(places: Iterable[str]) -> list[str]:
    """The paths or URLs, relative to the folder that holds them all. With no such folder they stay whole."""
    whole = [place.rstrip("/") if is_url(place) else _absolute(place) for place in places]
    parents = [place.split("/")[:-1] for place in whole]
    shared = list(itertools.takewhile(lambda parts: len(set(parts)) == 1, zip(*parents, strict=False)))
    top = "".join(f"{parts[0]}/" for parts in shared)
    return whole if top.endswith("://") else [place.removeprefix(top) for place in whole]


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path)).replace(os.sep, "/")
