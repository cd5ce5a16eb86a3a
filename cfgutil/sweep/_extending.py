"""Stored trials whose `Incidental` values are not today's: they go on, or their results say what they had."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from cfgutil._config.export.compare import checked_paths
from cfgutil._config.export.diff import Changes
from cfgutil._config.export.leaves import leaves_of
from cfgutil._config.export.views import is_incidental, is_under
from cfgutil._config.load import override
from cfgutil._run.store.saved_config import incidental_changes
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import NOT_GIVEN
from cfgutil._support.text import MASK, listed, shown
from cfgutil.sweep._plan import Plan
from cfgutil.sweep._trials import Trial

Differences = dict[str, Changes]
"""By the trial's name."""


def check_extend(paths: Sequence[str], planned: list[Trial[Any]]) -> None:
    for trial in planned[:1]:
        others = [
            path
            for path in checked_paths(trial.config, paths, "extend")
            if not is_incidental(trial.config, path)
        ]
        if others:
            message = "another value of this field is another trial; mark the field as cfgutil.Incidental"
            raise ConfigError(
                type(trial.config).__name__, [Problem(path, message, "extend") for path in others]
            )


def differences(plan: Plan, stored: list[Trial[Any]]) -> Differences:
    def read(trial: Trial[Any]) -> Changes:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return incidental_changes(plan.folder(trial.name).run, trial.config)
        return {}

    marked = [trial for trial in stored if any(leaf.incidental for leaf in leaves_of(trial.config))]
    found = zip(marked, plan.root.map(read, marked), strict=True)
    return {trial.name: changes for trial, changes in found if changes}


def has_grown(changes: Changes, paths: Iterable[str]) -> bool:
    pairs = (pair for path, pair in changes.items() if is_under(path, paths))
    return any(
        isinstance(old, int | float) and isinstance(new, int | float) and new > old for old, new in pairs
    )


def as_made(trial: Trial[Any], changes: Changes) -> Trial[Any]:
    """The trial with the values that it had when it ran, as far as a config can take them back."""
    config, overrides = trial.config, dict(trial.overrides)
    for path, (old, _) in changes.items():
        if old not in (NOT_GIVEN, MASK):
            with contextlib.suppress(ConfigError):
                config = override(config, {path: old})
                overrides |= {path: old} if path in overrides else {}
    return dataclasses.replace(trial, config=config, overrides=overrides)


def described(found: Differences) -> str:
    """Such as `steps was 10, and is now 20`."""
    sides: dict[str, tuple[dict[str, None], ...]] = collections.defaultdict(lambda: ({}, {}))
    for changes in found.values():
        for path, pair in changes.items():
            for side, value in zip(sides[path], pair, strict=True):
                side[shown(value)] = None
    return "; ".join(
        f"{path} was {listed(list(old), 3)}, and is now {listed(list(new), 3)}"
        for path, (old, new) in sides.items()
    )
