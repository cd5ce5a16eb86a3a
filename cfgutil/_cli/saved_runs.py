"""Finding runs, naming them, and reading their metrics behind a progress bar."""

import contextlib
import copy
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import cfgutil
from cfgutil._cli.errors import check_exists, describe
from cfgutil._console.logs import logger
from cfgutil._run.read.metric_table import MetricTable
from cfgutil._run.read.saved_run import SavedRun
from cfgutil._support.text import did_you_mean

T = TypeVar("T")

_QUICK_BYTES = 4 << 20


def open_run(directory: str) -> SavedRun:
    check_exists(directory, "run")
    try:
        return cfgutil.read_run(directory)
    except FileNotFoundError as error:
        if os.path.isdir(directory) and cfgutil.list_runs(directory):
            raise ValueError(f"{directory} is a folder of runs; `cfgutil runs` lists them") from error
        raise


def find_runs(roots: Sequence[str]) -> list[SavedRun]:
    """The runs in or below `roots`. A file among them is passed over, as `runs/*` may well match one."""
    for root in roots:
        check_exists(root, "directory")
    found = {}
    for root in filter(os.path.isdir, roots):
        for run in cfgutil.list_runs(root):
            found[run.directory.resolve()] = run
    if not found:
        raise ValueError(f"found no run in {', '.join(roots)}")
    return list(found.values())


def short_names(places: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The paths, relative to the folder that holds them all."""
    paths = [os.path.abspath(place) for place in places]
    top = os.path.commonpath([os.path.dirname(path) for path in paths])
    return [os.path.relpath(path, top) for path in paths]


def differing_settings(runs: Sequence[SavedRun]) -> list[dict[str, Any]]:
    """For each run, those of its settings that are not the same in all. Runs with no config are ignored."""
    given = [run.config for run in runs if run.config]
    differing = {path for config in given[1:] for path in cfgutil.diff(given[0], config)}
    flat = (cfgutil.to_dict(run.config, flat=True) for run in runs)
    return [{path: value for path, value in settings.items() if path in differing} for settings in flat]


def read_metrics(runs: Sequence[SavedRun], keep: Callable[[MetricTable], T]) -> dict[SavedRun, T]:
    """Read each run's metrics, and return what `keep` makes of them. One run is in memory at a time.

    If there are several runs, one that cannot be read is left out with a warning.
    """
    kept = {}
    with _progress(sum(run._size for run in runs)) as show:
        done = 0

        def on_progress(count: int) -> None:
            show(done + count)

        for run in runs:
            try:
                # A run keeps its metrics once they are read, so a copy reads them and is then dropped.
                kept[run] = keep(copy.copy(run)._metrics(on_progress))
            except OSError as error:
                if len(runs) == 1:
                    raise
                logger.warning("Skipping the run in %s: %s", run.directory, describe(error))
            done += run._size
    if not kept:
        raise ValueError("none of the runs can be read")
    return kept


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    if total < _QUICK_BYTES or not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading metrics", total=total)
        yield lambda done: bar.update(task, completed=done)


def check_metrics(wanted: Iterable[str], known: Collection[str]) -> None:
    for name in wanted:
        if name not in known:
            # Someone who asks for `loss` most likely means `train/loss`.
            longer = [tag for tag in known if name in tag.split("/")]
            hint = f"; did you mean {longer[0]}?" if longer else did_you_mean(name, known)
            hint = hint or "; `cfgutil show` lists those of a run"
            raise ValueError(f"no run has the metric {name}{hint}")
