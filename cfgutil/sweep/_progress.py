"""A sweep's progress on stderr: a line for each trial that ends, and on a terminal a bar below them."""

import collections
import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._folders import Folder
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import printable, shown
from cfgutil.sweep._outcome import Outcome


@contextlib.contextmanager
def show_progress(
    root: Folder, *, total: int, earlier: list[Outcome], difference: str
) -> Iterator[Callable[[str, Outcome], None]]:
    """Yield the function to call with the name and the outcome of each trial that ends.

    `difference` says how the earlier trials' configs differ from today's.
    """
    counts = collections.Counter(outcome.status for outcome in earlier)

    def note(name: str, outcome: Outcome) -> None:
        counts[outcome.status] += 1
        say(f"[{counts.total()}/{total}] {name} {describe(outcome)}")
        if bar:
            failures = f"{counts['failed']} failed" if counts["failed"] else ""
            bar.update(bar.task_ids[0], completed=counts.total(), description=failures)

    before = f"; {_listed(counts)} earlier" if counts else ""
    before += f" ({difference})" if difference else ""
    noun = "trial" if total == 1 else "trials"
    say(f"Sweep of {total} {noun} in {root}{before}")
    bar_if_terminal = _bar(total, len(earlier)) if sys.stderr.isatty() else contextlib.nullcontext()
    with bar_if_terminal as bar:
        yield note
    say(_listed(counts, always=("finished", "failed")))


def _listed(counts: collections.Counter[Any], always: tuple[str, ...] = ()) -> str:
    statuses = ("finished", "pruned", "failed", "interrupted", "running")
    return ", ".join(
        f"{counts[status]} {status}" for status in statuses if counts[status] or status in always
    )


def describe(outcome: Outcome) -> str:
    if outcome.score is not None:
        return f"{outcome.status}, with a score of {outcome.score:.6g}"
    if outcome.error is None:
        return outcome.status if outcome.value is None else f"{outcome.status}: {shown(outcome.value)}"
    return f"{outcome.status}: {cause_of(outcome.error)}"


def cause_of(error: str) -> str:
    """The exception's own line, which is the first unindented one after the last frame."""
    _, frame, rest = error.rpartition('\n  File "')
    lines = rest.splitlines() or [""]
    after_frame = lines[1:] if frame else lines
    unindented = (line for line in after_frame if line[:1].strip())
    return next(unindented, lines[0])


def say(line: str) -> None:
    with contextlib.suppress(OSError):  # A closed pipe or terminal is no reason to stop training.
        print(printable(SECRETS.masked(line)), file=sys.stderr, flush=True)


def _bar(total: int, done: int) -> Any:
    from rich import console, progress

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("[red]{task.description}"),
        console=console.Console(stderr=True),
        transient=True,
        speed_estimate_period=math.inf,  # Trials may end hours apart.
        refresh_per_second=2,
        redirect_stdout=sys.stdout.isatty(),  # What a trial prints goes above the bar, unless it is piped.
    )
    bar.add_task("", total=total, completed=done)
    return bar
