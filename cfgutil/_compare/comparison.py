"""One selection and one grouping of runs, for the table, the plot and the data frame alike."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from cfgutil._compare.catalog import STATUS, Catalog, Quantity, is_nan, is_number
from cfgutil._compare.entries import Entry, OnProgress, Progress, read_each
from cfgutil._compare.entries import _no_progress as no_progress
from cfgutil._compare.filters import read_filter
from cfgutil._compare.groups import Group, alike, distinct, splitting
from cfgutil._compare.steps import ALL_STEPS, Steps
from cfgutil._compare.versions import code_column, with_code
from cfgutil._config.export.diff import differences
from cfgutil._console.logs import logger
from cfgutil._run.read.metric_table import Curve
from cfgutil._run.read.stored_run import StoredRun
from cfgutil._schema.given import ABSENT, TAG
from cfgutil._support.text import listed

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
        self.steps = steps
        if over := list(over):
            column = code_column(found)
            settings = Catalog(found).matching([name for name in over if name != column], "config")
            found = with_code(found, [*over, *(setting.name for setting in settings)])
        self.catalog = Catalog(found)
        filters = [read_filter(text, self.catalog) for text in where]
        self.over = [setting.name for setting in self.catalog.matching(over, "config")]
        self.entries = [entry for entry in found if all(each.passes(entry) for each in filters)]
        paths = differing_paths([entry.settings for entry in self.entries])
        self.differing = [Quantity("config", path) for path in paths if path not in self.over]
        """The settings that tell the rows apart."""

        self.groups: list[Group] = []
        if self.over:
            self._group(takes_any_status=any(each.quantity == STATUS for each in filters))

    def curves(
        self, entries: Sequence[Entry], names: Collection[str], progress: Progress = no_progress
    ) -> dict[Entry, dict[str, Curve]]:
        """The points that count of these metrics, as NumPy arrays. A run leaves out those that it lacks."""
        import numpy as np

        last_steps = {entry.run: entry.step or 0 for entry in entries}

        def read(run: StoredRun, on_progress: OnProgress) -> dict[str, Curve]:
            table = run.table(on_progress)
            curves = {}
            for name in (name for name in names if name in table):
                steps, times, values = table.curve(name)
                values = np.fromiter(values, object) if isinstance(values, list) else values
                columns = [np.asarray(column) for column in (steps, times, values)]
                part = self.steps.among(columns[0], last_steps[run])
                curves[name] = Curve._make(column[part] for column in columns)
            return {name: curve for name, curve in curves.items() if len(curve.steps)}

        by_run = read_each([entry.run for entry in entries], read, progress)
        return {entry: by_run[entry.run] for entry in entries if entry.run in by_run}

    def sort(self, by: Sequence[Quantity], reverse: bool) -> None:
        """Order the runs and the groups. Those that did not finish come last, in either direction."""
        if not by:
            if reverse:
                self.entries.reverse()
                self.groups.reverse()
            return
        for quantity in reversed(by):
            self.entries = _ordered(self.entries, quantity.of, reverse)
            self.groups = _ordered(self.groups, lambda group: _value_of(group, quantity), reverse)  # noqa: B023
        self.entries.sort(key=lambda entry: entry.status != "finished")
        self.groups.sort(key=lambda group: not any(entry.status == "finished" for entry in group.members))

    def _group(self, takes_any_status: bool) -> None:
        """Groups are made of all the runs, so that each knows how many of its own were left out."""
        selected = set(self.entries)
        for runs in alike(self.catalog.entries, self.over):
            passing = [entry for entry in runs if entry in selected]
            if passing:
                members = [entry for entry in passing if takes_any_status or entry.status == "finished"]
                settings = {path: value for path, value in runs[0].settings.items() if path not in self.over}
                self.groups.append(Group(settings, members, len(runs)))
        for setting in reversed(self.differing):
            self.groups = _ordered(self.groups, lambda group: _value_of(group, setting), reverse=False)  # noqa: B023
        self._warn_if_all_alone()
        self._warn_of_repeats()
        self._warn_of_absent_settings()

    def _warn_if_all_alone(self) -> None:
        if len(self.groups) < 2 or any(group.total > 1 for group in self.groups) or not self.differing:
            return
        paths = splitting(self.entries, [setting.name for setting in self.differing], self.over)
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
            if distinct([entry for entry in given if path in entry.settings], [path]) == 1
        ]
        if lacked and len(alike(given, [*self.over, *lacked])) < len(alike(given, self.over)):
            logger.warning(
                "some runs lack %s, which splits their groups; to join them, average over that too",
                listed(lacked),
            )

    def _warn_of_repeats(self) -> None:
        for group in self.groups:
            if distinct(group.members, self.over) < len(group.members):
                twins = next(runs for runs in alike(group.members, ()) if len(runs) > 1)
                names = listed([entry.name for entry in twins])
                logger.warning("%s have the same %s too, and each of them counts", names, listed(self.over))
                return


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


def _value_of(group: Group, quantity: Quantity) -> Any:
    if quantity.kind == "config":
        return group.settings.get(quantity.name, ABSENT)
    if quantity.kind == "metrics":
        return group.spread(quantity).mean
    return min((value for value in map(quantity.of, group.members) if value is not ABSENT), default=None)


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
