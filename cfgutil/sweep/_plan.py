"""What all the trials of one call share: the arguments of `run` or `submit`, checked."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from cfgutil._code.scope import Scope
from cfgutil._console.callers import find_caller
from cfgutil._console.inheritance import LogSetup
from cfgutil._folders import Folder, open_folder
from cfgutil._run.pipeline.choosing import choose_trackers
from cfgutil._run.run import Run
from cfgutil._run.store.surroundings import Provenance
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import closest, one_or_many, printable, shown
from cfgutil.sweep._folder import TrialFolder
from cfgutil.trackers._base import Destination

_RUN_OPTIONS = (
    "options",
    "project",
    "total_steps",
    "rates",
    "console_secs",
    "hide",
    "save_diff",
    "stop_on_nan",
    "system",
)


class Plan:
    def __init__(
        self,
        fn: Callable[[Any, Any], Any],
        directory: str | os.PathLike[str],
        *,
        trackers: Any,
        run_options: Mapping[str, Any] | None,
        resume: bool | None,
        rerun: bool,
        timeout: float | None,
        accept_code: bool | str,
        extend: str | Iterable[str],
        together: str | Iterable[str],
        together_limit: int | None,
    ) -> None:
        if not callable(fn):
            raise TypeError(
                f"the first argument is the function to call for each trial, got {type(fn).__name__}"
            )
        if timeout is not None and (
            isinstance(timeout, bool) or not hasattr(timeout, "__float__") or not timeout > 0
        ):
            raise ValueError(f"timeout must be None or a number of seconds above 0, got {timeout!r}")
        if not isinstance(accept_code, bool | str):
            raise TypeError(f"accept_code must be True or a hash in quotes, got {shown(accept_code)}")
        _check_flag("resume", resume)
        _check_flag("rerun", rerun)
        self.fn = fn
        self.accept_code = accept_code
        self.rerun = rerun
        self.root = _checked_root(directory)
        self.run_options = _checked_options(run_options)
        self.trackers = _checked_trackers(trackers, self)
        self.extend = _paths("extend", extend)
        self.resume = bool(self.extend) if resume is None else resume
        self.together = _paths("together", together)
        self.together_limit = together_limit
        if together_limit is not None:
            check_count("together_limit", together_limit)
        self.timeout = timeout
        self._refuse_contradictions()
        self.log_setup = LogSetup.of_this_process()
        self.secrets = SECRETS
        """A worker that unpickles the plan learns them."""
        self.caller = find_caller()
        self.copies_main = False
        """Whether other processes get what `__main__` defines as copies, because they cannot import it."""

    def find_code(self, configs: list[Any]) -> None:
        """Call this once the configs are known, since they may hold functions too."""
        self.scope = Scope(self.fn, configs)
        self.provenance = Provenance(functools.partial(self.scope.code, copies_main=self.copies_main))

    def folder(self, name: str) -> TrialFolder:
        return TrialFolder(self.root, name)

    def make_root(self) -> None:
        """Call this once all arguments have been checked, so that a wrong one leaves nothing behind."""
        try:
            self.root.make()
        except OSError as error:
            is_link = isinstance(error, FileExistsError) and os.path.islink(error.filename)
            reason = f"the link {error.filename} leads to no directory" if is_link else error.strerror
            message = f"the sweep's directory {self.root} cannot be made: {reason}"
            raise OSError(error.errno, printable(message)) from None

    def _refuse_contradictions(self) -> None:
        """No argument may cancel another."""
        if self.rerun and isinstance(self.accept_code, str):
            raise ValueError(
                "accept_code keeps the stored trials, and rerun sets them aside; pass one of the two"
            )
        if self.rerun and self.extend:
            raise ValueError(
                "extend continues finished trials, and rerun sets them aside; pass one of the two"
            )
        if self.extend and not self.resume:
            raise ValueError("extend resumes trials from their checkpoints; leave resume=False out")
        if self.together_limit and not self.together:
            raise ValueError("together_limit needs together, the paths in which a call's trials differ")
        if self.together and self.run_options.get("console_secs") is not None:
            raise ValueError("trials that train together print no metrics; leave console_secs out")


def check_count(name: str, count: Any) -> None:
    if not hasattr(count, "__index__") or isinstance(count, bool) or count < 1:
        raise ValueError(f"{name} must be an int from 1 up, got {count!r}")


def _check_flag(name: str, value: Any) -> None:
    if isinstance(value, Iterable) or value not in (True, False, None):
        raise TypeError(f"{name} must be True or False, got {shown(value)}")


def _checked_root(directory: str | os.PathLike[str]) -> Folder:
    is_path = isinstance(directory, str | bytes | os.PathLike | Folder)
    if not is_path or not directory:
        raise TypeError(
            f"directory must be the path or the URL of the sweep's folder, got {shown(directory)}"
        )
    root = open_folder(directory)
    if root.local and os.path.isfile(root.local):
        raise NotADirectoryError(f"{printable(str(root))} is a file; give the sweep a directory")
    return root


def _paths(name: str, given: Any) -> tuple[str, ...]:
    paths = () if given is None else one_or_many(given)
    if not all(isinstance(path, str) for path in paths):
        raise TypeError(f"{name} must be a list of dotted paths into the config, got {shown(given)}")
    return paths


def _checked_options(given: Mapping[str, Any] | None) -> dict[str, Any]:
    """Refuse a wrong option now, and not once in each trial."""
    if given is not None and not hasattr(given, "items"):
        raise TypeError(f"run_options must be a dict of arguments for Run, got {type(given).__name__}")
    # Each run reads them anew, and an iterator would be empty after the first.
    options: dict[str, Any] = {
        name: list(value) if isinstance(value, Iterator) else value for name, value in (given or {}).items()
    }
    for name in options:
        if name not in _RUN_OPTIONS:
            near = closest(str(name), _RUN_OPTIONS)
            hint = f"did you mean {near!r}?" if near else f"it takes {', '.join(_RUN_OPTIONS)}"
            raise ValueError(f"run_options cannot set {name!r}; {hint}")
    for name in ("save_diff", "system"):
        _check_flag(name, options.get(name))
    if options:
        Run(rank=0, **{name: value for name, value in options.items() if name != "save_diff"}).close()
    return options


def _checked_trackers(trackers: Any, plan: Plan) -> list[Any]:
    """Refuse a wrong name or a missing package now, and not once in each trial."""
    if isinstance(trackers, Mapping):
        raise TypeError("trackers must be a list; their options go into run_options={'options': {...}}")
    if trackers is None:
        return []
    is_single = isinstance(trackers, str) or hasattr(trackers, "log") or not isinstance(trackers, Iterable)
    chosen = [trackers] if is_single else list(trackers)
    options = plan.run_options.get("options") or {}
    choose_trackers(chosen, options, Destination(plan.root.path, None, None, {}))
    return chosen
