"""`Run`: what a trainer holds."""

import functools
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

from cfgutil._console.handlers import is_in_trial
from cfgutil._console.logs import logger
from cfgutil._console.metrics import as_prefixes
from cfgutil._console.rank import Rank, find_rank
from cfgutil._folders import open_folder
from cfgutil._metrics.plain import STEP_LIMIT
from cfgutil._run.live_run import LiveRun
from cfgutil._run.pipeline import exits, notebook, preemption
from cfgutil._run.pipeline.backlog import MOST_ROWS
from cfgutil._run.pipeline.call import Call
from cfgutil._run.pipeline.choosing import choose_trackers, odd_settings, open_feeds
from cfgutil._run.pipeline.feed import PATIENCE_SECS, Feed, QueuedFeed
from cfgutil._run.pipeline.nan_guard import NanGuard
from cfgutil._run.pipeline.pending import PENDING
from cfgutil._run.pipeline.progress import HIDDEN_BY_DEFAULT, Progress
from cfgutil._run.pipeline.rates import Rates, checked_amounts
from cfgutil._run.pipeline.system import System
from cfgutil._run.pipeline.writer import Writer
from cfgutil._run.read.saved_run import SavedRun, stored_run
from cfgutil._run.read.stored_run import StoredRun, open_stored
from cfgutil._run.store.directory import Directory
from cfgutil._run.store.ending import Ending, is_in_a_handler
from cfgutil._run.store.masked_command import masked_command
from cfgutil._run.store.opening import Opening, Parent
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import shown
from cfgutil.trackers._base import DefaultProject, Destination

_all_immutable = frozenset({float, int, bool, str}).issuperset
_START_SECS = 5.0


class Run:
    """One `log` call feeds the console, the files in `directory` and every tracker.

    A directory that holds a run with the same `config` is continued. Another config is refused unless
    `allow_config_change` is True or has its paths. `trackers` takes names and objects; `options` holds, by
    name, the arguments for a vendor's own start call. The console shows the latest values at most every
    `console_secs` (None is never), without the names that start with an entry of `hide`. `rates` maps a name
    to an amount for each step, and the run logs that amount a second. Only rank 0 writes.

    Once a metric in `stop_on_nan` is not finite, a later `log` raises `FloatingPointError`. With `system`,
    the run logs the memory of the host and its devices.

    >>> import tempfile, cfgutil
    >>> folder = tempfile.mkdtemp()
    >>> with cfgutil.Run(folder, config={"lr": 0.1}, console_secs=None) as run:
    ...     for step in range(3):
    ...         run.log({"loss": 1 / (step + 1)}, step)
    >>> cfgutil.read_run(folder).series("loss")[1].value
    0.5
    """

    def __init__(
        self,
        directory: str | os.PathLike[str] | None = None,
        *,
        config: Any = None,
        trackers: Iterable[Any] | None = (),
        name: str | None = None,
        project: str | None = None,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        total_steps: int | None = None,
        console_secs: float | None = 10.0,
        hide: Iterable[str] = HIDDEN_BY_DEFAULT,
        rank: int | None = None,
        allow_config_change: bool | Iterable[str] = False,
        rates: Mapping[str, Any] | None = None,
        mode: Literal["continue", "add"] = "continue",
        save_diff: bool = False,
        parent: "str | os.PathLike[str] | Run | None" = None,
        stop_on_nan: Iterable[str] = (),
        system: bool = False,
    ) -> None:
        _check_numbers(total_steps=total_steps, console_secs=console_secs, rank=rank)
        _check_mode(mode, directory, parent)
        folder = None if directory is None else open_folder(directory)
        # `Any` stands for None here, so that `run.directory / "ckpt"` needs no check to pass a type checker.
        self.directory: Path | Any = None if folder is None else folder.path
        """An absolute `pathlib.Path`, an `epath.Path` for a bucket, or None for a run with no directory."""
        amounts = checked_amounts(rates)
        hidden = as_prefixes(hide)
        self._guard = NanGuard(stop_on_nan) if stop_on_nan else None
        config, flat_config, command = _recorded(config)
        name, project = _masked(name), _masked(project)
        odd = functools.partial(odd_settings, config, flat_config)
        destination = Destination(folder, name, project, {}, command != sys.argv, is_in_trial(), odd)
        self._trackers = choose_trackers(() if trackers is None else trackers, options or {}, destination)
        self._feeds: list[Feed] = []
        self._live: LiveRun | None = None
        self._earlier_error = sys.exception()
        self._has_warned_of_summaries = False
        if folder is not None:
            notebook.close_earlier(folder, mode)
        if not exits.any_open():
            PENDING.begin_anew()
        number, source = find_rank() if rank is None else Rank(rank, "the rank argument")
        if number != 0:
            logger.warning("This is rank %d (from %s), and only rank 0 writes the run", number, source)
            return
        about = {"name": name, "project": project, "command": command, "rates": list(amounts) or None}
        files = None
        if folder is not None:
            opening = Opening(config, about, allow_config_change, mode == "add", save_diff, _parent(parent))
            files = Directory(folder, opening)
        self._feeds = open_feeds(self._trackers, None if config is None else flat_config, files)
        console = None
        if console_secs is not None:
            is_alone = files is None and not self._trackers
            progress = Progress(console_secs, total_steps, hidden, amounts, is_alone=is_alone)
            progress.open_panel(name)
            console = QueuedFeed(progress.name, progress, {})
        if self._guard and files and files.last_step is not None:
            self._guard.next_step = files.last_step + 1
        writer = Writer(
            files,
            console,
            self._feeds,
            rates=Rates(amounts) if amounts else None,
            system=System() if system else None,
            watches_rank=rank is None,
        )
        self._live = LiveRun(writer, self._guard)
        if folder is not None:
            notebook.note(writer, folder, mode)
        try:
            self._wait_for_trackers(_START_SECS)
        except BaseException as error:  # Ctrl-C, say. The caller gets no run that it could close.
            writer.abandon(Ending.of(error))
            raise

    @property
    def trackers(self) -> dict[str, Any]:
        """The trackers by name. `run.trackers["wandb"].tracker` is the vendor's own object."""
        self._wait_for_trackers(PATIENCE_SECS)
        return dict(self._trackers)

    def log(self, values: Any, step: Any = None) -> None:
        """Capture `values` and return, waiting for neither the device nor the disk.

        `values` is a mapping, a NamedTuple or a dataclass of numbers, text, arrays, summaries and averages,
        nested or not. `step` defaults to the last step plus one. If it is a 1-D array, as from `scan`, each
        value has that leading axis, and each step gets a row.
        """
        live = self._live
        if live is None:
            return self._guard.watch(values, step) if self._guard else None
        writer = live.writer
        if writer.state != "open":
            live.check()
        is_plain_step = step is None or (type(step) is int and 0 <= step < STEP_LIMIT)
        if not (is_plain_step and type(values) is dict and _all_immutable(map(type, values.values()))):
            live.put(Call(values, step))
        else:
            # This repeats `put`. Most calls bring plain numbers, and one more call would slow them visibly.
            if len(writer.entries) >= MOST_ROWS:
                writer.make_room()
            writer.entries.append((step, time.time(), values.copy()))
        if writer.state != "open" or live.watchers:
            live.after_logging(values)
        if self._guard:
            self._guard.watch(values, step)

    def record(self, step: Any) -> None:
        """Wait for the step, and log what `cfgutil.summary` has emitted since the last call."""
        if self._live is not None:
            return self.log(PENDING.take(), step)
        lost = PENDING.drop()
        if lost is not None and not self._has_warned_of_summaries:
            self._has_warned_of_summaries = True
            logger.warning(
                "The summary %r arrived on this rank, which does not write, and rank 0 may not have it."
                " JAX runs a callback where a mesh's first device is; summary.collect works with any mesh",
                lost,
            )

    def flush(self) -> None:
        """Wait until all that was logged is safely on the disk or in the bucket. Trackers may be behind."""
        if self._live is not None:
            self._live.flush()
        elif self._guard:
            self._guard.check_all()

    def close(self, status: Literal["finished", "failed", "interrupted"] | None = None) -> None:
        """Write everything, finish the trackers and give the run its status. A second call does nothing.

        With no status it has finished, unless this is called under an exception or by a signal's handler.
        """
        if status is not None:
            _check_choice("status", status, ("finished", "failed", "interrupted"))
        self._close(self._ending_now() if status is None else Ending(status))

    def defer_sigterm(self) -> AbstractContextManager[Callable[[int], bool]]:
        """Hold SIGTERM back until the end of a block, so that the trainer can save a checkpoint first.

        The block gets `preempted(step)`, to ask at each step whether the signal has come. If it has, the end
        of the block closes the run as interrupted, and the signal takes its course.

        >>> import cfgutil
        >>> with cfgutil.Run() as run, run.defer_sigterm() as preempted:
        ...     for step in range(100):
        ...         if preempted(step):
        ...             break  # Save a checkpoint here.
        """
        return preemption.deferred(functools.partial(self.close, "interrupted"))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._close(Ending.of(error))

    def __repr__(self) -> str:
        directory = None if self.directory is None else str(self.directory)
        return f"Run({directory!r})"

    def _close(self, ending: Ending) -> None:
        if self._live is not None:
            self._live.close(ending)
        elif self._guard and ending.status == "finished":
            self._guard.finish()

    def _ending_now(self) -> Ending:
        if is_in_a_handler():
            return Ending("interrupted")
        error = sys.exception()
        return Ending.of(None if error is self._earlier_error else error)

    def _wait_for_trackers(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for feed in self._feeds:
            feed.started.wait(max(0, deadline - time.monotonic()))


def live_run(run: Run) -> LiveRun:
    """The inner side of a run on rank 0."""
    assert run._live is not None
    return run._live


def _parent(given: Any) -> Parent | None:
    if given is None:
        return None
    if isinstance(given, SavedRun):
        return _as_parent(stored_run(given).name, lambda: stored_run(given))
    place = given.directory if isinstance(given, Run) else given
    if not isinstance(place, str | os.PathLike):
        raise TypeError(f"parent must be a saved run or its directory, got {shown(given)}")
    return _as_parent(str(open_folder(place)), functools.cache(lambda: open_stored(place)))


def _as_parent(name: str, stored: Callable[[], StoredRun]) -> Parent:
    return Parent(name, lambda: stored().rows, lambda config: stored().settings_unlike(config))


def _check_numbers(**numbers: Any) -> None:
    for name, number in numbers.items():
        if number is not None and not (hasattr(number, "__float__") and number >= 0):
            raise ValueError(f"{name} must be None or a number from 0 up, got {number!r}")


def _check_mode(mode: str, directory: object, parent: object) -> None:
    _check_choice("mode", mode, ("continue", "add"))
    if mode == "add" and directory is None:
        raise ValueError("mode='add' needs the directory of the run to add to")
    if parent is not None and (directory is None or mode == "add"):
        raise ValueError("parent starts a new run, so it needs a directory for that, and no mode='add'")


def _check_choice(name: str, given: object, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {shown(given)}")


def _masked(name: Any) -> Any:
    masked = SECRETS.masked_data(name)
    return DefaultProject(masked) if isinstance(name, DefaultProject) else masked


def _recorded(source: Any) -> tuple[Any, dict[str, Any], list[str]]:
    """The config that a source holds, and without their secrets its settings and the command line."""
    if source is None:
        return None, {}, masked_command(None)
    from cfgutil._config.export.leaves import leaves_of
    from cfgutil._config.export.save import shown_settings
    from cfgutil._config.export.views import recordable

    # The config and the command line may each hold a secret that only the other shows to be one.
    config = recordable(source)
    leaves = leaves_of(config)
    command = masked_command(config)
    return config, shown_settings(leaves), command
