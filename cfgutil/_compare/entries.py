"""Finding the runs to compare, and reading of each no more than a table needs."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from cfgutil._compare.steps import ALL_STEPS, Steps
from cfgutil._console.logs import logger
from cfgutil._folders import Folder, is_url, surveying
from cfgutil._run.read.stored_run import (
    QueuedRun,
    StoredRun,
    distinct,
    for_each,
    open_or_skip,
    runs_and_queued,
    warn_of_skipping,
)
from cfgutil._run.store import labels
from cfgutil._run.store.digest import Digest
from cfgutil._run.store.labels import Labels
from cfgutil._support.credentials import names_credential
from cfgutil._support.text import MASK

if TYPE_CHECKING:
    from cfgutil._run.store.columns.curve import Curve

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
    labels: Labels
    incidental: Collection[str] = ()
    """The settings that today's class marks so, if one was given."""
    steps: Steps = ALL_STEPS
    """Only these count in its digests, its curves and its statistics."""
    statistics: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    """Those that take a whole curve, for the metrics that `read_statistics` was asked for."""

    @property
    def started(self) -> str:
        """When its latest attempt began."""
        return self.run.info.latest.started or ""

    @property
    def status(self) -> str:
        return self.run.info.status

    @property
    def step(self) -> int | None:
        return max((digest.step for digest in self.digests.values()), default=None)

    def each_curve(self, names: Iterable[str], on_progress: OnProgress) -> Iterator[tuple[str, Curve]]:
        """Those of the metrics that have a point which counts."""
        last = max((digest.step for digest in self.run.digests().values()), default=0)
        for name, whole in self.run.each_curve(names, on_progress):
            curve = whole.picked(self.steps.among(whole.steps, last))
            if len(curve.steps):
                yield name, curve


def no_progress(total: int) -> contextlib.AbstractContextManager[OnProgress]:
    return contextlib.nullcontext(lambda count: None)


class Finder:
    """Some runs, and those in or below some folders. A second look reads only what is new."""

    def __init__(
        self, sources: Sequence[Folder | StoredRun], progress: Progress = no_progress, cls: type | None = None
    ) -> None:
        """With `cls`, each config is read as that class reads it today."""
        self._sources = sources
        self._progress = progress
        self._cls = cls
        self._known: dict[str, Entry] = {}

    def look(self) -> list[Entry]:
        with surveying():
            places = self._places()
            runs = [run for run in for_each(self._open, places) if run is not None]
            if places and not runs:
                raise ValueError(_NONE_READABLE)
            found = read_each(runs, self._entry, self._progress)
        names = short_names(run.name for run in found)
        entries = [
            dataclasses.replace(each, name=name) for each, name in zip(found.values(), names, strict=True)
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

    def _entry(self, run: StoredRun, on_progress: OnProgress) -> Entry:
        known = self._known.get(run.name)
        is_same = known and known.run.config is run.config
        settings, incidental = (
            (known.settings, known.incidental) if known and is_same else self._settings(run)
        )
        return Entry(
            run, run.name, settings, run.digests(on_progress), labels.read_or_warn(run.folder), incidental
        )

    def _settings(self, run: StoredRun) -> tuple[dict[str, Any], Collection[str]]:
        """All of them, and the paths of those that are incidental."""
        if self._cls is None or not run.config:
            return _without_credentials(run.settings()), ()
        from cfgutil._config.export.compare import Record

        record = Record(f"{run.folder}/{run.config_name}", run.config_text(), self._cls)
        settings = record.settings | record.incidental
        return {path: setting.shown for path, setting in settings.items()}, list(record.incidental)


def _without_credentials(settings: dict[str, Any]) -> dict[str, Any]:
    """A run that was given a key has no such setting, so a blank or a mask there must not differ from it."""
    blanks: tuple[object, ...] = (None, "", [], MASK)
    return {
        path: value
        for path, value in settings.items()
        if not (value in blanks and names_credential(path.rpartition(".")[2]))
    }


def within(entries: Sequence[Entry], steps: Steps) -> Sequence[Entry]:
    """The runs as if they had logged only at these steps."""

    def narrowed(entry: Entry, on_progress: OnProgress) -> Entry:
        own = dataclasses.replace(entry, steps=steps, statistics={})
        curves = own.each_curve(entry.digests, on_progress)
        return dataclasses.replace(own, digests={name: curve.digest() for name, curve in curves})

    if steps == ALL_STEPS:
        return entries
    found = list(read_entries(entries, narrowed).values())
    last_steps = [entry.step for entry in entries if entry.step is not None]
    if last_steps and not any(entry.digests for entry in found):
        logger.warning("no run has a point in the steps %s; the highest step is %d", steps, max(last_steps))
    return found


def read_statistics(entries: Sequence[Entry], names: Collection[str]) -> None:
    """Fill in what each run lacks of the statistics of these metrics."""

    def read(entry: Entry, on_progress: OnProgress) -> None:
        found = {name: curve.statistics() for name, curve in entry.each_curve(names, on_progress)}
        entry.statistics.update({name: found.get(name, {}) for name in names})

    read_entries([each for each in entries if not each.statistics.keys() >= set(names)], read)


def read_entries(
    entries: Sequence[Entry], read: Callable[[Entry, OnProgress], T], progress: Progress = no_progress
) -> dict[Entry, T]:
    """Like `read_each`."""
    by_run = {entry.run: entry for entry in entries}
    found = read_each(list(by_run), lambda run, on_progress: read(by_run[run], on_progress), progress)
    return {by_run[run]: each for run, each in found.items()}


def read_each(
    runs: Sequence[StoredRun], read: Callable[[StoredRun, OnProgress], T], progress: Progress = no_progress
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
        run.reading.forget()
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
