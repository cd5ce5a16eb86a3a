"""`plot`. NumPy and matplotlib are imported only once it is called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cfgutil._compare.selection import Texts, as_list, select
from cfgutil._support.extras import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(
    runs: Any,
    metrics: Texts,
    *,
    where: Texts = (),
    over: Texts = (),
    steps: str | slice | int | None = None,
    cls: type | None = None,
    smooth: float = 0,
    x: str | None = None,
    log: bool = False,
) -> Figure:
    """The matplotlib figure of `cfgutil plot`, with a panel for each metric. It shows itself in a notebook.

    `runs` is as for `to_frame`, and the rest mean what the command's flags do. It needs the `[plot]` extra.

    >>> import tempfile, cfgutil
    >>> folder = tempfile.mkdtemp()
    >>> with cfgutil.Run(folder, console_secs=None) as run:
    ...     run.log({"loss": 0.5}, step=10)
    >>> cfgutil.plot(folder, "loss", log=True).axes[0].get_title()
    'loss'
    """
    check_ready(metrics := as_list(metrics), smooth)
    from cfgutil._charts.panels import draw

    return draw(select(runs, where, over, steps, cls), metrics, smooth, x, log)


def check_ready(metrics: list[str], smooth: float) -> None:
    """Before the runs are read, which may take a while."""
    if not metrics:
        raise ValueError("name a metric to draw, or '*' for all")
    if not 0 <= smooth < 1:
        raise ValueError(f"--smooth takes a weight from 0 up to, but not including, 1; got {smooth:g}")
    require("matplotlib", extra="plot")
