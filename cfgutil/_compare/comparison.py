"""One selection and one grouping of runs, for the table, the plot and the data frame alike."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from cfgutil._compare.catalog import DURATION, STARTED, STATUS, Catalog, Quantity, is_nan, is_number
from cfgutil._compare.entries import Entry, OnProgress, Progress, no_progress, read_entries, within
from cfgutil._compare.filters import read_filter
from cfgutil._compare.groups import (
    Group,
    Spread,
    alike,
    distinct,
    free_name,
    repeats,
    splitting,
    with_nesting,
)
from cfgutil._compare.parents import with_parents
from cfgutil._compare.steps import ALL_STEPS, Steps
from cfgutil._compare.versions import with_code
from cfgutil._config.export.diff import differences
from cfgutil._console.logs import logger
from cfgutil._schema.given import ABSENT, TAG
from cfgutil._support.text import listed

if TYPE_CHECKING:
    from cfgutil._run.store.columns.curve import Curve

T = TypeVar("T")


class Comparison:
    """The runs that pass every filter of `where`, and their groups, if `over` names any settings."""

    def __init__(
        self,
        found: Sequence[Entry],
        where: Iterable[str] = (),
        over: Iterable[str] = (),
        steps: Steps = ALL_STEPS,
    ) -> None:
        self.where = list(where)
        found, self._of_parents = with_parents(within(found, steps))
        code = free_name("code", found)
        incidental = {path for entry in found for path in entry.incidental}
        over = list(over)
        ignored = {*over, *self._paths(Catalog(found), [name for name in over if name != code]), *incidental}
        found = with_code(found, ignored)
        if over:
            found = with_nesting(found, ignored)
        self.catalog = Catalog(found)
        filters = [read_filter(text, self.catalog, code) for text in self.where]
        self.over = self._paths(self.catalog, over)
        # A seed that was run again with other code is still that seed.
        self._seeds = [path for path in self.over if path != code] or self.over
        self._ignored = [*self.over, *incidental] if self.over else []
        self.entries = [entry for entry in found if all(each.passes(entry) for each in filters)]
        paths = differing_paths([entry.settings for entry in self.entries])
        self.differing = [Quantity("config", path) for path in paths if path not in self._ignored]
        """The settings that tell the rows apart."""

        self.groups: list[Group] = []
        if self.over:
            self._group(takes_any_status=any(each.quantity == STATUS for each in filters))

    def curves(
        self, entries: Sequence[Entry], names: Collection[str], progress: Progress = no_progress
    ) -> dict[Entry, dict[str, Curve]]:
        """The points that count of these metrics, as NumPy arrays. A run leaves out those that it lacks."""

        def read(entry: Entry, on_progress: OnProgress) -> dict[str, Curve]:
            return dict(entry.each_curve(names, on_progress))

        return read_entries(entries, read, progress)

    def sort(self, by: Sequence[Quantity], reverse: bool) -> None:
        """Order the runs and the groups. Either way a NaN puts one late, and not finishing last.

        A fact such as `started` does not depend on how far a run has come, so there the status plays no part.
        """
        if not by:
            if reverse:
                self.entries.reverse()
                self.groups.reverse()
            return
        for quantity in reversed(by):
            value_of = _exact_start if quantity == STARTED else quantity.of
            self.entries = _ordered(self.entries, value_of, reverse)
            self.groups = _ordered(self.groups, lambda group: _value_of(group, quantity), reverse)  # noqa: B023
            if quantity.kind == "metrics":
                self.groups.sort(key=lambda group: not _is_whole(group.spread(quantity)))
        if by[0].kind == "run" and by[0] != DURATION:
            return
        self.entries.sort(key=lambda entry: entry.status != "finished")
        self.groups.sort(key=lambda group: not any(entry.status == "finished" for entry in group.members))

    def _paths(self, catalog: Catalog, over: Sequence[str]) -> list[str]:
        """A mean over the seeds of branches is also one over the seeds of their parents."""
        own = [setting.name for setting in catalog.matching(over, "config")]
        return own + [name for name, path in self._of_parents.items() if path in own and name not in own]

    def _group(self, takes_any_status: bool) -> None:
        """Groups are made of all the runs, so that each knows how many of its own were left out."""
        selected = set(self.entries)
        repeated = []
        for runs in alike(self.catalog.entries, self._ignored):
            passing = [entry for entry in runs if entry in selected]
            if passing:
                counted = [entry for entry in passing if takes_any_status or entry.status == "finished"]
                seeds = repeats(counted, self._seeds)
                repeated += [twins for twins in seeds if len(twins) > 1]
                settings = {
                    path: each for path, each in runs[0].settings.items() if path not in self._ignored
                }
                members = [twins[-1] for twins in seeds]
                self.groups.append(Group(settings, members, len(repeats(runs, self._seeds))))
        for setting in reversed(self.differing):
            self.groups = _ordered(self.groups, lambda group: _value_of(group, setting), reverse=False)  # noqa: B023
        self._warn_if_all_alone()
        self._warn_of_repeats(repeated)
        self._warn_of_absent_settings()

    def _warn_if_all_alone(self) -> None:
        if len(self.groups) < 2 or any(group.total > 1 for group in self.groups) or not self.differing:
            return
        paths = splitting(self.entries, [setting.name for setting in self.differing], self._ignored)
        over, split = listed(self.over), listed(paths)
        if distinct(self.entries, self.over) == 1:
            logger.warning("every group has one run: all have the same %s, and differ in %s", over, split)
        else:
            logger.warning(
                "every group has one run, since the runs differ in %s as well as %s; average over that too",
                split,
                over,
            )

    def _warn_of_absent_settings(self) -> None:
        """Runs from before a field was added lack it, and only the class could say what they had."""
        given = [entry for entry in self.entries if entry.settings]
        lacked = [
            path
            for path in (setting.name for setting in self.differing)
            if path not in self._of_parents
            and distinct([entry for entry in given if path in entry.settings], [path]) == 1
        ]
        if lacked and len(alike(given, [*self._ignored, *lacked])) < len(alike(given, self._ignored)):
            logger.warning(
                "some runs lack %s, which splits their groups; to join them, give --class, or in Python cls",
                listed(lacked),
            )

    def _warn_of_repeats(self, repeated: list[list[Entry]]) -> None:
        if repeated:
            names = [entry.name for entry in repeated[0]]
            more = f", and likewise in {len(repeated) - 1} more cases" if repeated[1:] else ""
            message = "%s have the same %s too, so only the latest counts, which is %s%s"
            logger.warning(message, listed(names), listed(self._seeds), names[-1], more)


def differing_paths(settings: Sequence[dict[str, Any]]) -> list[str]:
    """The settings that are not the same in all. Runs with no config are ignored."""
    given = [each for each in settings if each]
    differing = {path for other in given[1:] for path in differences(given[0], other)}
    in_order: dict[str, Any] = {}
    for each in given:
        in_order.update(each)
    return [path for path in in_order if path in differing and not _comes_with_a_class(path, given)]


def _comes_with_a_class(path: str, settings: Sequence[dict[str, Any]]) -> bool:
    """Whether a setting has one value, and is absent only where a section above it is something else."""
    having = [each for each in settings if path in each]
    if any(differences({path: having[0][path]}, {path: each[path]}) for each in having):
        return False
    lacking = [each for each in settings if path not in each]
    sections = itertools.accumulate(path.split(".")[:-1], "{}.{}".format)
    for cause in (cause for section in sections for cause in (section, f"{section}.{TAG}") if cause != path):
        with_it = {repr(each.get(cause, ABSENT)) for each in having}
        if with_it.isdisjoint(repr(each.get(cause, ABSENT)) for each in lacking):
            return True
    return False


def _exact_start(entry: Entry) -> str | None:
    """The column gives whole seconds, and a sweep starts many runs within one."""
    return entry.run.info.attempts[0].started


def _value_of(group: Group, quantity: Quantity) -> Any:
    if quantity.kind == "config":
        return group.settings.get(quantity.name, ABSENT)
    if quantity.kind == "metrics" or quantity == DURATION:
        return group.spread(quantity).mean
    return min((value for value in map(quantity.of, group.members) if value is not ABSENT), default=None)


def _is_whole(spread: Spread) -> bool:
    return spread.mean is not None and not spread.nans


def _ordered(items: Sequence[T], value_of: Callable[[T], Any], reverse: bool) -> list[T]:
    """Numbers, then text, then lists. None, NaN and what is absent come last in either direction."""
    ranks = [(_rank(value_of(item)), item) for item in items]
    ranks.sort(key=lambda pair: pair[0], reverse=reverse)
    ranks.sort(key=lambda pair: pair[0][0])
    return [item for _, item in ranks]


def _rank(value: Any) -> tuple[int, Any]:
    if is_number(value):
        return 0, value
    if isinstance(value, str):
        return 1, value
    if isinstance(value, list):
        return 2, list(map(_rank, value))
    return (4, 0) if value is None or value is ABSENT or is_nan(value) else (3, 0)
