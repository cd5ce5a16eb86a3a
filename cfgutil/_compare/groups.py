"""Runs that differ only in their seed, or in other chosen settings, and their mean and spread."""

import dataclasses
import math
import statistics
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from cfgutil._compare.catalog import LABEL, STARTED, Quantity, is_nan, is_number
from cfgutil._compare.entries import Entry
from cfgutil._compare.facts import LABEL_SEPARATOR
from cfgutil._metrics.plain import as_float
from cfgutil._schema.given import ABSENT


class Spread(NamedTuple):
    """One metric over a group's runs. NaN is left out, and counted apart."""

    mean: float | None
    std: float | None
    """The sample standard deviation, which takes two values."""

    count: int  # type: ignore[assignment]
    nans: int
    steps: tuple[int, int] | None
    """The least and the greatest of the steps at which the counted runs last logged the metric."""


class Group(NamedTuple):
    settings: dict[str, Any]
    """What the runs have in common."""

    members: list[Entry]
    """Those that are averaged."""

    total: int
    """How many runs have these settings, whether or not they were selected. Repeats count once."""

    @property
    def size(self) -> str:
        return f"n={len(self.members)} of {self.total}"

    @property
    def steps(self) -> tuple[int, int] | None:
        return _ends(entry.step for entry in self.members)

    def value(self, quantity: Quantity) -> Any:
        """A setting or a fact. A group started with its first run, and has the labels of all.

        If the runs differ in another fact, their values come as a sorted list.
        """
        if quantity.kind == "config":
            return self.settings.get(quantity.name, ABSENT)
        values = sorted({value for value in map(quantity.of, self.members) if value is not ABSENT})
        if not values:
            return ABSENT
        if quantity == LABEL:
            return LABEL_SEPARATOR.join(sorted({name for each in self.members for name in each.labels.names}))
        return values[0] if len(values) == 1 or quantity == STARTED else values

    def spread(self, metric: Quantity) -> Spread:
        values = {entry: metric.of(entry) for entry in self.members}
        counted = {entry: as_float(value) for entry, value in values.items() if is_number(value)}
        numbers = list(counted.values())
        mean = statistics.mean(numbers) if numbers else None
        steps = _ends(entry.digests[metric.name].step for entry in counted if metric.kind == "metrics")
        return Spread(mean, _deviation(numbers, mean), len(numbers), sum(map(is_nan, values.values())), steps)


def _deviation(numbers: Sequence[float], mean: float | None) -> float | None:
    if mean is None or len(numbers) < 2:
        return None
    if not math.isfinite(mean):
        return math.nan
    return math.hypot(*(number - mean for number in numbers)) / math.sqrt(len(numbers) - 1)


def _ends(steps: Iterable[int | None]) -> tuple[int, int] | None:
    known = [step for step in steps if step is not None]
    return (min(known), max(known)) if known else None


def alike(entries: Iterable[Entry], ignored: Collection[str]) -> list[list[Entry]]:
    """The runs whose other settings are equal. Nothing is known of one with no config, so it stays alone."""
    found: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        settings = entry.settings.items()
        key = frozenset((path, _hashable(value)) for path, value in settings if path not in ignored)
        found.setdefault(key if settings else entry, []).append(entry)
    return list(found.values())


def repeats(entries: Iterable[Entry], paths: Collection[str]) -> list[list[Entry]]:
    """The runs of a group by their values at `paths`, the latest last. One with no seed repeats no other."""
    found: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        values = [entry.settings.get(path) for path in paths]
        key = entry if all(value is None for value in values) else _hashable(values)
        found.setdefault(key, []).append(entry)
    return [sorted(runs, key=lambda entry: entry.started) for runs in found.values()]


def with_nesting(entries: Sequence[Entry], ignored: Collection[str]) -> list[Entry]:
    """If a run lies in the folder of another of its group, all get their depth as one more setting."""
    depths: dict[Entry, int] = {}
    for runs in alike(entries, ignored):
        folders = {PurePath(entry.run.folder) for entry in runs}
        depths |= {entry: len(folders.intersection(PurePath(entry.run.folder).parents)) for entry in runs}
    return with_setting(entries, free_name("nested", entries), depths) if any(depths.values()) else [*entries]


def with_setting(entries: Sequence[Entry], name: str, values: Mapping[Entry, Any]) -> list[Entry]:
    """A run with no config stays without one."""
    return [
        dataclasses.replace(entry, settings=entry.settings | {name: values[entry]})
        if entry.settings
        else entry
        for entry in entries
    ]


def free_name(name: str, entries: Iterable[Entry]) -> str:
    """For a setting that we add. One of the user's keeps its name."""
    return f"run.{name}" if any(name in entry.settings for entry in entries) else name


def splitting(entries: Sequence[Entry], differing: Sequence[str], over: Collection[str]) -> list[str]:
    """The settings among `differing` that keep runs apart which differ in `over`, such as an output's path.

    The others are those that can be heeded, the coarsest first, with some such runs still together.
    """
    ignored = {*differing, *over}
    for path in sorted(differing, key=lambda path: distinct(entries, [path])):
        if any(distinct(runs, over) > 1 for runs in alike(entries, ignored - {path})):
            ignored.remove(path)
    return [path for path in differing if path in ignored]


def distinct(entries: Iterable[Entry], paths: Collection[str]) -> int:
    """How many different combinations of these settings the runs have."""
    return len({tuple(_hashable(entry.settings.get(path, ABSENT)) for path in paths) for entry in entries})


def _hashable(value: Any) -> Hashable:
    """Equal where `cfgutil.diff` finds no difference: 1 is 1.0 but not True, and NaN is NaN."""
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    if isinstance(value, bool | dict) or is_nan(value):
        return frozenset([repr(value)])  # No setting is a set, so this equals nothing else.
    return value  # type: ignore[no-any-return]
