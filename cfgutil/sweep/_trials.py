"""From points to trials: each config built and checked, the equal ones merged, and all of them named."""

import collections
import contextlib
import dataclasses
import gc
import os
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar, overload

from cfgutil._config.build import Template
from cfgutil._config.compare import diff, fingerprint
from cfgutil._points import Point, Points, read_points
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.problems import ConfigError, Problem, warn
from cfgutil._support.text import MASK
from cfgutil.sweep._names import leaves, trial_name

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
    is_single = isinstance(sources, str | os.PathLike) or is_mapping(sources)
    template = Template(base, [sources] if is_single else list(sources))
    with _gc_paused():
        return _named(given, _build_all(template, given))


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
    alike: dict[str, dict[int, Trial[Config]]] = collections.defaultdict(dict)
    unnamed: dict[str, None] = {}
    for position, (point, config) in enumerate(zip(points, configs, strict=True)):
        digest, left_out = _fingerprint(config)
        alike[digest][position] = Trial(trial_name(point, config, digest), point, config)
        unnamed |= dict.fromkeys(left_out)
    planned = {at: trial for group in alike.values() for at, trial in _told_apart(group).items()}
    if unnamed:
        warn(
            f"The value of {', '.join(unnamed)} has no name, so trials are named without it,"
            " and changing it will not run a finished trial again."
        )
    return [planned[position] for position in sorted(planned)]


def _build_all(template: Template, points: list[Point]) -> list[Any]:
    configs = []
    # A slip in an axis is in many points. It is told once, so that it does not crowd out the others.
    culprits: dict[tuple[str, str, str], list[int]] = collections.defaultdict(list)
    for number, point in enumerate(points, 1):
        origin = f"point {number}"
        try:
            configs.append(template.build(point, origin))
        except ConfigError as error:
            for problem in error.problems:
                source = "" if problem.source == origin else problem.source
                culprits[problem.path, problem.message, source].append(number)
    if culprits:
        problems = [
            Problem(path, message, _source(source, numbers, len(points)))
            for (path, message, source), numbers in culprits.items()
        ]
        raise ConfigError(template.root.name, problems)
    return configs


def _source(source: str, numbers: list[int], total: int) -> str:
    if source and len(numbers) == total:
        return source
    listed, rest = numbers[:_MOST_POINTS_LISTED], numbers[_MOST_POINTS_LISTED:]
    points = f"point{'s' * (len(listed) > 1)} {', '.join(map(str, listed))}"
    return f"{source}, with " * bool(source) + points + f" and {len(rest):,} more" * bool(rest)


def _fingerprint(config: Any) -> tuple[str, list[str]]:
    """Return the fingerprint, and the paths that it had to leave out because their values have no name."""
    try:
        return fingerprint(config), []
    except ConfigError as error:
        left_out = [problem.path for problem in error.problems]
        return fingerprint(config, exclude=left_out), left_out


def _told_apart(alike: dict[int, Trial[Any]]) -> dict[int, Trial[Any]]:
    """Of trials with one fingerprint, by position, keep one for each config where that first appears.

    The order of the sweep has no say in which one is kept, nor in its name.
    """
    kept: dict[int, Trial[Any]] = {}
    for position, trial in alike.items():
        first = next((at for at, other in kept.items() if _is_same(other.config, trial.config)), position)
        kept[first] = min(kept[first], trial, key=_rank) if first in kept else trial
    if len(kept) == 1:
        return kept
    # What is left differs only in secrets, which no name may show.
    ranked = sorted(kept, key=lambda position: _rank(kept[position]))
    return {at: dataclasses.replace(kept[at], name=f"{kept[at].name}_{n}") for n, at in enumerate(ranked, 1)}


def _rank(trial: Trial[Any]) -> tuple[int, str, list[str]]:
    return len(trial.name), trial.name, sorted(map(repr, leaves(trial.overrides)))


def _is_same(one: Any, other: Any) -> bool:
    """Compare configs of one fingerprint. Secrets can be put in order, but values with no name cannot."""
    changes = diff(one, other)
    if unnamed := [path for path, change in changes.items() if change != (MASK, MASK)]:
        message = "two points differ only in this value, which has no name; make another field differ too"
        raise ConfigError(type(one).__name__, [Problem(path, message) for path in unnamed])
    return not changes
