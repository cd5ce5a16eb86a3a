"""From points to trials: each config built and checked, the equal ones merged, and all of them named."""

import collections
import contextlib
import dataclasses
import functools
import gc
import os
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar, overload

from cfgutil._config.export.diff import diff
from cfgutil._config.export.fingerprint import fingerprint
from cfgutil._config.export.views import is_incidental
from cfgutil._config.load import Template
from cfgutil._points import Point, Points, label, read_points
from cfgutil._run.names import folder_names
from cfgutil._run.names.settings import given_in, settings_of_point, split
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.secrets import is_secret
from cfgutil._support.credentials import is_credential
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK, shown
from cfgutil.sweep import _return_value

Config = TypeVar("Config")

_MOST_POINTS_LISTED = 3


@dataclasses.dataclass(frozen=True)
class Trial(Generic[Config]):
    """One config of a sweep, the point that gave it, and the name of its folder."""

    name: str
    # Both may hold secrets, and results get printed.
    overrides: Point = dataclasses.field(repr=False)
    config: Config = dataclasses.field(repr=False)


@overload
def trials(base: type[Config], points: Points, *, sources: Iterable[Any] = ...) -> list[Trial[Config]]: ...
@overload
def trials(base: Config, points: Points, *, sources: Iterable[Any] = ...) -> list[Trial[Config]]: ...
def trials(base: Any, points: Points, *, sources: Iterable[Any] = ()) -> list[Trial[Any]]:
    """Build each point's config from `base`, then `sources`, then the point. Equal configs are one trial.

    One `ConfigError` has the problems of all points.

    >>> import dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> trials(Train, [{"lr": 0.5}, {"lr": "5e-1"}])
    [Trial(name='lr-0.5_99187a41b6')]
    """
    given = read_points(points)
    return build_trials(Template(base, listed_sources(sources)), given)


def listed_sources(sources: Any) -> list[Any]:
    is_single = isinstance(sources, str | os.PathLike) or is_mapping(sources)
    if not is_single and not isinstance(sources, Iterable):
        raise TypeError(f"sources must be a list of files and dicts, got {shown(sources)}")
    return [sources] if is_single else list(sources)


def build_trials(template: Template, points: list[Point], origin: str | None = None) -> list[Trial[Any]]:
    """A problem names its point by its number, or all points by `origin`."""
    with _gc_paused():
        return _named(points, _build_all(template, points, origin))


def plain_overrides(trial: Trial[Any]) -> Point:
    """The trial's point as it can be stored."""
    return {path: plain_value(type(trial.config), path, value) for path, value in trial.overrides.items()}


def plain_value(cls: type, path: str, value: Any) -> Any:
    """A point's value as plain data, without secrets. What has no spelling gets a label."""
    name = split(path)[-1]
    if _may_hold_secret(cls, path) or is_credential(name, value) or SECRETS.is_in_its_field(name, value):
        return MASK
    try:
        return _return_value.stored(value, is_message=False)
    except (TypeError, ValueError, RecursionError):
        return SECRETS.masked(label(value))


_may_hold_secret = functools.lru_cache(maxsize=1024)(is_secret)


@contextlib.contextmanager
def _gc_paused() -> Iterator[None]:
    """Every config is kept, so the collector would walk a growing heap again and again to free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _named(points: list[Point], configs: list[Config]) -> list[Trial[Config]]:
    """A trial has the place of its first point. Which point names it does not depend on their order."""
    digests = list(map(fingerprint, configs))
    names = folder_names(list(zip(map(settings_of_point, points, configs), digests, strict=True)))
    alike: dict[str, list[Trial[Config]]] = collections.defaultdict(list)
    for digest, trial in zip(digests, map(Trial, names, points, configs), strict=True):
        alike[digest].append(trial)
    problems = {problem: None for group in alike.values() for problem in _unseen_differences(group)}
    if problems:
        raise ConfigError(type(configs[0]).__name__, list(problems))
    return [min(group, key=_rank) if len(group) > 1 else group[0] for group in alike.values()]


def _build_all(template: Template, points: list[Point], common_origin: str | None) -> list[Any]:
    configs = []
    # One wrong value in an axis is in many points. It is reported once, so as not to hide other problems.
    culprits: dict[tuple[str, str, str], list[int]] = collections.defaultdict(list)
    for number, point in enumerate(points, 1):
        origin = common_origin or f"point {number}"
        try:
            configs.append(template.load(point, origin).config)
        except ConfigError as error:
            for problem in error.problems:
                source = "" if problem.source == origin else problem.source
                culprits[problem.path, problem.message, source].append(number)
    if culprits:
        problems = [
            Problem(path, message, source or common_origin)
            if common_origin
            else Problem(path, message, _source(source, numbers, len(points)))
            for (path, message, source), numbers in culprits.items()
        ]
        raise ConfigError(template.root.name, problems)
    return configs


def _source(source: str, numbers: list[int], total: int) -> str:
    """Where a problem comes from: the numbered points that have it, and the `source` that they share."""
    if source and len(numbers) == total:
        return source
    listed = ", ".join(map(str, numbers[:_MOST_POINTS_LISTED]))
    points = f"points {listed}" if len(numbers) > 1 else f"point {listed}"
    if len(numbers) > _MOST_POINTS_LISTED:
        points += f" and {len(numbers) - _MOST_POINTS_LISTED:,} more"
    return f"{source}, with {points}" if source else points


def _rank(trial: Trial[Any]) -> tuple[int, str, list[str]]:
    return len(trial.name), trial.name, sorted(map(repr, given_in(trial.overrides)))


def _unseen_differences(alike: list[Trial[Any]]) -> Iterator[Problem]:
    """Configs with one fingerprint that are not equal. No later process could tell their results apart."""
    first = alike[0].config
    # One point twice is one trial, even if an incidental default, such as a timestamp, is new each time.
    for other in (trial for trial in alike[1:] if not same(trial.overrides, alike[0].overrides)):
        for path, (old, _) in diff(first, other.config).items():
            if is_incidental(first, path):
                what = "this value, which is Incidental; to sweep over it, remove that mark"
            elif MASK in str(old):
                what = "a secret, which no trial records; make another field differ too"
            else:
                what = "an object that counts by its class; give it __eq__, or let another field differ"
            yield Problem(path, f"two points differ only in {what}")
