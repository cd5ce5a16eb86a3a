"""`cfgutil sync`: saved runs to a built-in tracker."""

import contextlib
import datetime
import sys
from collections.abc import Collection, Sequence
from typing import Any

import cfgutil
from cfgutil._cli.errors import check_exists, describe, print_error
from cfgutil._cli.saved_runs import names_an_attempt
from cfgutil._folders import open_folder
from cfgutil._run.pipeline.settings import odd_among
from cfgutil._run.pipeline.syncing import Sent, send
from cfgutil._run.read.stored_run import StoredRun, run_folders
from cfgutil._run.store.claim import Busy
from cfgutil._support.text import printable
from cfgutil.trackers import _registry
from cfgutil.trackers._base import Backend, DefaultProject, Destination, Saved


def sync(roots: Sequence[str], trackers: Sequence[str]) -> int:
    for name in trackers:
        _registry.check_name(name)
    runs, are_all_open = _open_runs(roots)
    configs = [cfgutil.to_dict(run.config, flat=True) for run in runs]
    has_failed = not are_all_open
    for name in dict.fromkeys(trackers):
        for run, config, odd in zip(runs, configs, odd_among(configs), strict=True):
            sent = _send(run, config, _tracker(name, run, odd, is_one_of_many=len(runs) > 1))
            _tell(run, name, sent)
            has_failed = has_failed or bool(sent.problems)
            if sent.has_hung and run is not runs[-1]:
                print_error(f"{name} does not answer, so the remaining runs are not sent to it")
                break
    return int(has_failed)


def _open_runs(roots: Sequence[str]) -> tuple[list[StoredRun], bool]:
    """The runs in or below `roots`, and whether all could be opened. `runs/*` may well match a file too."""
    for root in roots:
        if names_an_attempt(root):
            raise ValueError(f"{root} is one attempt, and a tracker gets a whole run; leave its number out")
        check_exists(root, "directory")
    found = {folder.identity(): folder for root in roots for folder in run_folders(open_folder(root))}
    if not found:
        raise ValueError(f"found no run in {', '.join(roots)}")
    runs = []
    for folder in found.values():
        try:
            runs.append(StoredRun(folder))
        except (ValueError, OSError) as error:
            print_error(f"{folder}: {describe(error)}")
    return runs, len(runs) == len(found)


def _tracker(name: str, run: StoredRun, odd: Collection[str], *, is_one_of_many: bool) -> Backend:
    run_name, project = run.info.latest.name, run.info.latest.project
    destination = Destination(
        run.folder,
        str(run_name) if run_name else None,
        DefaultProject(project) if project else None,
        {},
        is_one_of_many=is_one_of_many,
        odd_settings=lambda: odd,
    )
    tracker = _registry.create(name, destination)
    tracker.saved = Saved(_seconds(run.info.attempts[0].started), _seconds(run.info.latest.ended))
    return tracker


def _seconds(date: Any) -> float | None:
    try:
        return datetime.datetime.fromisoformat(date).timestamp()
    except (TypeError, ValueError):
        return None


def _send(run: StoredRun, config: dict[str, Any], tracker: Backend) -> Sent:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # The vendors' clients talk a lot.
            return send(run.rows, run.info.status, config, tracker)
    except Busy:
        return Sent(0, ["another `cfgutil sync` is at work on it"])
    except OSError as error:
        return Sent(0, [describe(error)])


def _tell(run: StoredRun, name: str, sent: Sent) -> None:
    for problem in sent.problems:
        print_error(f"{run.folder}: {problem}")
    if sent.problems:
        return
    if sent.is_fed_by_run:
        outcome = f"is live, and feeds {name} itself"
    elif sent.rows:
        outcome = f"sent {sent.rows:,} row{'s' * (sent.rows != 1)} to {name}"
    else:
        outcome = f"nothing new for {name}"
    print(printable(f"{run.folder}: {outcome}"), flush=True)
