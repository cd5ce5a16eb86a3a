"""What all the trials of one call share: the arguments of `run` or `submit`, checked."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cfgutil._code.scope import Scope
from cfgutil._console.callers import find_caller
from cfgutil._console.inheritance import LogSetup
from cfgutil._folders import open_folder
from cfgutil._run.pipeline.choosing import choose_trackers
from cfgutil._run.run import Run
from cfgutil._run.store.surroundings import Provenance
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import closest, printable, shown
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
        resume: bool,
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
        self.fn = fn
        self.accept_code = accept_code
        self.root = open_folder(directory)
        if self.root.local and self.root.local.exists() and not self.root.exists():
            raise NotADirectoryError(f"{printable(str(self.root))} is a file; give the sweep a directory")
        check_flag("resume", resume)
        self.run_options = _checked_options(run_options)
        self.trackers = _checked_trackers(trackers, self)
        self.extend = _paths("extend", extend)
        self.resume = resume or bool(self.extend)
        self.together = _paths("together", together)
        self.together_limit = together_limit
        if together_limit is not None:
            check_count("together_limit", together_limit)
            if not self.together:
                raise ValueError("together_limit needs together, the paths in which a call's trials differ")
        self.timeout = timeout
        self.log_setup = LogSetup.of_this_process()
        self.secrets = SECRETS
        """A worker that unpickles the plan learns them."""
        self.caller = find_caller()
        self.copies_main = False
        """Whether other processes get what `__main__` defines as copies, because they cannot import it."""

    def find_code(self, configs: Iterable[Any]) -> None:
        """Call this once the configs are known, since they may hold functions too."""
        self.scope = Scope(self.fn, configs)
        self.provenance = Provenance(functools.partial(self.scope.code, copies_main=self.copies_main))

    def folder(self, name: str) -> TrialFolder:
        return TrialFolder(self.root, name)


def check_count(name: str, count: Any) -> None:
    if not hasattr(count, "__index__") or isinstance(count, bool) or count < 1:
        raise ValueError(f"{name} must be an int from 1 up, got {count!r}")


def check_flag(name: str, value: Any) -> None:
    if value not in (True, False, None):
        raise TypeError(f"{name} must be True or False, got {shown(value)}")


def _paths(name: str, given: Any) -> tuple[str, ...]:
    paths = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if given is not None and not all(isinstance(path, str) for path in paths):
        raise TypeError(f"{name} must be a list of dotted paths into the config, got {shown(given)}")
    return () if given is None else paths


def _checked_options(given: Mapping[str, Any] | None) -> dict[str, Any]:
    """Refuse a wrong option now, and not once in each trial."""
    if given is not None and not hasattr(given, "items"):
        raise TypeError(f"run_options must be a dict of arguments for Run, got {type(given).__name__}")
    options = dict(given or {})
    for name in options:
        if name not in _RUN_OPTIONS:
            near = closest(str(name), _RUN_OPTIONS)
            hint = f"did you mean {near!r}?" if near else f"it takes {', '.join(_RUN_OPTIONS)}"
            raise ValueError(f"run_options cannot set {name!r}; {hint}")
    if options:
        Run(rank=0, **{name: value for name, value in options.items() if name != "save_diff"}).close()
    return options


def _checked_trackers(trackers: Any, plan: Plan) -> list[Any]:
    """Refuse a wrong name or a missing package now, and not once in each trial."""
    if isinstance(trackers, Mapping):
        raise TypeError("trackers must be a list; their options go into run_options={'options': {...}}")
    chosen = [trackers] if isinstance(trackers, str) or hasattr(trackers, "log") else list(trackers or ())
    choose_trackers(chosen, {}, Destination(plan.root.path, None, None, {}))
    return chosen
