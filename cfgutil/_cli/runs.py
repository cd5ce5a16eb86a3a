"""`cfgutil runs`."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from cfgutil._cli import output
from cfgutil._cli.run_tables import Shown, table_of_groups, table_of_runs
from cfgutil._cli.saved_runs import check_found, finder_of
from cfgutil._compare.catalog import DURATION, LABEL, NOTE, RUN, STATUS, STEP, Quantity, is_nan, is_number
from cfgutil._compare.columns import group_columns, run_columns
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.entries import Entry
from cfgutil._compare.filters import readings
from cfgutil._compare.groups import Group
from cfgutil._compare.steps import read_steps
from cfgutil._console.logs import logger
from cfgutil._schema.given import ABSENT


def runs(roots: list[str], watch: bool, class_name: str | None = None, **options: Any) -> int:
    report = Report(roots, **options)
    for text in report.where:
        readings(text)  # Bad syntax need not wait until the runs are read.
    read_steps(report.steps)
    finder = finder_of(roots, class_name)
    entries = finder.look()
    if watch:
        from cfgutil._cli import watch as watching

        if watching.can_watch():
            # While runs are starting, a name that none of them has may yet come.
            if entries and not any(entry.status == "running" for entry in entries):
                report.check(entries)
            watching.watch(finder.look, report.text, entries)
    sys.stdout.write(report.text(entries))
    return 0


@dataclasses.dataclass(frozen=True)
class Report:
    """What the flags ask for."""

    roots: Sequence[str]
    where: Sequence[str] = ()
    over: Sequence[str] = ()
    steps: str | None = None
    metrics: Sequence[str] = ()
    sort: str | None = None
    reverse: bool = False
    form: str = "table"

    def check(self, entries: Sequence[Entry]) -> None:
        self._compare(entries)

    def text(self, entries: Sequence[Entry]) -> str:
        comparison, shown = self._compare(entries)
        if not comparison.entries:
            logger.warning("none of the %d runs passes %s", len(entries), " and ".join(self.where))
        if self.form == "json":
            if self.over:
                return output.as_json([_group_data(group, shown) for group in comparison.groups])
            return output.as_json([_run_data(entry, shown) for entry in comparison.entries])
        if self.form == "csv":
            if self.over:
                return output.as_csv(group_columns(comparison, shown.settings, shown.metrics))
            return output.as_csv(
                run_columns(comparison, [RUN, STATUS, *shown.settings, *shown.metrics, STEP])
            )
        if not comparison.entries:
            return ""
        return table_of_groups(comparison, shown) if self.over else table_of_runs(comparison, shown)

    def _compare(self, entries: Sequence[Entry]) -> tuple[Comparison, Shown]:
        check_found(entries, self.roots)
        comparison = Comparison(entries, self.where, self.over, read_steps(self.steps))
        by = comparison.catalog.matching([self.sort] if self.sort else [], "metrics", "own", "config", "run")
        averaged = [each.name for each in by if each.kind == "config" and each.name in comparison.over]
        if averaged:
            raise ValueError(f"cannot sort by {averaged[0]}, since each row is a mean over it")
        comparison.sort(by, self.reverse)
        asked = dict.fromkeys([*by, *self._metrics(comparison)])
        settings = [*comparison.differing, *filter(_is_a_setting, asked)]
        metrics = [each for each in asked if each.kind == "metrics" or each == DURATION]
        return comparison, Shown(list(dict.fromkeys(settings)), metrics, by)

    def _metrics(self, comparison: Comparison) -> list[Quantity]:
        """Those that were asked for, or else all that the selected runs have and the output can hold."""
        catalog = comparison.catalog
        if self.metrics:
            return catalog.matching(self.metrics, "metrics", "run")

        def is_had(metric: Quantity) -> bool:
            values = map(metric.of, comparison.entries)
            if self.over:
                return any(is_number(value) or is_nan(value) for value in values)
            return any(value is not ABSENT for value in values)

        metrics = catalog.all("metrics") if self.form == "json" else catalog.scalars()
        return list(filter(is_had, [LABEL, NOTE, *metrics]))


def _is_a_setting(quantity: Quantity) -> bool:
    """Whether it is shown in full, as a setting is, and has no mean."""
    return quantity.kind in ("config", "run") and quantity != DURATION


def _run_data(entry: Entry, shown: Shown) -> dict[str, Any]:
    def values(kind: str) -> dict[str, Any]:
        own = (each for each in (*shown.settings, *shown.metrics) if each.kind == kind)
        return {each.label: value for each in own if (value := each.of(entry)) is not ABSENT}

    return {
        "name": entry.name,
        "directory": entry.run.name,
        "status": entry.status,
        **values("run"),
        "config": values("config"),
        "step": entry.step,
        "metrics": values("metrics"),
    }


def _group_data(group: Group, shown: Shown) -> dict[str, Any]:
    def values(kind: str) -> dict[str, Any]:
        own = (each for each in shown.settings if each.kind == kind)
        return {each.name: value for each in own if (value := group.value(each)) is not ABSENT}

    spreads = {metric: group.spread(metric)._asdict() for metric in shown.metrics}
    return {
        "config": values("config"),
        "runs": [entry.name for entry in group.members],
        "count": len(group.members),
        "total": group.total,
        "steps": group.steps,
        **values("run"),
        **({DURATION.name: spreads.pop(DURATION)} if DURATION in spreads else {}),
        "metrics": {metric.label: spread for metric, spread in spreads.items()},
    }
