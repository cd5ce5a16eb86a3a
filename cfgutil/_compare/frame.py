"""`to_frame`: runs as a pandas DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cfgutil._compare import columns
from cfgutil._compare.catalog import LABEL, NOTE, RUN, STATUS, Quantity
from cfgutil._compare.comparison import Comparison
from cfgutil._compare.selection import select
from cfgutil._schema.given import ABSENT
from cfgutil._support.extras import require

if TYPE_CHECKING:
    import pandas

    from cfgutil._run.store.columns.curve import Curve


def to_frame(
    runs: Any,
    *,
    history: bool = False,
    where: str | Iterable[str] = (),
    over: str | Iterable[str] = (),
    steps: str | slice | int | None = None,
    cls: type | None = None,
) -> pandas.DataFrame:
    """A row for each run in a folder or a list: `run`, `status`, every setting, and each metric's last value.

    With `history`, there is a row for each run and `step`. `where`, `over` and `steps` select and group as
    the flags of `cfgutil runs` do, and `cls` is its `--class`. It needs the `[pandas]` extra.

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
    comparison = select(runs, where, over, steps, cls)
    catalog = comparison.catalog
    settings = [setting for setting in catalog.all("config") if setting.name not in comparison.over]
    settings += [
        fact for fact in (LABEL, NOTE) if any(fact.of(each) is not ABSENT for each in comparison.entries)
    ]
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
    titles = {metric.name: comparison.catalog.title(metric) for metric in metrics}
    curves = comparison.curves(comparison.entries, titles)
    parts = [
        {titles[name]: _by_its_steps(curve) for name, curve in curves.get(entry, {}).items()}
        for entry in comparison.entries
    ]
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
        curves = comparison.curves(group.members, [metric.name for metric in metrics]).values()
        series = {}
        for name in dict.fromkeys(name for own in curves for name in own):
            band = traces.band([traces.over_steps(own[name]) for own in curves if name in own])
            for figure in columns.FIGURES:
                series[titles[name, figure]] = pandas.Series(getattr(band, figure), band.x.astype("int64"))
        parts.append(series)
    totals = {"total": [group.total for group in comparison.groups]}
    shared = columns.shared_columns(comparison, settings, [*totals, *titles.values()])
    return _by_step(shared | totals, parts, list(titles.values()))


def _by_its_steps(curve: Curve) -> pandas.Series:
    """Of points at the same step, the last counts."""
    import pandas

    curve = curve.only(int, float, str)
    values = _series(curve.values.tolist()).array if curve.values.dtype == object else curve.values
    # Without its dtype, pandas 2 looks for dates among objects, and fails at a huge int.
    series = pandas.Series(values, pandas.Index(curve.steps, copy=False), values.dtype, copy=False)
    return series if series.index.is_unique else series[~series.index.duplicated(keep="last")]


def _by_step(fixed: columns.Columns, parts: list[dict[str, Any]], titles: list[str]) -> pandas.DataFrame:
    """Each row of `fixed`, once for each step of its part, which has a series by step for some titles."""
    import pandas

    frames = {row: pandas.DataFrame(part).sort_index() for row, part in enumerate(parts) if part}
    if not frames:
        return pandas.DataFrame(columns=[*fixed, "step", *titles])
    values = pandas.concat(frames.values()).reindex(columns=titles)
    rows = pandas.Index(frames).repeat(list(map(len, frames.values())))
    repeated = _frame(fixed).take(rows).reset_index(drop=True)
    return pandas.concat([repeated, values.rename_axis("step").reset_index()], axis=1)


def _frame(by_title: columns.Columns) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame({title: _series(values) for title, values in by_title.items()})


def _series(values: Sequence[Any]) -> pandas.Series:
    import pandas

    cells = [None if value is ABSENT else _hashable(value) for value in values]
    # Beside a gap or a float pandas makes floats of ints, which would change a seed of more than 53 bits.
    is_exact = all(abs(cell) <= 2**53 for cell in cells if isinstance(cell, int))
    return pandas.Series(cells, dtype=None if is_exact else object)


def _hashable(value: Any) -> Any:
    """`groupby` and seaborn take tuples, and no lists. The only dict among flat settings is an empty one."""
    return tuple(map(_hashable, value)) if isinstance(value, list | dict) else value
