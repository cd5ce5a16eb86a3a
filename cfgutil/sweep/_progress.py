"""A sweep's progress on stderr: a line for each trial that ends, and on a terminal a bar below them."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cfgutil._support.text import printable, shown
from cfgutil.sweep._outcome import Outcome


@contextlib.contextmanager
def show_progress(directory: Path, *, total: int, done: int) -> Iterator[Callable[[str, Outcome], None]]:
    """Yield the function to call with the name and the outcome of each trial that ends."""
    failures = 0

    def note(name: str, outcome: Outcome) -> None:
        nonlocal done, failures
        done += 1
        if outcome.error is not None:
            failures += 1
        _say(f"[{done}/{total}] {name} {_describe(outcome)}")
        if bar:
            bar.update(bar.task_ids[0], completed=done, description=f"{failures} failed" if failures else "")

    earlier = f"; {done} finished earlier" if done else ""
    noun = "trial" if total == 1 else "trials"
    _say(f"Sweep of {total} {noun} in {directory}{earlier}")
    bar_if_terminal = _bar(total, done) if sys.stderr.isatty() else contextlib.nullcontext()
    with bar_if_terminal as bar:
        yield note
    _say(f"{done - failures} finished, {failures} failed")


def _describe(outcome: Outcome) -> str:
    if outcome.error is None:
        return "finished" if outcome.value is None else f"finished: {shown(outcome.value)}"
    # The exception's own line is the first unindented one after the last frame.
    _, frame, rest = outcome.error.rpartition('\n  File "')
    lines = rest.splitlines()
    after_frame = lines[1:] if frame else lines
    unindented = (line for line in after_frame if line[:1].strip())
    return f"failed: {next(unindented, lines[0])}"


def _say(line: str) -> None:
    with contextlib.suppress(OSError):  # A closed pipe or terminal is no reason to stop training.
        print(printable(line), file=sys.stderr, flush=True)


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
