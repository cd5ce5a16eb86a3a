"""The runs that the command's arguments name, read behind a progress bar."""

import contextlib
import sys
from collections.abc import Iterator, Sequence

from cfgutil._cli.classes import find_class
from cfgutil._cli.errors import check_exists
from cfgutil._compare.entries import Entry, Finder, OnProgress
from cfgutil._folders import open_folder
from cfgutil._run.read.stored_run import StoredRun, folder_or_attempt, open_stored, run_folders, split_attempt

_QUICK_BYTES = 4 << 20


def open_run(directory: str) -> StoredRun:
    if not names_an_attempt(directory):
        check_exists(directory, "run")
    try:
        return open_stored(directory)
    except FileNotFoundError as error:
        folder = open_folder(directory)
        if folder.exists() and run_folders(folder):
            raise ValueError(f"{directory} is a folder of runs; `cfgutil runs` lists them") from error
        raise


def finder_of(roots: Sequence[str], class_name: str | None = None) -> Finder:
    """A file among the roots is passed over, as `runs/*` may well match one."""
    for root in roots:
        if not names_an_attempt(root):
            check_exists(root, "directory")
    sources = map(folder_or_attempt, roots)
    cls = None if class_name is None else find_class(class_name)
    return Finder(
        [each for each in sources if isinstance(each, StoredRun) or each.exists()], progress_bar, cls
    )


def names_an_attempt(text: str) -> bool:
    return "@" in text and split_attempt(open_folder(text))[1] is not None


def check_found(entries: Sequence[Entry], roots: Sequence[str]) -> None:
    if not entries:
        raise ValueError(f"found no run in {', '.join(roots)}")


@contextlib.contextmanager
def progress_bar(total: int) -> Iterator[OnProgress]:
    if total < _QUICK_BYTES or not sys.stderr.isatty():
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading metrics", total=total)
        yield lambda count: bar.advance(task, count)
