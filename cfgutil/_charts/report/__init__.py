"""The report: one HTML file with the runs' data, plotly's script and our own."""

import collections
import dataclasses
import datetime
import html
import importlib.resources
import json
import os
import string
from typing import Any

from cfgutil._compare.comparison import Comparison
from cfgutil._compare.entries import Progress, no_progress
from cfgutil._compare.selection import Texts, select
from cfgutil._compare.steps import ALL_STEPS
from cfgutil._folders import open_folder
from cfgutil._support.extras import require
from cfgutil._support.text import encodable

_SCRIPTS = ("common", "table", "axes", "curves", "media", "page")
_FRAME_STYLE = "width: 100%; height: 800px; border: 1px solid #8884; border-radius: 8px"


@dataclasses.dataclass(frozen=True)
class Report:
    html: str = dataclasses.field(repr=False)
    """The whole page."""

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and scripts apart from the notebook's."""
        page = html.escape(self.html)
        return (
            f'<iframe title="Report" sandbox="allow-scripts" style="{_FRAME_STYLE}" srcdoc="{page}"></iframe>'
        )


def report(
    runs: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    where: Texts = (),
    over: Texts = (),
    steps: str | slice | int | None = None,
    cls: type | None = None,
) -> Report:
    """The page of `cfgutil report`, which shows itself in a notebook. With `path` it is written there too.

    `runs`, `where`, `over`, `steps` and `cls` are as for `to_frame`. It needs the `[report]` extra.

    >>> import tempfile, cfgutil
    >>> root = tempfile.mkdtemp()
    >>> with cfgutil.Run(f"{root}/first", console_secs=None) as run:
    ...     run.log({"loss": 0.5}, step=10)
    >>> cfgutil.report(root, f"{root}/report.html").html[:15]
    '<!doctype html>'
    """
    check_ready(path)
    return write(select(runs, where, over, steps, cls), path)


def check_ready(path: str | os.PathLike[str] | None) -> None:
    """Before the runs are read, which may take a while."""
    if path is not None and not os.fspath(path).lower().endswith((".html", ".htm")):
        raise ValueError(f"the report's name must end in .html; got {os.fspath(path)}")
    require("plotly", extra="report")


def write(
    comparison: Comparison, path: str | os.PathLike[str] | None, progress: Progress = no_progress
) -> Report:
    from plotly.offline import get_plotlyjs

    from cfgutil._charts.report.content import content_of

    data = json.dumps(content_of(comparison, progress), separators=(",", ":"), allow_nan=False)
    page = string.Template(_file("page.html")).substitute(
        title=html.escape(encodable(_title(comparison))),
        summary=html.escape(encodable(_summary(comparison))),
        style=_file("page.css"),
        data=data.replace("<", r"\u003c"),  # So that no name can end the element that holds the data.
        plotly=get_plotlyjs(),
        script="\n".join(_file(f"script/{name}.js") for name in _SCRIPTS),
    )
    if path is not None:
        target = open_folder(path)
        target.parent.write(target.name, page)
    return Report(page)


def _file(name: str) -> str:
    return importlib.resources.files(__name__).joinpath(name).read_text("utf-8")


def _title(comparison: Comparison) -> str:
    """The name of the one run, or of the folder that holds them all."""
    paths = [f"/{entry.run.folder.path}" for entry in comparison.entries]  # The slash makes a URL a path.
    return os.path.basename(os.path.commonpath(paths)) or "Runs"


def _summary(comparison: Comparison) -> str:
    statuses = collections.Counter(entry.status for entry in comparison.entries)
    parts = [", ".join(f"{count:,} {status}" for status, count in statuses.most_common())]
    if comparison.where:
        parts.append(f"where {' and '.join(comparison.where)}")
    if comparison.over:
        parts.append(f"mean ± standard deviation over {', '.join(comparison.over)}")
    steps = comparison.entries[0].steps
    if steps != ALL_STEPS:
        parts.append("steps " + ":".join("" if end is None else str(end) for end in steps))
    parts.append(f"as of {datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC")
    return " · ".join(parts)
