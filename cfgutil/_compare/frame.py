"""`to_frame`: runs as a pandas DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cfgutil._compare import columns
from cfgutil._compare.catalog import RUN, STATUS, Quantity
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.curves import numeric, only
from cfgutil._compare.entries import Entry, OnProgress, read_each
from cfgutil._compare.selection import select
from cfgutil._run.read.metric_table import Curve
from cfgutil._run.read.stored_run import StoredRun
from cfgutil._schema.given import ABSENT
from cfgutil._support.extras import require

if TYPE_CHECKING:
    import pandas


def to_frame(
    runs: Any, *, history: bool = False, where: str | Iterable[str] = (), over: str | Iterable[str] = ()
) -> pandas.DataFrame:
    """A row for each run in a folder or a list: `run`, `status`, every setting, and each metric's last value.

    With `history`, there is a row for each run and `step`. `where` and `over` select and group the runs as
    the flags of `cfgutil runs` do. It needs the `[pandas]` extra.

    >>> import tempfile, cfgutil
    >>> root = tempfile.mkdtemp()
    >>> for seed in (0, 1):
    ...     with cfgutil.Run(f"{root}/seed{seed}", config={"seed": seed}, console_secs=None) as run:
    ...         run.log({"loss": 0.5 + seed}, step=10)
    >>> cfgutil.to_frame(root)
         run    status  seed  loss
    0  seed0  finished     0   0.5
    1  seed1  finished     1   1.5
    """
    require("pandas", extra="pandas")
    comparison = select(runs, where, over)
    catalog = comparison.catalog
    settings = [setting for setting in catalog.all("config") if setting.name not in comparison.over]
    metrics = catalog.scalars()
    if comparison.over:
        if history:
            return _group_history(comparison, settings, metrics)
        return _frame(columns.group_columns(comparison, settings, metrics))
    if history:
        return _run_history(comparison, settings, metrics)
    return _frame(columns.run_columns(comparison, [RUN, STATUS, *settings, *metrics]))


def _run_history(
    comparison: Comparison, settings: list[Quantity], metrics: list[Quantity]
) -> pandas.DataFrame:
    import pandas

    titles = {metric.name: comparison.catalog.title(metric) for metric in metrics}
    curves = _curves(comparison.entries, titles)
    parts = []
    for entry in comparison.entries:
        series = {}
        for name, curve in curves.get(entry.run, {}).items():
            steps, _, values = only(curve, (int, float, str))
            by_step = _series(values).set_axis(pandas.Index(steps, dtype="int64"))
            series[titles[name]] = by_step[~by_step.index.duplicated(keep="last")]
        parts.append(series)
    return _by_step(columns.run_columns(comparison, [RUN, STATUS, *settings]), parts, list(titles.values()))


def _group_history(
    comparison: Comparison, settings: list[Quantity], metrics: list[Quantity]
) -> pandas.DataFrame:
    import pandas

    from cfgutil._compare import traces

    titles = {
        (metric.name, figure): columns.figure_title(comparison, metric, figure)
        for metric in metrics
        for figure in columns.FIGURES
    }
    parts = []
    for group in comparison.groups:
        curves = _curves(group.members, [metric.name for metric in metrics]).values()
        series = {}
        for name in dict.fromkeys(name for own in curves for name in own):
            band = traces.band([traces.over_steps(numeric(own[name])) for own in curves if name in own])
            for figure in columns.FIGURES:
                series[titles[name, figure]] = pandas.Series(getattr(band, figure), band.x.astype("int64"))
        parts.append(series)
    totals = {"total": [group.total for group in comparison.groups]}
    shared = columns.shared_columns(comparison, settings, [*totals, *titles.values()])
    return _by_step(shared | totals, parts, list(titles.values()))


def _curves(entries: Sequence[Entry], names: Iterable[str]) -> dict[StoredRun, dict[str, Curve]]:
    wanted = set(names)

    def read(run: StoredRun, on_progress: OnProgress) -> dict[str, Curve]:
        table = run.table(on_progress)
        return {tag: table.curve(tag) for tag in table.tags if tag in wanted}

    return read_each([entry.run for entry in entries], read)


def _by_step(fixed: columns.Columns, parts: list[dict[str, Any]], titles: list[str]) -> pandas.DataFrame:
    """Each row of `fixed`, once for each step of its part, which has a series by step for some titles."""
    import pandas

    frames = {row: pandas.DataFrame(part).sort_index() for row, part in enumerate(parts) if part}
    if not frames:
        return pandas.DataFrame(columns=[*fixed, "step", *titles])
    values = pandas.concat(frames, names=[None, "step"]).reindex(columns=titles)
    repeated = _frame(fixed).iloc[values.index.get_level_values(0)].reset_index(drop=True)
    return pandas.concat([repeated, values.droplevel(0).reset_index()], axis=1)


def _frame(by_title: columns.Columns) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame({title: _series(values) for title, values in by_title.items()})


def _series(values: Sequence[Any]) -> pandas.Series:
    import pandas

    if not isinstance(values, list):
        return pandas.Series(values)
    cells = [None if value is ABSENT else _hashable(value) for value in values]
    # Beside a gap or a float pandas makes floats of ints, which would change a seed of more than 53 bits.
    is_exact = all(abs(cell) <= 2**53 for cell in cells if isinstance(cell, int))
    return pandas.Series(cells, dtype=None if is_exact else object)


def _hashable(value: Any) -> Any:
    """`groupby` and seaborn take tuples, and no lists. The only dict among flat settings is an empty one."""
    return tuple(map(_hashable, value)) if isinstance(value, list | dict) else value
